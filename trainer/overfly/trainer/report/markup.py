"""Small pieces of HTML. Users' text enters the page only through `text`."""

import base64
import html
from collections.abc import Iterable, Mapping

from overfly.shared.imaging.overlay import Rgb
from overfly.shared.text import printable
from overfly.trainer.scoring.scoreboard import decimal


def text(value: str) -> str:
    """Any text made safe to put in HTML."""
    return html.escape(printable(value))


def percent(share: float) -> str:
    """A share as a percentage, never rounded up to 100 or down to 0."""
    return "<1%" if 0 < share < 0.005 else ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def score(share: float) -> str:
    """A share as a percentage to one decimal, rounded as the terminal rounds it."""
    return f"{float(decimal(share)):.1%}"


def class_tags(colours: Mapping[str, Rgb]) -> list[str]:
    """Each name, after the colour that it has in overlays."""
    return [
        f'<span class="class"><i style="background:#{bytes(colour).hex()}"></i><bdi>{text(name)}</bdi></span>'
        for name, colour in colours.items()
    ]


def image(data: bytes, kind: str, alt: str) -> str:
    """An <img> that embeds these bytes, whose `kind` is the image's MIME subtype."""
    return f'<img alt="{text(alt)}" src="data:image/{kind};base64,{base64.b64encode(data).decode()}">'


def figure(picture: str, caption: str) -> str:
    """A <figure> of a picture and a caption, both already HTML."""
    return f"<figure>{picture}<figcaption>{caption}</figcaption></figure>"


def gallery(figures: Iterable[str], size: str) -> str:
    """Figures laid out in a grid. `size` is a class of the style sheet."""
    return f'<div class="gallery {size}">{"".join(figures)}</div>'


def section(title: str, lead: str, *parts: str) -> str:
    """A <section> with a heading, an opening paragraph if there is a `lead`, and parts; all already HTML."""
    return "\n".join([f"<section><h2>{title}</h2>", f"<p>{lead}</p>" if lead else "", *parts, "</section>"])
