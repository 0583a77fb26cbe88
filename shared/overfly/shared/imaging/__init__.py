"""Picture files, their metadata, and overlays on them."""
