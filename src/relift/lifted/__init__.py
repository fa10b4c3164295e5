"""Colour passing, parfactor graphs and inference."""
