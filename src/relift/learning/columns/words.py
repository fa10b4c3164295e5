"""Tell categories from the text that must never be copied."""

import numpy as np
import pyarrow.compute as pc

from relift.encoding.encoders import OTHER, Categories, Placeholder
from relift.encoding.groups import groups_of
from relift.encoding.names import may_name_people, names_identifier, personal
from relift.errors import warn
from relift.learning.columns.bins import FEW
from relift.learning.columns.histogram import Histogram

MOST_CATEGORIES = 50_000
SENTENCE = 30  # characters
SHARED_BY = 20  # rows for each value, from which an `id` is a code and no longer an individual
STREET = "Street|St|Road|Rd|Avenue|Ave|Lane|Ln|Drive|Dr|Boulevard|Blvd|Way|Court|Ct|Place"
BY_VALUE = (
    (Placeholder("email"), r"^\s*[^@\s]+@[^@\s]+\.[A-Za-z]{2,}\s*$"),
    (Placeholder("phone"), r"^(\+\d{1,3}[-. (]+\d[-. ()\d]{6,}|\(\d{2,4}\) ?\d{3,4}[-. ]\d{3,4})$"),
    (Placeholder("phone"), r"^(\d{3}-\d{3}-\d{4}|\d{3}\.\d{3}\.\d{4}|\+\d{10,14})$"),
    (Placeholder("identifier"), r"^([0-9a-fA-F]{8}(-?[0-9a-fA-F]{4}){3}-?[0-9a-fA-F]{12,})$"),
    (Placeholder("identifier"), r"^(\d{3}-\d\d-\d{4}|[A-Z]{2}\d\d[A-Z\d ]{14,34})$"),
    (Placeholder("name"), r"^(Dr|Mr|Mrs|Ms|Miss|Prof)\.? \p{Lu}"),
    (Placeholder("address"), rf"(?i)^\d{{1,5}}\w? [\pL\d .']+ ({STREET})\b"),
)
FULL_NAME = r"^\p{Lu}[\pL'.-]*,?( \p{Lu}[\pL'.-]*){1,3}$"
GIVEN_NAMES = (
    "Adam|Ahmed|Alice|Ana|Andrew|Anna|Barbara|Bob|Carlos|Carol|Charles|Daniel|David|Elizabeth|"
    "Emily|Emma|Fatima|Hans|James|Jane|Jennifer|John|Jose|Juan|Laura|Li|Linda|Maria|Mark|Mary|"
    "Michael|Mohammed|Olga|Patricia|Paul|Peter|Priya|Richard|Robert|Sarah|Susan|Thomas|Wei|William"
)


def recognised(cells: Histogram) -> Placeholder | None:
    """The fake for personal details, which are not copied however often each is repeated."""
    probe = cells.probe().as_text()
    fake = personal(cells.column.name)
    if fake is not None:
        # `phone` and `email` may only say whether somebody has one; `address`, rural or urban.
        evidence = {"email": "@", "phone": r"(\d\D*){5}", "name": r"\pL"}.get(fake.style)
        if evidence is None:
            is_flag = len(cells) <= 3 and cells.rows >= 3 * len(cells)
            return None if is_flag and not probe.matches(r"\d.*\pL|\pL.*\d|\d{4}").any() else fake
        if probe.matches(evidence).any():
            return fake
    if not probe.matches(r"^-?[\d.]*$").all() or probe.matches(r"\..*\.").any():
        for fake, regex in BY_VALUE:
            if probe.matches(regex).mean() >= 0.5:
                return fake
        familiar = probe.matches(f"(^|, )({GIVEN_NAMES})( |$)").mean()
        is_likely = familiar >= 0.08 or (len(cells) >= 10 and may_name_people(cells.column.name))
        if is_likely and probe.matches(FULL_NAME).mean() >= 0.8:
            return Placeholder("name")
    return None


def fit_words(cells: Histogram) -> Categories | Placeholder:
    """Text is a placeholder if its values tell rows apart, and else a category."""
    if not _tells_rows_apart(cells):
        return categories(cells)
    probe = cells.probe()
    is_code = probe.matches(r"^\S*\d\S*$").mean() >= 0.5 or names_identifier(cells.column.name)
    return Placeholder("identifier" if is_code else "text")


def categories(cells: Histogram) -> Categories:
    if len(cells) <= MOST_CATEGORIES:
        return Categories(tuple(cells.values.to_pylist()), groups=groups_of(cells.counts))
    kept = np.zeros(len(cells), bool)
    kept[np.argsort(-cells.counts, kind="stable")[: MOST_CATEGORIES - 1]] = True
    warn(
        f"{cells.place} has {len(cells):,} categories, and the limit is {MOST_CATEGORIES:,}: the "
        f'rarest come out as {OTHER}. If they are identifiers, declare kind = "identifier".'
    )
    counts = np.append(cells.counts[kept], cells.counts[~kept].sum())
    return Categories((*cells.where(kept).values.to_pylist(), OTHER), True, groups_of(counts))


def _tells_rows_apart(cells: Histogram) -> bool:
    distinct, rows = len(cells), cells.rows
    lengths = pc.utf8_length(cells.values).to_numpy()
    single = cells.counts == 1
    singles = int(single.sum())
    if distinct > 50 and distinct > rows / 2:
        return True
    if distinct > FEW and rows < SHARED_BY * distinct and names_identifier(cells.column.name):
        return True
    if np.median(lengths) >= SENTENCE and rows < 5 * distinct:
        return True
    if singles >= 0.7 * rows:  # a small table; only the shortest of codes are spared
        is_word = rows <= 2 and bool(cells.matches(r"^\pL{1,12}$").all())
        return not is_word and lengths[single].max() > 2
    # One stock answer, such as "none", may outnumber many that are each written once.
    is_long = singles > 0 and np.median(lengths[single]) >= SENTENCE / 2
    return singles >= 0.8 * distinct and singles >= (5 if is_long else 50)
