"""Calls and flags that were released keep working. Run this file to record the present ones."""

import inspect
import json
from pathlib import Path

import pytest
import typer.main

import relift
import relift.lifted
from relift.cli import app

RECORD = Path(__file__).with_name("interface.json")


def parameters(function):
    """Each as `name`, or `name=` if optional; a `*` stands before those given by keyword only."""
    found = []
    for parameter in inspect.signature(function).parameters.values():
        if parameter.kind is parameter.KEYWORD_ONLY and "*" not in found:
            found.append("*")
        needed = parameter.default is parameter.empty and "VAR" not in parameter.kind.name
        found.append(parameter.name + ("" if needed else "="))
    return " ".join(found)


def calls():
    for module in (relift, relift.lifted):
        for name in module.__all__:
            thing, path = getattr(module, name), f"{module.__name__}.{name}"
            if inspect.isclass(thing) and issubclass(thing, Exception):
                yield path, ""
                continue
            yield path, parameters(thing)
            for member, value in inspect.getmembers(thing) if inspect.isclass(thing) else ():
                if not member.startswith("_"):
                    yield f"{path}.{member}", parameters(value) if callable(value) else ""


def commands(command, path):
    arguments = [p for p in command.params if p.param_type_name == "argument"]
    flags = [p for p in command.params if p not in arguments]
    words = [p.name + "=" * (not p.required) for p in arguments] + ["*"]
    words += [flag + "=" * (not p.required) for p in flags for flag in p.opts + p.secondary_opts]
    yield path, " ".join(words)
    for name, inner in getattr(command, "commands", {}).items():
        yield from commands(inner, f"{path} {name}")


def interface():
    return dict(calls()) | dict(commands(typer.main.get_command(app), "relift"))


def still_takes(old, new):
    """Whether every call that fitted the old parameters fits the new ones."""
    in_order, now_in_order = (p.partition("*")[0].replace("=", "").split() for p in (old, new))
    before, now = (set(p.split()) - {"*"} for p in (old, new))
    return (
        now_in_order[: len(in_order)] == in_order
        and all(word in now or word + "=" in now for word in before)
        and all(word.endswith("=") for word in now - before)
    )


@pytest.mark.parametrize(
    ("new", "fits"),
    [
        ("a b= * c=", True),
        ("a= b= c= * d=", True),
        ("a b= * c= d", False),
        ("a b * c=", False),
        ("b= a * c=", False),
        ("a * b= c=", False),
        ("a b=", False),
    ],
)
def test_the_check_tells_an_addition_from_a_break(new, fits):
    assert still_takes("a b= * c=", new) == fits


def test_every_released_call_and_flag_still_fits():
    released, now = json.loads(RECORD.read_text()), interface()
    assert released.keys() <= now.keys()
    assert {
        name: now[name] for name in released if not still_takes(released[name], now[name])
    } == {}


if __name__ == "__main__":
    RECORD.write_text(json.dumps(interface(), indent=1) + "\n")
