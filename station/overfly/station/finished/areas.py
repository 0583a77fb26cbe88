"""How much of a site, or of one field, each class covers."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from overfly.station.finished.raster import NO_ZONE, UNRECOGNISED

HECTARE = 10_000  # square metres


class Areas(NamedTuple):
    """The square metres, on the ellipsoid, of each kind of ground. They add up to `total`."""

    name: str
    classes: dict[str, float]
    no_zone: float  # recognised, but of no class of interest
    unrecognised: float
    unseen: float

    @classmethod
    def of(
        cls, name: str, classes: Sequence[str], values: np.ndarray, areas: np.ndarray, total: float
    ) -> Self:
        """From the raster value and the area of each polygon inside an outline of `total` m²."""
        sums = np.bincount(values, areas, 256).astype(float).tolist()
        unseen = total - sum(sums)
        unseen *= unseen > 1e-5 * total  # less is rounding
        return cls(
            name, dict(zip(classes, sums, strict=False)), sums[NO_ZONE], sums[UNRECOGNISED], abs(unseen)
        )

    @property
    def seen(self) -> float:
        return sum(self.classes.values()) + self.no_zone + self.unrecognised

    @property
    def total(self) -> float:
        return self.seen + self.unseen

    def figures(self, area: float) -> dict[str, float]:
        """An area in square metres, in hectares, and as a share of the total from 0 to 1."""
        share = round(area / self.total, 4) if area else 0.0
        return {"area_m2": round(area), "hectares": round(area / HECTARE, 4), "share": share}

    def rows(self) -> Iterator[tuple[str, float]]:
        """Each kind of ground with its area: the classes, and then the rest."""
        yield from self.classes.items()
        if self.no_zone:
            yield "no zone", self.no_zone
        yield "unrecognised", self.unrecognised
        yield "unseen", self.unseen

    def facts(self) -> dict[str, Any]:
        """These areas as they appear in `--json`."""
        return {
            "hectares": round(self.total / HECTARE, 4),
            "classes": {name: self.figures(area) for name, area in self.classes.items()},
            "no_zone": self.figures(self.no_zone),
            "unrecognised": self.figures(self.unrecognised),
            "unseen": self.figures(self.unseen),
        }
