"""The kernels that run a learned model on cell features."""
