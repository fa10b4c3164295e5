import numpy as np

from relift.tables.counts import Counts


def table(rows, size):
    columns = dict(enumerate(np.array(rows, np.uint32).T))
    return Counts(columns, dict.fromkeys(columns, size), np.arange(1, len(rows) + 1))


def test_dense_sums_out_the_other_variables():
    counts = table([(0, 1, 0), (1, 1, 0), (0, 1, 1)], 2)
    assert counts.dense([2, 1]).tolist() == [[0, 3], [0, 3]]


def test_rows_are_sorted_and_found_when_their_cells_pass_64_bits():
    rows = [tuple(row) for row in np.random.default_rng(0).integers(0, 3, (40, 5)) * 10**9]
    counts = table(list(dict.fromkeys(rows)), 2**31).sorted()
    listed = list(zip(*counts.columns.values(), strict=True))
    assert listed == sorted(set(rows))
    assert [listed[i] for i in counts.locate(table(rows, 2**31))] == rows


def test_a_shuffle_does_not_depend_on_the_order_it_is_given():
    counts = table([(i, i % 3) for i in range(30)], 30)
    once, again = counts.shuffled(), counts.take(slice(None, None, -1)).shuffled()
    assert once.counts.tolist() == again.counts.tolist() != counts.counts.tolist()
