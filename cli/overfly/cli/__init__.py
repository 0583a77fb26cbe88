"""The `overfly` command."""
