"""Whole scenes, recognised by their keypoints (docs/keypoints.md)."""
