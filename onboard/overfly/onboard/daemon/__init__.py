"""The service that flies: its start, its frame loop and its health."""
