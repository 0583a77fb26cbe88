"""The decision rule both papers' methods end in: centres and radii in Hamming space."""

import msgspec
import numpy as np

from overfly.shared.errors import ModelError
from overfly.shared.kernels import bits
from overfly.shared.model.arrays import check_array

MAX_CENTRES = 4096


class Containers(msgspec.Struct, frozen=True, eq=False, forbid_unknown_fields=True):
    """The classes as balls in Hamming space: one or more centres and one radius for each."""

    centres: np.ndarray  # uint64, centres × words
    owners: np.ndarray  # uint8, the class of each centre
    radii: np.ndarray  # int32, one a class; 0 for a class that is never recognised

    def validate(self, classes: int, code_bits: int) -> None:
        check_array(
            "centres", self.centres, np.uint64, (range(1, MAX_CENTRES + 1), bits.words_for(code_bits))
        )
        check_array("owners", self.owners, np.uint8, (len(self.centres),), within=(0, classes - 1))
        check_array("radii", self.radii, np.int32, (classes,), within=(0, code_bits))
        if len(set(self.owners.tolist())) != classes:
            raise ModelError("a class has no centre")

    def distances(self, codes: np.ndarray) -> np.ndarray:
        """Codes × classes: the Hamming distance to each class's nearest centre."""
        return bits.class_distances(codes, self.centres, self.owners, len(self.radii))

    def decide(self, codes: np.ndarray, best_guess: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """Each code's label, and its membership of every class."""
        return bits.decide(self.distances(codes), self.radii, best_guess)
