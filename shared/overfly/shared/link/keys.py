"""CURVE keys: a file for each end, holding its own secret and the public keys that it trusts."""

import hmac
import os
import re
import secrets
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal, TypeAlias

import msgspec
import zmq
from zmq.utils import z85

from overfly.shared.files import write_atomically
from overfly.shared.link.endpoint import Endpoint, LinkError

Role: TypeAlias = Literal["aircraft", "ground"]
Key: TypeAlias = Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-zA-Z.\-:+=^!/*?&<>()\[\]{}@%$#]{40}\Z")]  # Z85
_MAX_BYTES = 1 << 16
_REMEDY = "Make keys with `overfly pair`, and copy aircraft.key to the aircraft."


class Keys(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The contents of a key file: one end's secret key and the public keys that it trusts."""

    version: Literal[1]
    role: Role
    secret: Key
    trusted: Annotated[dict[str, Key], msgspec.Meta(min_length=1)]  # by name

    def __repr__(self) -> str:
        return f"Keys(role={self.role!r}, trusted={list(self.trusted)})"

    @property
    def public(self) -> str:
        return zmq.curve_public(self.secret.encode()).decode()


def default_folder() -> Path:
    """The folder that holds this user's keys unless another is named."""
    return Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "overfly")  # noqa: PTH111


def keys_for(endpoint: Endpoint, role: Role, path: str | os.PathLike[str] | None) -> Keys | None:
    """The keys to use on an endpoint. Only loopback goes without."""
    if path is None and endpoint.local:
        return None
    return required_keys(f"{endpoint.address} is beyond loopback", role, path)


def required_keys(why: str, role: Role, path: str | os.PathLike[str] | None) -> Keys:
    """The keys at `path`, or else this user's. `why` starts the error for there being none."""
    if path is not None:
        return load(Path(path), role)
    default = default_folder() / f"{role}.key"
    if not default.is_file():
        raise LinkError(
            f"{why}, so it needs keys, and there is no {default}. {_REMEDY} Or name a key file with --keys."
        )
    return load(default, role)


def load(path: Path, role: Role) -> Keys:
    """Read the keys of a role from a key file, or from the folder that `overfly pair` filled."""
    if path.is_dir():
        path /= f"{role}.key"
    try:
        keys = msgspec.convert(tomllib.loads(_read_secret(path).decode("utf-8-sig")), Keys)
        for key in (keys.secret, *keys.trusted.values()):
            zmq.curve_public(key.encode())  # not every 40 characters are a key
    except OSError as error:
        raise LinkError(f"Cannot read the keys {path}: {error.strerror}. {_REMEDY}") from None
    except (ValueError, msgspec.ValidationError, zmq.ZMQError):  # no detail, which could quote the secret
        raise LinkError(f"{path} is not an Overfly key file of version 1. {_REMEDY}") from None
    if keys.role != role:
        raise LinkError(f"{path} holds {keys.role} keys; expected {role} keys, such as {role}.key.")
    return keys


def pair(folder: Path) -> None:
    """Write aircraft.key and ground.key, which trust each other."""
    _refuse_to_replace(folder / "aircraft.key")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    _admit(folder, Keys(1, "aircraft", _new_secret(), {}), "ground")


def add_station(folder: Path, name: str) -> None:
    """Write NAME.key for one more ground station, and add it to the aircraft's allow-list."""
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,40}", name):
        raise LinkError(f"{name!r} cannot name a station; expected up to 40 letters, digits, - and _.")
    _admit(folder, load(folder, "aircraft"), name)


def revoke_station(folder: Path, name: str) -> None:
    """Take a ground station off the allow-list in the folder's aircraft.key. The last one must stay."""
    aircraft = load(folder, "aircraft")
    others = {other: key for other, key in aircraft.trusted.items() if other != name}
    if name not in aircraft.trusted:
        raise LinkError(f"No station is called {name!r}; the aircraft trusts {', '.join(others)}.")
    if not others:
        raise LinkError(f"{name} is the only station that the aircraft trusts. Add another with --add first.")
    _save(msgspec.structs.replace(aircraft, trusted=others), folder / "aircraft.key")


def local_token(create: bool = False) -> bytes:
    """A secret that only this user can read: it lets them, and no other user, push to a keyless daemon."""
    path = default_folder() / "local.token"
    if create and not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(draft := path.with_name(f".token-{secrets.token_hex(4)}"), os.urandom(32), 0o600)
        try:
            with suppress(FileExistsError):  # a daemon and a station that start together must agree
                os.link(draft, path)
        except OSError:  # a file system without links
            draft.replace(path)
        draft.unlink(missing_ok=True)
    token = _read_secret(path)
    if len(token) != 32:
        raise LinkError(f"{path} is damaged. Delete it.")
    return token


def local_keys(role: Role, create: bool = False) -> Keys:
    """Keys made from `local_token`, for a keyless link on a system that cannot say which user connects."""
    token, other = local_token(create), "ground" if role == "aircraft" else "aircraft"
    own, theirs = (z85.encode(hmac.digest(token, f"curve {end}".encode(), "sha256")) for end in (role, other))
    return Keys(1, role, own.decode(), {other: zmq.curve_public(theirs).decode()})


def _admit(folder: Path, aircraft: Keys, name: str) -> None:
    _refuse_to_replace(folder / f"{name}.key")
    if name in aircraft.trusted:
        raise LinkError(
            f"The aircraft already trusts a station called {name}, which a new key would lock out. "
            "Give another name, or --revoke it first."
        )
    station = Keys(1, "ground", _new_secret(), {"aircraft": aircraft.public})
    _save(station, folder / f"{name}.key")
    trusted = {**aircraft.trusted, name: station.public}
    _save(msgspec.structs.replace(aircraft, trusted=trusted), folder / "aircraft.key")


def _refuse_to_replace(path: Path) -> None:
    if os.path.lexists(path):  # a link may lead to a key on a drive that is not plugged in
        raise LinkError(
            f"{path} exists, and replacing it would lock out whatever uses it. "
            "Give another folder, or add a station under a new name with --add."
        )


def _new_secret() -> str:
    return zmq.curve_keypair()[1].decode()


def _save(keys: Keys, path: Path) -> None:
    lines = ["# Overfly keys. Keep this file secret.", "version = 1", f'role = "{keys.role}"']
    lines += [f'secret = "{keys.secret}"', "", "[trusted]"]
    lines += [f'{msgspec.json.encode(name).decode()} = "{key}"' for name, key in keys.trusted.items()]
    write_atomically(path.resolve(), "\n".join([*lines, ""]).encode(), None if path.exists() else 0o600)


def _read_secret(path: Path) -> bytes:
    with path.open("rb") as file:
        mode = os.fstat(file.fileno()).st_mode & 0o777
        if os.name == "posix" and mode & 0o077:
            raise LinkError(f"{path} has mode {mode:04o}, open to other users. Run: chmod 600 {path}")
        return file.read(_MAX_BYTES)
