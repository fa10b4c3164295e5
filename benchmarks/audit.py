"""Test for membership on worst-case neighbours, and turn the successes into a lower bound on ε.

Each mechanism gets the whole budget, and faces the unit that moves it most. The first third of the
trials chooses the test's cut-off; the rest give Clopper-Pearson bounds on its two error rates. Each
mechanism is also run with one safeguard broken, which the same test must catch.
"""

import argparse
import math
import sys
import warnings
from contextlib import ExitStack
from unittest import mock

import numpy as np
import pyarrow as pa
from harness import print_table
from scipy.stats import beta

import relift
from relift.api.database import source_of
from relift.api.privacy import learn_privately
from relift.counting.counter import SqlCounter
from relift.counting.expressions import Cell, Constant, Lookup
from relift.counting.query import CountQuery, Rows
from relift.privacy import bounds, mechanisms
from relift.privacy.budget import rho_of
from relift.privacy.counter import PrivateCounter
from relift.privacy.mechanisms import Account, Purpose
from relift.privacy.selection import Candidate
from relift.privacy.units import units_of

PRIVACY = relift.Privacy(epsilon=1, protect="people")
RHO = rho_of(PRIVACY.epsilon, PRIVACY.delta / 2)
BOUND = 3
RISK = 0.01  # that a bound is wrong
WHY = Purpose("audit", "audit")
WARD = CountQuery(Rows("visits"), (Lookup(Cell("ward"), ("usual", "odd")),), (2,))
SCHEMA = {
    "tables": {
        "people": {"primary_key": ["id"]},
        "visits": {
            "foreign_keys": [
                {"columns": ["id"], "references": "people", "referenced_columns": ["id"]}
            ]
        },
    }
}


def neighbour(with_target):
    """Twenty people of one usual visit each, and a target with as many odd ones as can count."""
    people = list(range(20 + with_target))
    visitors = people[:20] + [20] * BOUND * bounds.FULL_WEIGHT * with_target
    wards = ["odd" if person == 20 else "usual" for person in visitors]
    tables = {
        "people": pa.table({"id": people}),
        "visits": pa.table({"id": visitors, "ward": wards}),
    }
    return source_of(relift.connect(tables, SCHEMA))


def counts(counter):
    return counter.measure([WARD], [RHO], BOUND, WHY)[0].counts[1]


def threshold(counter):
    query = CountQuery(Rows("visits"), (Cell("ward"),))
    return "odd" in counter.discover(query, RHO, PRIVACY.delta / 2, WHY)[0]


def selection(counter):
    """The target raises the first candidate's error, and lowers the second's."""
    predictions = ([1.0, 0.0], [0.0, 1.0])
    candidates = [Candidate(WARD, np.array(p), 40 * i, 1, i) for i, p in enumerate(predictions)]
    return counter.select(candidates, 1, RHO, BOUND, WHY) == [0]


def one_mechanism(attack):
    def trials(source, count):
        exact, units = SqlCounter(source), units_of(source.schema, PRIVACY)
        accounts = (Account(RHO, PRIVACY.delta / 2) for _ in range(count))
        return [attack(PrivateCounter(exact, units, account)) for account in accounts]

    return trials


def whole_run(source, count):
    """The number of visits that the model's ledger reports."""
    return [learn_privately(source, PRIVACY, 0)[1].contributions[1].rows for _ in range(count)]


def lower_bound(absent, present, risk):
    """ln((true rate − δ) / false rate), of guessing that the target is there or is not."""

    def one_way(hits, false_alarms, count):
        least = beta.ppf(risk / 4, hits, count - hits + 1) if hits else 0
        most = (
            beta.isf(risk / 4, false_alarms + 1, count - false_alarms)
            if false_alarms < count
            else 1
        )
        return math.log(max((least - PRIVACY.delta) / most, 1))

    count, hits, false_alarms = len(present), present.sum(), absent.sum()
    return max(
        one_way(hits, false_alarms, count), one_way(count - false_alarms, count - hits, count)
    )


def audit(trials, count):
    absent, present = (np.array(trials(neighbour(there), count), float) for there in (False, True))
    first = count // 3
    cuts = np.quantile(np.append(absent[:first], present[:first]), np.linspace(0, 1, 41))
    cut = max(cuts, key=lambda c: lower_bound(absent[:first] > c, present[:first] > c, 0.2))
    return lower_bound(absent[first:] > cut, present[first:] > cut, RISK)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1500, help="for each mechanism and neighbour")
    parser.add_argument("--runs", type=int, default=45, help="whole runs for each neighbour")
    options = parser.parse_args()
    warnings.simplefilter("ignore", relift.errors.ReliftWarning)

    unclipped = mock.patch.object(bounds, "_greatest_weight", lambda *_, **__: Constant(64))
    unfiltered = mock.patch.object(Account, "threshold", lambda _, votes, *__: (dict(votes), 1.0))
    noiseless = mock.patch.object(Account, "gaussian", lambda _, counts, *__: (counts, 1e-3))
    real_scale = mechanisms._gaussian_scale
    faint = mock.patch.multiple(mechanisms, _gaussian_scale=lambda *given: real_scale(*given) / 10)
    unbooked = mock.patch.object(Account, "_book", lambda *_: None)
    few = options.trials // 5
    cases = [
        ("counts", None, one_mechanism(counts), options.trials, ()),
        ("threshold", None, one_mechanism(threshold), few, ()),
        ("selection", None, one_mechanism(selection), options.trials, ()),
        ("whole run", None, whole_run, options.runs, ()),
        ("counts", "no clipping", one_mechanism(counts), few, (unclipped,)),
        ("counts", "a tenth of the noise", one_mechanism(counts), few * 2, (faint, unbooked)),
        ("threshold", "no threshold", one_mechanism(threshold), few, (unfiltered,)),
        ("selection", "no clipping", one_mechanism(selection), few * 2, (unclipped,)),
        ("whole run", "no noise on counts", whole_run, options.runs, (noiseless,)),
    ]
    failures = []

    def rows():
        for name, fault, trials, count, patches in cases:
            with ExitStack() as stack:
                for patch in patches:
                    stack.enter_context(patch)
                bound = audit(trials, count)
            caught = bound > PRIVACY.epsilon
            if caught != bool(fault):
                failures.append(name)
            yield name, fault or "none", count, f"{bound:.2f}", "caught" if caught else "within"

    bound = f"ε is at least ({1 - RISK:.0%} confidence)"
    print_table(["Mechanism", "Fault", "Trials a side", bound, "Claim of ε = 1"], rows())
    if failures:
        sys.exit(f"The audit failed for: {', '.join(failures)}")


if __name__ == "__main__":
    main()
