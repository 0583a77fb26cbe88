"""The compiled hot loops. Training and flight run the same ones."""
