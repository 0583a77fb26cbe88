"""A model: everything that inference needs."""

from typing import Literal, TypeAlias

import msgspec

from overfly.shared.errors import ModelError
from overfly.shared.model.colours import CODE
from overfly.shared.model.containers import Containers
from overfly.shared.model.kind import RecognizerKind
from overfly.shared.model.learned import Learned
from overfly.shared.model.learned.floats import FloatLearned
from overfly.shared.model.learned.integers import IntegerLearned
from overfly.shared.model.rings import Rings
from overfly.shared.model.scenes.description import Keypoints

Description: TypeAlias = IntegerLearned | FloatLearned | Rings | Keypoints

MAX_CLASSES = 64
MAX_NAME_LENGTH = 100
MAX_TILE = 1024


class Model(msgspec.Struct, frozen=True, eq=False, forbid_unknown_fields=True, kw_only=True):
    """A trained model: its classes, the description that codes pixels, and the containers that decide."""

    classes: tuple[str, ...]
    interest: tuple[str, ...]  # the classes that become zones
    tile: int  # r*, in pixels of the training images
    description: Description
    containers: Containers
    colour_order: Literal["BGR"] = "BGR"
    image_size: tuple[int, int] | None = None  # the training images' usual width and height
    ground_resolution: float | None = None  # metres a pixel of the training images
    colours: dict[str, str] = {}  # the user's own, such as "#0066cc", by class

    def __post_init__(self) -> None:
        if not 2 <= len(set(self.classes)) == len(self.classes) <= MAX_CLASSES:
            raise ModelError(
                f"it has {len(self.classes)} classes; expected 2 to {MAX_CLASSES} different ones"
            )
        if not all(0 < len(name) <= MAX_NAME_LENGTH for name in self.classes):
            raise ModelError(f"a class name is empty or longer than {MAX_NAME_LENGTH} characters")
        if not set(self.interest) <= set(self.classes):
            raise ModelError("a class of interest is not one of its classes")
        if not all(name in self.classes and CODE.fullmatch(code) for name, code in self.colours.items()):
            raise ModelError("a colour is not a code such as #0066cc, or is for none of its classes")
        if not 1 <= self.tile <= MAX_TILE:
            raise ModelError(f"its tile is {self.tile} px; expected 1 to {MAX_TILE}")
        if self.image_size and not all(0 < side < 1 << 24 for side in self.image_size):
            raise ModelError(f"its image size is {self.image_size}; expected positive sides")
        if self.ground_resolution is not None and not 1e-5 <= self.ground_resolution <= 1e4:
            raise ModelError(
                f"its ground resolution is {self.ground_resolution} m; expected 0.00001 to 10000"
            )
        self.containers.validate(len(self.classes), self.description.bits)
        self.kind.validate(self.tile, self.containers)

    @property
    def kind(self) -> RecognizerKind:
        """The description, as every kind of recogniser presents it."""
        return self.description

    @property
    def is_scene(self) -> bool:
        """Whether it names a picture as a whole, by its keypoints, and has no tiles."""
        return self.kind.is_scene

    @property
    def split(self) -> int:
        """How many of the tiles that `classify` gives make one side of `tile`: 1 unless it refines them."""
        return self.description.split(self.tile) if isinstance(self.description, Learned) else 1

    def require_tiles(self, name: str = "The model") -> None:
        """Raise ModelError, calling the model `name`, unless it is a tile model."""
        if self.is_scene:
            raise ModelError(
                f"{name} recognises whole scenes; expected a tile model, which maps ground cover. Train one "
                "without --method keypoints. To fly or replay a scene model beside it, use --scene-model."
            )

    def require_scenes(self, name: str = "The model") -> Keypoints:
        """The description of a scene model. Raises ModelError, using `name`, for a tile model."""
        if not isinstance(self.description, Keypoints):
            raise ModelError(
                f"{name} is a tile model; expected a scene model. Train one with --method keypoints."
            )
        return self.description

    @property
    def version(self) -> int:
        """The oldest file format that holds it, and so the one that it is written in."""
        if isinstance(self.description, IntegerLearned):
            return 3
        return (
            2
            if self.colours or (isinstance(self.description, Learned) and self.description.familiarity)
            else 1
        )

    @property
    def outdated(self) -> bool:
        """Whether training it again would let it tell unfamiliar ground."""
        return isinstance(self.description, Learned) and not self.description.familiarity

    @property
    def method(self) -> str:
        """The `--method` that trained it."""
        return (
            "learned"
            if isinstance(self.description, Learned)
            else str(self.description.__struct_config__.tag)
        )
