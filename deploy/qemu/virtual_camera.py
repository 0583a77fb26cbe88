"""Lets picamera2 open libcamera's virtual camera, which has no raw stream and no DMA heap. For tests only."""

from picamera2 import picamera2
from picamera2.allocators import Allocator, LibcameraAllocator

_open = picamera2.Picamera2.__init__


def _open_virtual(self, *arguments, **options):
    _open(self, *arguments, **options)
    self.allocator = LibcameraAllocator(self.camera)


picamera2.DmaAllocator = Allocator
picamera2.Picamera2.__init__ = _open_virtual
picamera2.Picamera2.sensor_modes = ()
picamera2.Picamera2._get_raw_modes = lambda self: [{"format": "NV12", "size": (640, 480)}]
