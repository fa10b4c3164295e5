"""Read terms and formulas."""

from functools import cache
from typing import TYPE_CHECKING, Any

from relift.errors import ReliftError
from relift.logic.formulas import Argument, Comparison, Formula, Place, Some, Term, Value

if TYPE_CHECKING:
    from lark import Lark

GRAMMAR = r"""
formula: part ("," part)*
?part: SOME formula ")"                     -> some
     | term                                 -> holds
     | term OPERATOR (term | constant)      -> comparison
     | term "in" (("(" members ")") | ("[" members "]") | ("{" members "}")) -> membership
members: (term | constant) ("," (term | constant))*
term: NAME ["." NAME] [arguments]
arguments: "(" argument ("," argument)* ")"
argument: NAME | constant | "(" constant ("," constant)+ ")"
?constant: NUMBER | TEXT

SOME.2: /some\s*\(/
NAME: /[^\W\d]\w*(\+\w+)*/ | /`([^`]|``)+`/
OPERATOR: "<=" | ">=" | "!=" | "<>" | "==" | "=" | "<" | ">"
NUMBER: /[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?/
TEXT: /'([^']|'')*'/ | /"([^"]|"")*"/
%ignore /\s+/
"""
SYNONYMS = {"==": "=", "<>": "!="}
KEYWORDS = ("T", "F", "na", "empty")
EXPECTED = {
    "NAME": "a name",
    "NUMBER": "a number",
    "TEXT": "text in quotes",
    "OPERATOR": "one of = != < <= > >= in",
    "RPAR": "')'",
    "RSQB": "']'",
    "RBRACE": "'}'",
    "COMMA": "','",
}
MAX_LENGTH = 100_000
MAX_DEPTH = 20


def parse_formula(text: str) -> Formula:
    return _formula(_parse(text, "formula"), text, 0)


def parse_term(text: str) -> Term:
    return _term(_parse(text, "term"), text)


@cache
def _parser() -> "Lark":
    from lark import Lark

    return Lark(GRAMMAR, parser="lalr", start=["formula", "term"])


def _parse(text: str, start: str) -> Any:
    from lark import UnexpectedCharacters, UnexpectedToken

    if not isinstance(text, str):
        raise ReliftError(f"Write a {start} as one text, not as {type(text).__name__}.")
    if len(text) > MAX_LENGTH:
        raise Place(text).error(f"A {start} may have at most {MAX_LENGTH:,} characters.")
    try:
        return _parser().parse(text, start=start)
    except UnexpectedToken as error:
        ended = error.token.type == "$END"
        offset = len(text) if ended else error.token.start_pos or 0
        expected = set(error.accepts or error.expected)
    except UnexpectedCharacters as error:
        offset, expected = error.pos_in_stream, set(error.allowed)
    if text[offset : offset + 1] in ("'", '"', "`") and text[offset] not in text[offset + 1 :]:
        raise Place(text, offset).error("This quote is never closed.")
    wanted = " or ".join(words for name, words in EXPECTED.items() if name in expected)
    wanted = wanted or ("'('" if "LPAR" in expected else "its end")
    raise Place(text, offset).error(f"Cannot read the {start}: expected {wanted} here.")


def _formula(tree: Any, text: str, depth: int) -> Formula:
    return Formula(tuple(_part(part, text, depth) for part in tree.children))


def _part(tree: Any, text: str, depth: int) -> Comparison | Some:
    first, *rest = tree.children
    if tree.data == "some":
        place = Place(text, first.start_pos)
        if depth == MAX_DEPTH:
            raise place.error(f"some(…) may be nested at most {MAX_DEPTH} deep.")
        return Some(_formula(rest[0], text, depth + 1), place)
    left = _term(first, text)
    if tree.data == "holds":
        return Comparison(left, "=", Value("T", "T", left.place))
    if tree.data == "membership":
        return Comparison(left, "in", tuple(_member(m, text) for m in rest[0].children))
    operator: Any = SYNONYMS.get(rest[0], str(rest[0]))
    return Comparison(left, operator, _operand(rest[1], text))


def _member(tree: Any, text: str) -> Value:
    operand = _operand(tree, text)
    if isinstance(operand, Value):
        return operand
    if not operand.is_word:
        raise operand.place.error("The list after 'in' holds values, not terms.")
    return Value("text", operand.name, operand.place)


def _operand(tree: Any, text: str) -> Value | Term:
    if isinstance(tree, str):
        return _constant(tree, text)
    term = _term(tree, text)
    word: Any = str(tree.children[0])  # still in its backticks, if it has any
    return Value(word, word, term.place) if term.is_word and word in KEYWORDS else term


def _constant(token: Any, text: str) -> Value:
    place = Place(text, token.start_pos)
    if token.type == "NUMBER":
        return Value("number", str(token), place)
    content = _unquoted(token)
    return Value("text", content, place) if content else Value("empty", "empty", place)


def _term(tree: Any, text: str) -> Term:
    first, second, listed = tree.children
    table, name = (_unquoted(first), _unquoted(second)) if second else ("", _unquoted(first))
    arguments = tuple(_argument(a.children, text) for a in listed.children) if listed else ()
    return Term(table, name, arguments, Place(text, first.start_pos))


def _argument(tokens: list[Any], text: str) -> Argument:
    place = Place(text, tokens[0].start_pos)
    if tokens[0].type == "NAME":
        if not tokens[0][0].isupper():
            raise place.error(
                f"'{tokens[0]}' is no argument. Capitalise it for a population variable,"
                " or put it in quotes for an individual."
            )
        return Argument(str(tokens[0]), (), place)
    name = tokens[0] if len(tokens) == 1 else f"({', '.join(tokens)})"
    return Argument(str(name), tuple(map(_unquoted, tokens)), place)


def _unquoted(token: str) -> str:
    quote = token[0]
    return token[1:-1].replace(quote * 2, quote) if quote in "'\"`" else str(token)
