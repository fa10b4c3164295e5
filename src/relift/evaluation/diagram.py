"""The schema as boxes and arrows, with each table to the right of those that it points at."""

from collections.abc import Sequence

from markupsafe import Markup

from relift.evaluation.results import TableSummary
from relift.evaluation.svg import element, label, picture, rectangle
from relift.evaluation.wording import counted

BOX_WIDTH, BOX_HEIGHT = 176, 44
ACROSS, DOWN = 250, 58
PAGE_WIDTH = 1040


def _depths(tables: Sequence[TableSummary]) -> dict[str, int]:
    """The longest chain of references from each table, of which a cycle loses its last."""
    parents = {table.name: [ref.table for ref in table.references] for table in tables}
    depths: dict[str, int] = {}

    def depth(name: str) -> int:
        if name not in depths:
            depths[name] = -1
            depths[name] = 1 + max(map(depth, parents[name]), default=-1)
        return depths[name]

    return {name: depth(name) for name in parents}


def _layout(tables: Sequence[TableSummary]) -> dict[str, tuple[float, float]]:
    """Parents of one child stand together, and a child takes the free place nearest to them."""
    depths = _depths(tables)
    by_depth = sorted(tables, key=lambda table: -depths[table.name])
    mentions = [ref.table for table in by_depth for ref in table.references] + list(depths)
    rows: dict[str, int] = {}
    taken: set[tuple[int, int]] = set()
    for table in sorted(tables, key=lambda t: (depths[t.name], mentions.index(t.name))):
        depth = depths[table.name]
        above = [rows[ref.table] for ref in table.references if ref.table in rows]
        wish = sum(above) / len(above) if above else 0
        free = (row for row in range(len(tables)) if (depth, row) not in taken)
        rows[table.name] = row = min(free, key=lambda row: abs(row - wish))
        taken.add((depth, row))
    spread = (PAGE_WIDTH - BOX_WIDTH - 40) / max(*depths.values(), 2)
    return {
        name: (4 + depths[name] * max(spread, ACROSS), 4 + row * DOWN) for name, row in rows.items()
    }


def _arrow(child: tuple[float, float], parent: tuple[float, float], hint: str) -> Markup:
    x, y = parent[0] + BOX_WIDTH, parent[1] + BOX_HEIGHT / 2
    if child == parent:
        curve = f"M{x} {y + 16}c28 0 28 -16 6 -16"
    else:
        start, bend = child[1] + BOX_HEIGHT / 2, max((child[0] - x) * 0.45, 40)
        curve = f"M{child[0]} {start}C{child[0] - bend} {start} {x + bend} {y} {x + 6} {y}"
    return element(
        "g",
        element("title", hint),
        element("path", d=curve, class_="arrow"),
        element("path", d=f"M{x} {y}l8 -4v8z", class_="arrowhead"),
    )


def diagram(tables: Sequence[TableSummary]) -> Markup:
    places = _layout(tables)
    shapes = [
        _arrow(places[table.name], places[ref.table], f"{table.name}.{'+'.join(ref.columns)}")
        for table in tables
        for ref in table.references
    ]
    for table in tables:
        x, y = places[table.name]
        style = "box copied" if table.copied_whole else "box"
        size = f"{counted(table.real_rows, 'row')}, {counted(table.columns, 'column')}"
        shapes += [
            rectangle(x, y, BOX_WIDTH, BOX_HEIGHT, rx=6, class_=style),
            label(table.name, x + 10, y + 18, most=22, class_="name"),
            label(size, x + 10, y + 34),
        ]
    width = max((x for x, _ in places.values()), default=0) + BOX_WIDTH + 32
    height = max((y for _, y in places.values()), default=0) + BOX_HEIGHT + 4
    return picture(max(width, PAGE_WIDTH), height, "The tables and their foreign keys", *shapes)
