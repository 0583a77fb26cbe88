"""The error raised when a page cannot be served."""

from overfly.shared.errors import OverflyError


class PageError(OverflyError):
    """A page that cannot be served as asked."""
