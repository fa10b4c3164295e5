"""The page, in a real browser."""

import html
import json
import os
import re
import shutil
import subprocess

import pyarrow as pa
import pytest
from support.evaluating import shuffled, with_column

from relift.api.evaluate import evaluate
from relift.demo.clinic import SCHEMA, simulate

ODD = "<img src=x>&\"'</svg>"
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    " --disable-component-update --disable-sync --allow-file-access-from-files --dump-dom"
)
# The report runs no script, so a second page frames it at two widths and measures it.
PROBE = """<!DOCTYPE html>
<iframe src="report.html" width="1200" height="800"></iframe>
<iframe src="report.html" width="390" height="800"></iframe><pre id="seen"></pre>
<script>
const iframes = [...document.querySelectorAll("iframe")];
onload = () => seen.textContent = JSON.stringify(iframes.map(frame => {
  const page = frame.contentDocument, all = selector => [...page.querySelectorAll(selector)];
  const box = node => node.getBoundingClientRect();
  const folded = all("details:not([open]) svg").filter(node => !node.checkVisibility()).length;
  all("details:not([open]) > summary").forEach(summary => summary.click());
  return {
    folded, text: page.body.innerText,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    plots: all("figure svg").filter(node => node.checkVisibility() && box(node).height > 30).length,
    figures: all("figure").length,
    spilled: all("figure svg text").filter(node => {
      const [inner, outer] = [node, node.closest("figure")].map(box);
      return inner.left < outer.left || inner.right > outer.right || inner.bottom > outer.bottom;
    }).map(node => node.textContent),
    foreign: all("img, script, link, iframe, [src]").length,
    dangling: all("a").filter(link => !page.getElementById(link.hash.slice(1))).length,
    colour: frame.contentWindow.getComputedStyle(all("rect.synthetic")[0]).fill,
    overall: all("#distances .total .number").map(cell => Number(cell.textContent)),
  };
}));
</script>"""


@pytest.fixture(scope="module")
def report():
    def clinic(seed):
        tables = simulate(600, seed)
        wards = [
            ODD if ward == "surgery" else ward for ward in tables["visits"]["ward"].to_pylist()
        ]
        extra = pa.table({ODD: ["a", "b", "b"][seed % 2 :]})
        return with_column(tables, "visits", "ward", wards) | {ODD: extra}

    tables = {name: dict(entry, columns={}) for name, entry in SCHEMA["tables"].items()}
    schema = {"tables": tables | {ODD: {"primary_key": []}}}
    synthetic = shuffled(clinic(2), "visits", "discharged")
    return evaluate(clinic(1), synthetic, holdout=clinic(3), schema=schema)


@pytest.fixture(scope="module")
def seen(report, tmp_path_factory):
    browser = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
    if browser is None:
        pytest.skip("Chromium is not on the PATH")
    folder = tmp_path_factory.mktemp("browser")
    report.save(folder / "report.html")
    (folder / "probe.html").write_text(PROBE)
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [browser, *FLAGS.split(), *as_root, f"--user-data-dir={folder / 'profile'}"]
    done = subprocess.run(
        [*command, (folder / "probe.html").as_uri()], capture_output=True, text=True, timeout=300
    )
    return json.loads(html.unescape(re.search(r'<pre id="seen">(.*?)</pre>', done.stdout, re.S)[1]))


def test_the_page_refers_to_nothing_outside_it(report):
    page = report.to_html()
    assert page.startswith("<!DOCTYPE html>")
    assert not re.search(r"https?:|url\(|@import|<script|<img|href=\"[^#]", page)


def test_it_says_that_it_is_not_private_before_any_figure(seen):
    assert (
        0 < seen[0]["text"].index("This report is not private") < seen[0]["text"].index("Fidelity")
    )


def test_it_shows_the_figures_of_the_json(report, seen):
    overall = report.to_dict()["overall"]
    expected = [overall[key] for key in ("second_sample", "synthetic", "shuffled")]
    assert seen[0]["overall"] == pytest.approx(expected, abs=0.00051)
    assert "visits: admitted <= discharged" in seen[0]["text"]


def test_names_and_values_stay_text(seen):
    assert f"{ODD}.{ODD}" in seen[0]["text"]
    assert seen[0]["foreign"] == 0


def test_every_plot_can_be_unfolded_and_is_styled(seen):
    desktop = seen[0]
    assert 0 < desktop["folded"] < desktop["plots"] == desktop["figures"]
    assert desktop["colour"] != "rgb(0, 0, 0)"
    assert desktop["dangling"] == 0


def test_nothing_spills_on_a_desktop_or_a_phone(seen):
    assert [(view["overflow"], view["spilled"]) for view in seen] == [(0, []), (0, [])]
