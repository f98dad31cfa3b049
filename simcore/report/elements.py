"""The parts that the HTML reports are made of: text, tables, embedded plots, and the page around them.

All text goes through `make_element`, which escapes it. A page needs no file beside it.
"""

import base64
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from pathlib import Path

from matplotlib.figure import Figure

from simcore.data.table import Row, escape_controls
from simcore.report.plot_style import render, use_style
from simcore.report.wording import list_counts

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1a1a1a; background: #fff; max-width: 66rem;
       margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.7rem; line-height: 1.2 }
h2 { margin-top: 2.5rem; border-bottom: 1px solid #ddd }
p, li { max-width: 46rem }
.answers { background: #f3f7fa; border-radius: 6px; padding: 0.2rem 1rem }
.answers b { display: block }
pre { background: #1f2933; color: #fff; padding: 0.6rem 0.8rem; border-radius: 4px; overflow-x: auto }
.wide { overflow-x: auto; margin: 1rem 0; max-width: 100% }
.beside { display: flex; flex-wrap: wrap; gap: 0 1.5rem; align-items: start }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; font-size: 0.82rem; overflow-wrap: normal }
th, td { padding: 0.2rem 0 0.2rem 0.7rem; text-align: right; border-bottom: 1px solid #e4e4e4 }
th { vertical-align: bottom; max-width: 7rem }
td { white-space: nowrap }
th:first-child, td:first-child { text-align: left; padding-left: 0 }
img { display: block; max-width: 100%; height: auto }
img.large { min-width: 44rem }
.examples { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(100%, 26rem), 1fr)); gap: 1rem 2rem }
.examples table { width: 100%; table-layout: fixed; overflow-wrap: anywhere }
.examples caption { text-align: left; font-size: 1rem }
.examples th, .examples td { text-align: left; white-space: normal; vertical-align: top }
.examples td { color: #666 }
.examples .recurs { color: #005a8e; font-weight: bold }
.words :is(td, th):last-child { text-align: left; white-space: normal; max-width: none; padding-left: 1.5rem }
.note { color: #555; font-size: 0.9rem }
@media (max-width: 40rem) {
  table { font-size: 0.75rem }
  td:first-child { white-space: normal }
  .answers { padding: 0.1rem 0.6rem }
}
"""
_HEADINGS = {"rho": "ρ", "mu": "μ", "sigma": "σ", "mean_rank": "⟨R⟩"}


def make_element(tag: str, text: str, css_class: str = "") -> str:
    """Return an element that holds this text, or nothing for no text."""
    attributes = f" class={css_class}" if css_class else ""
    return f"<{tag}{attributes}>{escape(escape_controls(text))}</{tag}>" if text else ""


def make_box(css_class: str, *parts: str) -> str:
    """Return a div around parts that are already HTML."""
    return f"<div class={css_class}>" + "\n".join(parts) + "</div>"


def make_paragraphs(texts: Iterable[str], css_class: str = "") -> list[str]:
    """Return a paragraph for each text."""
    return [make_element("p", text, css_class) for text in texts]


def make_table(rows: Sequence[Mapping[str, str]]) -> str:
    """Return a table of these rows of text, headed by their keys."""
    if not rows:
        return ""
    headings = [_HEADINGS.get(name, name).replace("_", " ").replace("rho ", "ρ ") for name in rows[0]]
    lines = ["".join(make_element("th", name) for name in headings)]
    lines += ["".join(make_element("td", text or "-") for text in row.values()) for row in rows]
    return make_box("wide", "<table>", *(f"<tr>{line}</tr>" for line in lines), "</table>")


def embed_plot(figure: Figure, path: Path, description: str, dpi: int = 150) -> str:
    """Write the figure as PNG and as PDF, at this path with those suffixes, and return an image that holds it."""
    with use_style():
        files = {kind: render(figure, kind, dpi) for kind in ("png", "pdf")}
    for kind, content in files.items():
        path.with_suffix(f".{kind}").write_bytes(content)
    width = figure.get_figwidth() * 96
    data = base64.b64encode(files["png"]).decode()
    # On a phone, a large plot scrolls sideways and stays legible.
    size = f'width="{width:.0f}"' + (" class=large" if width > 704 else "")
    return make_box("wide", f'<img alt="{escape(description)}" {size} src="data:image/png;base64,{data}">')


def write_page(folder: Path, title: str, network: Row, body: Iterable[str]) -> None:
    """Write report.html: the title, the counts of the network, and these parts."""
    counts = ", ".join(list_counts(network))
    head = '<meta charset="utf-8"><meta name="viewport" content="width=device-width">' + make_element("title", title)
    parts = "\n".join([make_element("h1", title), make_element("p", counts, "note"), *body])
    text = f'<!DOCTYPE html>\n<html lang="en"><head>{head}<style>{_STYLE}</style></head>\n<body>\n{parts}'
    (folder / "report.html").write_text(text + "\n</body></html>\n", encoding="utf-8")
