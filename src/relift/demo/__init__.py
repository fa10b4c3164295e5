"""Simulate the clinic that the demo, the docs and the tests use."""
