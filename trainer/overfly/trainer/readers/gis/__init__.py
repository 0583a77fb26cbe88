"""Polygons drawn in a GIS over an orthophoto."""
