"""A photo's EXIF and XMP tags as plain values."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, TypeAlias

Tags: TypeAlias = Mapping[Any, Any]

# An XML parser would refuse the packets that some cameras write.
_TOKEN = re.compile(
    r"<(?P<opened>[\w:.-]++)|</(?P<closed>[\w:.-]++)\s*+>|(?P<empty>/>)|>(?P<text>[^<]*+)"
    r"""|(?<![\w:.-])(?P<name>[\w:.-]++)\s*+=\s*+["'](?P<value>[^"'<]*+)"""
)


def read_xmp(packet: bytes) -> dict[str, str]:
    """The properties of an XMP packet by `prefix:name`, all in lower case, whether attributes or elements.

    A structure's field is `prefix:name/field`, and a list's items are joined by commas.
    """
    properties: dict[str, list[str]] = {}
    within: list[str] = []  # the properties whose elements are open
    element = ""

    def key(*path: str) -> str:
        return path[0] if len(path) == 1 else f"{path[-2]}/{path[-1].partition(':')[2]}"

    for token in _TOKEN.finditer(packet.decode("latin-1").lower()):
        if token["opened"]:
            element = token["opened"]
            if not element.startswith(("rdf:", "x:")):
                within.append(element)
        elif token["name"]:
            properties[key(*within[-1:], token["name"])] = [token["value"].strip()]
        elif within and (text := (token["text"] or "").strip()):
            if element == "rdf:li":
                properties.setdefault(key(*within[-2:]), []).append(text)
            else:
                properties[key(*within[-2:])] = [text]
                within.pop()
        elif within and within[-1] == (element if token["empty"] else token["closed"]):
            within.pop()
    return {name: ",".join(values) for name, values in properties.items()}


def number(tags: Tags, *names: Any) -> float | None:
    """The first of these tags that holds a finite number, which XMP may spell as a fraction."""
    for name in names:
        with suppress(KeyError, TypeError, ValueError, ZeroDivisionError):
            stated = tags[name]
            above, _, below = stated.partition("/") if isinstance(stated, str) else (stated, "", "")
            if math.isfinite(value := float(above) / float(below or 1)):
                return value
    return None


def numbers(xmp: Tags, name: str) -> list[float]:
    """The numbers in a property that lists several, after any date and semicolon. Empty if one is unsound."""
    parts = dict(enumerate(xmp.get(name, "").rpartition(";")[2].split(",")))
    values = [value for place in parts if (value := number(parts, place)) is not None]
    return values if len(values) == len(parts) else []


def sixtieths(parts: Any) -> float | None:
    """Decimal degrees or hours, from whole ones with minutes and seconds."""
    with suppress(TypeError, ValueError, ZeroDivisionError):
        if math.isfinite(value := sum(float(part) / 60**place for place, part in enumerate(parts))):
            return value
    return None
