"""Figures in the house style, for demos, reports and your own scripts.

    figure, (left, right) = plots.figure(columns=2)
    plots.band(left, x, returns_by_seed, label="receipt")
    plots.finish(left, title="Learning", x="episode", y="return")
    plots.save(figure, out / "learning")

The axes are ordinary Matplotlib axes. Nothing here uses pyplot, and no text is read as mathtext.
"""

import io
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text
from numpy.typing import ArrayLike

from weightmax.escaping import visible
from weightmax.intervals import binned as binned
from weightmax.intervals import interval as interval
from weightmax.intervals import numbers
from weightmax.runtime.formats.archive import replacing

COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#6A3D9A", "#555555")
"""Mostly Okabe and Ito's, which colour-blind readers can tell apart."""
INK, GREY = "#222222", "#8A8A8A"

_STYLE: Any = {
    "axes.axisbelow": True,
    "axes.edgecolor": GREY,
    "axes.formatter.use_mathtext": False,
    "axes.formatter.useoffset": False,
    "axes.grid": True,
    "axes.labelcolor": INK,
    "axes.prop_cycle": f"cycler(color={list(COLORS)})",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 10,
    "grid.color": "#E8E8E8",
    "svg.hashsalt": "weightmax",
    "text.parse_math": False,
    "text.usetex": False,
    "xtick.color": "#555555",
    "ytick.color": "#555555",
}
_MARKERS = [("o", 7), ("D", 3.5), ("s", 5), ("^", 5.5)]
_PLAIN_NUMBERS = "{x:,.10g}"


class _PlainFigure(Figure):
    """Shows every text as it was written, whoever added it and however the figure is drawn."""

    def draw(self, renderer: Any) -> None:
        with matplotlib.rc_context(_STYLE):
            for axis in (axis for axes in self.axes for axis in (axes.xaxis, axes.yaxis)):
                # A logarithmic axis writes its own labels in mathtext.
                if isinstance(axis.get_major_formatter(), ticker.LogFormatter):
                    axis.set_major_formatter(_PLAIN_NUMBERS)
                    axis.set_minor_formatter(ticker.NullFormatter())
            for text in self.findobj(Text):
                text.set_parse_math(False)
                text.set_usetex(False)
                text.set_text("\n".join(map(visible, text.get_text().split("\n"))))
            super().draw(renderer)


def figure(
    rows: int = 1, columns: int = 1, *, size: tuple[float, float] | None = None, **options: Any
) -> tuple[Figure, Any]:
    """A figure and its axes, as from `pyplot.subplots`, which also explains `options`."""
    size = size or (max(6.4, 4.4 * columns), max(4.0, 3.4 * rows))
    with matplotlib.rc_context(_STYLE):
        made = _PlainFigure(figsize=size, layout="constrained")
        return made, made.subplots(rows, columns, **options)


def look(index: int) -> dict[str, Any]:
    """The style of a panel's line number `index`. Lines that coincide can still be told apart."""
    dashes = ["-", (0, (4, 3)), "-", (0, (1, 1.5))][index % 4]
    return {"color": COLORS[index % len(COLORS)], "linestyle": dashes}


def band(axes: Axes, x: ArrayLike, runs: ArrayLike, **style: Any) -> None:
    """The mean of `runs` (a row a seed) in its 95% Student's t band. `style` goes to `plot`."""
    mean, low, high = interval(np.atleast_2d(np.asarray(runs, float)))
    (line,) = axes.plot(x, mean, **{"linewidth": 1.8, **style})
    axes.fill_between(x, low, high, color=line.get_color(), alpha=0.2, linewidth=0)


def error_bars(axes: Axes, x: Sequence[Any], samples: Sequence[ArrayLike], **style: Any) -> None:
    """At each `x`, the mean of its samples (one a seed) with a 95% Student's t bar."""
    mean, low, high = np.array([interval(values) for values in samples]).T
    marker, size = _MARKERS[len(axes.collections) % len(_MARKERS)]
    (line,) = axes.plot(
        x, mean, **{"marker": marker, "markersize": size, "linewidth": 1.8, **style}
    )
    axes.vlines(x, low, high, color=line.get_color(), linewidth=1.4)


def heat_map(
    axes: Axes, values: ArrayLike, columns: Sequence[str], rows: Sequence[str], **style: Any
) -> Any:
    """A cell for each value, first row on top. Returns the image, for `figure.colorbar`."""
    cells = np.asarray(values, float)
    image = axes.imshow(cells, **{"cmap": "viridis", "aspect": "auto", **style})
    for axis, names in [(axes.xaxis, columns), (axes.yaxis, rows)]:
        stride = 1 + len(names) // 16
        axis.set_ticks(range(0, len(names), stride), [*map(visible, names[::stride])])
    if len(columns) * max(map(len, columns)) > 36:
        for label in axes.get_xticklabels():
            label.set(rotation=30, horizontalalignment="right")
    axes.tick_params(length=0)
    axes.grid(False)
    axes.spines[:].set_visible(False)
    if max(cells.shape) <= 12:
        texts = numbers(*cells.flat)
        for ((row, column), value), text in zip(np.ndenumerate(cells), texts, strict=True):
            light = np.isnan(value) or np.dot(image.to_rgba(value)[:3], [0.3, 0.6, 0.1]) > 0.5
            color = INK if light else "white"
            axes.text(column, row, text, ha="center", va="center", color=color)
    return image


def finish(axes: Axes, *, title: str = "", x: str = "", y: str = "", legend: bool = True) -> None:
    """Add the title, the names of the axes and, if anything has a label, a legend."""
    axes.set_title(title, loc="left", fontsize=11, fontweight="bold", color=INK)
    axes.set(xlabel=x, ylabel=y)
    counted = isinstance(axes.xaxis.get_major_formatter(), ticker.ScalarFormatter)
    if counted and axes.get_xlim()[1] >= 10_000:
        axes.xaxis.set_major_formatter(ticker.EngFormatter(sep=""))
    if legend and axes.get_legend_handles_labels()[0]:
        axes.legend(frameon=False, fontsize=9)


def shared_legend(figure: Figure, title: str | None = None) -> None:
    """One legend under all the panels, or beside a single one, with each label once."""
    pairs = (zip(*axes.get_legend_handles_labels(), strict=True) for axes in figure.axes)
    if lines := {label: line for pair in pairs for line, label in pair}:
        fitting = int(13 * figure.get_figwidth()) // (9 + max(map(len, lines)))
        place: Any = {"loc": "outside lower center", "ncols": max(1, fitting)}
        if len(figure.axes) == 1:
            place = {"loc": "outside right upper", "alignment": "left"}
            widest = max(map(len, [title or "", *lines]))
            figure.set_figwidth(figure.get_figwidth() + (9 + widest) / 16)
        figure.legend(lines.values(), lines, title=title, frameon=False, **place)


def pictures(figure: Figure, dpi: int = 130) -> dict[str, bytes]:
    """The figure as a "png" and an "svg" file."""
    files = {"png": io.BytesIO(), "svg": io.BytesIO()}
    with matplotlib.rc_context(_STYLE):
        figure.savefig(files["png"], format="png", dpi=dpi)
        figure.savefig(files["svg"], format="svg", dpi=dpi, metadata={"Date": None})
    return {kind: file.getvalue() for kind, file in files.items()}


def save(figure: Figure, path: str | os.PathLike[str], *, dpi: int = 130) -> Path:
    """Write `path` as both .png and .svg, and return the former."""
    stem = os.fspath(path).removesuffix(".png").removesuffix(".svg")
    Path(stem).parent.mkdir(parents=True, exist_ok=True)
    for kind, picture in pictures(figure, dpi).items():
        with replacing(Path(f"{stem}.{kind}")) as file:
            file.write(picture)
    return Path(f"{stem}.png")
