"""The compiled hot loops. Training and flight run the same ones."""

UNKNOWN = 255  # the label of a tile or pixel that has no class
