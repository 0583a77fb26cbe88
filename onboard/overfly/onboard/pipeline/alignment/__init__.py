"""Corrects stated poses by comparing pictures."""
