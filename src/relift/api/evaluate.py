"""Compare a synthetic database with the real one."""

import os
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import msgspec

from relift.api.database import Database, source_of
from relift.database.engine import Source
from relift.database.schema import Schema
from relift.database.schema_file import SchemaLike
from relift.database.sources import open_source
from relift.errors import ReliftError
from relift.evaluation.compare import compare
from relift.evaluation.results import Findings
from relift.evaluation.wording import summary
from relift.files import check_free, whole_file

SUFFIXES = (".html", ".htm", ".json")


class Report:
    """What `relift.evaluate` found. It shows real values and counts, so it is not private.

    Printing it gives a summary.
    """

    def __init__(self, findings: Findings) -> None:
        self._findings = findings

    def to_dict(self) -> dict[str, Any]:
        """Everything in the report, as `relift evaluate --json` prints it."""
        return dict(msgspec.json.decode(msgspec.json.encode(self._findings)))

    def to_html(self) -> str:
        """One page that needs no other file."""
        from relift.evaluation.page import page

        return page(self._findings)

    def save(self, path: str | os.PathLike[str], force: bool = False) -> None:
        """Write an .html or a .json file."""
        path = Path(path)
        check_report_path(path, force=force)
        is_json = path.suffix.lower() == ".json"
        content = msgspec.json.encode(self._findings) if is_json else self.to_html().encode()
        with whole_file(path, force=force) as draft:
            draft.write_bytes(content)

    def __repr__(self) -> str:
        return summary(self._findings)


def check_report_path(path: Path, *, force: bool) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise ReliftError(f"Cannot write a report as {path}. Name an .html or a .json file.")
    check_free(path, force=force)


def evaluate(
    real: object,
    synthetic: object,
    *,
    holdout: object = None,
    schema: SchemaLike | None = None,
    public: Sequence[str] = (),
    targets: Sequence[str] = (),
    seed: int = 0,
) -> Report:
    """Measure how close a synthetic database is to the real one, and whether it copies it.

    Each database is a `Database`, or anything that `relift.connect` opens. All are read with the
    real one's keys, which `schema` may declare. A `holdout` is real data that the synthesizer never
    saw. The `public` tables may be copies. Models are trained to predict the `targets`, each
    written `table.column`, or else a few columns of each table.
    """
    if schema is not None and isinstance(real, Database):
        raise ReliftError("This database is open already. Give its schema to relift.connect.")
    with ExitStack() as opened:

        def source(given: object, keys: SchemaLike | Schema | None) -> Source:
            if isinstance(given, Database):
                return source_of(given)
            found = open_source(given, keys)
            opened.enter_context(closing(found.engine))
            return found

        ours = source(real, schema)
        findings = compare(
            ours,
            source(synthetic, ours.schema),
            None if holdout is None else source(holdout, ours.schema),
            public=[public] if isinstance(public, str) else public,
            targets=[targets] if isinstance(targets, str) else targets,
            seed=seed,
        )
    return Report(findings)
