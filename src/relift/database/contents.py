"""What a target is given to write."""

from collections.abc import Iterator
from typing import Protocol

import pyarrow as pa

from relift.database.schema import Schema


class Contents(Protocol):
    @property
    def schema(self) -> Schema: ...

    def chunks(self, *, spelled: bool) -> Iterator[tuple[str, pa.Table]]:
        """Each table's name with its rows, in one or more consecutive chunks of one Arrow schema.

        A table without rows has one empty chunk. With `spelled`, the values are on their way to a
        text file, and a column comes as text wherever its type would print differently from the
        source.
        """
