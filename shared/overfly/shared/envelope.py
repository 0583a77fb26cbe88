"""What Overfly's binary files share: one msgpack map of a format, a version, a checksum and a body."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import msgpack

from overfly.shared.errors import OverflyError


@dataclass(frozen=True, slots=True)
class Envelope:
    """One kind of file. Every version from 1 to `version` is read."""

    noun: str  # the format is called "overfly-" and this
    version: int
    max_bytes: int
    error: type[OverflyError]
    remedy: str  # a sentence, for a file that is not sound

    def wrap(self, body: bytes, version: int | None = None) -> bytes:
        """A whole file, by default of the newest version."""
        kind = {"format": f"overfly-{self.noun}", "version": version or self.version}
        return msgpack.packb(kind | {"sha256": hashlib.sha256(body).digest(), "body": body})

    def read(self, path: Path) -> bytes:
        """No more of a file than `unwrap` needs to judge it."""
        with path.open("rb") as file:
            return file.read(self.max_bytes + 1)

    def unwrap(self, blob: bytes, name: str) -> bytes:
        """The body. Raises `error`, which uses `name`, if the file is not whole and known."""
        foreign = f"{name} is not an Overfly {self.noun}"
        if len(blob) > self.max_bytes:
            raise self.error(f"{foreign}: it is over {self.max_bytes >> 10} kB. {self.remedy}")
        start = msgpack.packb("format") + msgpack.packb(f"overfly-{self.noun}")
        if not start.startswith(blob[1 : 1 + len(start)]):  # it follows the map's one-byte header
            raise self.error(f"{foreign}. {self.remedy}")
        try:
            fields = dict(msgpack.unpackb(blob))
            version, body = fields["version"], fields.get("body")
        except (ValueError, TypeError, KeyError) as error:
            raise self.error(f"{name} is truncated or damaged. {self.remedy}") from error
        if isinstance(version, int) and version > self.version:
            raise self.error(
                f"{name} has format version {version}, newer than the version {self.version} that this "
                "Overfly reads. Upgrade Overfly."
            )
        if (
            version not in range(1, self.version + 1)
            or not isinstance(body, bytes)
            or hashlib.sha256(body).digest() != fields.get("sha256")
        ):
            raise self.error(f"{name} is damaged or was altered: its checksum does not match. {self.remedy}")
        return body
