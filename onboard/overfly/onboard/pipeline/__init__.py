"""From a frame to zones on the map."""
