"""The keypoint description. The model's containers hold the Kohonen neurons as their centres."""

from typing import TYPE_CHECKING, ClassVar

import msgspec
import numpy as np

from overfly.shared.errors import ModelError
from overfly.shared.kernels import bits
from overfly.shared.model.containers import Containers
from overfly.shared.model.grid import UNKNOWN, TileGrid
from overfly.shared.model.scenes.classic import Classic
from overfly.shared.model.scenes.found import FAR, FEWEST, Found, Measure, Recognition
from overfly.shared.model.scenes.kinds import Kinds
from overfly.shared.model.scenes.places import Places
from overfly.shared.pixels import Pixels, size_of

if TYPE_CHECKING:
    from overfly.shared.model.model import Model

COUNTS = range(20, 2001)


class Keypoints(
    msgspec.Struct, frozen=True, eq=False, forbid_unknown_fields=True, tag_field="method", tag="keypoints"
):
    """A scene model's description: how many keypoints to find, and the network that judges them."""

    is_scene: ClassVar[bool] = True
    count: int  # keypoints to a picture of the references' size
    network: Places | Kinds | Classic

    @property
    def bits(self) -> int:
        return self.network.bits

    @property
    def variant(self) -> str:
        network = self.network
        return network.letter if isinstance(network, Classic) else str(network.__struct_config__.tag)

    def validate(self, tile: int, containers: Containers) -> None:
        if self.count not in COUNTS:
            raise ModelError(f"it takes {self.count} keypoints; expected {COUNTS[0]} to {COUNTS[-1]}")
        if containers.radii.max() > FAR:
            raise ModelError(f"a radius is over {FAR}")
        self.network.validate(len(containers.radii), len(containers.centres))

    def classify(
        self, model: "Model", frame: Pixels, scale: float, best_guess: bool, threads: int
    ) -> TileGrid:
        """The whole frame is its one tile."""
        seen, size = self.decide(self.look(frame, scale), model.containers, best_guess), size_of(frame)
        label = np.full((1, 1), UNKNOWN if seen.label is None else seen.label, np.uint8)
        return TileGrid(label, seen.memberships[None, None], max(size), size)

    def unit(self, tile: int, ground_resolution: float | None = None) -> str:
        return f"scenes of variant {self.variant}"

    def facts(self) -> dict[str, str | int]:
        return {"variant": self.variant, "keypoints": self.count}

    def look(self, pixels: Pixels, scale: float = 1.0) -> list[Found]:
        """ORB's part: the keypoints of the frame, at each size that is worth a look."""
        return self.network.look(pixels, self.count, scale)

    def decide(self, looks: list[Found], containers: Containers, best_guess: bool = False) -> Recognition:
        """From descriptors to a label. Without keypoints there is not even a guess."""
        keypoints = sum(len(found.points) for found in looks)
        measures = [self.network.measure(found, containers) for found in looks if len(found.points) >= FEWEST]
        if not measures:
            measures, best_guess = [Measure(np.full(len(containers.radii), FAR, np.int32))], False
        distances = measures[0].distances
        for measure in measures[1:]:
            distances = np.minimum(distances, measure.distances)
        labels, memberships = bits.decide(distances[None], containers.radii, best_guess)
        points = {}
        for measure in measures:
            if measure.points is not None:
                for c in np.flatnonzero((memberships[0] > 0) & (measure.distances == distances)).tolist():
                    points[c] = round(measure.points[c].real), round(measure.points[c].imag)
        return Recognition(
            None if labels[0] == UNKNOWN else int(labels[0]), memberships[0], keypoints, points
        )
