"""Sweeps: which runs to make, where to make them, their table, and choosing among them."""
