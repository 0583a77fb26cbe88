"""Which of the files on a camera's card are its colour photos. Every verb that reads a folder asks here."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from overfly.shared.errors import FrameError
from overfly.shared.geo.earth import metres_between
from overfly.shared.imaging.images import ImageHeader, is_image, read_header
from overfly.shared.imaging.photo_meta import PhotoMeta, Spectrum, read_photo_meta
from overfly.shared.seals import written_by_overfly
from overfly.shared.text import counted, listed

_UNREADABLE = re.compile(
    r"\.(dng|raw|arw|sr[2fw]|cr[23w]|nef|nrw|orf|raf|rw2|pef|iiq|3fr|fff|gpr|x3f"  # cameras' raw formats
    r"|hei[cf]|hif|avif|jxl|jp2|j2k|exr|insp)",
    re.IGNORECASE,
)
_VIDEOS = (".mp4", ".mov", ".mkv", ".avi")
_FORMAT_FOLDERS = ("raw", "dng", "jpg", "jpeg")  # in which an importer keeps twins apart
_THERMAL_NAME = re.compile(r"DJI_\w*\d_(T|R|THRM)(_\w+)?|IRX_\d+", re.IGNORECASE)  # DJI's and Autel's
_THERMAL_SIZES = {(640, 512), (1280, 1024), (336, 256), (320, 256)}
_FASTEST, _LONGEST_GAP = 50.0, 60.0  # metres a second, and seconds, between neighbours on a track


@dataclass(frozen=True, slots=True)
class PhotoSelection:
    """The photos to use, and what became of the other files."""

    photos: dict[Path, PhotoMeta]  # in the order given; a damaged file is here, to be named when it is read
    headers: dict[Path, ImageHeader]  # of those that have a sound one
    notes: list[str]  # what was left out at no loss, or assumed
    unreadable: list[Path]  # pictures of a kind that cannot be read, and have no twin that can

    @property
    def shortfall(self) -> str | None:
        """A sentence if some pictures cannot be read, which makes any result partial."""
        if not self.unreadable:
            return None
        return f"Left out {files_named(self.unreadable, 'picture')}: {unreadable_kind(self.unreadable)}"


def select_photos(files: Sequence[Path], named: Collection[Path] = ()) -> PhotoSelection:
    """Sort out a folder's files, as `list_files` gives them, from their headers alone.

    Overfly's own results are passed over. Thermal, single-band and multispectral files are left out if there
    are colour photos among the files. Those that the user `named` are always kept.
    """
    pictures = [f for f in files if f in named or (is_image(f.name) and not written_by_overfly(f))]
    photos, headers = dict.fromkeys(pictures, PhotoMeta()), {}
    for path in pictures:
        with suppress(FrameError):
            headers[path] = read_header(path)
            if headers[path].has_metadata:
                photos[path] = read_photo_meta(path)
    notes = []
    for spectrum, paths in _other_spectra(photos, headers).items():
        if paths := [path for path in paths if path not in named]:
            notes.append(f"Left out {files_named(paths, f'{spectrum} file')} beside the colour photos.")
        for path in paths:
            del photos[path], headers[path]
    if videos := [file for file in files if file.suffix.lower() in _VIDEOS and file not in named]:
        notes.append(f"Left out {files_named(videos, 'video')}; a video is read only when it is named.")
    notes += _use_void_positions(photos)
    unreadable = [file for file in files if _UNREADABLE.fullmatch(file.suffix) and file not in named]
    exposures = set(map(_exposure, pictures)) if unreadable else set()
    return PhotoSelection(photos, headers, notes, [f for f in unreadable if _exposure(f) not in exposures])


def files_named(paths: Sequence[Path], noun: str) -> str:
    """Such as "5 photos (a.jpg, b.jpg, c.jpg and 2 more)"."""
    return f"{counted(len(paths), noun)} ({listed([path.name for path in paths], 3)})"


def unreadable_kind(paths: Sequence[Path]) -> str:
    """Why these pictures cannot be used, and the remedy."""
    kinds = " and ".join(sorted({path.suffix[1:].upper() for path in paths}))
    return f"{kinds} files cannot be read. Convert them to JPEG or TIFF, keeping their metadata."


def _exposure(path: Path) -> tuple[Path, str]:
    """What the files of one exposure share."""
    folder = path.parent.parent if path.parent.name.lower() in _FORMAT_FOLDERS else path.parent
    return folder, path.stem.casefold()


def _other_spectra(
    photos: dict[Path, PhotoMeta], headers: dict[Path, ImageHeader]
) -> dict[Spectrum, list[Path]]:
    """The files that are not in colour, where colour photos stand in for them."""
    spectra = {path: _spectrum(path, header, photos[path]) for path, header in headers.items()}
    colour = [path for path, spectrum in spectra.items() if spectrum == "colour"]
    folders, any_geotagged = {path.parent for path in colour}, any(photos[path].geotagged for path in colour)
    found: dict[Spectrum, list[Path]] = defaultdict(list)
    for path, spectrum in spectra.items():
        if photos[path].geotagged:  # some cameras give each band a folder; a screenshot displaces none
            replaced = any_geotagged
        else:  # a folder of plain grey pictures may be a class, or a site, of its own
            replaced = bool(colour) if spectrum == photos[path].spectrum else path.parent in folders
        if replaced and spectrum != "colour":
            found[spectrum].append(path)
    return found


def _spectrum(path: Path, header: ImageHeader, meta: PhotoMeta) -> Spectrum:
    if meta.spectrum != "colour":
        return meta.spectrum
    # Older thermal cameras say so in no tag.
    if _THERMAL_NAME.fullmatch(path.stem) or (header.size in _THERMAL_SIZES and meta.geotagged):
        return "thermal"
    return "single-band" if header.is_grey else "colour"


def _use_void_positions(photos: dict[Path, PhotoMeta]) -> list[str]:
    """Give a pose to the photos whose void positions make a track, and return notes that say so.

    DJI marks sound positions as void. A receiver that has really lost its fix repeats the last one.
    """
    shots = defaultdict(list)  # copies, and a camera's several lenses, share a moment and a place
    for path, meta in photos.items():
        if pose := meta.pose or meta.void_pose:
            shots[_Shot(meta.taken, (pose.latitude, pose.longitude))].append(path)
    track = sorted(shots, key=lambda shot: shot.taken or 0.0)
    used: list[Path] = []
    refused: list[Path] = []
    for k, shot in enumerate(track):
        if void := [path for path in shots[shot] if photos[path].void_pose]:
            neighbours = track[max(k - 1, 0) : k] + track[k + 1 : k + 2]
            speed = min(map(shot.speed_to, neighbours), default=0.0)
            (used if 0 < speed <= _FASTEST else refused).extend(void)
    for path in used:
        photos[path] = replace(photos[path], pose=photos[path].void_pose, void_pose=None)
    verdicts = (
        (used, "They make a track, and were used."),
        (refused, "They make no track, and were not used."),
    )
    return [
        f"GPS positions are marked void in {files_named(paths, 'photo')}. {end}"
        for paths, end in verdicts
        if paths
    ]


class _Shot(NamedTuple):
    taken: float | None
    place: tuple[float, float]

    def speed_to(self, other: "_Shot") -> float:
        """The lowest speed in m/s that covers the distance, allowing for clocks in whole seconds."""
        seconds = abs(self.taken - other.taken) + 1 if self.taken and other.taken else _LONGEST_GAP
        return metres_between(self.place, other.place) / min(seconds, _LONGEST_GAP)
