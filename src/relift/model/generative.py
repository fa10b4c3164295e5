"""The generative multinet: a conditional for every term of a blueprint."""

from functools import cached_property

from msgspec import Struct

from relift.model.blueprint import Blueprint
from relift.model.conditionals import Conditional
from relift.model.terms import Term


class Family(Struct, frozen=True):
    table: str
    term: Term
    conditional: Conditional


class Generative(Struct, frozen=True, dict=True):
    blueprint: Blueprint
    families: tuple[Family, ...]  # in the order of generation: every edge points forward

    @cached_property
    def conditionals(self) -> dict[tuple[str, Term], Conditional]:
        return {(family.table, family.term): family.conditional for family in self.families}
