"""The labelling page: paint on a flight's pictures, see a guess at once, and train (docs/labelling.md)."""
