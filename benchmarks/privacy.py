"""Score private runs at ε = 1 against their targets, or plot the score against ε.

The noise cannot be seeded, so each run differs: --repeats gives a mean and a range.
"""

import argparse
import csv
import math
import statistics
import tempfile
from pathlib import Path

import harness

CONDITIONS = ("stroke", "heart_attack", "diabetes")
CASES = {  # database, schema file, figure, target
    "adult_discrete": ("adult_discrete", "schema.json", "pair", 0.030),
    "nhanes": ("nhanes", "keys.json", "overall", 0.105),
    "nhanes+codebook": ("nhanes", "schema.json", "overall", 0.085),
    "nhts2001": ("nhts2001", "keys.json", "overall", 0.030),
    "nhts2022": ("nhts2022", "keys.json", "overall", 0.070),
}
EPSILONS = (0.1, 0.3, 1, 3, 10)
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#56b4e9")


def trial(case, epsilon):
    """The score, CPU seconds, and the largest error in a condition's prevalence, if it has any."""
    name, schema, figure, _ = CASES[case]
    budget = ["--epsilon", epsilon, "--protect", harness.DATABASES[name].protect] if epsilon else []
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "out"
        run = harness.relift(
            "synthesize", *harness.source_arguments(name, schema), *budget, "-o", output
        )
        figures = harness.score(harness.DATA / name, output)
        if figures["faults"]:
            raise SystemExit(f"{case}: {figures['faults']}")
        error = None
        if name == "nhanes":
            real, made = (prevalences(place) for place in (harness.DATA / name, output))
            error = max(abs(real[condition] - made[condition]) for condition in CONDITIONS)
    return figures[figure], run.cpu_seconds, error


def prevalences(folder):
    with open(folder / "health_history.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    return {c: statistics.fmean(row[c] == "yes" for row in rows) for c in CONDITIONS}


def targets(cases, repeats):
    for case in cases:
        scores, seconds, errors = zip(*(trial(case, 1) for _ in range(repeats)), strict=True)
        yield (
            case,
            CASES[case][2],
            f"{statistics.fmean(scores):.3f}",
            f"{min(scores):.3f} to {max(scores):.3f}",
            f"{CASES[case][3]:.3f}",
            "" if None in errors else f"{100 * max(errors):.1f} points",
            f"{statistics.median(seconds):.1f}",
        )


def plot(curves):
    """Each case's scores over EPSILONS, with its score without a budget as a dashed line."""
    top = math.ceil(max(max(scores) for scores in curves.values()) * 10) / 10

    def x(epsilon):
        return 60 + 200 * (math.log10(epsilon) + 1)

    def y(score):
        return round(290 - 270 * score / top, 1)

    def text(left, base, words, anchor="middle", colour="#333"):
        return (
            f'<text x="{left:.0f}" y="{base}" text-anchor="{anchor}" fill="{colour}">{words}</text>'
        )

    parts = ['<rect width="500" height="340" fill="#fff"/>']
    for score in (tenth / 10 for tenth in range(round(top * 10) + 1)):
        parts.append(f'<path d="M60 {y(score)}H460" stroke="#ddd"/>')
        parts.append(text(52, y(score) + 4, f"{score:.1f}", "end"))
    parts += [text(x(epsilon), 308, f"{epsilon:g}") for epsilon in EPSILONS]
    parts.append(text(260, 330, "ε (dashed: without a budget)"))
    parts.append(f'<g transform="rotate(-90)">{text(-155, 18, "score (lower is better)")}</g>')
    for i, (colour, (case, (*scores, exact))) in enumerate(
        zip(COLOURS, curves.items(), strict=False)
    ):
        points = " ".join(f"{x(e):.0f},{y(s)}" for e, s in zip(EPSILONS, scores, strict=True))
        parts.append(
            f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="2"/>'
        )
        parts.append(f'<path d="M60 {y(exact)}H460" stroke="{colour}" stroke-dasharray="4 4"/>')
        parts.append(text(455, 38 + 18 * i, case, "end", colour))
    opening = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 500 340" width="500"'
    return "\n".join([f'{opening} font-family="sans-serif" font-size="13">', *parts, "</svg>\n"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"of {', '.join(CASES)}")
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--plot", type=Path, metavar="FILE.svg", help="run ε from 0.1 to 10")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"unknown: {', '.join(unknown)}")
    harness.require_data()
    cases = options.cases or list(CASES)
    if not options.plot:
        header = ["Database", "Figure", "Mean", "Range", "Target", "Worst prevalence", "CPU s"]
        harness.print_table(header, targets(cases, options.repeats))
        return
    curves = {
        case: [
            statistics.fmean(trial(case, epsilon)[0] for _ in range(options.repeats))
            for epsilon in (*EPSILONS, None)
        ]
        for case in cases
    }
    rows = [(case, *(f"{score:.3f}" for score in scores)) for case, scores in curves.items()]
    harness.print_table(["Database", *(f"ε = {e:g}" for e in EPSILONS), "No budget"], rows)
    options.plot.write_text(plot(curves), encoding="utf-8")


if __name__ == "__main__":
    main()
