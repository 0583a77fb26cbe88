"""What "Train and send" does with a model: keeps the flying one's choices in it, saves it and pushes it."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from overfly.onboard.daemon.model_store import summarise
from overfly.shared.link.endpoint import LinkError
from overfly.shared.messages import ModelSummary, Status
from overfly.shared.model import model_file
from overfly.shared.model.model import Model
from overfly.shared.text import listed
from overfly.station.client.push import PushRefusedError
from overfly.station.client.subscriber import Subscriber
from overfly.station.label.training import Delivery
from overfly.station.page.models import model_name
from overfly.trainer.data.names import fold
from overfly.trainer.fit import Progress

_RETRY = 0.2  # seconds


class SendToAircraft:
    """A destination for the editor's models: a copy in `folder`, and the daemon that `subscriber` hears."""

    action = "Train and send"
    name = "Taught in flight"

    def __init__(self, subscriber: Subscriber, folder: Path) -> None:
        self._subscriber, self._folder = subscriber, folder

    @property
    def status(self) -> Status | None:
        """The latest status from the aircraft."""
        status = self._subscriber.latest.get("status")
        return status if isinstance(status, Status) else None

    @property
    def flying(self) -> ModelSummary | None:
        """The aircraft's model, as last heard."""
        return status.model if (status := self.status) else None

    def objection(self, classes: Sequence[str]) -> str | None:
        """A warning that names any class of the flying model that is not among these."""
        if self.status is None:
            return "The aircraft has not been heard yet, and may know classes that would be lost. Go on?"
        kept, known = set(map(fold, classes)), flying.classes if (flying := self.flying) else ()
        if lost := [name for name in known if fold(name) not in kept]:
            return (
                f"The flying model knows {listed(lost, len(lost))}, which the labels lack. "
                "That would be lost, on the ground already flown too. Send it all the same?"
            )
        return None

    def deliver(self, model: Model, progress: Progress) -> Iterator[Delivery]:
        """Yields once it is saved, and again once it flies. It waits for a link that is down."""
        if flying := self.flying:
            model = _in_place_of(flying, model)
        name, data = model_name(summarise(model)), model_file.encode(model)
        model_file.save(model, path := self._folder / f"taught-{name}.ofm")
        yield Delivery([f"Saved as {path}."])
        self._push(data, progress)
        lines = [f"The aircraft now flies model {name}: {', '.join(model.classes)}."]
        if (status := self.status) and status.recorder == "off":
            lines.append("It is not recording, so the ground already flown stays as it was mapped.")
        yield Delivery(lines)

    def _push(self, data: bytes, progress: Progress) -> None:
        def report(sent: int) -> None:
            progress("Sending" if self._subscriber.connected else "Waiting for the link", sent, len(data))

        while True:
            report(0)
            if self._subscriber.connected:
                try:
                    self._subscriber.push(data, progress=report)
                    return
                except PushRefusedError:
                    raise
                except LinkError:  # the link went; sending one model twice does no harm
                    pass
            time.sleep(_RETRY)


def _in_place_of(flying: ModelSummary, model: Model) -> Model:
    """With the flying model's colours, its choice of zones, and its spelling, by which zones keep ids."""
    spelling = {fold(name): name for name in flying.classes}
    classes = tuple(spelling.get(fold(name), name) for name in model.classes)
    interest = tuple(name for name in classes if name in flying.interest or name not in flying.classes)
    colours = {name: code for name, code in flying.colours.items() if name in classes}
    return replace(model, classes=classes, interest=interest or classes, colours=colours)
