def prepare() -> None:
    """Compile every kernel that flies, so that no start waits for it. The installer does this."""
    from overfly.cli.logs import log_to_stderr
    from overfly.onboard.daemon import precompile

    log_to_stderr()
    precompile.prepare()
