"""Another user of this computer."""

import os
import subprocess
import sys

import pytest

from overfly.shared.link import peer_user

NOBODY = 65534
needs_another_user = pytest.mark.skipif(
    not peer_user.can_tell() or os.geteuid() != 0, reason="only root on Linux can act as another user"
)


def as_another_user(imports, code, *arguments):
    """What the code prints. Imports come first, since that user may not be able to read this Python."""
    script = f"import os, sys, encodings.idna\n{imports}\nos.setuid({NOBODY})\n{code}"
    return subprocess.check_output([sys.executable, "-c", script, *arguments], text=True, timeout=120).strip()
