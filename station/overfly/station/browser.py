"""Opens the user's browser, if there is a desktop and a terminal."""

import os
import sys
import threading
import webbrowser


def available() -> bool:
    """Whether to open a browser: only on a desktop, and when run from a terminal."""
    desktop = sys.platform in ("darwin", "win32") or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))
    if not (
        (desktop or os.environ.get("BROWSER")) and sys.stdin and sys.stdin.isatty() and sys.stdout.isatty()
    ):
        return False
    try:
        return webbrowser.get().name not in ("www-browser", "links", "elinks", "lynx", "w3m")
    except webbrowser.Error:
        return False


def show(url: str) -> None:
    """Open the URL in the user's browser, without waiting for it."""
    threading.Thread(target=webbrowser.open, args=(url,), name="browser", daemon=True).start()
