"""The aircraft's end of the link: one socket, and a paced stream for each subscriber."""
