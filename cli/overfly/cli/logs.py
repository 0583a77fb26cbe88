"""Log lines on stderr, for verbs that keep running."""

import logging

from overfly.shared.text import printable


class _Printable(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        return ("Warning: " if record.levelno >= logging.WARNING else "") + printable(record.message)


def log_to_stderr() -> None:
    """Print Overfly's log on stderr from now on, with control characters made harmless."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Printable())
    logger = logging.getLogger("overfly")
    logger.handlers, logger.propagate = [handler], False
    logger.setLevel(logging.INFO)
