"""What came of a replay."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import msgspec

from overfly.onboard.pipeline.alignment.findings import Fault
from overfly.onboard.pipeline.geometry.view import Unlocated, View
from overfly.onboard.pipeline.tally import Alignment
from overfly.onboard.replay.control.fit import ControlFit
from overfly.onboard.replay.frames import PhotoView
from overfly.shared.geo.zone_map import ZoneMap
from overfly.shared.geo.zones import UnlocatedZones
from overfly.shared.messages import Landmark
from overfly.shared.text import counted

_FACTS = {Unlocated.HEADING: "heading", Unlocated.HEIGHT: "height", Unlocated.LENS: "lens"}


@dataclass(frozen=True, slots=True)
class Summary:
    """A replay's map, with counts of its frames and notes for the user."""

    map: ZoneMap
    frames: int  # that were read
    failed: int
    shortfall: str | None  # a sentence, when part of the flight could not be read
    alignment: Alignment
    photos: dict[str, PhotoView]  # by name, those on the map
    views: dict[int, View]  # by index, of the frames that voted, when they were aligned
    unlocated_zones: list[UnlocatedZones]  # what the frames that are off the map showed
    heading_sources: Counter[str]  # frames by what stated their heading, before any correction
    unrecognised: float  # the share of the frames' tiles that fit no class, guessed or not
    notes: list[str]  # assumptions made, and the options that would place more frames
    landmarks: list[Landmark] | None = None  # None without a scene model
    start: float | None = None  # as Source.start
    control: ControlFit | None = None  # None without control points

    @property
    def unlocated(self) -> Counter[Unlocated]:
        """The frames left off the map, by reason."""
        return self.alignment.unlocated

    @property
    def aligned(self) -> int:
        """The frames whose pose the pictures gave."""
        return self.alignment.aligned

    @property
    def corrected(self) -> int:
        """The frames whose stated heading the pictures overruled."""
        return self.alignment.overruled[Fault.HEADING]

    @property
    def supplied(self) -> int:
        """The frames that took their heading from the pictures."""
        return self.alignment.supplied[Unlocated.HEADING]

    def locate(self, name: str, x: float, y: float) -> tuple[float, float] | None:
        """The longitude and latitude of a point, in pixels from the upright photo's top left corner.

        `name` is the photo's path from the flight's folder. None if the photo is not on the map, or the point
        lies outside it or near the horizon.
        """
        photo = self.photos.get(name)
        return photo and photo.locate(x, y)

    @property
    def located(self) -> int:
        return self.frames - self.unlocated.total()

    def facts(self) -> dict[str, Any]:
        """Its keys of `overfly replay --json`, where a finished map's areas replace these."""
        zones, areas = Counter[str](), Counter[str]()
        for zone in self.map.zones.values():
            zones[zone.name] += 1
            areas[zone.name] += zone.area_dm2
        return {
            "frames": self.frames,
            "failed": self.failed,
            "partial": self.shortfall is not None,
            "located": self.located,
            "unlocated": dict(self.unlocated),
            "aligned": self.aligned,
            "gap_m": self.alignment.gap and round(self.alignment.gap, 2),
            "overruled": {fault.name.lower(): count for fault, count in self.alignment.overruled.items()},
            "headings_corrected": self.corrected,
            "headings_supplied": self.supplied,
            "heading_sources": dict(self.heading_sources),
            "covered_m2": round(self.map.area_covered()),
            "unrecognised_share": round(self.unrecognised, 3),
            "classes": {
                name: {"zones": zones[name], "area_m2": round(areas[name] / 100)} for name in self.map.classes
            },
            **({} if self.landmarks is None else {"landmarks": msgspec.to_builtins(self.landmarks)}),
            **({"control": self.control.facts()} if self.control else {}),
            "notes": [*self.notes, *filter(None, [self.shortfall])],
        }

    def lines(self, covered: float, areas: list[str]) -> list[str]:
        """The same for people, round the finished map's square metres and its table of areas."""
        lines = [f"Located {self.located} of {self.frames} frames, covering {covered:,.0f} m².", *areas]
        lines.append(f"{self.unrecognised:.0%} of what the camera saw is unrecognised.")
        for seen in self.landmarks or ():
            where = "at {1:.6f}, {0:.6f}".format(*seen.position) if seen.position else "unlocated"
            lines.append(f"Saw {seen.name}, best in frame {seen.frame}, {where}.")
        if self.landmarks == []:
            lines.append("Saw none of the scene model's scenes.")
        if stated := self.heading_sources.most_common():
            sources = " and ".join(f"the {name} ({counted(count, 'frame')})" for name, count in stated)
            lines.append(f"The heading came from {sources}.")
        if self.alignment.gap is not None:
            lines.append(
                f"Aligned {counted(self.aligned, 'frame')}, which agree to {self.alignment.gap:.2f} m."
            )
        elif self.located > 1 and self.views:
            lines.append("No frames could be aligned, so the map is only as good as their stated poses.")
        for fact, word in _FACTS.items():
            if count := self.alignment.supplied[fact]:
                lines.append(f"Worked out the {word} of {counted(count, 'frame')} from the pictures.")
        return [
            *lines,
            *(self.control.lines() if self.control else ()),
            *self.notes,
            *([f"The result is partial. {self.shortfall}"] if self.shortfall else []),
        ]
