"""Alignment's kernels and its solver, each against a slow twin."""

from itertools import combinations

import cv2
import numpy as np
import pytest
from tests.support.flights import rotation

from overfly.onboard.pipeline.alignment import features, least_squares, matching, ties
from overfly.onboard.pipeline.alignment.least_squares import Equations, Solution


def texture(rng, height=90, width=130):
    return cv2.GaussianBlur(rng.uniform(0, 255, (height, width)).astype(np.float32), (0, 0), 2)


@pytest.mark.parametrize(("seed", "shape"), [(0, (90, 130)), (1, (31, 33)), (2, (20, 200)), (3, (1, 1))])
def test_blobs(seed, shape):
    smooth = texture(np.random.default_rng(seed), *shape)
    at = lambda dy, dx: np.roll(smooth, (-dy, -dx), (0, 1))  # noqa: E731
    twist = (at(-1, -1) - at(-1, 1) - at(1, -1) + at(1, 1)) / 4
    strength = (at(0, -1) + at(0, 1) - 2 * smooth) * (at(-1, 0) + at(1, 0) - 2 * smooth) - twist**2
    best, edge = {}, features.RADIUS
    for y in range(edge, shape[0] - edge):
        for x in range(edge, shape[1] - edge):
            across, down, value = strength[y, x - 1 : x + 2], strength[y - 1 : y + 2, x], strength[y, x]
            square = (y - edge) // features.SQUARE, (x - edge) // features.SQUARE
            if value > max(*across[::2], *down[::2], best.get(square, [features.FAINTEST])[0]):
                (a, b, _), (c, d, _) = (np.polyfit([-1, 0, 1], line, 2) for line in (across, down))
                best[square] = value, x - b / 2 / a, y - d / 2 / c
    wanted = np.reshape([best[square][1:] for square in sorted(best)], (-1, 2))
    np.testing.assert_allclose(features.blobs(smooth), wanted, atol=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_descriptors(seed):
    smooth, points = texture(np.random.default_rng(seed)), features.POINTS
    spots = features.blobs(smooth)
    angles, descriptors = features.describe(smooth, spots, points, features.PAIRS)

    def sample(places):
        return smooth[np.floor(places.imag + 0.5).astype(int), np.floor(places.real + 0.5).astype(int)]

    for (x, y), angle, descriptor in zip(spots, angles, descriptors, strict=True):
        wanted = np.angle(((points - points.mean()) * sample(x + 1j * y + points)).sum())
        first, second = sample(x + 1j * y + points * np.exp(1j * wanted))[features.PAIRS.T]
        assert angle == pytest.approx(wanted, abs=1e-5)
        assert descriptor.tobytes() == np.packbits(first < second, bitorder="little").tobytes()


@pytest.mark.parametrize(("degrees", "scale"), [(0, 1), (37, 1.15), (180, 0.85)])
def test_tie_points_follow_a_turn_and_a_change_of_scale(degrees, scale):
    ground = cv2.normalize(
        texture(np.random.default_rng(0), 480, 640), None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U
    )
    warp = cv2.getRotationMatrix2D((300, 200), degrees, scale)
    warp[:, 2] += 90, 20
    both = [
        features.find_features(p, (1280, 960)) for p in (ground, cv2.warpAffine(ground, warp, (640, 480)))
    ]
    here, there = matching.tie_points(*both, 1280, travelled=True)
    wanted = (cv2.transform(here[None] / 2 - 0.5, warp)[0] + 0.5) * 2
    assert len(here) == matching.MOST and np.median(np.hypot(*(there - wanted).T)) < 1
    other = features.find_features(ground[:, ::-1].copy(), (1280, 960))
    assert matching.tie_points(both[0], other, 1280, travelled=True) is None


@pytest.mark.parametrize("seed", range(5))
def test_consensus_and_spread(seed):
    rng = np.random.default_rng(seed)
    here, factor = rng.random((60, 2)) @ (1, 1j), rng.uniform(0.7, 1.4) * np.exp(6j * rng.random())
    true, usable = rng.random(60) < 0.3, rng.random(60) < 0.9
    there = np.where(true, factor * here + 0.2, rng.random((60, 2)) @ (1, 1j))
    turns = np.where(true, factor / abs(factor), np.exp(6j * rng.random(60)))

    def agreeing(i, j):
        fit = (there[j] - there[i]) / (here[j] - here[i])
        near = abs(there - there[i] - fit * (here - here[i])) < 0.05
        return usable & near & (abs(np.angle(turns / fit, deg=True)) <= 25)

    wanted = max((agreeing(i, j) for i, j in combinations(np.flatnonzero(usable)[:48], 2)), key=np.sum)
    assert matching.consensus(here, there, turns, usable).tolist() == wanted.tolist()
    taken = [0]
    while len(taken) < 8:
        taken.append(max(range(60), key=lambda i: abs(here[i] - here[taken]).min()))
    assert matching._spread(here, 8).tolist() == taken


def transfer(rays, unknowns, rotations):
    """A tie's miss in the second picture, for unknowns in the order of the kernel's derivatives."""
    first, second, lenses, ground = unknowns[:6], unknowns[6:12], unknowns[12:16], unknowns[16]
    out, back = (
        cv2.Rodrigues(camera[3:])[0] @ turn for camera, turn in zip((first, second), rotations, strict=True)
    )
    grow = [
        np.exp(zoom) * (1 + bend * d @ d) for (zoom, bend), d in zip(lenses.reshape(2, 2), rays, strict=True)
    ]
    ray = out @ [1, *rays[0] / grow[0]]
    point = first[:3] * (1, 1, -1) + ray * (first[2] - ground) / ray[2]
    seen = back.T @ (point - second[:3] * (1, 1, -1))
    return 500 * (grow[1] * seen[1:] / seen[0] - rays[1])


@pytest.mark.parametrize("seed", range(8))
def test_a_ties_misses_and_their_derivatives(seed):
    rng = np.random.default_rng(seed)
    rotations = np.array([rotation(rng.uniform(0, 360), *rng.normal((-90, 0), 10)) for _ in range(2)])
    rays, baseline, lenses = rng.uniform(-0.4, 0.4, (2, 2)), rng.normal(0, 10, 2), rng.normal(0, 0.1, (2, 2))
    unknowns = np.array([0, 0, 50, 0, 0, 0, *baseline[::-1], 55, 0, 0, 0, *lenses.ravel(), 3])
    cameras = np.column_stack([(50, 55), lenses, (500, 500)])
    link = np.array([0, 1]), np.array([[0, 1]]), baseline[None]
    shares = rng.dirichlet(np.ones(4), 1)
    tie = rays.reshape(1, 4), np.array([3.0]), shares
    (misses,), (slopes,) = ties.tie_misses(*link, *tie, cameras, rotations)
    miss = transfer(rays, unknowns, rotations)
    numeric = np.column_stack(
        [(transfer(rays, unknowns + step, rotations) - miss) / 1e-6 for step in 1e-6 * np.eye(17)]
    )
    along = -numeric[:, 16] / np.hypot(*numeric[:, 16])
    axes = np.array([(-along[1], along[0]), along])
    np.testing.assert_allclose(misses, axes @ miss, atol=1e-3)
    numeric = np.column_stack([numeric[:, :16], numeric[:, 16:] * shares])
    np.testing.assert_allclose(slopes, axes @ numeric, atol=5e-3, rtol=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_tie_weights(seed):
    rng, starts = np.random.default_rng(seed), np.array([0, 11, 31])
    misses, rises = rng.standard_cauchy((31, 2)) * seed, rng.normal(0, 200, 31)
    weights, medians = ties.tie_weights(starts, misses, rises)
    for link, part in enumerate((slice(11), slice(11, 31))):
        middle = np.quantile(abs(misses[part]), 0.5, axis=0, method="higher")
        across = max(0.5, middle[0])
        along = np.maximum(np.hypot(across, 0.004 * rises[part]), 0.7 * middle[1])
        first, second = (
            1 + (misses[part, row] / (2 * error)) ** 2 for row, error in enumerate((across, along))
        )
        np.testing.assert_allclose(medians[link], middle)
        np.testing.assert_allclose(weights[part].T, [first**-0.5 / across, (first * second) ** -0.5 / along])


@pytest.mark.parametrize("leaf", [40, 300, 10**6])
@pytest.mark.parametrize("seed", range(3))
def test_the_solver_agrees_with_dense_least_squares(seed, leaf, monkeypatch):
    """Sixty sites own two unknowns each, which are tied to their neighbours' and to one that all share."""
    monkeypatch.setattr(least_squares, "LEAF", leaf)
    rng = np.random.default_rng(seed)
    places, sites = rng.random((60, 2)), np.arange(60).repeat(8)
    nearest = np.linalg.norm(places[:, None] - places, axis=2).argsort(axis=1)
    others = nearest[sites, rng.integers(1, 5, len(sites))]
    shared = np.where(rng.random(len(sites)) < 0.5, 120, -1)
    columns = np.column_stack([2 * sites, 2 * sites + 1, 2 * others, 2 * others + 1, shared]).astype(np.int32)
    values = rng.normal(size=(len(sites), 2, 5)).astype(np.float32)
    residuals = rng.normal(size=(len(sites), 2))
    values[1::2, 1] = residuals[1::2, 1] = 0  # odd rows have one equation
    parts = [
        Equations(
            *(
                np.ascontiguousarray(each)
                for each in (columns[at], values[at, :n], residuals[at, :n], sites[at])
            )
        )
        for at, n in ((np.s_[::2], 2), (np.s_[1::2], 1))
    ]
    solution = Solution(parts, places, 121)
    dense = np.zeros((2 * len(sites), 122))
    np.put_along_axis(dense, columns.repeat(2, axis=0), values.reshape(-1, 5), axis=1)
    dense, residuals = dense[:, :-1], residuals.ravel()
    np.testing.assert_allclose(solution.x, np.linalg.lstsq(dense, -residuals)[0], atol=1e-6)
    covariance = np.linalg.inv(dense.T @ dense)
    wanted = [covariance[i : i + 2, i : i + 2] for i in range(0, 120, 2)]
    np.testing.assert_allclose(solution.covariances(60, 2), wanted, atol=1e-6)
