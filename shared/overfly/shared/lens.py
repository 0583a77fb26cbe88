"""A camera's optics, apart from the size of its frames."""

import msgspec


class Lens(msgspec.Struct, frozen=True, kw_only=True):
    field_of_view: float  # degrees across the frame's width
