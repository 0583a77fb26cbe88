"""What a recording of version 0.1 lacks. Its segments do not say, but the statuses in it often do."""

import msgspec

from overfly.onboard.recorder import segment
from overfly.onboard.recorder.channels import CAMERA
from overfly.onboard.recorder.recording import Recording
from overfly.onboard.recorder.scan import Record
from overfly.shared.messages import FINAL_STATES, MALFORMED, Status


class StatusEvidence:
    """Show it the status and camera records of `recording` in order, and then ask for its `gaps`."""

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._latest: Status | None = None
        self._refusing = self._shed = False

    def see(self, record: Record) -> None:
        """Take note of one record."""
        if record.topic == CAMERA:  # `delete_oldest` made room in time
            self._refusing = False
            return
        try:
            self._latest = status = msgspec.json.decode(record.data, type=Status)
        except MALFORMED:
            return
        self._shed |= self._refusing or any(
            p.startswith("The card has taken nothing") for p in status.problems
        )
        self._refusing = status.recorder in ("shedding", "full", "failed")

    def gaps(self) -> list[str]:
        """A sentence for each loss that the statuses show, and none for a recording that notes its own."""
        last, status, found = self._recording.last_segment, self._latest, []
        if not last or last.ending or not status:
            return []
        if self._shed or self._refusing:
            found.append("The card was full, slow or failing, and some of the frames were not recorded.")
        if last.finished and status.state not in FINAL_STATES and self._recording.path.is_dir():
            # With an autopilot, a flight may end and the daemon go on; its last segment is then not full.
            start, end = last.span() or (0.0, 0.0)
            full = last.path.stat().st_size >= segment.BYTES or end - start >= segment.SECONDS - 2
            if full or status.pose_age is None:
                found.append(f"The flight went on after {last.path.name}, and the rest is missing.")
        return found
