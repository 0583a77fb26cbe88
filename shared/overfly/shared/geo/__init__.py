"""Places and poses on the earth, and the map of zones."""
