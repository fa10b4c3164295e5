"""The class-level networks: learn-and-join over the columns and links alone (8.2)."""

from relift.learning.class_level.multinet import fit_network, learn_chosen, learn_multinet

__all__ = ["fit_network", "learn_chosen", "learn_multinet"]
