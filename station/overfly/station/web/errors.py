"""The error of serving a page."""

from overfly.shared.errors import OverflyError


class PageError(OverflyError):
    """A page that cannot be served as asked."""
