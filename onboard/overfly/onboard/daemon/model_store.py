"""The model that flies, and the one before it."""

import hashlib
import logging
from pathlib import Path

from overfly.shared.errors import ModelError, OverflyError
from overfly.shared.files import write_atomically
from overfly.shared.messages import ModelSummary
from overfly.shared.model import model_file
from overfly.shared.model.model import Model

UNTAUGHT = (
    "There is no model yet, so no ground is recognised. "
    "Teach one from `overfly station --labels FOLDER`, or send one with `overfly push`."
)
log = logging.getLogger(__name__)


def summarise(model: Model) -> ModelSummary:
    """What a status says of a model: its classes, its tile and its file's SHA-256."""
    digest = hashlib.sha256(model_file.encode(model)).hexdigest()
    return ModelSummary(model.classes, model.interest, model.tile, digest, model.colours)


class ModelStore:
    """A tile model's file, or with `scenes` a scene model's.

    Whenever the power goes, `path` holds a whole model: the old one or the new.
    """

    def __init__(self, path: Path | str, scenes: bool = False) -> None:
        self.path, self._scenes = Path(path), scenes
        self.previous = self.path.with_name(f"{self.path.stem}.previous{self.path.suffix}")
        self.problem: str | None = None

    def load(self) -> Model:
        """The model, or ModelError. If the card has damaged it, the previous one, and `problem` says so."""
        try:
            model = model_file.load(self.path)
        except ModelError as error:
            if not (self.path.exists() and self.previous.exists()):
                raise
            model = model_file.load(self.previous)
            self.problem = f"Running {self.previous.name} instead. {error}"
            log.warning("%s", self.problem)
        (model.require_scenes if self._scenes else model.require_tiles)(str(self.path))
        return model

    def load_if_any(self, untaught: bool) -> Model | None:
        """As `load`; but None if there is no file and the aircraft may fly `untaught`."""
        if self.path.exists() or not untaught:
            return self.load()
        if not self.path.parent.is_dir():
            raise ModelError(f"There is no folder {self.path.parent} to keep a pushed model in. Make it.")
        self.problem = UNTAUGHT
        return None

    def load_previous(self) -> Model:
        """The model that ran before the last push. Raises ModelError if there is none."""
        if not self.previous.exists():
            raise ModelError("There is no previous model: none has been pushed yet.")
        return model_file.load(self.previous)

    def replace(self, running: Model | None, new: Model) -> None:
        """Store `new`, and keep `running` as the previous model."""
        old, data = running and model_file.encode(running), model_file.encode(new)
        try:
            if old and data != old:  # pushing one model twice must not cost the one before it
                write_atomically(self.previous, old)
            write_atomically(self.path, data)
        except OSError as error:
            raise OverflyError(
                f"Cannot store the model as {error.filename}: {error.strerror}. "
                "Free some space, or keep the model in a folder that the daemon may write to."
            ) from error
        self.problem = None
