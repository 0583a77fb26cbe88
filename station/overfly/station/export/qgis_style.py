"""Layer styles in QML, the format that QGIS keeps them in."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, tostring

from overfly.shared.imaging.overlay import Rgb
from overfly.shared.text import printable


def by_class(classes: Sequence[str], colours: Sequence[Rgb]) -> str:
    """A style that fills each polygon with the colour of its field `class`."""
    root, renderer = _style(type="categorizedSymbol", attr="class")
    categories, symbols = SubElement(renderer, "categories"), SubElement(renderer, "symbols")
    for index, (name, colour) in enumerate(zip(classes, colours, strict=True)):
        name = printable(name)
        SubElement(categories, "category", value=name, label=name, symbol=str(index), render="true")
        _symbol(symbols, index, colour, "solid", 0.1)
    return tostring(root, "unicode")


def plain(colour: Rgb, pattern: str, width: float = 0.1) -> str:
    """A style with one colour, one of QGIS's fill patterns, and an outline of `width` millimetres."""
    root, renderer = _style(type="singleSymbol")
    _symbol(SubElement(renderer, "symbols"), 0, colour, pattern, width)
    return tostring(root, "unicode")


def _style(**attributes: str) -> tuple[Element, Element]:
    root = Element("qgis", version="3.22.0", styleCategories="Symbology")
    return root, SubElement(root, "renderer-v2", attributes)


def _symbol(parent: Element, index: int, colour: Rgb, pattern: str, width: float) -> None:
    symbol = SubElement(parent, "symbol", type="fill", name=str(index), alpha="1")
    options = SubElement(SubElement(symbol, "layer", {"class": "SimpleFill"}), "Option", type="Map")
    fill, outline = (",".join(str(part * shade // 4) for part in colour) + ",255" for shade in (4, 3))
    settings = {"color": fill, "style": pattern, "outline_color": outline, "outline_width": str(width)}
    for name, value in settings.items():
        SubElement(options, "Option", type="QString", name=name, value=value)
