"""The labelling page: paint on a flight's photos, see a quick guess, and train (docs/models/labelling.md)."""
