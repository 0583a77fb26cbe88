"""One module a verb. Each imports its heavy libraries inside the verb, so `--help` is instant."""
