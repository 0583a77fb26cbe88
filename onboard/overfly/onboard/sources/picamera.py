"""A Raspberry Pi camera, through picamera2."""

import importlib.util
import math
import threading
import time
import weakref
from collections import deque
from collections.abc import Generator
from contextlib import ExitStack
from typing import Any, Literal

import numpy as np

from overfly.onboard.frame import Frame
from overfly.onboard.sources.live import LiveSource
from overfly.onboard.sources.options import SourceOptions
from overfly.onboard.sources.shutter import Shutter
from overfly.onboard.sources.source import SourceError
from overfly.shared.geo.lens import Lens
from overfly.shared.pixels import Bytes, Yuv420

BUFFERS = 6
_MOST_LENT = BUFFERS - 2  # past this, frames are copied so that the camera never runs out
_FULL_WIDTH = 0.98  # of the widest mode's crop
_USUAL_LENS = Lens(field_of_view=62)  # for the shutter's limit alone
_BROKEN_LIBRARY = (
    "The camera is not at fault. picamera2 works only with the system's numpy: remove any that pip "
    "installed, or run deploy/install.sh again."
)

# Degrees across the whole sensor with the lens of Raspberry Pi's own module, from its hardware table.
_FIELDS_OF_VIEW = {"ov5647": 53.5, "imx219": 62.2, "imx708": 66.0, "imx708_wide": 102.0, "imx500": 66.0}


class PiCamera(LiveSource):
    """Frames from a Raspberry Pi camera through picamera2, as YUV420."""

    kind = "picamera2"
    remedy = "Check the ribbon cable and `rpicam-hello --list-cameras`."

    def __init__(self, number: int, options: SourceOptions) -> None:
        super().__init__(f"picamera2:{number}", options)
        self._number = number
        self._shutter = Shutter(options.lock_exposure)  # outlives a stall, so that colours do not jump
        if importlib.util.find_spec("picamera2") is None:
            raise SourceError(
                "The source picamera2 needs that library. On Raspberry Pi OS run `sudo apt install "
                "python3-picamera2` and make the virtual environment with --system-site-packages."
            )

    def _capture(self, given_up: threading.Event) -> Generator[Frame, None, None]:
        try:
            from picamera2 import Picamera2
        except (ImportError, ValueError) as error:  # the second is numpy's, for a module built on another
            self.remedy = _BROKEN_LIBRARY
            raise SourceError(f"picamera2 does not import: {error}") from error

        camera = Picamera2(self._number)
        try:
            self._configure(camera)
            buffers = _Buffers(camera.camera_configuration())
            camera.start()
            count = 0
            while not given_up.is_set():
                buffers.give_back()
                # The first frame waits for the sensor to start.
                request = camera.capture_request(wait=self.options.deadline + (0 if count else 2))
                metadata = request.get_metadata()
                count += 1
                lens, moment = self._lens(camera.camera_properties, metadata), _exposed_at(metadata)
                focal_length = (lens or _USUAL_LENS).focal_length(self.options.size[0])
                if changes := self._shutter.see(metadata, moment, focal_length, self.pose_at):
                    camera.set_controls(_offered(camera, changes))
                yield Frame(buffers.lend(request), moment, next(self._indices), lens=lens)
        finally:
            camera.cancel_all_and_flush()  # or stopping queues behind the capture that timed out
            camera.close()

    def _configure(self, camera: Any) -> None:
        from libcamera import ColorSpace

        period = round(1e6 / self.options.frame_rate)
        controls = {"FrameDurationLimits": (period, period), "LensPosition": 0.0}  # 0 is far
        sensor = _widest_mode(camera.sensor_modes, self.options)
        camera.configure(
            camera.create_video_configuration(
                main={"format": "YUV420", "size": self.options.size},
                colour_space=ColorSpace.Sycc(),  # that of the JPEG photos that models learn from
                buffer_count=BUFFERS,
                controls=_offered(camera, controls | self._shutter.controls),
                sensor=sensor,
            )
        )

    def _lens(self, properties: dict[str, Any], metadata: dict[str, Any]) -> Lens | None:
        """From the part of the sensor that this frame really shows."""
        model = properties.get("Model", "").removesuffix("_noir")
        whole = self.options.sensor_field_of_view or _FIELDS_OF_VIEW.get(model)
        if whole is None or "ScalerCrop" not in metadata:
            return None
        share = metadata["ScalerCrop"][2] / properties["PixelArraySize"][0]
        return Lens(field_of_view=2 * math.degrees(math.atan(share * math.tan(math.radians(whole / 2)))))


def _offered(camera: Any, controls: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in controls.items() if name in camera.camera_controls}


def _widest_mode(modes: list[dict[str, Any]], options: SourceOptions) -> dict[str, Any]:
    """A sensor mode that sees the whole width. Left to itself, picamera2 crops an imx219 to 39° for 1080p.

    Of those, it is fast enough if any is; then large enough if any is, and no larger than it need be.
    """
    if not (modes := [mode for mode in modes if "crop_limits" in mode]):
        return {}
    widest = max(mode["crop_limits"][2] for mode in modes)

    def merit(mode: dict[str, Any]) -> tuple[float, ...]:
        width, height = mode["size"]
        detail = min(width / options.size[0], height / options.size[1], 1)
        return min(mode["fps"], options.frame_rate), detail, -width * height, mode["bit_depth"]

    best = max((mode for mode in modes if mode["crop_limits"][2] >= _FULL_WIDTH * widest), key=merit)
    return {"output_size": best["size"], "bit_depth": best["bit_depth"]}


def _exposed_at(metadata: dict[str, Any]) -> float:
    if "SensorTimestamp" not in metadata:
        return time.monotonic()
    return metadata["SensorTimestamp"] / 1e9 - metadata.get("ExposureTime", 0) / 2e6


class _Buffers:
    """Lends out the camera's own memory, and takes each buffer back when the last view of it is gone."""

    def __init__(self, configuration: dict[str, Any]) -> None:
        from libcamera import ColorSpace

        # libcamera changes what it cannot give without a word, so this is what it chose.
        stream, colour = configuration["main"], configuration["colour_space"]
        self._format, self._size, self._stride = stream["format"], stream["size"], stream["stride"]
        if self._format not in ("YUV420", "YVU420", "NV12", "NV21"):
            raise SourceError(f"it gives {self._format}, not YUV420; open a USB camera as /dev/video0")
        self._full_range = colour is None or colour.range == ColorSpace.Range.Full
        rec709 = colour is not None and colour.ycbcrEncoding == ColorSpace.YcbcrEncoding.Rec709
        self._matrix: Literal["bt601", "bt709"] = "bt709" if rec709 else "bt601"
        self._lent = 0
        self._returned: deque[ExitStack] = deque()

    def lend(self, request: Any) -> Yuv420:
        from picamera2 import MappedArray

        loan = ExitStack()
        loan.callback(request.release)
        mapped = loan.enter_context(MappedArray(request, "main", reshape=False, write=False))
        if self._lent >= _MOST_LENT:
            with loan:
                return self._planes(mapped.array.copy())
        # Every slice of this array keeps it alive. The finaliser may run on any thread, even one
        # inside picamera2's locks, so it only queues the buffer.
        memory = np.frombuffer(memoryview(mapped.array), np.uint8)
        weakref.finalize(memory, self._returned.append, loan)
        self._lent += 1
        return self._planes(memory)

    def give_back(self) -> None:
        while self._returned:
            self._returned.popleft().close()
            self._lent -= 1

    def _planes(self, memory: Bytes) -> Yuv420:
        (width, height), stride = self._size, self._stride
        y = memory[: height * stride].reshape(height, stride)[:, :width]
        chroma = memory[height * stride : height * stride * 3 // 2]
        if self._format.startswith("NV"):
            pairs = chroma.reshape(height // 2, stride)
            u, v = pairs[:, 0:width:2].copy(), pairs[:, 1:width:2].copy()
        else:
            u, v = chroma.reshape(2, height // 2, stride // 2)[:, :, : width // 2]
        if self._format in ("YVU420", "NV21"):
            u, v = v, u
        return Yuv420(y, u, v, self._full_range, self._matrix)
