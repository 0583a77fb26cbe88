"""Removes keys and passwords from text. In doubt, it removes too much rather than too little."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from overfly.onboard.config import Config
from overfly.shared.errors import OverflyError

REMOVED = "[removed]"
_SHORTEST = 4  # characters of a secret that is looked for by itself
_KEY_LENGTH = 40
_NAMES = "pass(?:word|wd|phrase)?|pwd|psk|secret|token|api.?key|auth(?:orization)?|credentials?"
_PATTERNS = (
    (re.compile(r"(?<=://).*@"), ""),  # to the last @ of the line: a password may hold anything
    (
        re.compile(r"(://[^\s/?#]*[/?#])\S+"),
        rf"\1{REMOVED}",
    ),  # cameras take passwords in paths and queries too
    (re.compile(rf"(?i)((?:(?:{_NAMES})[\"']?[ \t]*[=:]|\b(?:password|bearer) )[ \t]*).+"), rf"\1{REMOVED}"),
    (re.compile(rf"(?<=[\"'])[^\s\"']{{{_KEY_LENGTH}}}(?=[\"'])"), REMOVED),  # as a key file has them
)


def redacted(text: str, secrets: Iterable[str] = ()) -> str:
    """`text` without `secrets`, and without whatever looks like one. Of a URL only the host stays."""
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, REMOVED)
    for pattern, replacement in _PATTERNS:
        text = pattern.sub(replacement, text)
    return text


def secrets_of(config: Config) -> set[str]:
    """The keys and passwords that a daemon with this configuration knows, in case it has logged one."""
    found = set()
    if url := re.fullmatch(r"\w+://(?:[^:]*:(.*)@|.*@)?[^/?]*(.*)", config.source or "", re.DOTALL):
        password, rest = url[1] or "", url[2][1:]
        found |= {password, rest, *re.findall(r"=([^&;/]+)", rest)}
        found |= set(map(unquote, found))
    with suppress(OverflyError):
        if keys := config.link.resolve()[1]:
            found |= {keys.secret, keys.public, *keys.trusted.values()}
    if (named := config.link.keys) and not (Path(named).exists() or named.endswith(".key")):
        found.add(named[-_KEY_LENGTH:])  # perhaps the key itself, in place of its file
    return {secret for secret in found if len(secret) >= _SHORTEST}
