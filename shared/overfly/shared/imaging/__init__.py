"""Picture files, what they say of themselves, and overlays on them."""
