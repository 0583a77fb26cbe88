"""Online map tiles, which the browser fetches for itself, and only when the user asks."""

import re
from dataclasses import dataclass

from overfly.station.web.errors import PageError

_OSM = "https://tile.openstreetmap.org/{z}/{x}/{y}.png", "© OpenStreetMap contributors"
_ORIGIN = re.compile(r"https?://[a-z0-9.-]+(:\d{1,5})?(?=/)", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class OnlineTiles:
    """A tile server's URL template, its origin, and the credit to show for it."""

    url: str
    origin: str
    credit: str

    @classmethod
    def parse(cls, text: str, credit: str | None = None) -> "OnlineTiles":
        url, owner = _OSM if text.lower() == "osm" else (text, None)
        origin = _ORIGIN.match(url)
        if not origin or not all(field in url for field in ("{z}", "{x}", "{y}")):
            raise PageError(
                f"--tiles is {text!r}; expected osm, or an address such as "
                "https://tiles.example/{z}/{x}/{y}.png."
            )
        return cls(url, origin[0], credit or owner or f"Tiles from {origin[0].partition('//')[2]}")
