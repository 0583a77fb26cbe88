def prepare() -> None:
    """Compile the on-board code in advance. The installer does this for you."""
    from overfly.cli.logs import log_to_stderr
    from overfly.onboard.daemon import precompile

    log_to_stderr()
    precompile.prepare()
