import signal
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from overfly.cli.serving import Host, OpenPage, Port, serve


def label(
    flight: Annotated[Path, Argument(help="A folder of photos, a video, a recording or an orthomosaic.")],
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The model file to write.")],
    labels: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="Keep labels here. Default: beside the photos, or in MODEL-labels."),
    ] = None,
    teacher: Annotated[
        Path | None, Option(metavar="FOLDER", help="Read the pretrained teacher from this folder.")
    ] = None,
    no_teacher: Annotated[
        bool, Option("--no-teacher", help="Learn from the labels alone, without the pretrained teacher.")
    ] = False,
    height: Annotated[
        float | None,
        Option(min=2, max=20_000, metavar="M", help="The flying height, if the photos do not record it."),
    ] = None,
    field_of_view: Annotated[
        float | None,
        Option(
            min=0.5,
            max=170,
            metavar="DEG",
            help="The lens's angle across a photo, if the photos do not record it.",
        ),
    ] = None,
    host: Host = "127.0.0.1",
    port: Port = None,
    open_page: OpenPage = None,
) -> None:
    """Label a flight in the browser, and train a model from there."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        from overfly.cli.logs import log_to_stderr
        from overfly.onboard.config import ViewOptions
        from overfly.onboard.daemon.assembly import camera_of
        from overfly.onboard.replay import ReplayOptions
        from overfly.station.label.page import label_page

        log_to_stderr()
        options = ReplayOptions(camera=camera_of(ViewOptions(field_of_view=field_of_view, height=height)))
        wish = not no_teacher and (teacher or True)
        with label_page(
            flight, output, labels=labels, teacher=wish, options=options, host=host, port=port
        ) as page:
            notes = [*page.editor.notes, f"Labels are saved in {page.editor.store.folder} as you draw."]
            serve(page.url, " ".join([*notes, "Ctrl-C stops the page."]), open_page)
