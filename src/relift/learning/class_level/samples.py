"""Count a pattern on a sample wherever its join would be long."""

from dataclasses import replace

from relift.counting.joins import edges_of, leaves_of, owners_of
from relift.counting.patterns import Owner, Pattern, PatternCounter, table_of
from relift.counting.query import Rows
from relift.counting.vocabulary import Vocabulary
from relift.logic.nodes import Variable
from relift.tables.counts import Counts

FEWEST_PARENTS = 5_000  # in a sample that takes whole parents with their children


def count_sample(counter: PatternCounter, pattern: Pattern, limit: int) -> tuple[Counts, float]:
    """A table of about `limit` groundings at most, and for how many each of them stands."""
    vocabulary = counter.vocabulary
    leaves = leaves_of(vocabulary, pattern)
    if len(leaves) == 1 and pattern.links:
        share = min(1.0, limit / max(counter.rows(table_of(leaves[0])), 1))
        samples = _around(counter, pattern, leaves[0], share) if share < 1 else {}
        return counter.count(replace(pattern, samples=samples)), 1 / share
    if pattern.links:
        total = counter.count(replace(pattern, axes=())).total
    else:
        total = counter.population(pattern.variables[0])
    if total <= limit:
        return counter.count(pattern), 1.0
    leaves = leaves or owners_of(vocabulary, pattern)[:1]
    share = (limit / total) ** (1 / len(leaves))
    samples = {leaf: _by_key(vocabulary, leaf, share) for leaf in leaves}
    table = counter.count(replace(pattern, samples=samples))
    return table, total / max(table.total, 1)


def _around(
    counter: PatternCounter, pattern: Pattern, leaf: Owner, share: float
) -> dict[Owner, Rows]:
    """Sample the largest parent together with its children, so that neither is read whole."""
    schema = counter.vocabulary.schema
    edges = (e for e in edges_of(counter.vocabulary, pattern.links) if e.child == leaf)
    edge = max(edges, key=lambda edge: counter.rows(edge.link.parent))
    link = edge.link
    alike = all(
        schema.table(link.child).column(near).storage
        == schema.table(link.parent).column(far).storage
        for near, far in zip(link.columns, link.parent_columns, strict=True)
    )
    if alike and counter.rows(link.parent) * share >= FEWEST_PARENTS:
        return {
            leaf: Rows(link.child, share, link.columns),
            edge.parent: Rows(link.parent, share, link.parent_columns),
        }
    return {leaf: _by_key(counter.vocabulary, leaf, share)}


def _by_key(vocabulary: Vocabulary, owner: Owner, share: float) -> Rows:
    if isinstance(owner, Variable):
        return Rows(owner.table, share, vocabulary.key(owner.table))
    columns = (column for end in vocabulary.ends(owner.functor) for column in end.columns)
    return Rows(owner.functor.table, share, tuple(dict.fromkeys(columns)))
