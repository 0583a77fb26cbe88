import json
import os
import sys
import zipfile

import pytest
from tests.support.commands import failure_of
from tests.support.proxy import free_port
from tests.support.recordings import record_survey

from overfly.shared.link import keys
from overfly.station.support.redaction import redacted

pytestmark = pytest.mark.skipif(
    sys.platform == "win32", reason="the stand-in for journalctl is a shell script"
)
SECRETS = (
    "p@ss/w rd",
    "query-t0ken",
    "path-t0ken",
    "wifi-in-comment",
    "old-camera-pw",
    "wifi-in-log",
    "env-t0ken",
)


def unpacked(path):
    with zipfile.ZipFile(path) as file:
        return {name: file.read(name) for name in file.namelist()}


@pytest.fixture
def journal(tmp_path, monkeypatch):
    """The file whose text journalctl prints."""
    (tmp_path / "journalctl").write_text(f"#!/bin/sh\ncat '{tmp_path}/journal'\n")
    (tmp_path / "journalctl").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "journal"


def test_it_holds_what_a_maintainer_needs_and_no_secret(tmp_path, journal, monkeypatch):
    keys.pair(tmp_path)
    secret, host = keys.load(tmp_path, "aircraft").secret, f"127.0.0.1:{free_port()}"
    record_survey(tmp_path / "recordings" / "flight-0001")
    (tmp_path / "recordings" / "flight-0002").mkdir()  # the battery went before anything was written
    monkeypatch.setenv("HF_TOKEN", "env-t0ken")
    url = f"rtsp://admin:p@ss/w rd@{host}/path-t0ken?key=query-t0ken"
    (tmp_path / "a.toml").write_text(
        f'# the Wi-Fi is wifi-in-comment\nmodel = "none.ofm"\nsource = "{url}"\n'
        'recorder.folder = "recordings"\n'
        'link = { publish = "tcp://127.0.0.1:0", keys = "aircraft.key" }\n'
    )
    journal.write_text(
        f"Cannot open {url}\nLogin p@ss/w rd refused, and so was query-t0ken\nKeys({secret})\n"
        f"rtsp://u:old-camera-pw@{host} gives no frames\npsk=wifi-in-log\nClassified 7 frames.\n"
    )
    assert failure_of("support", "--config", "a.toml", "--wait", "0.2") is None
    parts = unpacked(tmp_path / "overfly-support.zip")
    everything = b"".join(parts.values()).decode(errors="replace")
    assert [found for found in (*SECRETS, secret) if found in everything] == []
    assert json.loads(parts["config.json"])["source"] == f"rtsp://{host}/[removed]"
    assert b"gives no frames" in parts["log.txt"] and b"Classified 7 frames." in parts["log.txt"]
    assert b"fail  model" in parts["preflight.txt"] and b"fail  camera" in parts["preflight.txt"]
    assert b"\nnumba " in parts["versions.txt"] and parts["statuses.jsonl"].count(b"\n") == 100
    assert [name[-6:-4] for name in parts if name.startswith("frames/")] == ["02", "06", "10", "14"]


def test_a_broken_config_still_gives_a_file_which_replaces_only_its_own_kind(tmp_path, journal):
    (tmp_path / "a.toml").write_text('source = ["rtsp://u:old-camera-pw@127.0.0.1/x"]\n')
    for _ in range(2):
        assert failure_of("support", "s.zip", "--config", "a.toml") is None
    parts = unpacked(tmp_path / "s.zip")
    assert b"No config.json" in parts["contents.txt"] and b"old-camera-pw" not in b"".join(parts.values())
    with zipfile.ZipFile(tmp_path / "s.zip", "a") as file:
        file.writestr("my notes.txt", "It rained.")
    assert "has been edited" in failure_of("support", "s.zip", "--config", "a.toml")
    assert "not an Overfly support file" in failure_of("support", "a.toml", "--config", "a.toml")


@pytest.mark.parametrize(
    "line",
    [
        "http://127.0.0.1/user=admin&password=HIDDEN&channel=1",
        "udp://127.0.0.1:5600?passphrase=HIDDEN",
        "rtsp://HIDDEN@127.0.0.1",
        "Authorization: Basic HIDDEN",
        "Wi-Fi field, password HIDDEN",
        '{"api_key": "HIDDEN"}',
        "WIFI_PSK = two HIDDEN words",
        'ground = "HIDDEN' + "a/" * 17 + '"',
    ],
)
def test_a_secret_that_the_config_no_longer_names_is_known_by_its_look(line):
    before, cleaned, after = redacted(f"Publishing on tcp://*:5555\n{line}\nA new flight").split("\n")
    assert (before, after) == ("Publishing on tcp://*:5555", "A new flight") and "HIDDEN" not in cleaned
