"""What may and may not start with no model."""

import pytest
from tests.support.daemons import write_photos

from overfly.onboard.config import load
from overfly.onboard.daemon.model_store import ModelStore
from overfly.onboard.daemon.preflight import Preflight
from overfly.shared.errors import ModelError


def test_only_a_missing_file_in_a_real_folder_is_no_model_and_only_when_allowed(tmp_path):
    (tmp_path / "damaged.ofm").write_bytes(b"not a model")
    assert ModelStore(tmp_path / "site.ofm").load_if_any(untaught=True) is None
    for name, untaught in ("site.ofm", False), ("damaged.ofm", True), ("typo/site.ofm", True):
        with pytest.raises(ModelError):
            ModelStore(tmp_path / name).load_if_any(untaught)


@pytest.mark.parametrize(("uploads", "verdict"), [(True, "warn"), (False, "fail")])
def test_the_preflight_passes_with_no_model_if_one_can_be_pushed(tmp_path, uploads, verdict):
    settings = {"model": str(tmp_path / "site.ofm"), "untaught": True, "link.uploads": uploads}
    preflight = Preflight(load(None, settings | {"source": str(write_photos(tmp_path / "photos", 1))}), 60)
    assert preflight.model()[0] == verdict
    preflight.camera()
    assert preflight.view()[0] == ("ok" if uploads else "warn")
