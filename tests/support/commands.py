"""The `overfly` command in the test's own process."""

import sys
from unittest.mock import patch

import pytest

from overfly.cli.main import main


def failure_of(*arguments):
    """Runs the command; gives its message or exit code, or None if it succeeds."""
    with patch.object(sys, "argv", ["overfly", *map(str, arguments)]), pytest.raises(SystemExit) as stop:
        main()
    return stop.value.code or None
