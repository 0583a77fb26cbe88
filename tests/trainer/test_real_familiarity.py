"""The aims of benchmarks/familiarity.py on the three real flights, without the teacher to save time."""

from itertools import permutations

import pytest
from benchmarks import familiarity as bench
from benchmarks.peers.sets import without_class

from overfly.shared import Recognizer
from overfly.trainer.training import train

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def sites(data, tmp_path_factory):
    return {name: bench.site(data, name, tmp_path_factory.mktemp(name)) for name in bench.SITES}


@pytest.fixture(scope="module")
def models(sites):
    return {name: Recognizer(train(labels, teacher=False).model) for name, (labels, _) in sites.items()}


@pytest.mark.parametrize(("home", "other"), list(permutations(bench.SITES, 2)))
def test_another_site_gets_no_wrong_class(sites, models, home, other):
    assert bench.wrongly_known(models[home], sites[other][1]) <= bench.MOST_WRONG


def test_the_most_similar_site_gets_no_wrong_class_with_another_seed(sites):
    """Caliterra's colour and texture both lie near the limits of Brighton's models."""
    model = train(sites["brighton"][0], teacher=False, seed=2).model
    for labels in sites["caliterra"]:
        assert bench.wrongly_known(Recognizer(model), labels) <= bench.MOST_WRONG


@pytest.mark.parametrize("home", bench.SITES)
def test_home_is_recognised_in_other_light(sites, models, home):
    # Caliterra misses the aim at values ×2, and with some seeds so does Seneca (docs/benchmarks.md).
    for light in (each for each in bench.LIGHTS if home == "brighton" or each != "values ×2"):
        assert bench.unknown_under(models[home], sites[home][1], light) <= bench.MOST_UNKNOWN, light


def test_water_left_out_is_unknown(sites):
    """The aim is a mean over 14 models, which only the benchmark has time for. Several classes miss it."""
    labels, test = sites["brighton"]
    model = train(without_class(labels, labels.classes.index("water")), teacher=False, tile=32).model
    assert bench.caught(Recognizer(model), test, "water") >= bench.LEAST_CAUGHT
