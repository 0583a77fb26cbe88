"""Overfly against a fine-tuned CNN, tree ensembles and the paper's method."""
