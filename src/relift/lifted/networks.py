"""Read the UAI competition's format and BIF."""

import math
import re
from collections.abc import Iterator

import numpy as np

from relift.errors import ReliftError
from relift.lifted.graph import Factor, FactorGraph, code_of, unknown_variable

_MAX_RANGE = 1_000_000
_MAX_ROWS = 2**26
_BIF_TOKEN = re.compile(r'"[^"]*"|//[^\n]*|/\*.*?(?:\*/|\Z)|[{}()\[\];|]|[^\s{}()\[\];|,"]+', re.S)


def parse_uai(text: str, evidence: str = "") -> FactorGraph:
    """Variables and their values are named 0, 1, 2, …, and factors f0, f1, f2, …"""
    words = iter(text.split())
    if next(words, "").upper() not in ("MARKOV", "BAYES"):
        raise ReliftError("A UAI file starts with MARKOV or BAYES.")
    sizes = [_count(words) for _ in range(_count(words))]
    if max(sizes, default=0) > _MAX_RANGE:
        raise ReliftError(f"A variable has more than the limit of {_MAX_RANGE:,} values.")
    scopes = [[str(_count(words)) for _ in range(_count(words))] for _ in range(_count(words))]
    factors = [
        Factor(f"f{number}", scope, [_number(_next(words)) for _ in range(_count(words))])
        for number, scope in enumerate(scopes)
    ]
    if (extra := next(words, None)) is not None:
        raise ReliftError(f"'{extra}' follows the last table. Check the tables' lengths.")
    ranges = {size: tuple(map(str, range(size))) for size in set(sizes)}
    variables = {str(number): ranges[size] for number, size in enumerate(sizes)}
    return FactorGraph(variables, factors, _uai_evidence(evidence.split()))


def _uai_evidence(words: list[str]) -> dict[str, str]:
    if len(words) % 2 == 0 and words[:1] == ["1"]:
        words = words[1:]  # the older form first says how many cases there are
    if words and words[0] != f"{(len(words) - 1) / 2:.10g}":
        raise ReliftError("Its .evid file must hold a count, then that many variables and values.")
    evidence = dict(zip(words[1::2], words[2::2], strict=True))
    if 2 * len(evidence) + 1 < len(words):
        raise ReliftError("Its .evid file names a variable twice. Keep one value.")
    return evidence


def parse_bif(text: str) -> FactorGraph:
    """A factor for each probability block, named P(child), over the parents and then the child."""
    tokens = (word for word in _BIF_TOKEN.findall(text) if not word.startswith(("//", "/*")))
    variables: dict[str, list[str]] = {}
    blocks = []
    for keyword in tokens:
        if keyword not in ("network", "variable", "probability"):
            raise ReliftError(f"Expected network, variable or probability, and found '{keyword}'.")
        head = [word.strip('"') for word in _until(tokens, "{") if word not in ("(", ")", "|")]
        body = list(_statements(tokens))
        if keyword == "probability" and head:
            blocks.append((head, body))
        elif keyword == "variable" and len(head) == 1 and head[0] not in variables:
            variables[head[0]] = _bif_range(head[0], body)
        elif keyword != "network":
            raise ReliftError(f"'{keyword} {' '.join(head)}' needs one name, not used before.")
    if not variables or sorted(head[0] for head, _ in blocks) != sorted(variables):
        odd = set(variables).symmetric_difference(head[0] for head, _ in blocks)
        raise ReliftError(
            "A BIF file needs a variable block and one probability block for each variable."
            + (f" Check '{min(odd)}'." if odd else "")
        )
    return FactorGraph(variables, [_bif_factor(head, body, variables) for head, body in blocks])


def _statements(tokens: Iterator[str]) -> Iterator[list[str]]:
    while (first := _next(tokens)) != "}":
        statement = [first, *_until(tokens, ";")] if first != ";" else []
        if statement and first != "property":
            yield statement


def _bif_range(name: str, body: list[list[str]]) -> list[str]:
    match body:
        case [["type", "discrete", "[", size, "]", "{", *values, "}"]] if size == str(len(values)):
            return [value.strip('"') for value in values]
    raise ReliftError(f"Variable '{name}' needs 'type discrete [ n ] {{ n values }};'.")


def _bif_factor(head: list[str], body: list[list[str]], variables: dict[str, list[str]]) -> Factor:
    child, *parents = head
    where = f"The probability block of '{child}'"
    for name in parents:
        if name not in variables:
            raise unknown_variable(where, name, variables)
    shape = [len(variables[name]) for name in (*parents, child)]
    if math.prod(shape) > _MAX_ROWS or len(shape) > 32:
        raise ReliftError(f"{where} has more than the limit of {_MAX_ROWS:,} probabilities.")
    table, filled = np.zeros(shape), np.zeros(shape[:-1], dtype=bool)

    def numbers(words: list[str], count: int) -> list[float]:
        if len(words) != count:
            raise ReliftError(f"{where} has {len(words)} numbers where it needs {count}.")
        return list(map(_number, words))

    for first, *rest in sorted(body, key=lambda statement: statement[0] != "default"):
        if first == "default":
            table[...], filled[...] = numbers(rest, shape[-1]), True
        elif first == "table":  # which lists the child slowest
            listed = np.reshape(numbers(rest, table.size), (shape[-1], *shape[:-1]))
            table[...], filled[...] = np.moveaxis(listed, 0, -1), True
        elif first == "(" and rest[len(parents) : len(parents) + 1] == [")"]:
            given = zip(parents, rest, strict=False)
            row = tuple(code_of(name, variables[name], word.strip('"')) for name, word in given)
            table[row], filled[row] = numbers(rest[len(parents) + 1 :], shape[-1]), True
        else:
            raise ReliftError(f"{where} has a row that does not give one value for each parent.")
    if not filled.all():
        raise ReliftError(f"{where} lacks a row. Give one for each combination of its parents.")
    return Factor(f"P({child})", [*parents, child], table)


def _next(words: Iterator[str]) -> str:
    if (word := next(words, None)) is None:
        raise ReliftError("The file ends too early. Check the last table's length.")
    return word


def _until(words: Iterator[str], end: str) -> list[str]:
    return list(iter(lambda: _next(words), end))


def _count(words: Iterator[str]) -> int:
    if not (word := _next(words)).isdecimal() or len(word) > 12:
        raise ReliftError(f"Expected a count and found '{word}'. Check the tables' lengths.")
    return int(word)


def _number(word: str) -> float:
    try:
        return float(word)
    except ValueError:
        raise ReliftError(f"Expected a number and found '{word}'.") from None
