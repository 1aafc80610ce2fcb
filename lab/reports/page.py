"""One HTML page that needs no other file, with each figure also saved beside it."""

import base64
from collections.abc import Iterable, Sequence
from html import escape
from importlib import resources
from pathlib import Path

from matplotlib.figure import Figure

from weightmax import plots
from weightmax.agents.errors import InputError
from weightmax.runtime.archive import replacing

FIGURES = ("curves", "effect", "heat-map", "differences")
_MARK = '<!doctype html>\n<meta name="generator" content="weightmax report">\n'
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


class Page:
    """Everything given to it is text, never markup."""

    def __init__(self, title: str) -> None:
        self._title = title
        self._parts: list[str | tuple[str, Figure, str]] = [f"<h1>{escape(title)}</h1>"]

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
        assert name in FIGURES
        self._parts.append((name, figure, caption))

    def write(self, folder: Path) -> Path:
        """An earlier report in `folder` is replaced, and nothing else ever is."""
        page = folder / "report.html"
        files = [folder / f"{name}.{kind}" for name in FIGURES for kind in ("png", "svg")]
        if not (page.is_file() and page.read_bytes().startswith(_MARK.encode())):
            for path in filter(Path.exists, [page, *files]):
                raise InputError(f"{path} is not from an earlier report; choose another folder")
        folder.mkdir(parents=True, exist_ok=True)
        # Marked first, so that a report that is interrupted can be made again.
        if not page.exists():
            page.write_bytes(_MARK.encode())
        body = [part if isinstance(part, str) else _saved(folder, *part) for part in self._parts]
        style = resources.files(__package__).joinpath("page.css").read_text("utf-8")
        head = [
            f'{_MARK}<meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
            f"<title>{escape(self._title)}</title>\n<style>\n{style}</style>",
        ]
        with replacing(page) as file:
            file.write("\n".join([*head, *body, ""]).encode())
        drawn = {part[0] for part in self._parts if not isinstance(part, str)}
        for path in files:
            if path.stem not in drawn:
                path.unlink(missing_ok=True)
        return page


def _saved(folder: Path, name: str, figure: Figure, caption: str) -> str:
    picture = plots.save(figure, folder / name).with_suffix(".svg").read_bytes()
    source = f"data:image/svg+xml;base64,{base64.b64encode(picture).decode()}"
    links = f'<a href="{name}.png">PNG</a> <a href="{name}.svg">SVG</a>'
    return (
        f'<figure><img alt="{escape(caption)}" src="{source}">'
        f"<figcaption>{escape(caption)} {links}</figcaption></figure>"
    )
