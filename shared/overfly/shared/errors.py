"""Mistakes a user can put right. Each message gives the value, what was expected and the remedy."""


class OverflyError(Exception):
    """Shown to the user as it stands, without a traceback."""


class ModelError(OverflyError):
    """A model file that cannot be used."""


class FrameError(OverflyError):
    """A picture or frame that cannot be read or classified."""


class DataError(OverflyError):
    """Labelled data that cannot be trained on or scored."""
