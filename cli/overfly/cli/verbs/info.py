import hashlib
import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from overfly.shared.text import printable
from overfly.shared.verdict import RETRAIN


def info(
    model: Annotated[Path, Argument(help="A model file from `overfly label` or `overfly train`.")],
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Show what a model recognises, and at what scale."""
    from overfly.shared.imaging.overlay import model_colours
    from overfly.shared.model import model_file

    loaded, data = model_file.load(model), model.read_bytes()
    resolution, size = loaded.ground_resolution, loaded.image_size
    facts = {
        "classes": loaded.classes,
        "interest": loaded.interest,
        "colours": {name: f"#{bytes(colour).hex()}" for name, colour in model_colours(loaded).items()},
        "method": loaded.method,
        "tile": loaded.tile,
        "fine_tile": loaded.tile / loaded.split if loaded.split > 1 else None,
        "ground_resolution": resolution,
        "image_size": size,
        "colour_order": loaded.colour_order,
        "bits": int(loaded.description.bits),
        "centres": len(loaded.containers.centres),
        "radii": dict(zip(loaded.classes, loaded.containers.radii.tolist(), strict=True)),
        "version": loaded.version,
        "advice": RETRAIN if loaded.outdated else None,
        "bytes": len(data),
        "sha256": hashlib.sha256(data).hexdigest(),
        **loaded.kind.facts(),
    }
    if as_json:
        print(json.dumps(facts))
        return
    lines = {
        "Classes": ", ".join(loaded.classes),
        "Of interest": ", ".join(loaded.interest) or "none",
        "Method": f"{loaded.method}: {facts['bits']} bits a tile, {facts['centres']} centres",
        "Tile": f"{loaded.tile} px" + (f", {loaded.tile * resolution:.3g} m" if resolution else ""),
        "Resolution": f"{resolution:.3g} m a pixel" if resolution else "not known",
        "Trained on": f"images of {size[0]} x {size[1]} px" if size else "images whose size is not known",
        "File": f"{len(data):,} bytes, format {loaded.version}, SHA-256 {facts['sha256']}",
    }
    if fine := facts["fine_tile"]:
        lines["Tile"] += f"; refined to {fine:.3g} px"
    if loaded.is_scene:
        del lines["Tile"]
        how = "whole scenes by {keypoints} keypoints of {bits} bits, {centres} neurons".format(**facts)
        lines["Method"] = f"keypoints, variant {facts['variant']}: {how}"
    if never := [name for name, r in zip(loaded.classes, loaded.containers.radii, strict=True) if not r]:
        lines["Never given"] = ", ".join(never) + " (no container; only a best guess can name these)"
    if loaded.outdated:
        lines["Advice"] = RETRAIN
    for title, text in lines.items():
        print(f"{title:<12} {printable(text)}")
