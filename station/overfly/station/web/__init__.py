"""What every page shares: the server, its guard, and the scripts and styles in `shared/`."""
