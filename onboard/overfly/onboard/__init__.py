"""What runs on the aircraft, and replays of it."""
