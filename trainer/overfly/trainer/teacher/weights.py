"""Finds the teacher's weights: in a folder, in the model hub's cache, or on the hub."""

import io
import os
from pathlib import Path
from typing import Any

from overfly.shared.errors import OverflyError
from overfly.trainer.fit import Progress

MODEL, FILE = "facebook/dinov2-small", "model.safetensors"
SETTING = "OVERFLY_TEACHER"  # a folder of weights, or "off"
_PATIENCE = 5.0  # seconds that the hub has to answer


class NoWeights(OverflyError):
    """The teacher's weights are not on this computer, and cannot be downloaded."""


def switched_off() -> bool:
    """Whether the environment asks for no teacher."""
    return os.environ.get(SETTING, "").casefold() == "off"


def find_weights(folder: Path | None, progress: Progress) -> Path:
    """The weights' file in `folder`, else in the folder that the environment names, else the hub's copy."""
    if named := folder or os.environ.get(SETTING):
        file = Path(named) if Path(named).is_file() else Path(named, FILE)
        if not file.is_file():
            raise OverflyError(f"{file} does not exist; expected a folder with the {FILE} of {MODEL}.")
        return file
    import huggingface_hub as hub

    cached = hub.try_to_load_from_cache(MODEL, FILE)
    if isinstance(cached, str):
        return Path(cached)
    try:
        # Asked once and briefly: the download itself would retry for minutes where there is no network.
        hub.get_hf_file_metadata(hub.hf_hub_url(MODEL, FILE), token=False, timeout=_PATIENCE)
        return Path(hub.hf_hub_download(MODEL, FILE, token=False, tqdm_class=_bar(progress)))
    except Exception as error:  # the client passes on whatever its HTTP library or the disk raises
        reason = getattr(error, "strerror", None) or type(error).__name__
        raise NoWeights(f"{MODEL} could not be downloaded ({reason})") from error


def _bar(progress: Progress) -> Any:
    """A class for the hub's client to report its bytes to."""
    from tqdm import tqdm

    class Megabytes(tqdm):
        def __init__(self, *_: Any, total: int | None = None, initial: int = 0, **__: Any) -> None:
            super().__init__(total=total, initial=initial, file=io.StringIO())

        def display(self, *_: Any, **__: Any) -> None:
            done, total = (round((count or 0) / 1e6) for count in (self.n, self.total))
            progress(f"Downloading the teacher, {MODEL}, once (MB)", done, total)

    return Megabytes
