"""Where a frame's pixels lie on the ground."""
