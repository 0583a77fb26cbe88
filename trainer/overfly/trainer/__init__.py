"""Learning a model from labelled images, and scoring it."""
