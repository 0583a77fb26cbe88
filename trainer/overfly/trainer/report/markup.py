"""Small pieces of HTML. Users' text enters the page only through `text`."""

import base64
import html
from collections.abc import Iterable, Mapping, Sequence
from importlib.resources import files

from overfly.shared.imaging.overlay import Rgb
from overfly.shared.seals import ResultKind
from overfly.shared.text import printable
from overfly.trainer.scoring.scoreboard import decimal

OPENING = (
    '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n<meta name="generator" content="Overfly">\n'
)
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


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
    return [tag(name, colour) for name, colour in colours.items()]


def tag(name: str, colour: Iterable[int]) -> str:
    """A name after a swatch of this red, green and blue."""
    swatch = f'<i style="background:#{bytes(colour).hex()}"></i>'
    return f'<span class="class">{swatch}<bdi>{text(name)}</bdi></span>'


def image(data: bytes, kind: str, alt: str) -> str:
    """An <img> that embeds these bytes, whose `kind` is the image's MIME subtype."""
    return f'<img alt="{text(alt)}" src="{data_address(data, kind)}">'


def data_address(data: bytes, kind: str) -> str:
    """The address that embeds an image of this MIME subtype."""
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"


def figure(picture: str, caption: str) -> str:
    """A <figure> of a picture and a caption, both already HTML."""
    return f"<figure>{picture}<figcaption>{caption}</figcaption></figure>"


def gallery(figures: Iterable[str], size: str) -> str:
    """Figures laid out in a grid. `size` is a class of the style sheet."""
    return f'<div class="gallery {size}">{"".join(figures)}</div>'


def section(title: str, lead: str, *parts: str) -> str:
    """A <section> with a heading, an opening paragraph if there is a `lead`, and parts; all already HTML."""
    return "\n".join([f"<section><h2>{title}</h2>", f"<p>{lead}</p>" if lead else "", *parts, "</section>"])


def document(
    kind: str, name: str, about: str, parts: Sequence[str], result: ResultKind, style: str = ""
) -> str:
    """A whole report on the file `name`. `about` and `parts` are HTML; `style` adds to the style sheet."""
    style = files(__package__).joinpath("style.css").read_text(encoding="utf-8") + style
    return "\n".join(
        [
            f"{OPENING}<!-- {result.seal} -->",
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>{text(name)}: {kind} report</title>",
            f"<style>\n{style}</style>",
            "<main>",
            f"<header><p>Overfly {kind} report</p><h1>{text(name)}</h1><p>{about}</p></header>",
            *parts,
            "</main>\n</html>\n",
        ]
    )
