import argparse
import os
import tempfile
from pathlib import Path

from benchmarks import wide
from benchmarks.timing import machine, table
from benchmarks.wide import flights, labelling, maps, models
from benchmarks.wide.survey import Survey

PARTS = {
    part.__name__: part
    for part in (
        *(models.start, models.classify, models.sizes, models.classes, models.volume),
        *(flights.daemon, flights.replay, flights.simulate, flights.link, flights.station),
        *(maps.first_replay, maps.deliverables, maps.orthomosaics, maps.terrain, labelling.label),
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.wide", description=wide.__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; default: all")
    parser.add_argument("--model", type=Path, help="to classify and fly with; default: train one on Brighton")
    parser.add_argument("--quick", action="store_true", help="only the smallest inputs")
    options = parser.parse_args()
    if strangers := set(options.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(strangers)}")
    print(f"{machine()}, {os.cpu_count()} cores.\n")
    print(table(["", "CPU s", "Wall s", "Peak MiB", "CPU against only decoding", ""], []), end="", flush=True)
    with tempfile.TemporaryDirectory(prefix="overfly-wide-") as scratch:
        # As after `pip install`, imports have bytecode. Without it each command takes a second longer.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ.setdefault("PYTHONPYCACHEPREFIX", str(Path(scratch, "bytecode")))
        for name in ("XDG_STATE_HOME", "XDG_CONFIG_HOME"):  # the user's keys and recordings play no part
            os.environ[name] = scratch
        survey = Survey(options.data, options.model, Path(scratch), options.quick)
        for part in options.parts or PARTS:
            PARTS[part](survey)


if __name__ == "__main__":
    main()
