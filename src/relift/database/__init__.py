"""Schemas, sources and targets."""
