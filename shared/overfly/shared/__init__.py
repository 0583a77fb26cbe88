"""What the aircraft and the ground must agree on: kernels, model, messages, zones and errors."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from overfly.shared.recognizer import Recognizer

__all__ = ["Recognizer"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `--help` and subscribers do not wait for numba.
    if name == "Recognizer":
        from overfly.shared.recognizer import Recognizer

        return Recognizer
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
