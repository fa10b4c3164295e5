"""Factor graphs, colour passing, parfactor graphs, and lifted inference and sampling."""

from relift.lifted.bounds import interval
from relift.lifted.formats import read, write
from relift.lifted.graph import Factor, FactorGraph
from relift.lifted.grounding import ground
from relift.lifted.inference import infer, probability
from relift.lifted.lifting import largest_tolerance, lift
from relift.lifted.parfactors import Parfactor, ParfactorGraph, Variable
from relift.lifted.sampling import sample

__all__ = [
    "Factor",
    "FactorGraph",
    "Parfactor",
    "ParfactorGraph",
    "Variable",
    "ground",
    "infer",
    "interval",
    "largest_tolerance",
    "lift",
    "probability",
    "read",
    "sample",
    "write",
]
