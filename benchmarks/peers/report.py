"""Results as Markdown, with each target beside its figure."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean, stdev

from benchmarks.peers.contenders import NAMES, SIZES
from benchmarks.peers.sets import CHANGES, FEW, UNCHANGED
from benchmarks.timing import table, verdict

SETS = {
    "eurosat": "EuroSAT, accuracy",
    "few": f"EuroSAT from {FEW} chips a class, accuracy",
    "dubai": "Dubai, pixel mIoU",
    "brighton": "Brighton, mean recall",
}
LEAST = {"eurosat": 0.96, "few": 0.75, "dubai": 0.66, "brighton": 0.97}


@dataclass(frozen=True)
class Row:
    kind: str
    size: str
    draws: list[dict]
    times: list[float]  # ms: none before it is timed; the CNN has float, then int8

    @property
    def name(self) -> str:
        return NAMES[self.kind] + ("" if self.size == "full" else ", half size")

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


def rows_of(results: dict, name: str) -> dict[tuple[str, str], Row]:
    keys = {(kind, size): f"{name}-{kind}-{size}" for kind in NAMES for size in SIZES}
    return {
        who: Row(
            *who, results["rows"][key], [ms for k in (key, f"{key} int8") if (ms := results["ms"].get(k))]
        )
        for who, key in keys.items()
        if key in results["rows"]
    }


def tables(results: dict) -> str:
    parts = ["A quick trial on training images: these figures mean nothing.\n"] * results["quick"]
    if timing := results["timing"]:
        parts += [f"CPU time on one thread of {timing['machine']}: medians of {timing['rounds']} turns.\n"]
    for name, title in SETS.items():
        if rows := rows_of(results, name):
            parts += [f"### {title}\n", _contenders(rows)]
    if any("-cnn-" in key for key in results["rows"]):
        parts += ["The CNN is scored in float, and credited with the time of the faster of float and int8.\n"]
    if rows := rows_of(results, "brighton").values():
        lines = [[row.name, *(row.cell(case=case) for case in CHANGES)] for row in rows]
        lines += [
            [f"{row.name}, unknown counted wrong", *(row.cell("with_unknown", case) for case in CHANGES)]
            for row in rows
            if row.kind == "overfly"
        ]
        parts += ["### Brighton under changes, mean recall of the best guess\n", table(["", *CHANGES], lines)]
    if scores := results["auroc"]:
        parts += ["### AUROC with a class left out\n", table(scores, [[f"{v:.3f}" for v in scores.values()]])]
    if targets := list(_targets(results)):
        parts += ["### Targets\n", table(["", "Overfly", "Target", ""], targets)]
    return "\n".join(parts)


def _contenders(rows: dict[tuple[str, str], Row]) -> str:
    reference = rows["cnn", "full"].ms if ("cnn", "full") in rows else None

    def line(row: Row) -> list[str]:
        both = " (float {:.1f}, int8 {:.1f})".format(*row.times) if row.times[1:] else ""
        return [
            row.name,
            *(row.cell(figure) for figure in ("best_guess", "with_unknown", "unknown")),
            f"{row.draws[-1]['tile']:g}",
            f"{row.ms:.1f}{both}" if row.ms else "",
            f"{reference / row.ms:.2f}×" if reference and row.ms else "",
            f"{row.training:.1f}",
        ]

    header = ["", "Best guess", "Unknown counted wrong", "Share unknown", "Tile, px", "ms a 1080p frame"]
    return table([*header, "Speed against the CNN", "Training, CPU s"], map(line, rows.values()))


def _targets(results: dict) -> Iterator[list[str]]:
    def at_least(title: str, figure: float, least: float) -> list[str]:
        return [title, f"{figure:.4g}", f"≥ {least:g}", verdict(figure >= least)]

    def at_most(title: str, figure: float, most: float) -> list[str]:
        return [title, f"{figure:.4g}", f"≤ {most:g}", verdict(figure <= most)]

    for name, title in SETS.items():
        rows, place = rows_of(results, name), title.rpartition(",")[0]
        ours, cnn = rows.get(("overfly", "full")), rows.get(("cnn", "full"))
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
        if name == "dubai" and cnn and cnn.ms and ours.ms:
            yield at_least("Dubai, speed against its CNN", cnn.ms / ours.ms, 8)
    if scores := results["auroc"]:
        yield at_least(f"Mean AUROC over {len(scores)} classes left out", fmean(scores.values()), 0.92)
