"""The `[link]` table of the configuration."""

from typing import Annotated

import msgspec

from overfly.shared.link.endpoint import DEFAULT_ENDPOINT, Endpoint, LinkError
from overfly.shared.link.keys import Keys, keys_for
from overfly.shared.link.packets import RADIO_BUDGET

Rate = Annotated[float, msgspec.Meta(ge=500, le=1e10)]  # bytes a second
PAIRED_BUDGET = 2000.0


class LinkOptions(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Where the aircraft publishes, to whom, and how much."""

    publish: str | None = None  # listen here
    dial: str | None = None  # or connect to a ground station that listens
    keys: str | None = None  # aircraft.key, or the folder that holds it
    max_rate: Rate | None = None  # the cap on everything, over all subscribers
    budget: Rate | None = None  # for one subscriber's status, map and zones; with keys, PAIRED_BUDGET
    radio: bool = True  # whether paired stations are served through the autopilot too
    radio_budget: Annotated[float, msgspec.Meta(ge=200, le=10_000)] = RADIO_BUDGET
    uploads: bool = True  # whether `overfly push` may swap the model
    preview_rate: Annotated[float, msgspec.Meta(ge=0, le=30)] = 1.0
    preview_width: Annotated[int, msgspec.Meta(ge=64, le=1920)] = 640

    def resolve(self) -> tuple[Endpoint, Keys | None]:
        """The endpoint, and the keys if it needs any. Raises LinkError if they cannot be used."""
        if self.publish and self.dial:
            raise LinkError("[link] gives both publish and dial; the aircraft listens or dials. Remove one.")
        endpoint = Endpoint.parse(self.dial or self.publish or DEFAULT_ENDPOINT, listening=not self.dial)
        return endpoint, keys_for(endpoint, "aircraft", self.keys)
