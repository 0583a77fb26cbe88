"""The link inside MAVLink TUNNEL packets (docs/flying/radio.md). Nothing here uses a socket or a clock."""
