"""Whole scenes, recognised by their keypoints (docs/models/scenes.md)."""
