"""The aircraft's side of teaching in flight: frames at full size for the ground, and remapping afterwards."""
