"""Where the aircraft was and which way it pointed, from the autopilot or from a log."""
