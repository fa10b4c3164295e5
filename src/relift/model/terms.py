"""The variables of the generative networks."""

from typing import Literal

from msgspec import Struct, structs


class Step(Struct, frozen=True, cache_hash=True, omit_defaults=True):
    """From a row to another.

    `parent` follows a link, and `first` goes against one, to the first child. `mean` stands for
    the mean code of all children along a link, which the parent draws before they exist.

    `previous` leads to a sibling before this row: to the `last` of them; to the `only` one, from
    the second row alone; or to the `eldest`, from the third row on.
    """

    way: Literal["parent", "first", "previous", "mean"]
    link: str = ""
    sibling: Literal["last", "only", "eldest"] = "last"

    @property
    def word(self) -> str:
        return self.way if self.sibling == "last" else f"{self.sibling} sibling"


class Term(Struct, frozen=True, cache_hash=True, omit_defaults=True):
    """A code of a row, or of the row that its path leads to.

    | Kind | Name | Code |
    | --- | --- | --- |
    | `column` | a column | its encoder's |
    | `group` | a column of many categories | the group of its code |
    | `gap` | a column | the bin of its distance from an anchor |
    | `degree` | a link to this table | the bin of the number of rows that point at this one |
    | `cohort` | | the row's cohort |
    | `position` | | the bin of the row's place among its siblings |
    | `linked` | a link from this table | 1 if the foreign key is set |
    | `row` | | which row of a public table this is |

    A term with a path has one more code, the last, for `na`: there is no such row.
    """

    kind: Literal["column", "group", "gap", "degree", "cohort", "position", "linked", "row"]
    name: str = ""
    path: tuple[Step, ...] = ()

    def via(self, step: Step) -> "Term":
        """This term, as seen from one step away."""
        return structs.replace(self, path=(step, *self.path))

    @property
    def onward(self) -> "Term":
        """This term, as seen from the end of its first step."""
        return structs.replace(self, path=self.path[1:])

    @property
    def base(self) -> "Term":
        return structs.replace(self, path=())

    def __str__(self) -> str:
        text = self.name if self.kind == "column" else f"{self.kind}({self.name})"
        steps = (f"{step.way}({step.link})" if step.link else step.word for step in self.path)
        return ".".join([*steps, text.removesuffix("()")])


COHORT = Term("cohort")
POSITION = Term("position")
ROW = Term("row")
PREVIOUS = Step("previous")
SIBLINGS = (PREVIOUS, Step("previous", sibling="only"), Step("previous", sibling="eldest"))
POSITION_EDGES = (1, 2, 3, 4, 6, 9, 14, 22, 40, 80)
