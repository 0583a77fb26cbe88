"""Ground control points: surveyed marks that a replay's solution is tied to."""

from dataclasses import replace
from pathlib import Path

from overfly.onboard.pipeline.alignment.aligner import Placement
from overfly.onboard.pipeline.geometry.view import View
from overfly.onboard.pipeline.pipeline import Pipeline
from overfly.onboard.replay.control.fit import ControlFit
from overfly.onboard.replay.control.gcp_list import ControlError, read_gcp_list
from overfly.onboard.replay.control.tying import tie
from overfly.onboard.replay.frames import FrameLog


class Control:
    """Reads a gcp_list.txt, and ties the pipeline's solution to it when that is flushed; `fit` then says how.

    Raises ControlError, now or then, if the points cannot be used.
    """

    def __init__(self, path: Path, pipeline: Pipeline, frames: FrameLog) -> None:
        if not pipeline.aligning:
            raise ControlError("--gcp ties aligned photos to the ground. Leave out --no-check-heading.")
        self.fit: ControlFit | None = None
        self._points, self._frames, self._corrections = read_gcp_list(path), frames, pipeline.corrections
        pipeline.mapping.adjust = self._adjust

    def _adjust(self, placements: dict[int, Placement]) -> list[Placement]:
        moved, self.fit = tie(self._points, self._frames.named(), placements)
        for index, view, *_ in moved:  # so that landmarks follow
            _, own = self._corrections.around(index)
            if own and own.exposure.index == index and isinstance(view, View):
                self._corrections.put(index, replace(own, view=view))
        return moved
