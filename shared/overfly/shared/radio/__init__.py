"""The link inside MAVLink TUNNEL packets (docs/radio.md). Nothing here has a socket or reads a clock."""
