"""A model's questions about cohorts. Their modules are imported only when one is asked."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from relift.files import check_free

if TYPE_CHECKING:
    from relift.model.model import Learned
    from relift.reasoning.cohort_groups import GroupCount
    from relift.reasoning.cohort_profiles import Cohort


class CohortQuestions:
    _learned: "Learned"

    def cohorts(self) -> "list[Cohort]":
        """Each cohort's table, number, rule in words, share, rows and figures."""
        from relift.reasoning.cohort_profiles import describe_cohorts

        return describe_cohorts(self._learned.generative)

    def count_distribution(
        self,
        formula: str,
        *,
        size: int,
        given: str | None = None,
        known: Mapping[str, int] | None = None,
        table: str | None = None,
        seed: int = 0,
    ) -> "GroupCount":
        """How many of `size` individuals, who all satisfy `given`, satisfy `formula`.

        `known` says of other formulas how many of the group satisfy them. The individuals are
        rows of `table`: by default, of the first table that the formulas speak of outside
        `some(…)`. `seed` matters only where the answer is estimated from particles.
        """
        from relift.reasoning.cohort_groups import count_in_group

        return count_in_group(self._learned, formula, size, given, known or {}, table, seed)

    def export_parfactors(self, path: str | os.PathLike[str], force: bool = False) -> None:
        """Write the model as a parfactor graph, for `relift.lifted` and `relift graph`."""
        from relift.lifted import write
        from relift.reasoning.cohort_parfactors import parfactor_graph

        check_free(Path(path), force=force)
        write(parfactor_graph(self._learned.generative), path, force=force)
