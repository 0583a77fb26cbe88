"""The models that a flight has flown, and their classes."""

from collections.abc import Iterable

from overfly.shared.messages import ModelSummary
from overfly.shared.text import listed

NEWS = 60.0  # seconds for which news stays on the page


def model_name(model: ModelSummary) -> str:
    """The digits by which `overfly push` and the daemon's log name a model."""
    return model.sha256[:12]


class ModelHistory:
    """Follows one flight's statuses, to tell of each change of model and to keep each class's place."""

    def __init__(self) -> None:
        self.classes: tuple[str, ...] = ()  # in the order met, which fixes their colours
        self.changes: list[tuple[float, str]] = []  # when, and in words
        self._begun = False
        self._model: ModelSummary | None = None

    def meet(self, classes: Iterable[str]) -> None:
        """Add any of these classes that have not been seen yet."""
        self.classes = tuple(dict.fromkeys((*self.classes, *classes)))

    def take(self, model: ModelSummary | None, time: float) -> None:
        """Note the model that a status names."""
        if model and model != self._model:
            self.meet((*model.interest, *model.classes))
            if self._begun:
                self.changes.append((time, _change(self._model.classes if self._model else (), model)))
            self._model = model
        self._begun = True

    def news(self, now: float) -> list[str]:
        """The latest change by `now`, if it is recent."""
        return [text for time, text in self.changes if 0 <= now - time < NEWS][-1:]


def _change(before: tuple[str, ...], model: ModelSummary) -> str:
    added = [name for name in model.classes if name not in before]
    dropped = [name for name in before if name not in model.classes]
    parts = (f" It {verb} {listed(names)}." for verb, names in (("adds", added), ("drops", dropped)) if names)
    return f"Now flying model {model_name(model)}.{''.join(parts)}"
