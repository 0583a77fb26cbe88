"""Teaching in flight: the aircraft's frames into the editor, and models back (docs/flying/station.md)."""
