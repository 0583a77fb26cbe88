"""The training report."""

import base64
import json
import re
import sys
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import cv2
import msgspec
import numpy as np
import pytest
from tests.support import labels as L
from tests.support.browser import CHROMIUM, chromium, visiting
from tests.support.commands import failure_of
from tests.support.models import CLASSES, COLOURS, TILE, flat_model, save_flat_model, scene

from overfly.shared.errors import FrameError
from overfly.shared.model import model_file
from overfly.shared.model.containers import Containers
from overfly.shared.recognizer import Recognizer
from overfly.trainer import training as training_module
from overfly.trainer.data.dataset import Dataset, Example
from overfly.trainer.fit import Curve, Fit, silent
from overfly.trainer.report import page as page_module
from overfly.trainer.report.advice import advise
from overfly.trainer.report.facts import class_facts
from overfly.trainer.report.markup import OPENING, score
from overfly.trainer.report.mistakes import patches, varied
from overfly.trainer.report.page import render
from overfly.trainer.scoring.evaluation import evaluate
from overfly.trainer.scoring.scoreboard import decimal
from overfly.trainer.training import Training, Trial

X = np.arange(1, 9)
CURVE = Curve(X, np.array([0, 0.1, 0.5, 0.8, 0.4, 0.1, 0.3, 0]), np.isin(X, (3, 4, 5, 7)), 4)
HOSTILE = ('<script>alert(1)</script>"', "$\\frac{$ &amp; 草", "' onload='x\x1b", "</style><img src=//x>")


class Page(HTMLParser):
    def __init__(self, training, name="site.ofm"):
        super().__init__()
        self.tags, self.attributes, self.text, self.images, self.rows = set(), set(), "", [], []
        self.source = render(training, name, silent)
        self.feed(self.source)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attributes}
        if tag == "img":
            kind, data = dict(attributes)["src"].split(";base64,")
            self.images.append((kind, base64.b64decode(data)))
        elif tag == "tr":
            self.rows.append([])
        elif tag in ("td", "th"):
            self.rows[-1].append("")

    def handle_endtag(self, tag):
        if tag == "tr":
            self.rows.append([""])  # takes the text up to the next row

    def handle_data(self, data):
        self.text += data
        if self.rows and self.rows[-1]:
            self.rows[-1][-1] += data

    def count(self, kind):
        return sum(found == f"data:image/{kind}" for found, _ in self.images)


def photo(name, painted=None):
    """A stripe of each class, of 64 px; `painted` gives the looks of those that mislead."""
    mask = np.repeat(np.arange(4, dtype=np.uint8), 64)[None].repeat(256, axis=0)
    colours = [COLOURS.get((painted or {}).get(each, each), (20, 20, 20)) for each in CLASSES]
    image = np.array(colours, np.uint8)[mask]
    return Example(name, (256, 256), np.bincount(mask.ravel()), lambda: image, lambda: mask)


def chip(name, label, looks, classes=4):
    areas = np.eye(classes, dtype=int)[label] * TILE**2
    return Example(name, (TILE, TILE), areas, lambda: scene(TILE, TILE, looks), None)


def trained(held, model=None, curve=None):
    model = model or flat_model()
    dataset = Dataset(model.classes, tuple(held))
    trial = Trial(model, *(evaluate(Recognizer(model), dataset, guess) for guess in (False, True)))
    radii = (curve,) * len(model.classes) if curve else ()
    fit = Fit(model.tile, model.description, model.containers, curve, curve, radii)
    return Training(model, fit, trial, dataset, ())


def actions(training):
    return {
        each.action: each.reason for each in advise(training, class_facts(training.dataset, training.trial))
    }


def test_scores_confusion_pictures_and_plots():
    held = [
        photo("/home/someone/site/a.jpg", {"water": "road"}),
        photo("b.jpg"),
        photo("c.jpg"),
        photo("d.jpg"),
    ]
    page = Page(trained(held, curve=CURVE))
    assert ["water", "75.0%", "100.0%", "75.0%", "road 25%", "4", "4", "25%"] in page.rows
    assert ["road", "100.0%", "80.0%", "80.0%", "–", "4", "4", "25%"] in page.rows
    assert ["water", "", "25", "75", "", ""] in page.rows
    assert "watercalled road16,000 pxsite/a.jpg" in page.text and "someone" not in page.source
    assert "trial model, on held-out images" in page.text
    assert (page.count("jpeg"), page.count("svg+xml")) == (1 + 2 * 4, 2 + 4)
    assert page.images[-1][1].count(b"#d5eaf7") == 2  # the working area's two parts


def test_a_plot_says_why_its_choice_is_off_the_peak():
    at_peak = Page(trained([photo("a.jpg")], curve=CURVE)).text
    assert "fewer classes" not in at_peak and "Nothing is shaded" not in at_peak
    page = Page(trained([photo("a.jpg")], curve=replace(CURVE, working=X < 0, chosen=7)))
    assert page.text.count("E peaks at 4, but fewer classes") == page.text.count("Nothing is shaded") == 2


def test_the_terminal_and_the_report_round_alike():
    assert [(decimal(share), score(share)) for share in (0.9996, 1)] == [
        ("0.999", "99.9%"),
        ("1.000", "100.0%"),
    ]


def test_mistakes_are_the_trial_models_not_the_saved_ones():
    training = trained([chip("x.png", 0, "water"), chip("y.png", 1, "road")])
    swapped = msgspec.structs.replace(flat_model(("water", "road", "grass", "soil")), classes=CLASSES)
    assert "grasscalled waterx.png" in Page(replace(training, model=swapped)).text


def test_what_is_absent_is_left_out():
    training = trained([photo("a.jpg")])
    empty = Curve(X[:0], np.zeros(0), np.zeros(0, bool), 0)
    page = Page(
        replace(training, trial=None, fit=replace(training.fit, by_radius=(empty, CURVE, empty, empty)))
    )
    assert "None could be held out" in page.text and "Confusion" not in page.text
    assert (page.count("jpeg"), page.count("svg+xml")) == (0, 1)
    assert "parameters" not in Page(training).text and "It made none." in Page(training).text


def test_names_stay_text():
    held = [photo(f"{HOSTILE[3]}\udcff.jpg", {"grass": "road"}), chip(HOSTILE[2], 2, "soil")]
    page = Page(replace(trained(held, flat_model(HOSTILE)), notes=HOSTILE), HOSTILE[0])
    plain = Page(replace(trained(held), notes=("a note",)))
    assert (page.tags, page.attributes) == (plain.tags, plain.attributes)
    assert not page.tags & {"script", "link", "a"} and "\x1b" not in page.source
    assert all(name.replace("\x1b", "\\x1b") in page.text for name in HOSTILE)
    page.source.encode()


def many_classes(curve=None):
    small = flat_model()
    containers = Containers(
        small.containers.centres.repeat(16, axis=0),
        np.arange(64, dtype=np.uint8),
        small.containers.radii.repeat(16),
    )
    names = tuple(f"cover {k} " + "long " * (k % 3 * 8) + "name" for k in range(64))
    model = msgspec.structs.replace(small, classes=names, interest=(), containers=containers)
    return trained([chip(f"{k}.png", k % 64, CLASSES[k % 3], 64) for k in range(192)], model, curve)


def test_sixty_four_classes_give_a_short_page():
    page = Page(many_classes())
    assert len(page.source) < 500_000 and page.count("jpeg") == 30
    assert sum(len(row) == 66 for row in page.rows) == 65
    assert page.source.count("<li>") <= 10


def test_advice_names_the_class_its_rival_and_an_image():
    advice = actions(trained([photo("a.jpg", {"water": "road", "soil": None}), photo("b.jpg")]))
    assert "takes 50% for “road”" in advice["Label more “water”, most of all where it looks like “road”."]
    assert "See a.jpg." in advice["Label more “water”, most of all where it looks like “road”."]
    assert "calls 50% unknown" in advice["Label more kinds of “soil”."]
    assert "rest on 2 images" in advice["Take the scores as rough."]


def test_advice_on_classes_that_mix_and_an_image_that_stands_out():
    advice = actions(
        trained([photo("a.jpg", {"water": "road", "road": "water"}), photo("b.jpg"), photo("c.jpg")])
    )
    assert "Add clear examples of both “road” and “water”." in advice
    assert "50% of it wrong" in advice["Look at the labels of a.jpg."]


def test_an_image_of_unknown_ground_is_not_blamed_on_its_labels():
    advice = actions(trained([photo("a.jpg", dict.fromkeys(CLASSES)), photo("b.jpg"), photo("c.jpg")]))
    assert "call the ground unknown" in advice["Label more images like a.jpg."]
    assert "Look at the labels of a.jpg." not in advice


def test_advice_on_scarce_and_lost_classes():
    held = [chip(f"{k}.png", k % 3, CLASSES[k % 3]) for k in range(90)]
    training = trained([*held, chip("soil.png", 3, "soil")])
    assert actions(training).keys() == {"Label “soil” in more images."}
    containers = msgspec.structs.replace(training.model.containers, radii=np.array([9, 0, 9, 9], np.int32))
    lost = replace(training, model=msgspec.structs.replace(training.model, containers=containers))
    assert "never recognise “road”" in next(iter(actions(lost).values()))
    assert actions(trained([photo(f"{k}.jpg") for k in range(3)])).keys() == {"Try it on another flight."}


def test_a_patch_is_cut_from_where_the_mistake_is():
    image, truth = np.zeros((1500, 2100, 3), np.uint8), np.zeros((1500, 2100), np.uint8)
    answers = truth.copy()
    image[1200:, 1800:], answers[1200:, 1800:] = (255, 0, 0), 1
    answers[:60, :60], answers[100:103, 100:103] = 1, 2  # a smaller patch, and a speck
    answers[500:900, :900], truth[500:900, :900] = 3, 255  # unlabelled
    (patch,) = patches(image, truth, answers, 32, 5)
    assert patch[:3] == (0, 1, 300 * 300)
    assert tuple(patch.picture[200, 200]) == (255, 0, 0) and not patch.picture[20, 20].any()
    assert cv2.inRange(patch.picture, (0, 200, 200), (60, 255, 255)).any()
    assert varied("aaabca", 4) == [0, 1, 3, 4]


@pytest.fixture
def train(tmp_path, monkeypatch):
    """Runs the verb on chips of two classes, and gives its failure if any."""
    monkeypatch.chdir(tmp_path)
    for k in range(8):
        L.save_photo(Path("data", CLASSES[k % 2], f"{k}.png"), scene(16, 16, CLASSES[k % 2]))

    def run(report):
        options = ["-o", "site.ofm", "--method", "paper", "--tile", "16", "--report", report]
        return failure_of("train", "data", *options)

    return run


def test_the_verb_replaces_its_own_report(train):
    Path("report.html").write_text(OPENING)
    assert train("report.html") is None
    assert "2 classes from 8 images" in Path("report.html").read_text(encoding="utf-8")


def test_trouble_is_told_before_training(train, monkeypatch):
    monkeypatch.setattr(training_module, "train", lambda *_, **__: pytest.fail("training began"))
    Path("notes.html").write_text("<p>mine")
    assert "not an Overfly report" in train("notes.html") and Path("notes.html").read_text() == "<p>mine"
    assert "folder that exists" in train("data") and "folder that exists" in train("no/report.html")
    assert "is to be the model" in train("./site.ofm")
    for name in [name for name in sys.modules if name.startswith("overfly.trainer.report")]:
        monkeypatch.delitem(sys.modules, name)
    for name in ("matplotlib", "matplotlib.style"):
        monkeypatch.setitem(sys.modules, name, None)
    assert "[ground]" in train("report.html")


def test_a_failed_report_leaves_the_model(train, monkeypatch):
    def vanished(*_):
        raise FrameError("0.png cannot be read.")

    monkeypatch.setattr(page_module, "Pictures", vanished)
    assert "site.ofm is saved, but not the report: 0.png" in train("report.html")
    assert model_file.load("site.ofm").classes == ("grass", "road") and not Path("report.html").exists()


@pytest.mark.slow
@pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH")
def test_in_a_browser_it_fetches_nothing_and_fits_a_phone(tmp_path):
    hostile = trained([photo("a" * 200, {"grass": "road"})], flat_model(HOSTILE), CURVE)
    with chromium() as browser:
        for training in hostile, many_classes(CURVE):
            path = L.write(tmp_path / "report.html", render(training, "site.ofm", silent))
            assert path.stat().st_size < 2_000_000
            with visiting(browser, path.as_uri(), width=390) as page:
                assert [url for url in page.requested if not url.startswith("data:")] == [path.as_uri()]
                assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
                assert page.evaluate("document.documentElement.scrollWidth") <= 390
                recall = page.locator(".classes .figure").first.bounding_box()
                assert recall["x"] + recall["width"] < 390
                cut = "names => names.filter(name => name.scrollWidth > name.clientWidth + 1).length"
                assert not page.locator("tbody bdi").evaluate_all(cut)


def test_evaluate_reports_on_labels_with_other_classes_than_the_models(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    save_flat_model(Path("site.ofm"))
    L.save_photo(Path("test/a.png"), scene(192, 64, "grass", water=(64, 0, 192, 64)))
    names = "Grass", "<b>algae", "water"
    shapes = [{"label": n, "points": L.corners((64 * k, 0, 64 * k + 64, 64))} for k, n in enumerate(names)]
    L.write(Path("test/a.json"), {"shapes": shapes, "imagePath": "a.png"})
    options = "--compare", "site.ofm", "--json", "--report", "test.html"
    assert failure_of("evaluate", "site.ofm", "test", *options) is None
    assert json.loads(capsys.readouterr().out)["iou"] == {"grass": 1, "water": 0.5, "<b>algae": 0}
    page = Path("test.html").read_text(encoding="utf-8")
    assert "<b>algae" not in page and "Train with “&lt;b&gt;algae”." in page
    assert "IoU of water</th><td>50.0%</td><td>50.0%" in page
    assert re.search(r"algae</bdi></span></div><div><span class=\"quiet\">called.{,99}<bdi>water", page)
    assert "not an Overfly report" in failure_of("evaluate", "site.ofm", "test", "--report", "test/a.json")


def test_a_class_on_one_object_is_advised_on():
    training = replace(trained([photo(f"{k}.jpg") for k in range(3)]), on_one_object=("water",))
    assert actions(training).keys() == {"Label “water” somewhere else."}
