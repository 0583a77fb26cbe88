"""Evidence from overlapping frames, gathered into one map."""
