"""Generate a database from a model."""
