"""Tables and legends."""

from collections.abc import Iterable, Sequence

from overfly.station.finished.areas import HECTARE


def hectares(area: float) -> str:
    """Square metres as hectares, to the figures that `replay` prints."""
    return f"{area / HECTARE:,.3f}"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """An HTML table of cells that are already HTML. All but the first column are right-aligned."""
    head = "".join(f"<th>{cell}</th>" for cell in header)
    body = "".join(
        f"<tr><th>{name}</th>{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>\n" for name, *cells in rows
    )
    return f'<div class="wide"><table class="classes"><thead><tr>{head}</tr></thead>\n{body}</table></div>'


def legend(tags: Iterable[str]) -> str:
    """A line of names with their colours."""
    return f'<p class="legend">{"".join(tags)}</p>'
