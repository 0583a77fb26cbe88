"""KML 2.2: a folder of zones for each class, and one for the ground covered."""

from xml.etree.ElementTree import Comment, Element, SubElement, indent, tostring

import shapely

from overfly.shared.geo.zones import PROPERTIES
from overfly.shared.text import printable
from overfly.station.finished.finished_map import FinishedMap

_TYPES = {"id": "int", "class": "string", "sightings": "int"}


def encode(finished: FinishedMap, seal: str) -> bytes:
    """A KML file's bytes, with a placemark for each zone."""
    root = Element("kml", xmlns="http://www.opengis.net/kml/2.2")
    root.append(Comment(f" {seal} "))
    document = SubElement(root, "Document")
    _text(document, "name", finished.title)
    styles = {name: f"class{index}" for index, name in enumerate(finished.classes)}
    for key, (red, green, blue) in zip(styles.values(), finished.colours, strict=True):
        _style(document, key, f"{blue:02x}{green:02x}{red:02x}", "80")
    _style(document, "covered", "ffffff", "00")
    schema = SubElement(document, "Schema", name="zone", id="zone")
    for name in PROPERTIES:
        SubElement(schema, "SimpleField", name=name, type=_TYPES.get(name, "double"))
    folders: dict[str, Element] = {}
    for zone, shape in zip(finished.zones, finished.placed(finished.shapes), strict=True):
        if zone.name not in folders:
            folders[zone.name] = _named(document, "Folder", zone.name)
        mark = _named(folders[zone.name], "Placemark", f"{zone.name} {zone.id}")
        _text(mark, "styleUrl", f"#{styles[zone.name]}")
        data = SubElement(SubElement(mark, "ExtendedData"), "SchemaData", schemaUrl="#zone")
        for name, value in zone.properties().items():
            SubElement(data, "SimpleData", name=name).text = printable(str(value))
        _polygons(mark, shape)
    if not (covered := finished.placed([finished.coverage])[0]).is_empty:
        mark = _named(_named(document, "Folder", "Ground covered"), "Placemark", "Ground covered")
        _text(mark, "styleUrl", "#covered")
        _polygons(mark, covered)
    indent(root)
    return bytes(tostring(root, "utf-8", xml_declaration=True))


def _text(parent: Element, tag: str, text: str) -> None:
    SubElement(parent, tag).text = text


def _named(parent: Element, tag: str, name: str) -> Element:
    element = SubElement(parent, tag)
    # Google Earth reads a name as HTML once the XML is parsed.
    _text(element, "name", printable(name).replace("<", "‹").replace(">", "›"))
    return element


def _style(document: Element, name: str, colour: str, opacity: str) -> None:
    style = SubElement(document, "Style", id=name)
    _text(SubElement(style, "LineStyle"), "color", f"ff{colour}")
    _text(SubElement(style, "PolyStyle"), "color", f"{opacity}{colour}")
    # The default balloon would show the class as HTML too.
    figures = "<br/>".join(f"{field}: $[zone/{field}]" for field in PROPERTIES[2:])
    _text(
        SubElement(style, "BalloonStyle"),
        "text",
        "$[name]" + ("" if name == "covered" else f"<br/>{figures}"),
    )


def _polygons(mark: Element, shape: shapely.Geometry) -> None:
    parts = shapely.get_parts(shape)
    parent = SubElement(mark, "MultiGeometry") if len(parts) > 1 else mark
    for part in parts:
        polygon = SubElement(parent, "Polygon")
        for index, ring in enumerate(shapely.get_rings(part)):
            boundary = SubElement(polygon, "innerBoundaryIs" if index else "outerBoundaryIs")
            points = " ".join(f"{x},{y}" for x, y in shapely.get_coordinates(ring).tolist())
            _text(SubElement(boundary, "LinearRing"), "coordinates", points)
