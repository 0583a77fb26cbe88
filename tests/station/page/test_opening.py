import io
import sys
import urllib.request
import webbrowser

import numpy as np
import pytest
from tests.support.proxy import free_port

from overfly.cli.verbs.demo import demo
from overfly.station import browser
from overfly.station.simulator.scenery import Scenery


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


@pytest.mark.slow  # the demo imports the trainer
@pytest.mark.parametrize("extra", [True, False])
def test_the_demo_keeps_its_page_until_enter_and_does_without_the_extra(tmp_path, monkeypatch, capsys, extra):
    opened, answers = [], []

    def run(folder, seed, progress, before_flight):
        ground = Scenery(np.zeros((40, 40, 3), np.uint8), 1.0, (47.0, 8.0))
        before_flight(ground, f"tcp://127.0.0.1:{free_port()}")

    class Keyboard:
        def readline(self):
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            answers.append(direct.open(opened[0]).status)

    monkeypatch.setattr("overfly.station.demo.run", run)  # tests/station/test_demo.py flies it
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr("sys.stdin", Keyboard())
    monkeypatch.setattr(browser, "available", lambda: True)
    monkeypatch.setattr(browser, "show", opened.append)
    if not extra:
        monkeypatch.setitem(sys.modules, "overfly.station.page.demo", None)
    demo(tmp_path)
    assert answers == [200] * extra
    assert ("press Enter" if extra else "[ground]") in capsys.readouterr().err
