"""Fit encoders, cohorts, structure and parameters from counts."""
