"""From DuckDB's SQL to a server's: SQLGlot, after rewriting what it would not carry over."""

import re
import sys
from collections.abc import Callable, Mapping
from typing import Any

import sqlglot
from sqlglot import exp

CATALOGUE = "relift"  # a table of this schema stands for one of the source's relations
DEEPEST = 20_000  # the parser takes some fifty frames for each level of nesting

# PostgreSQL fails on a number beyond the range of a double; this one is within it, if it is short.
NUMBER = r"^[ \t\r\n]*[-+]?(?:[0-9]+[.]?[0-9]*|[.][0-9]+)(?:[eE][-+]?[01]?[0-9]{1,2})?[ \t\r\n]*$"
PATTERN_PART = re.compile(r"\\.|\[\^?\]?(?:\\.|\[:\w+:\]|[^]])*\]|[.$]", re.DOTALL)

POSTGRES = {
    "text": '(CAST({0} AS TEXT) COLLATE "C")',
    "hexadecimal": "CAST(CAST('x' || LPAD({0}, 16, '0') AS BIT(64)) AS BIGINT)",
    "digest": "ENCODE(SHA256(CONVERT_TO({0}, 'UTF8')), 'hex')",
    "matches": "({0} ~ {1})",
    "extract": "SUBSTRING({0} FROM {1})",
    "epoch": "DATE_PART('epoch', {0})",
    "clock": "DATE_PART('epoch', {0})",
    "fence": " OFFSET 0",
    "end": "$",
}
MARIADB = {
    "text": "CAST({0} AS CHAR)",
    "hexadecimal": "CAST(CONV({0}, 16, 10) AS SIGNED)",
    "digest": "SHA2({0}, 256)",
    "matches": "({0} REGEXP {1})",
    "extract": r"REGEXP_REPLACE({0}, {1}, '\\1')",
    "epoch": "(TIMESTAMPDIFF(MICROSECOND, '1970-01-01', {0}) / 1e6)",
    "clock": "(TIME_TO_SEC({0}) + 0e0)",
    "fence": " LIMIT 18446744073709551615",
    "end": r"\z",
}
SPARK = MARIADB | {
    "text": "CAST({0} AS STRING)",
    "hexadecimal": "CAST(CONV({0}, 16, 10) AS BIGINT)",
    "extract": "REGEXP_EXTRACT({0}, {1}, 1)",
    "epoch": "(TIMESTAMPDIFF(MICROSECOND, TIMESTAMP_NTZ '1970-01-01', {0}) / 1e6)",
    "fence": "",
}
MYSQL = MARIADB | {
    "extract": "REGEXP_REPLACE({0}, {1}, '$1')",
    "clock": "(TIME_TO_SEC({0}) + MICROSECOND({0}) / 1e6)",
}


class Translator:
    """`forms` are the server's own spellings. A fence stops it from merging a subquery into the
    one above, which would compute a named value again at each of its uses."""

    def __init__(self, dialect: str, forms: Mapping[str, str]) -> None:
        self._dialect = dialect
        self._forms = forms
        self._generator = sqlglot.Dialect.get_or_raise(dialect).generator()

    def translate(self, sql: str, relation: Callable[[str], str]) -> str:
        sys.setrecursionlimit(max(sys.getrecursionlimit(), DEEPEST))
        tree = exp.Paren(this=sqlglot.parse_one(sql, "duckdb"))  # so that the root has a parent
        for node in reversed(list(tree.bfs())):  # operands first
            if isinstance(node, exp.Table) and node.db == CATALOGUE:
                node.set("this", exp.Var(this=f"({relation(node.name)})"))
                node.set("db", None)
                if not node.alias:
                    node.set("alias", exp.TableAlias(this=exp.to_identifier("unnamed")))
            elif (native := self._rewritten(node)) is not None:
                node.replace(exp.Var(this=native))
        return self._sql(tree.this)

    def as_text(self, native: str) -> str:
        return self._form("text", native)

    def _sql(self, node: Any) -> str:
        return node if isinstance(node, str) else self._generator.generate(node, copy=False)

    def _form(self, name: str, *operands: Any) -> str:
        return self._forms[name].format(*map(self._sql, operands))

    def _rewritten(self, node: Any) -> str | None:
        match node:
            case exp.TryCast() if node.to.is_type("double"):
                text = self._form("text", node.this)
                number = self._form("matches", text, self._pattern(NUMBER))
                double = self._sql(exp.cast(exp.Var(this=text), "double"))
                return f"CASE WHEN {number} AND CHAR_LENGTH({text}) < 100 THEN {double} END"
            case exp.Cast() if node.to.is_type("text", "varchar"):
                return self._form("text", node.this)
            case exp.Cast(this=exp.DPipe(this=exp.Literal(this="0x"))):
                return self._form("hexadecimal", node.this.expression)
            case exp.RegexpLike(expression=exp.Literal(this=pattern)):
                return self._form("matches", node.this, self._pattern(pattern))
            case exp.RegexpExtract(expression=exp.Literal(this=pattern)):
                # Only for a pattern that matches the whole text and has one group.
                return self._form("extract", node.this, self._pattern(pattern))
            case exp.SHA2():
                return self._form("digest", node.this)
            case exp.TimeToUnix():
                clock = isinstance(node.this, exp.Cast) and node.this.to.is_type("time")
                return self._form("clock" if clock else "epoch", node.this)
            case exp.Cast() if self._dialect == "mysql" and node.to.is_type("timestampntz", "time"):
                kind = "TIME" if node.to.is_type("time") else "DATETIME"
                return f"CAST({self._sql(node.this)} AS {kind}(6))"
            case exp.Least() | exp.Greatest() if self._dialect == "mysql":  # NULL if any is, there
                values = [self._sql(value) for value in (node.this, *node.expressions)]
                each = (f"COALESCE({value}, {', '.join(values)})" for value in values)
                return f"{node.sql_name()}({', '.join(each)})"
            case exp.Ordered() if self._dialect == "mysql" and node.find_ancestor(exp.Window):
                key, descending = self._sql(node.this), " DESC" if node.args.get("desc") else ""
                nulls = "IS NOT NULL" if node.args.get("nulls_first") else "IS NULL"
                return f"({key}) {nulls}, {key}{descending}"
            case exp.Grouping() if self._dialect == "spark":  # takes one column at a time there
                bits = enumerate(map(self._sql, reversed(node.expressions)))
                return (
                    f"({' + '.join(f'GROUPING({column}) * {1 << bit}L' for bit, column in bits)})"
                )
            case exp.Literal() if self._dialect == "spark" and "${" in node.name:
                inside_pattern = isinstance(node.parent, exp.RegexpLike | exp.RegexpExtract)
                return None if inside_pattern else self._literal(node.name)
            case exp.Select() if self._forms["fence"] and _computes_for_another(node):
                return self._sql(node) + self._forms["fence"]
        return None

    def _literal(self, text: str) -> str:
        sql = self._sql(exp.Literal.string(text))
        # Spark puts its variables, the environment's too, in the place of ${name}.
        return sql.replace("${", r"$\u007b") if self._dialect == "spark" else sql

    def _pattern(self, pattern: str) -> str:
        """As RE2 reads it: a dot is anything but a line feed, and $ is the very end."""
        meanings = {".": r"[^\n]", "$": self._forms["end"]}
        return self._literal(PATTERN_PART.sub(lambda m: meanings.get(m[0], m[0]), pattern))


def _computes_for_another(select: exp.Select) -> bool:
    within = select.parent.parent if isinstance(select.parent, exp.Subquery) else None
    plain = all(isinstance(column.unalias(), exp.Column | exp.Star) for column in select.selects)
    limited = select.args.get("limit") or select.args.get("offset")
    return isinstance(within, exp.From | exp.Join) and not plain and not limited
