"""Bounds, mechanisms and the ledger: a counter that wraps a counter."""
