"""One HTML page that needs no other file, with each figure also saved beside it."""

import base64
import re
from collections.abc import Iterable, Sequence
from html import escape
from importlib import resources
from pathlib import Path

from matplotlib.figure import Figure

from weightmax import plots
from weightmax.agents.errors import InputError
from weightmax.runtime.formats.archive import replacing

_MARK = '<!doctype html>\n<meta name="generator" content="weightmax report">\n'
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


class Page:
    """Everything given to it is text, never markup."""

    def __init__(self, title: str) -> None:
        self._title = title
        self._parts = [f"<h1>{escape(title)}</h1>"]
        self._files: dict[str, bytes] = {}

    def heading(self, text: str) -> None:
        self._parts.append(f"<h2>{escape(text)}</h2>")

    def text(self, text: str, *, warning: bool = False) -> None:
        self._parts.append(f"<p{' class=warning' * warning}>{escape(text)}</p>")

    def table(self, headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
        def row(tag: str, cells: Sequence[str]) -> str:
            return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>\n"

        body = "".join(row("td", cells) for cells in rows)
        self._parts.append(f"<div class=table><table>{row('th', headings)}{body}</table></div>")

    def figure(self, name: str, figure: Figure, caption: str) -> None:
        pictures = plots.pictures(figure)
        self._files |= {f"{name}.{kind}": picture for kind, picture in pictures.items()}
        source = f"data:image/svg+xml;base64,{base64.b64encode(pictures['svg']).decode()}"
        links = " ".join(f'<a href="{name}.{kind}">{kind.upper()}</a>' for kind in pictures)
        self._parts.append(
            f'<figure><img alt="{escape(caption)}" src="{source}">'
            f"<figcaption>{escape(caption)} {links}</figcaption></figure>"
        )

    def write(self, folder: Path) -> Path:
        """An earlier report and the figures that it links to are replaced, and nothing else is."""
        page = folder / "report.html"
        earlier = _files_of(page)
        for name in [page.name, *self._files]:
            if name not in earlier and (folder / name).exists():
                raise InputError(
                    f"{folder / name} is not from an earlier report; choose another folder"
                )
        folder.mkdir(parents=True, exist_ok=True)
        # In this order every figure is linked to at all times, so an interrupted report is redone.
        for name in earlier - {page.name}:
            (folder / name).unlink(missing_ok=True)
        for name, content in {page.name: self._html().encode(), **self._files}.items():
            with replacing(folder / name) as file:
                file.write(content)
        return page

    def _html(self) -> str:
        style = resources.files(__package__).joinpath("page.css").read_text("utf-8")
        head = [
            f'{_MARK}<meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
            f"<title>{escape(self._title)}</title>\n<style>\n{style}</style>",
        ]
        return "\n".join([*head, *self._parts, ""])


def _files_of(page: Path) -> set[str]:
    """The page and its figures, if it is a report."""
    text = page.read_text("utf-8", "replace") if page.is_file() else ""
    figures = re.findall(r'<a href="([\w-]+\.(?:png|svg))">', text)
    return {page.name, *figures} if text.startswith(_MARK) else set()
