"""`overfly bench`: the real daemon on a synthetic camera."""
