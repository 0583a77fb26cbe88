"""The labelling page in Firefox."""

import pytest
from tests.support.firefox import FIREFOX, firefox
from tests.support.labels import read, save_photo, write
from tests.support.painting import textured_photo
from tests.support.waiting import until

from overfly.station.label.page import label_page

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not FIREFOX, reason="needs firefox on PATH")]


def test_a_stroke_is_saved_and_the_guess_follows(tmp_path):
    flight = save_photo(tmp_path / "flight/a.png", textured_photo(1)).parent
    write(flight / "labels.txt", "road\n")
    with label_page(flight, tmp_path / "site.ofm", port=0) as served, firefox(tmp_path / "profile") as tab:
        tab.open(served.url, 1280, 800)
        until(lambda: tab.evaluate("() => 'shown' in document.querySelector('#stage').dataset"))
        tab.click("#pointer", (440, 300), (440, 400))
        below = (
            "() => [...document.querySelector('#guess').getContext('2d').getImageData(440, 500, 20, 1).data]"
        )
        until(lambda: min(tab.evaluate(below)[3::4]) == 255)
    assert read(flight, training=False).classes == ("road",)
