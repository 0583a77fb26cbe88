import io
import webbrowser

import pytest

from overfly.station import browser


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("stdin", "stdout", "display", "program", "opens"),
    [
        (Terminal, Terminal, ":0", "firefox", True),
        (Terminal, io.StringIO, ":0", "firefox", False),
        (io.StringIO, Terminal, ":0", "firefox", False),
        (Terminal, Terminal, "", "firefox", False),
        (Terminal, Terminal, ":0", "lynx", False),
        (Terminal, Terminal, ":0", None, False),
    ],
)
def test_a_browser_opens_only_for_someone_at_a_desktop(monkeypatch, stdin, stdout, display, program, opens):
    monkeypatch.setattr("sys.platform", "linux")
    monkeypatch.setattr("sys.stdin", stdin())
    monkeypatch.setattr("sys.stdout", stdout())
    monkeypatch.setattr("os.environ", {"DISPLAY": display})
    monkeypatch.setattr(webbrowser, "_tryorder", [program] if program else [])
    monkeypatch.setattr(webbrowser, "_browsers", {program: [None, webbrowser.GenericBrowser(program or "")]})
    assert browser.available() is opens
