"""A survey flight over a picture of the ground (docs/flying/simulator.md).

Its geometry shares no code with `overfly.onboard`, so that the two cannot share a mistake.
"""
