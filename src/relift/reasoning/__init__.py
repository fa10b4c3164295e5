"""Queries, prediction and questions about cohorts."""
