"""A model: how it describes a tile or a scene, its containers, its answers and its file."""
