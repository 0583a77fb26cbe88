def prepare() -> None:
    """Compile every kernel that flies, so that no start waits for it. The installer does this."""
    from overfly.cli.logs import log_to_stderr
    from overfly.onboard import ahead

    log_to_stderr()
    ahead.prepare()
