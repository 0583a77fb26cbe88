"""A camera that behaves as picamera2 0.3.38 does where Overfly touches it. Put this folder on the path.

FAKE_CAMERA holds JSON for the fields of `Script`.
"""

import json
import os
import queue
import threading
import time
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from libcamera import ColorSpace

_owner = threading.Lock()  # libcamera lets one user acquire a camera
opened = []
# The imx219's, as `rpicam-hello --list-cameras` gives them.
MODES = [
    {"size": size, "fps": fps, "crop_limits": crop, "bit_depth": depth}
    for depth in (8, 10)
    for size, fps, crop in [
        ((640, 480), 206.65, (1000, 752, 1280, 960)),
        ((1640, 1232), 41.85, (0, 0, 3280, 2464)),
        ((1920, 1080), 47.57, (680, 692, 1920, 1080)),
        ((3280, 2464), 21.19, (0, 0, 3280, 2464)),
    ]
]


@dataclass
class Script:
    picture: str | None = None
    model: str = "imx219"
    crop: tuple | None = None  # in place of the sensor mode's
    light: float = 1500  # the shutter time in microseconds, times the gain, that the scene needs
    block_at: int | None = None  # the cable works loose after so many frames, once
    mended_by: str | None = None  # and no camera is found until this file exists
    hang_in_kernel: bool = False  # and stopping it never returns
    adjust: str | None = None  # libcamera gives this format, in Rec709, whatever was asked for


class Picamera2:
    _blocked = False
    sensor_modes = MODES

    def __init__(self, camera_num=0):
        self.script = Script(**json.loads(os.environ.get("FAKE_CAMERA", "{}")))
        loose = self._blocked and self.script.mended_by and not Path(self.script.mended_by).exists()
        if camera_num or loose:
            raise RuntimeError(f"No camera number {camera_num} found")
        if not _owner.acquire(blocking=False):
            raise RuntimeError("Camera __init__ sequence did not complete.")
        self.camera_properties = {"Model": self.script.model, "PixelArraySize": (3280, 2464)}
        names = "FrameDurationLimits", "ExposureTime", "AnalogueGain", "ColourGains"
        self.camera_controls = dict.fromkeys(names)
        self.controls, self.frames, self.started = {}, 0, False
        self.free = queue.Queue()
        self._job_list = []
        opened.append(self)

    def create_video_configuration(self, main, colour_space=None, buffer_count=6, controls=None, sensor=None):
        main = {**main, "size": tuple(side - side % 2 for side in main["size"])}
        colour_space = colour_space or ColorSpace.Rec709()
        return {
            "main": main,
            "colour_space": colour_space,
            "buffer_count": buffer_count,
            "controls": controls,
            "sensor": sensor or {},
        }

    def configure(self, config):
        self.set_controls(config["controls"] or {})
        size = config["sensor"].get("output_size", config["main"]["size"])
        self.mode = min(MODES, key=lambda mode: abs(mode["size"][0] - size[0]))
        main = {**config["main"], "stride": -(-config["main"]["size"][0] // 128) * 128}
        self.camera_config = {**config, "main": main}
        if self.script.adjust:
            main["format"], self.camera_config["colour_space"] = self.script.adjust, ColorSpace.Rec709()
        self._image = self._expose(main, self.camera_config["colour_space"])
        for _ in range(config["buffer_count"]):
            self.free.put(bytearray(len(self._image)))

    def _expose(self, main, colour):
        (width, height), stride = main["size"], main["stride"]
        bgr = cv2.imread(self.script.picture) if self.script.picture else np.full((2, 2, 3), 99, np.uint8)
        b, g, r = cv2.resize(bgr, (width, height), interpolation=cv2.INTER_NEAREST).transpose(2, 0, 1) * 1.0
        kr, kb = (
            (0.2126, 0.0722) if colour.ycbcrEncoding == ColorSpace.YcbcrEncoding.Rec709 else (0.299, 0.114)
        )
        y = kr * r + (1 - kr - kb) * g + kb * b
        u, v = (b - y) / (2 - 2 * kb), (r - y) / (2 - 2 * kr)
        if colour.range == ColorSpace.Range.Limited:
            y, u, v = 16 + y * 219 / 255, u * 224 / 255, v * 224 / 255
        u, v = 128 + u[::2, ::2], 128 + v[::2, ::2]
        planes = [(y, stride), (u, stride // 2), (v, stride // 2)]
        if main["format"] == "NV12":
            planes[1:] = [(np.dstack([u, v]).reshape(height // 2, width), stride)]
        padded = (np.pad(p, ((0, 0), (0, row - p.shape[1])), constant_values=255) for p, row in planes)
        return b"".join(plane.round().astype(np.uint8).tobytes() for plane in padded)

    def camera_configuration(self):
        return self.camera_config

    def set_controls(self, controls):
        for name in controls:
            if name not in self.camera_controls:
                raise RuntimeError(f"Control {name} is not advertised by libcamera")
        self.controls |= controls

    def start(self):
        self.started = True

    def capture_request(self, wait=None):
        self._job_list.append("capture")  # a job that times out stays in the list
        try:
            if not self._blocked and sum(camera.frames for camera in opened) == self.script.block_at:
                Picamera2._blocked = True
                queue.Queue().get(timeout=wait)
            buffer = self.free.get(timeout=wait)
        except queue.Empty:
            raise TimeoutError from None
        time.sleep(self.controls["FrameDurationLimits"][0] / 1e6)
        self._job_list.pop()
        self.frames += 1
        buffer[:] = self._image
        return CompletedRequest(self, buffer)

    def cancel_all_and_flush(self):
        self._job_list = []

    def close(self):
        if self._job_list or (self.script.hang_in_kernel and self is opened[0]):
            threading.Event().wait()
        self.started = False
        _owner.release()


class CompletedRequest:
    def __init__(self, camera, buffer):
        self.picam2, self.buffer, self.ref_count = camera, buffer, 1
        # Automatic exposure lengthens the shutter before it raises the gain.
        shutter = camera.controls.get("ExposureTime") or min(round(camera.script.light / 1.5), 33_000)
        self._metadata = {
            "SensorTimestamp": time.monotonic_ns(),
            "ExposureTime": shutter,
            "AnalogueGain": camera.controls.get("AnalogueGain") or max(camera.script.light / shutter, 1),
            "ColourGains": (1.7, 1.6),
            "ScalerCrop": tuple(camera.script.crop or camera.mode["crop_limits"]),
        }
        camera.last_metadata = self._metadata

    def get_metadata(self):
        assert self.ref_count
        return self._metadata

    def release(self):
        self.ref_count -= 1
        if self.ref_count < 0:
            raise RuntimeError("CompletedRequest: lock now has negative ref_count")
        self.buffer[:] = bytes(len(self.buffer))  # the sensor may write into it at once
        self.picam2.free.put(self.buffer)


class MappedArray:
    def __init__(self, request, stream, reshape=True, write=True):
        assert stream == "main"
        assert not reshape, "only the flat form is faked"
        self._request = request

    def __enter__(self):
        self.array = np.frombuffer(self._request.buffer, np.uint8)
        return self

    def __exit__(self, *_):
        del self.array
