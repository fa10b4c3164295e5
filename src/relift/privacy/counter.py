"""The private counter: the only way from private rows to anything that learns."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from relift.counting.query import Counter, CountQuery, Tally
from relift.privacy.bounds import clip_l1, clip_l2, clip_values
from relift.privacy.ledger import Release
from relift.privacy.locality import check_public
from relift.privacy.mechanisms import Account, Purpose
from relift.privacy.selection import SCORE_SENSITIVITY, Candidate, score
from relift.privacy.units import Units, refuse_shared_rows
from relift.tables.arrays import Floats, Ints

MOST_EMPHASIS = 12


@dataclass(frozen=True)
class Noisy:
    """Released counts, in rows, each with independent noise of this standard deviation."""

    counts: Floats
    deviation: float


class PublicCounter:
    """Exact counts of the public tables, and of nothing else."""

    def __init__(self, counter: Counter, units: Units) -> None:
        self.__counter, self.__units = counter, units

    def tally(self, queries: Sequence[CountQuery]) -> list[Tally]:
        return self.__counter.tally(self.__checked(queries))

    def tabulate(self, queries: Sequence[CountQuery]) -> list[Ints]:
        return self.__counter.tabulate(self.__checked(queries))

    def __checked(self, queries: Sequence[CountQuery]) -> Sequence[CountQuery]:
        for query in queries:
            check_public(self.__units, query)
        return queries


class PrivateCounter:
    """Bounds, noise and an account around a counter. No method returns an exact private count.

    It is not itself a `Counter`, so code that expects exact counts cannot be handed one.
    """

    def __init__(self, counter: Counter, units: Units, account: Account) -> None:
        refuse_shared_rows(units, counter)
        self.units = units
        self.public = PublicCounter(counter, units)
        self.__counter = counter
        self.__account = account
        self.__scored: dict[CountQuery, Ints] = {}

    @property
    def rho_left(self) -> float:
        return self.__account.rho_left

    @property
    def delta_left(self) -> float:
        return self.__account.delta_left

    @property
    def releases(self) -> tuple[Release, ...]:
        return self.__account.releases

    def measure(
        self, queries: Sequence[CountQuery], rhos: Sequence[float], bound: float, purpose: Purpose
    ) -> list[Noisy]:
        """Dense tables of one table's rows in one release, which costs the sum of `rhos`."""
        emphasis = [max(1, round(MOST_EMPHASIS * (rho / max(rhos)) ** 0.5)) for rho in rhos]
        if len(set(emphasis)) == 1:
            emphasis = [1] * len(rhos)
        bounded = clip_l2(self.units, queries, emphasis, bound)
        tables = self.__counter.tabulate(bounded.queries)
        joined = np.concatenate([k * t.ravel() for k, t in zip(emphasis, tables, strict=True)])
        noisy, scale = self.__account.gaussian(joined, bounded.sensitivity, sum(rhos), purpose)
        pieces = np.split(noisy, np.cumsum([table.size for table in tables])[:-1])
        row_weights = [factor * bounded.full_weight for factor in emphasis]
        return [
            Noisy(piece.reshape(query.shape) / weight, scale / weight)
            for query, piece, weight in zip(queries, pieces, row_weights, strict=True)
        ]

    def discover(
        self, query: CountQuery, rho: float, delta: float, purpose: Purpose
    ) -> tuple[tuple[str, ...], Noisy]:
        """The values of one expression that many units have, as text, with their noisy votes."""
        bounded, changed = clip_values(self.units, query)
        (tally,) = self.__counter.tally(bounded.queries)
        votes: dict[str, int] = defaultdict(int)
        for value, count in zip(tally.values[0].to_pylist(), tally.counts, strict=True):
            # In hexadecimal, so that no character of a cell can make OpenDP's C interface fail.
            votes[str(value).encode().hex()] += int(count)
        released, scale = self.__account.threshold(
            votes, (changed, int(bounded.sensitivity)), (rho, delta), purpose
        )
        counts = np.array(list(released.values()), float) / bounded.full_weight
        values = tuple(bytes.fromhex(key).decode() for key in released)
        return values, Noisy(counts, scale / bounded.full_weight)

    def select(
        self,
        candidates: Sequence[Candidate],
        picks: int,
        rho: float,
        bound: float,
        purpose: Purpose,
    ) -> list[int]:
        """The positions of up to `picks` candidates of high score, each at a cost of ρ / picks."""
        scores = self.__scores(candidates, bound)
        chosen: list[int] = []
        remaining = list(range(len(candidates)))
        while remaining and len(chosen) < picks:
            offered = [scores[i] for i in remaining]
            best = remaining[self.__account.best(offered, SCORE_SENSITIVITY, rho / picks, purpose)]
            chosen.append(best)
            remaining = [i for i in remaining if candidates[i].family != candidates[best].family]
        return chosen

    def __scores(self, candidates: Sequence[Candidate], bound: float) -> dict[int, int]:
        by_table: dict[str, list[int]] = defaultdict(list)
        for i, candidate in enumerate(candidates):
            by_table[candidate.query.rows.table].append(i)
        scores = {}
        for positions in by_table.values():
            bounded = clip_l1(self.units, [candidates[i].query for i in positions], bound)
            if new := [query for query in bounded.queries if query not in self.__scored]:
                self.__scored.update(zip(new, self.__counter.tabulate(new), strict=True))
            for i, query in zip(positions, bounded.queries, strict=True):
                scores[i] = score(candidates[i], self.__scored[query], bounded)
        return scores
