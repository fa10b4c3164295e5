"""Read a schema as classes, subclasses and relationships (section 2.1)."""

from functools import cached_property

from msgspec import structs

from relift.database.schema import Column, Link, Schema, Table
from relift.logic.nodes import Functor


class Vocabulary:
    """A table is a relationship if foreign keys make up its key, and a subclass if one does.

    Any other table is a class. One with several foreign keys can be read as a relationship too,
    which holds where at least one of its rows joins the arguments.
    """

    def __init__(self, schema: Schema) -> None:
        self.schema = schema

    @cached_property
    def functors(self) -> tuple[Functor, ...]:
        return tuple(f for table in self.schema.tables for f in self._functors(table))

    def column(self, functor: Functor) -> Column:
        return self.schema.table(functor.table).column(functor.column)

    def is_class(self, table: str) -> bool:
        return not self._identifying[table]

    def key(self, table: str) -> tuple[str, ...]:
        """The columns that name an individual of a class; none if nothing does."""
        referenced = (link.parent_columns for link in self.schema.links_to(table))
        return self.schema.table(table).primary_key or next(referenced, ())

    def ends(self, functor: Functor) -> tuple[Link, ...]:
        """The links from the functor's table to its arguments, other than the row itself."""
        table = self.schema.table(functor.table)
        links = self._identifying[table.name]
        if functor.kind == "foreign key":
            links += tuple(
                link
                for link in table.links
                if _name(link) == functor.column
                and self._to_class(link).parent == functor.classes[-1]
            )[:1]
        return tuple(self._to_class(link) for link in links or table.links)

    def _functors(self, table: Table) -> list[Functor]:
        name, identifying = table.name, self._identifying[table.name]
        columns = [column.name for column in self.schema.attributes(name)]
        functors = []
        row: tuple[str, ...] = (name,)
        if not identifying:
            functors.append(Functor("class", name, "", row))
            functors += [Functor("attribute", name, column, row) for column in columns]
        if identifying or len(table.links) > 1:
            classes = tuple(self._to_class(link).parent for link in identifying or table.links)
            functors.append(Functor("relationship", name, "", classes))
            functors += [Functor("link attribute", name, column, classes) for column in columns]
            row = classes if identifying else row
        return functors + [
            Functor("foreign key", name, _name(link), (*row, self._to_class(link).parent))
            for link in table.links
            if link not in identifying
        ]

    @cached_property
    def _identifying(self) -> dict[str, tuple[Link, ...]]:
        found = {table.name: self._key_links(table) for table in self.schema.tables}
        for name in found:  # subclasses in a ring need one class to end in
            seen, above = {name}, name
            while len(found[above]) == 1 and (above := found[above][0].parent) not in seen:
                seen.add(above)
            if above == name and len(found[name]) == 1:
                found[name] = ()
        return found

    def _key_links(self, table: Table) -> tuple[Link, ...]:
        key = set(table.primary_key)
        inside = tuple(link for link in table.links if set(link.columns) <= key)
        referenced = [set(link.parent_columns) for link in self.schema.links_to(table.name)]
        if whole := tuple(link for link in inside if set(link.columns) == key):
            return whole[:1] if all(columns == key for columns in referenced) else ()
        covered = {column for link in inside for column in link.columns}
        return inside if covered == key and not referenced else ()

    def _to_class(self, link: Link) -> Link:
        """A key that points at a subclass names an individual of the class above it."""
        while upward := self._identifying[link.parent]:
            above = dict(zip(upward[0].columns, upward[0].parent_columns, strict=True))
            columns = tuple(above[column] for column in link.parent_columns)
            link = structs.replace(link, parent=upward[0].parent, parent_columns=columns)
        return link


def _name(link: Link) -> str:
    return "+".join(link.columns)
