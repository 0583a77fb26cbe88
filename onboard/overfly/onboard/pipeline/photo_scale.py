"""How much smaller a photo may be decoded."""

from typing import TYPE_CHECKING

from overfly.onboard.pipeline.geometry.view import MIN_HEIGHT, Camera
from overfly.shared.recognizer import Recognizer

if TYPE_CHECKING:  # it loads Pillow
    from overfly.shared.imaging.photo_meta import PhotoMeta


def photo_scale(recognizer: Recognizer, camera: Camera, meta: "PhotoMeta") -> float:
    """The scale at which a photo will be classified, if its tags and `camera` settle that; else 1."""
    pose = meta.pose and camera.complete(meta.pose)
    if camera.scale or not (pose and meta.width) or (pose.height or 0) < MIN_HEIGHT:
        return 1.0
    return recognizer.scale_for(camera.ground_resolution(pose, meta.lens, meta.width))
