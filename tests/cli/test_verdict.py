"""Every way of running a model says when it does not know the ground, and keeps quiet when it does."""

import json
import logging
from pathlib import Path

import numpy as np
import pytest
from tests.support import flights
from tests.support.commands import failure_of
from tests.support.daemons import first, flying
from tests.support.labels import save_photo
from tests.support.learned import random_model
from tests.support.models import save_flat_model, scene
from tests.support.orthomosaics import write_ortho

from overfly.onboard.pipeline.pipeline import Pipeline
from overfly.shared.messages import Status, Zones
from overfly.shared.model import model_file
from overfly.shared.model.grid import UNKNOWN
from overfly.shared.verdict import RETRAIN, unrecognised_advice
from overfly.station import Subscriber
from overfly.station.page import health

ADVICE, GUESSED = unrecognised_advice(1), unrecognised_advice(1, best_guess=True)


@pytest.fixture
def overfly(tmp_path, monkeypatch, capsys):
    """Runs a command that must succeed, beside model.ofm; gives its output and its errors."""
    monkeypatch.chdir(tmp_path)
    for name in "handlers", "propagate":  # the verbs take over the log
        monkeypatch.setattr(logging.getLogger("overfly"), name, getattr(logging.getLogger("overfly"), name))
    save_flat_model("model.ofm")

    def run(*arguments):
        assert failure_of(*arguments) is None
        return capsys.readouterr()

    return run


def flight(cover):
    (folder := Path(cover or "strange")).mkdir()
    for north in range(3):
        picture, pose = scene(480, 320, cover), flights.pose_at(0, 10 * north)
        flights.save_photo(folder / f"{north}.JPG", picture, pose, second=north)
    return folder


def test_the_advice_grows_with_the_share():
    assert unrecognised_advice(None) is None and unrecognised_advice(0.29) is None
    assert "does not know much of this ground" in unrecognised_advice(0.3)
    assert "does not know this ground" in ADVICE and "overfly suggest" in ADVICE
    assert "guesses" in GUESSED and "guesses" not in ADVICE


@pytest.mark.parametrize("kind", ["photos", "orthomosaic"])
def test_replay(overfly, kind):
    home, away = (
        flight(cover) if kind == "photos" else write_ortho(Path(f"{cover}.tif"), scene(480, 320, cover))
        for cover in ("grass", None)
    )
    known, strange, guessed = (
        json.loads(overfly("replay", "--model", "model.ofm", "--json", *arguments).out)
        for arguments in ([home], [away], [away, "--best-guess"])
    )
    assert [facts["unrecognised_share"] for facts in (known, strange, guessed)] == [0, 1, 1]
    assert ADVICE not in known["notes"] and ADVICE in strange["notes"] and GUESSED in guessed["notes"]
    zones = [sum(each["zones"] for each in facts["classes"].values()) for facts in (strange, guessed)]
    assert zones == [0, 1]
    text = overfly("replay", "--model", "model.ofm", away).out
    assert "100% of" in text and ADVICE in text


def test_classify_and_evaluate(overfly):
    for cover in ("grass", "road"):
        save_photo(Path("home", cover, "1.png"), scene(32, 32, cover))
        save_photo(Path("away", cover, "1.png"), scene(32, 32, None))
    for verb in ("classify", "evaluate"):
        assert "does not know" not in "".join(overfly(verb, "model.ofm", "home"))
        assert ADVICE in "".join(overfly(verb, "model.ofm", "away"))
    out, err = overfly("classify", "model.ofm", "away/road", "--best-guess")
    assert (json.loads(out)["unknown"], json.loads(out)["unrecognised"]) == (0, 1) and GUESSED in err
    scores = json.loads(overfly("evaluate", "model.ofm", "away", "--best-guess", "--json").out)
    assert (scores["unknown"], scores["unrecognised"]) == (0, 1)


def test_check_and_info(overfly):
    def check(model, source):
        Path("a.toml").write_text('recorder.enabled = false\nlink.publish = "tcp://127.0.0.1:0"')
        out = overfly("check", "--config", "a.toml", "--model", model, "--source", source, "--json").out
        return {row["check"]: (row["verdict"], row["text"]) for row in map(json.loads, out.splitlines())}

    assert check("model.ofm", flight("grass"))["view"][0] == "ok"
    verdict, text = check("model.ofm", flight(None))["view"]
    assert verdict == "warn" and "100%" in text and ADVICE in text
    for version in (1, 2):
        model_file.save(random_model(familiar=version == 2, floats=True), "learned.ofm")
        verdict, text = check("learned.ofm", "grass")["model"]
        assert (verdict == "warn") == (RETRAIN in text) == (version == 1)
        assert (RETRAIN in overfly("info", "learned.ofm").out) == (version == 1)
        assert json.loads(overfly("info", "learned.ofm", "--json").out)["version"] == version
    assert RETRAIN not in overfly("info", "model.ofm").out  # the paper's method would gain nothing


@pytest.mark.parametrize("best_guess", [False, True])
def test_the_status_and_the_page(tmp_path, best_guess):
    save_flat_model(tmp_path / "model.ofm")
    with (
        flying(tmp_path, {"best_guess": best_guess}, picture=scene(320, 192, None)) as daemon,
        Subscriber(daemon.publisher.address) as subscriber,
    ):
        assert bool(first(subscriber, Zones).zones) == best_guess
        status = first(subscriber, Status, lambda status: status.unknown_share is not None)
    assert status.unknown_share == 1
    assert (GUESSED if best_guess else ADVICE) in health.problems(status)


class Doubting(flights.LabelReader):
    """Gives each tile the certainty of its place in `certainty`."""

    def __init__(self, certainty):
        super().__init__()
        self.certainty = certainty

    def classify(self, pixels, scale, best_guess):
        grid = super().classify(pixels, scale, best_guess)
        grid.certainty[:] = self.certainty
        return grid


def mapped(looks, certainty):
    with Pipeline(Doubting(certainty), None, check_heading=False) as pipeline:
        for index, labels in enumerate(looks):
            pipeline.process(flights.shoot(lambda *_, labels=labels: labels, 0, 0, index=index))
        pipeline.flush()
        return sorted(pipeline.map.zones.values(), key=lambda zone: zone.longitude)


def test_a_doubted_zone_ranks_below_a_sure_one():
    labels, certainty = np.full((40, 60), UNKNOWN, np.uint8), np.full((40, 60), 255, np.uint8)
    labels[5:35, 5:25] = labels[5:35, 35:55] = 1
    certainty[:, 30:] = 140
    sure, doubted = mapped([labels] * 6, certainty)
    assert sure.confidence > 0.85 and doubted.confidence < 0.6


def test_one_stray_guess_does_not_outvote_unknown():
    unknown = np.full((40, 60), UNKNOWN, np.uint8)
    assert not mapped([unknown] * 5 + [unknown * 0], 1)
