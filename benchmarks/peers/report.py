"""Results as Markdown, with each target beside its figure."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, stdev

from benchmarks.peers.contenders import ENTRIES
from benchmarks.peers.sets import CHANGES, FEW, UNCHANGED
from benchmarks.timing import table, verdict

SETS = {
    "eurosat": "EuroSAT, accuracy",
    "few": f"EuroSAT from {FEW} chips a class, accuracy",
    "dubai": "Dubai, pixel mIoU",
    "brighton": "Brighton, mean recall",
}
LEAST = {"eurosat": 0.968, "few": 0.75, "dubai": 0.70, "brighton": 0.97}
LEAST_SPEED = {"eurosat": 20, "dubai": 14}


@dataclass(frozen=True)
class Row:
    kind: str
    name: str
    reduction: float
    draws: list[dict]

    @property
    def times(self) -> list[float]:
        """In ms: none before it is timed; the CNN has float, then int8."""
        return self.draws[0].get("ms", [])

    @property
    def score(self) -> float:
        """The best guess's, over all changes."""
        return fmean(self.mean(case=case) for case in self.draws[0]["best_guess"])

    @property
    def ms(self) -> float | None:
        return min(self.times, default=None)

    @property
    def training(self) -> float:
        return fmean(draw["training_s"] for draw in self.draws)

    def mean(self, figure: str = "best_guess", case: str = UNCHANGED) -> float:
        return fmean(draw[figure][case] for draw in self.draws)

    def cell(self, figure: str = "best_guess", case: str = UNCHANGED) -> str:
        if figure not in self.draws[0]:
            return ""
        spread = f" ± {stdev(draw[figure][case] for draw in self.draws):.3f}" if self.draws[1:] else ""
        return f"{self.mean(figure, case):.3f}{spread}"


def draws_in(folder: Path) -> dict[str, list[Path]]:
    """Each contender's files of scores in one set's folder, by seed."""
    return {entry: files for entry in ENTRIES if (files := sorted((folder / entry).glob("*.json")))}


def rows_of(keep: Path, name: str) -> dict[str, Row]:
    return {
        entry: Row(*ENTRIES[entry], [json.loads(file.read_text()) for file in files])
        for entry, files in draws_in(keep / name).items()
    }


def tables(keep: Path) -> str:
    results = {name: rows for name in SETS if (rows := rows_of(keep, name))}
    auroc = json.loads(file.read_text()) if (file := keep / "auroc.json").exists() else {}
    parts = []
    for name, rows in results.items():
        on_fold = any(draw["fold"] for row in rows.values() for draw in row.draws)
        parts += [f"### {SETS[name]}{', on a fold of the training images' * on_fold}\n", _contenders(rows)]
    parts += ["The CNN is scored in float, and credited with the time of the faster of float and int8.\n"]
    if lines := [[SETS[name], *cells] for name, rows in results.items() if (cells := _equals(rows))]:
        header = ["", "Overfly", "The cheapest peer that is as good", "The best CNN that is no better"]
        parts += ["### Speed at equal accuracy\n", table(header, lines)]
    if rows := results.get("brighton", {}).values():
        lines = [[row.name, *(row.cell(case=case) for case in CHANGES)] for row in rows]
        lines += [
            [f"{row.name}, unknown counted wrong", *(row.cell("with_unknown", case) for case in CHANGES)]
            for row in rows
            if row.kind == "overfly"
        ]
        parts += ["### Brighton under changes, mean recall of the best guess\n", table(["", *CHANGES], lines)]
    if auroc:
        parts += ["### AUROC with a class left out\n", table(auroc, [[f"{v:.3f}" for v in auroc.values()]])]
    if targets := list(_targets(results, auroc)):
        parts += ["### Targets\n", table(["", "Overfly", "Target", ""], targets)]
    return "\n".join(parts)


def _equals(rows: dict[str, Row]) -> list[str]:
    """Overfly's score, and its speed against the peers on either side of that."""
    peers = [row for entry, row in rows.items() if row.ms and entry != "overfly"]
    if not (ours := rows.get("overfly")) or not ours.ms:
        return []
    above = [row for row in peers if row.score >= ours.score]
    below = [row for row in peers if row.score <= ours.score and row.kind == "cnn"]
    sides = min(above, key=lambda r: r.ms, default=None), max(below, key=lambda r: r.score, default=None)
    cells = [f"{row.name}, {row.score:.3f}: {row.ms / ours.ms:.1f}×" if row else "none" for row in sides]
    return [f"{ours.score:.3f}", *cells]


def _contenders(rows: dict[str, Row]) -> str:
    reference = rows["cnn"].ms if "cnn" in rows else None

    def line(row: Row) -> list[str]:
        both = " (float {:.1f}, int8 {:.1f})".format(*row.times) if row.times[1:] else ""
        return [
            row.name,
            *(row.cell(figure) for figure in ("best_guess", "with_unknown", "unknown")),
            str(len(row.draws)),
            f"{row.draws[0]['tile']:.0f}",
            f"{row.ms:.1f}{both}" if row.ms else "",
            f"{reference / row.ms:.3g}×" if reference and row.ms else "",
            f"{row.training:.1f}",
        ]

    header = ["", "Best guess", "Unknown counted wrong", "Share unknown", "Seeds", "Tile, px"]
    header += ["ms a 1080p frame", "Speed against the CNN", "Training, CPU s"]
    return table(header, map(line, rows.values()))


def _targets(results: dict[str, dict[str, Row]], auroc: dict[str, float]) -> Iterator[list[str]]:
    def at_least(title: str, figure: float, least: float) -> list[str]:
        return [title, f"{figure:.4g}", f"≥ {least:g}", verdict(figure >= least)]

    def at_most(title: str, figure: float, most: float) -> list[str]:
        return [title, f"{figure:.4g}", f"≤ {most:g}", verdict(figure <= most)]

    for name, rows in results.items():
        title, ours, cnn = SETS[name], rows.get("overfly"), rows.get("cnn")
        place = title.rpartition(",")[0]
        if not ours:
            continue
        for case in ours.draws[0]["best_guess"]:
            yield at_least(title + f", {case}" * (case != UNCHANGED), ours.mean(case=case), LEAST[name])
        if name == "few":
            continue
        yield at_most(f"{place}, known ground called unknown", ours.mean("unknown"), 0.03)
        for frame, zones in ours.draws[0]["zones_on_nothing"].items():
            yield at_most(f"{place}, zones on a {frame} frame", zones, 0)
        if name == "eurosat" and cnn:
            yield at_most("EuroSAT, training time over the CNN's", ours.training / cnn.training, 0.5)
        if name in LEAST_SPEED and cnn and cnn.ms and ours.ms:
            yield at_least(f"{place}, speed against its CNN", cnn.ms / ours.ms, LEAST_SPEED[name])
    if auroc:
        yield at_least(f"Mean AUROC over {len(auroc)} classes left out", fmean(auroc.values()), 0.92)
