"""A model as a parfactor graph, with a logical variable over each cohort's individuals."""

from collections.abc import Iterable

import numpy as np

from relift.encoding.comparison import label
from relift.encoding.encoders import Categories
from relift.errors import ReliftError
from relift.lifted import Parfactor, ParfactorGraph, Variable
from relift.model.blueprint import Blueprint
from relift.model.generative import Generative
from relift.model.terms import Term
from relift.reasoning.cohort_network import MAX_VALUES, Network, Node, is_mean
from relift.reasoning.cohort_particles import particles

_PARTICLES = 80_000
_MAX_GROUND_POTENTIALS = 5_000_000


def parfactor_graph(generative: Generative) -> ParfactorGraph:
    """Its `note` says what is exact, what is approximated, and how large the cohorts are."""
    blueprint = generative.blueprint
    roots = [plan for plan in blueprint.tables if not plan.owner and plan.unowned]
    if not roots:
        raise ReliftError("The model has no table of its own with rows, so it has no individuals.")
    smallest = min(roots, key=blueprint.rows).name
    frames = particles(generative, smallest, blueprint.plans, _PARTICLES, seed=0)
    networks = [Network(generative, frames, plan.name) for plan in roots]
    variables: dict[str, Variable] = {}
    parfactors, rows, lines, potentials = [], {}, [], 0.0
    for network in networks:
        plan, nodes = blueprint.plans[network.root], list(network.nodes.values())
        shares = np.bincount(network.cohort, minlength=network.cohorts) / len(network.cohort)
        names = dict(
            zip(nodes, _unique(_name(blueprint, n.table, n.term) for n in nodes), strict=True)
        )
        values = {node: _values(blueprint, node) for node in nodes}
        for cohort in np.flatnonzero(shares).tolist():
            mark = f"@{cohort + 1}" if plan.cohorts else ""
            domain = plan.name + mark
            rows[domain] = shares[cohort] * blueprint.rows(plan)
            rule = f": {plan.cohorts[cohort]}" if plan.cohorts else ""
            lines.append(f"{domain} has about {rows[domain]:,.0f} individuals{rule}.")
            for node in nodes:
                variables[names[node] + mark] = Variable(values[node], (domain,))
                arguments = [f"{names[each]}{mark}(X)" for each in (*node.parents, node)]
                parfactors.append(Parfactor(names[node] + mark, arguments, node.tables[cohort]))
                potentials += rows[domain] * node.tables[cohort].size
    scale = min(1.0, _MAX_GROUND_POTENTIALS / max(potentials, 1.0))
    domains = {domain: max(1, round(count * scale)) for domain, count in rows.items()}
    note = "\n".join([*_caveats(blueprint, networks, scale), *lines])
    return ParfactorGraph(domains, variables, parfactors, note=note)


def _caveats(blueprint: Blueprint, networks: list[Network], scale: float) -> Iterable[str]:
    nodes = [node for network in networks for node in network.nodes.values() if node.term]
    counted = [_name(blueprint, node.table, node.term) for node in nodes if not node.exact]
    yield (
        "Each individual stands with its first row of each table that it owns. "
        f"{len(nodes) - len(counted)} of {len(nodes)} families are the model's own conditionals"
        + ("; the others are approximations, with fewer parents." if counted else ".")
    )
    if counted:
        drawn = ", ".join(f"{len(each.cohort):,} of {each.root}" for each in networks)
        yield f"Counted among the model's particles ({drawn}): {', '.join(counted)}."
    if left := [_name(blueprint, f.table, f.term) for each in networks for f in each.left_out]:
        yield f"Left out, for having over {MAX_VALUES} values: {', '.join(left)}."
    if scale < 1:
        yield (
            "The domains are smaller than the cohorts, in proportion, so that the graph can be "
            "grounded. Individuals are independent: any size may be put under 'domains'."
        )


def _name(blueprint: Blueprint, table: str, term: Term | None) -> str:
    if term is None:
        return f"{table}.exists"
    links = ["+".join(blueprint.links[step.link].columns) for step in term.path if step.link]
    name = term.name or term.kind
    if is_mean(term):
        links = ["mean", blueprint.table_after(table, term.path)]
    if term.kind in ("group", "gap"):
        name = f"{name}.{term.kind}"
    elif term.kind == "degree":
        name = f"count.{name}"
    elif term.kind == "linked":
        name = "+".join(blueprint.links[term.name].columns) + ".set"
    return ".".join([table, *links, name])


def _values(blueprint: Blueprint, node: Node) -> list[str]:
    term = node.term
    if term is None or term.kind == "linked":
        return ["F", "T", "na"][: node.size]
    if is_mean(term):
        return [f"level {code + 1}" for code in range(node.size - 1)] + ["na"]
    home = blueprint.table_after(node.table, term.path)
    size = blueprint.size(home, term.base)
    labels = [str(code + 1) for code in range(size)]
    if term.kind == "degree":
        labels = [label(blueprint.degrees[term.name].bins, code) for code in range(size)]
    elif term.kind in ("column", "gap", "group"):
        column = blueprint.columns[home][term.name]
        encoder = column.gap.bins if term.kind == "gap" and column.gap else column.encoder
        if term.kind == "group" and isinstance(encoder, Categories):
            members = [np.flatnonzero(np.equal(encoder.groups, code)) for code in range(size)]
            labels = [
                " ".join(label(encoder, code) for code in each[:1])
                + " and others" * (len(each) > 1)
                for each in members
            ]
        else:
            labels = [label(encoder, code) for code in range(size)]
    return _unique([*labels, "na"][: node.size])


def _unique(names: Iterable[str]) -> list[str]:
    seen: dict[str, None] = {}
    for name in names:
        while name in seen:
            name += "'"
        seen[name] = None
    return list(seen)
