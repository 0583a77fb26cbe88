"""Running a model over images, and scoring what it says."""
