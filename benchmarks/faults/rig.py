"""Daemons in processes of their own, flying over a synthetic ground."""

import json
import random
import resource
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import msgspec
import numpy as np
from benchmarks.faults.aircraft import LATE_KERNEL
from tests.support.models import COLOURS, save_flat_model
from tests.support.radio import RadioLine
from tests.support.scripted_autopilot import ScriptedAutopilot

from overfly.onboard.recorder import Recording
from overfly.shared.geo.zone_map import ZoneMap
from overfly.shared.geo.zones import MapChanges
from overfly.shared.link import keys
from overfly.shared.messages import Status
from overfly.shared.model import model_file

ROOT = Path(__file__).parents[2]
MEMORY_CAP = 1 << 30  # bytes of heap, stacks and private mappings
SMALL, FULL_HD = (640, 360), (1920, 1080)
LEAST_ALIGNED = 0.9  # of the frames
_SOLVING = 3.0  # seconds of frames that may still wait for their place


def cap_memory(process: int = 0) -> None:
    resource.prlimit(process, resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))


class Rig:
    def __init__(self, folder: Path, seed: int, model: Path | None, photo: Path | None) -> None:
        self.folder, self.seed, self.random = folder, seed, random.Random(seed)
        self.model, self.keys, self._photo = folder / "model.ofm", folder / "keys", photo
        self.set_off = time.monotonic()
        if model:
            shutil.copy(model, self.model)
        else:
            save_flat_model(self.model, interest=["water", "road", "soil"])
        keys.pair(self.keys)

    @contextmanager
    def airframe(self, speed: float) -> Iterator[tuple[ScriptedAutopilot, RadioLine]]:
        """An autopilot that sets off now, behind a telemetry radio that loses a tenth of its packets."""
        with ScriptedAutopilot(speed) as autopilot, RadioLine(autopilot.connection, seed=self.seed) as line:
            self.set_off = autopilot.started
            yield autopilot, line

    @contextmanager
    def daemon(
        self,
        name: str,
        link: dict[str, object],
        *,
        size: tuple[int, int] = SMALL,
        rate: float | None = 10,
        speed: float = 10.0,
        autopilot: str | None = None,
        scenes: bool = False,
        model: Path | None = None,
    ) -> Iterator[subprocess.Popen]:
        """It records in the folder `name`, and logs to `name`.log."""
        tables = {
            "link": link,
            "recorder": {"folder": name},
            "autopilot": {"connection": autopilot, "system": 1} if autopilot else {},
            "scenes": {"model": str(ROOT / "tests/formats/v1/keypoints-places.ofm")} if scenes else {},
        }
        lines = [f'model = "{(model or self.model).name}"']
        for table, values in tables.items():
            lines += [f"[{table}]", *(f"{key} = {json.dumps(value)}" for key, value in values.items())]
        config = self.folder / f"{name}.toml"
        config.write_text("\n".join(lines))
        resolution = model_file.load(self.model).ground_resolution or 70 / size[0]
        camera = {"picture": self._ground(size), "resolution": resolution, "rate": rate, "speed": speed}
        arguments = [str(config), json.dumps(camera | {"set_off": self.set_off})]
        with (self.folder / f"{name}.log").open("ab") as log:
            process = subprocess.Popen(
                [sys.executable, "-m", "benchmarks.faults.aircraft", *arguments], cwd=ROOT, stderr=log
            )
        try:
            yield process
        finally:
            process.kill()
            process.wait()

    def stop(self, name: str, process: subprocess.Popen) -> list[str]:
        """SIGTERM it, and return what went wrong with it."""
        process.terminate()
        status = process.wait(60)
        return [f"{name} exited with {status}"] * bool(status) + self.logged_faults(name)

    def log(self, name: str) -> str:
        return (self.folder / f"{name}.log").read_text(errors="replace")

    def logged_faults(self, name: str) -> list[str]:
        log = self.log(name)
        return [log[log.index(sign) :][:3000] for sign in ("Traceback", LATE_KERNEL) if sign in log]

    def recorded_maps(self, name: str) -> Iterator[ZoneMap]:
        """The aircraft's map after each change, from its recording, which owes nothing to the link."""
        held = ZoneMap()
        for record in Recording(self.folder / name).records({"map"}):
            held.apply(msgspec.json.decode(record.data, type=MapChanges))
            yield held

    def _ground(self, size: tuple[int, int]) -> str:
        path = self.folder / f"ground-{size[0]}.png"
        if not path.exists():
            cv2.imwrite(
                str(path),
                cv2.resize(cv2.imread(str(self._photo)), size) if self._photo else self._blobs(size),
            )
        return str(path)

    def _blobs(self, size: tuple[int, int]) -> np.ndarray:
        fields = np.random.default_rng(self.seed).normal((1, 0, 0, 0), 1, (6, 10, 4))
        winners = cv2.resize(fields, size, interpolation=cv2.INTER_CUBIC).argmax(axis=2)
        noise = np.random.default_rng(self.seed).uniform(-24, 24, (120, 213))
        grain = cv2.resize(noise, size)[..., None]  # for alignment to match
        return (np.array(list(COLOURS.values()))[winners] + grain).astype(np.uint8)


def check_aligned(status: Status) -> list[str]:
    """That the pictures placed nearly all the frames of a daemon that has flown for a while."""
    due = status.frames - _SOLVING * status.frame_rate
    enough = status.aligned >= max(1, LEAST_ALIGNED * due)
    return [] if enough else [f"only {status.aligned} of {status.frames} frames were aligned"]
