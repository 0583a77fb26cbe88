import stat

import pytest

from overfly.onboard.recorder import Recorder, RecorderOptions


@pytest.mark.parametrize("folder", [None, "overfly/received"])
def test_the_default_folders_are_kept_from_other_users(tmp_path, monkeypatch, folder):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.delenv("STATE_DIRECTORY", raising=False)
    with Recorder(RecorderOptions(folder=folder and str(tmp_path / folder))) as recorder:
        recorder.message("note", {})
    assert list(tmp_path.rglob("*.mcap"))
    assert stat.S_IMODE((tmp_path / "overfly").stat().st_mode) == 0o700
