import re
from pathlib import Path

import pytest

from overfly.onboard.config import Config, ConfigError, _keys, load

DOCS = Path(__file__).parents[2] / "docs/flying/config.md"


def loaded(tmp_path, text, **overrides):
    (tmp_path / "overfly.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return load(tmp_path / "overfly.toml", {key.replace("__", "."): v for key, v in overrides.items()})


def test_the_documented_example_loads_and_every_key_is_documented(tmp_path):
    page = DOCS.read_text()
    config = loaded(tmp_path, re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1])
    assert (config.source, config.model) == ("picamera2", str(tmp_path / "model.ofm"))
    names = {key.rpartition(".")[2] for key in _keys(Config, "")}
    assert [name for name in names if not re.search(rf"`\[?{name}\]?`", page)] == []


def test_paths_are_from_the_file_and_options_override_it(tmp_path):
    text = '\ufeffmodel = "a.ofm"\r\nsource = "photos"\r\n[link]\r\ndial = "ground"\r\nkeys = "/k"\r\n'
    config = loaded(tmp_path, text, model="b.ofm", threads=None, link__publish="localhost")
    assert (config.model, config.source, config.link.keys) == ("b.ofm", str(tmp_path / "photos"), "/k")
    assert (config.link.publish, config.link.dial, config.threads) == ("localhost", None, 1)
    assert loaded(tmp_path, 'source = "rtsp://camera/a"').source == "rtsp://camera/a"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("modle = 'a'", "unknown key modle. Did you mean model?"),
        ("[link]\nmodel = 'a'", "unknown key link.model. It belongs above the first"),
        ("publish = 'a'", "It belongs under [link]"),
        ("[Recorder]", "Did you mean recorder?"),
        ("[view.mount]\ntilt = 3", "unknown key view.mount.tilt. Expected one of: yaw, pitch, roll"),
        ("[camera]\nframe_rate = '30'", "camera.frame_rate = '30' cannot be used. Expected `float`"),
        ("[camera]\nsize = [1920, 2]", "camera.size = [1920, 2]"),
        ("photo_rate = nan", "photo_rate = nan"),
        ("link = 3", "link = 3"),
        ("version = 2", "version = 2"),
        ("[view]\nfield_of_view = 60\ncalibration = 'a'", "keep one"),
        ('model = "a\\u0000"', "NUL"),
        ("[link]\nkeys = ''", "link.keys is empty"),
        ("model = a.ofm", "line 1"),
        ("model = 'é'".encode("utf-16"), "UTF-8"),
        pytest.param("#" * 70_000, "over 64 kB", id="long"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, expected):
    with pytest.raises(ConfigError, match=re.escape(expected)):
        loaded(tmp_path, text)
