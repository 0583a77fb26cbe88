"""A survey flown in real time, for a real daemon."""
