"""The findings as one HTML page, which has no script and fetches nothing."""

import jinja2

from relift.evaluation import plots, wording
from relift.evaluation.diagram import diagram
from relift.evaluation.results import Findings


def page(findings: Findings) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("relift.evaluation", "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "percent": wording.percent,
        "counted": wording.counted,
        "figure": "{:.3f}".format,
        "thousands": "{:,}".format,
    }
    means = [section.distances for section in findings.fidelity.values()]
    rendered = environment.get_template("report.html").render(
        findings=findings,
        verdicts=wording.verdicts(findings),
        titles=wording.TITLES,
        meanings=wording.MEANINGS,
        farthest=max((max(d.synthetic, d.second_sample, d.shuffled) for d in means), default=0),
        few_units=any(0 < d.shuffled < d.second_sample for d in means),
        plots=plots,
        diagram=diagram(findings.tables),
    )
    return rendered.lstrip()
