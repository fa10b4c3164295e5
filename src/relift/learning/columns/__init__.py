"""Fit an encoder to each column, from one histogram of its raw values."""

from relift.learning.columns.bins import fit_bins
from relift.learning.columns.choice import fit_encoders

__all__ = ["fit_bins", "fit_encoders"]
