"""The `with` statement, for classes that hold a thread, a socket or a file."""

from typing import Self


class Closing:
    """Leaving a `with` block calls `close`."""

    def close(self) -> None:
        """Free what it holds."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
