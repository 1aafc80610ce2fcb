"""One HTML page that needs no other file, and the folder that it is saved in.

Every download is held in the page as a `data:` address, and is also saved beside it. The page's
own list of downloads tells a later report which files it may replace.
"""

import base64
import csv
import io
import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from html import escape, unescape
from importlib import resources
from pathlib import Path
from typing import Any

lazy from matplotlib.figure import Figure

from weightmax.agents.errors import InputError
from weightmax.escaping import no_formula, visible
from weightmax.runtime.formats.archive import replacing
from weightmax.sweeps.design import text_of
lazy from weightmax import plots

FILE = "report.html"
Records = list[dict[str, Any]]
"""The rows of a CSV file, each by column."""

_MARK = '<!doctype html>\n<meta name="generator" content="weightmax report">\n'
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_TYPES = {"svg": "image/svg+xml", "pdf": "application/pdf", "png": "image/png", "csv": "text/csv"}
_OUTDATED = (
    "<p class=warning>More has been run since this page was drawn, so it is out of date. "
    "The command <code>weightmax report</code> draws it again.</p>"
)


class ReportPage:
    """Everything given to it is text, never markup. A `brief` page is for a notebook's cell."""

    def __init__(self, title: str, *, brief: bool = False) -> None:
        self.brief = brief
        self._title = title
        self._parts = [_element("h1", title)]
        self._files: dict[str, bytes] = {}

    def heading(self, text: str, level: int = 2) -> None:
        self._parts.append(_element(f"h{level}", text))

    def text(self, text: str) -> None:
        if text:
            self._parts.append(_element("p", text))

    def warning(self, text: str) -> None:
        self._parts.append(_element("p", text, " class=warning"))

    def notes(self, notes: Sequence[str]) -> None:
        if notes:
            items = "".join(_element("li", f"Note: {note}") for note in notes)
            self._parts.append(f"<ul class=warning>{items}</ul>")

    def headline(self, figures: Mapping[str, str]) -> None:
        """A few numbers in large print, by name."""
        pairs = (_element("dt", name) + _element("dd", value) for name, value in figures.items())
        self._parts.append(f"<dl>{''.join(f'<div>{pair}</div>' for pair in pairs)}</dl>")

    def table(self, headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
        def row(tag: str, cells: Sequence[str]) -> str:
            return f"<tr>{''.join(_element(tag, cell) for cell in cells)}</tr>\n"

        if body := "".join(row("td", cells) for cells in rows):
            head = row("th", headings).replace(".", ".<wbr>")  # a long key may wrap at its dots
            self._parts.append(f"<table><thead>{head}</thead>{body}</table>")

    def figure(self, name: str, figure: Figure, numbers: Records) -> None:
        """With links that download it, and the `numbers` behind it if there are any."""
        kinds = ["png"] if self.brief else ["png", "svg", "pdf"]
        pictures = plots.pictures(figure, kinds=kinds)
        shown = "png" if self.brief else "svg"
        image = (
            f'<img alt="{escape(" ".join(figure.get_supxlabel().split()))}" '
            f'width={round(100 * figure.get_figwidth())} src="{_address(shown, pictures[shown])}">'
        )
        files = pictures | ({"csv": _csv(numbers)} if numbers else {})
        links = [self._link(name, kind, files[kind], kind.upper()) for kind in files]
        below = "" if self.brief else f"<figcaption>Download: {' '.join(links)}</figcaption>"
        self._parts.append(f"<figure>{image}{below}</figure>")

    def downloads(self, tables: Mapping[str, Records]) -> None:
        """Links to CSV files, by name."""
        links = [
            self._link(name, "csv", _csv(rows), f"{name}.csv") for name, rows in tables.items()
        ]
        self._parts.append(f"<p class=downloads>Download: {' '.join(links)}</p>")

    def _link(self, name: str, kind: str, content: bytes, text: str) -> str:
        self._files[f"{name}.{kind}"] = content
        return f'<a download="{name}.{kind}" href="{_address(kind, content)}">{text}</a>'

    def fragment(self) -> str:
        """The content and its style, to stand inside another page."""
        style = resources.files(__package__).joinpath("page.css").read_text("utf-8")
        # Jupyter would otherwise typeset whatever stands between two dollar signs.
        opening = '<div class="weightmax-report tex2jax_ignore mathjax_ignore">'
        return "\n".join([f"<style>\n{style}</style>", opening, *self._parts, "</div>"])

    def write(self, folder: Path, options: Mapping[str, Any]) -> Path:
        """Replace an earlier report and its files, and nothing else. `options` are kept in it."""
        page = folder / FILE
        earlier = _files_of(page)
        for name in [FILE, *self._files]:
            if name not in earlier and (folder / name).exists():
                raise InputError(
                    f"{folder / name} is not from an earlier report; choose another folder"
                )
        lines = [
            f'{_MARK}<html lang="en">\n<meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
            f'<meta name="options" content="{escape(json.dumps(options))}">',
            _element("title", self._title),
            "<body class=weightmax-page>",
            self.fragment(),
        ]
        folder.mkdir(parents=True, exist_ok=True)
        # In this order every file is linked to at all times, so an interrupted report is redone.
        for name in earlier - {FILE}:
            (folder / name).unlink(missing_ok=True)
        for name, content in {FILE: "\n".join(lines).encode(), **self._files}.items():
            with replacing(folder / name) as file:
                file.write(content)
        return page


def mark_outdated(page: Path) -> dict[str, Any] | None:
    """Say so at the top of a report. Returns its options, or None if `page` is no report."""
    if not (text := _text_of_report(page)):
        return None
    if _OUTDATED not in text:
        with replacing(page) as file:
            file.write(text.replace("</h1>", f"</h1>{_OUTDATED}", 1).encode())
    found = re.search(r'<meta name="options" content="([^"]*)">', text)
    return json.loads(unescape(found[1])) if found else {}


def _text_of_report(page: Path) -> str:
    text = page.read_text("utf-8", "replace") if page.is_file() else ""
    return text if text.startswith(_MARK) else ""


def _files_of(page: Path) -> set[str]:
    """The page and its downloads, if it is a report. Those of 0.1.0 were ordinary links."""
    text = _text_of_report(page)
    files = re.findall(rf'<a (?:download|href)="([\w-]+\.(?:{"|".join(_TYPES)}))"', text)
    return {FILE, *files} if text else set()


def _element(tag: str, text: str, attributes: str = "") -> str:
    lines = "\n".join(map(visible, text.splitlines()))
    return f"<{tag}{attributes}>{escape(lines)}</{tag}>"


def _address(kind: str, content: bytes) -> str:
    return f"data:{_TYPES[kind]};base64,{base64.b64encode(content).decode()}"


def _csv(rows: Records) -> bytes:
    columns = list(dict.fromkeys(column for row in rows for column in row))
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(no_formula, columns))
    writer.writerows([_csv_cell(row.get(column)) for column in columns] for row in rows)
    return text.getvalue().encode()


def _csv_cell(value: Any) -> Any:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    return value if isinstance(value, int | float) else no_formula(text_of(value))
