"""Select, measure, estimate."""

from statistics import median

import numpy as np

from relift import progress
from relift.learning.private.blueprints import release_outline
from relift.learning.private.cohorts import add_cohorts
from relift.learning.private.families import Estimate
from relift.learning.private.plan import warn_if_few
from relift.learning.private.rounds import spend_round
from relift.learning.private.siblings import measure_likeness
from relift.learning.private.split import Split
from relift.model.generative import Generative
from relift.privacy.counter import PrivateCounter
from relift.privacy.ledger import Contribution

ROUND_NOISES = (0.002, 0.001)  # a share with less noise than each earns one more round
FEWEST_ROUNDS = 4


def learn_private(
    counter: PrivateCounter, split: Split, seed: int
) -> tuple[Generative, tuple[Contribution, ...]]:
    """The model, and each private table's bound and noise. The counter is the only way to data."""
    rng = np.random.default_rng(seed)
    estimate = Estimate(release_outline(counter, split, rng), rng)
    warn_if_few(split, round(estimate.gauges[counter.units.protect].rows))
    rounds = _rounds(estimate, split)
    for done in progress.track("Selecting and measuring", range(rounds)):
        estimate.refit(predict=True)
        if not done:
            measure_likeness(estimate, split.likeness, most=counter.rho_left / 4)
            estimate.refit(predict=True)
        spend_round(counter, estimate, counter.rho_left / (rounds - done))
    add_cohorts(estimate, counter.units.protect)
    contributions = tuple(_contribution(estimate, table, split) for table in estimate.gauges)
    return estimate.refit(predict=False), contributions


def _rounds(estimate: Estimate, split: Split) -> int:
    """A term gains at most one parent a round. Where tables are sampled, rounds are slow."""
    noise = estimate.gauges[split.units.protect].deviation(split.typical_table)
    more = sum(noise < limit for limit in ROUND_NOISES)
    is_large = any(gauge.sample.share < 1 for gauge in estimate.gauges.values())
    return FEWEST_ROUNDS + (0 if is_large else more)


def _contribution(estimate: Estimate, table: str, split: Split) -> Contribution:
    gauge = estimate.gauges[table]
    deviations = [
        seen.deviation
        for (name, _), family in estimate.families.items()
        if name == table
        for factor in family.factors.values()
        for seen in factor.observations
    ]
    typical = median(deviations or [gauge.deviation(split.column)])
    return Contribution(table, gauge.bound, round(gauge.rows), typical * gauge.rows)
