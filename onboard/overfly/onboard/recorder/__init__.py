"""Recording a flight as segmented MCAP, and reading it back."""

from overfly.onboard.recorder.card import RecorderHealth
from overfly.onboard.recorder.options import RecorderOptions
from overfly.onboard.recorder.recorder import Recorder, check_disk
from overfly.onboard.recorder.recording import Recording
from overfly.onboard.recorder.scan import Record, RecordingError

__all__ = [
    "Record",
    "Recorder",
    "RecorderHealth",
    "RecorderOptions",
    "Recording",
    "RecordingError",
    "check_disk",
]
