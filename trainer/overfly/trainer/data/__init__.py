"""Labelled images in memory: their pixels, names, scale and split."""
