"""Figures in the house style, for demos, reports and your own scripts.

    figure, (left, right) = plots.figure(columns=2)
    plots.band(left, x, returns_by_seed, label="receipt")
    plots.finish(left, title="Learning", x="episode", y="return")
    plots.save(figure, out / "learning")

The axes are ordinary Matplotlib axes. Nothing here uses pyplot, and no text is read as mathtext.
"""

import io
import math
import os
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.collections import QuadMesh
from matplotlib.figure import Figure
from matplotlib.scale import LinearScale, LogScale, ScaleBase, SymmetricalLogScale
from matplotlib.text import Text
from matplotlib.transforms import ScaledTranslation, Transform
from numpy.typing import ArrayLike

from weightmax.agents.errors import InputError
from weightmax.escaping import visible
from weightmax.intervals import UNLIMITED, Limits, as_array, numbers
from weightmax.intervals import binned as binned
from weightmax.intervals import interval as interval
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
    "pdf.fonttype": 42,  # journals refuse the default, Type 3
    "svg.fonttype": "none",  # text stays text, which can be edited
    "svg.hashsalt": "weightmax",
    "text.parse_math": False,
    "text.usetex": False,
    "xtick.color": "#555555",
    "ytick.color": "#555555",
}
_MARKERS = [("o", 6), ("D", 4.5), ("s", 5), ("^", 5.5)]
_PLAIN_NUMBERS = "{x:,.10g}"
_LETTERS_PER_INCH = 13
_UNDATED: dict[str, Any] = {"png": None, "svg": {"Date": None}, "pdf": {"CreationDate": None}}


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
    """Make a figure in the house style.

    Args:
        rows: Of panels; `columns` likewise.
        size: Width and height in inches. By default it grows with the panels.
        options: As for `pyplot.subplots`, such as `sharey=True`.

    Returns:
        The figure, and its axes as `pyplot.subplots` gives them.

    Example:
        >>> made, (left, right) = figure(columns=2, sharey=True)
    """
    size = size or (max(6.4, 4.4 * columns), max(4.0, 3.4 * rows))
    with matplotlib.rc_context(_STYLE):
        made = _PlainFigure(figsize=size, layout="constrained")
        return made, made.subplots(rows, columns, **options)


def look(index: int) -> dict[str, Any]:
    """The style of a panel's line number `index`. Lines that coincide can still be told apart."""
    dashes = ["-", (0, (4, 3)), "-", (0, (1, 1.5))][index % 4]
    return {"color": COLORS[index % len(COLORS)], "linestyle": dashes}


def band(
    axes: Axes, x: ArrayLike, runs: ArrayLike, *, limits: Limits = UNLIMITED, **style: Any
) -> None:
    """Draw the mean of some curves, in its 95% Student's t band.

    Args:
        axes: The panel.
        x: Where the curves' values lie.
        runs: A row of values for each seed.
        limits: The least and the greatest value that is possible. The band is cut off there.
        style: As for `Axes.plot`, such as `label` and `color`.

    Raises:
        InputError: If `runs` are not numbers, or have not one value for each `x`.

    Example:
        >>> band(figure()[1], [100, 200], [[0.2, 0.8], [0.3, 0.9]], limits=(-1, 1), label="late")
    """
    mean, low, high = interval(np.atleast_2d(as_array("runs", runs)), limits)
    _check_lengths(x, mean)
    (line,) = axes.plot(x, mean, **{"linewidth": 1.8, **style})
    axes.fill_between(x, low, high, color=line.get_color(), alpha=0.2, linewidth=0)


def error_bars(
    axes: Axes,
    x: Sequence[Any],
    samples: Sequence[ArrayLike],
    *,
    limits: Limits | Sequence[Limits] = UNLIMITED,
    dodge: tuple[int, int] = (0, 1),
    **style: Any,
) -> Transform:
    """Draw a line through some means, each with a 95% Student's t bar.

    Args:
        axes: The panel.
        x: Where the means lie.
        samples: For each `x`, a value for each seed. With none, the line has a gap there.
        limits: The least and the greatest possible value, for all the bars or for each.
        dodge: This line's number from 0, and how many lines the panel will have. The lines are
            shifted sideways by a few points, so that their bars do not cover each other.
        style: As for `Axes.plot`, such as `label` and `color`.

    Returns:
        The transform with that shift, for drawing more at the same places.

    Raises:
        InputError: If `samples` are not numbers, or are not one list for each `x`.

    Example:
        >>> _ = error_bars(figure()[1], [1, 4], [[0.8, 0.9], [0.5, 0.7]], dodge=(0, 2))
    """
    _check_lengths(x, samples)
    each = np.broadcast_to(limits, (len(samples), 2))
    mean, low, high = np.array(list(map(interval, samples, each, strict=True))).reshape(-1, 3).T
    number, lines = dodge
    marker, size = _MARKERS[(number if lines > 1 else len(axes.collections)) % len(_MARKERS)]
    (line,) = axes.plot(
        x, mean, **{"marker": marker, "markersize": size, "linewidth": 1.6, **style}
    )
    bars = axes.vlines(x, low, high, color=line.get_color(), linewidth=1.4)
    # In points. All the lines together take at most half the room of one x.
    spread = min(6 * lines, 24, 72 * _inches(axes) / max(len(x), 1) / 2)
    shift = (number - (lines - 1) / 2) * spread / lines
    shifted = axes.transData + ScaledTranslation(shift / 72, 0, axes.figure.dpi_scale_trans)
    line.set_transform(shifted)
    bars.set_transform(shifted)
    return shifted


def _inches(axes: Axes) -> float:
    return float(axes.bbox.width / axes.figure.dpi)


def _check_lengths(x: Any, values: Any) -> None:
    if len(x) != len(values):
        raise InputError(f"there are {len(x)} places on the x axis, but values for {len(values)}")


def scale_to(axes: Axes, values: Sequence[float]) -> str:
    """Give the x axis a scale that keeps some values apart, and put its ticks on them.

    Args:
        axes: The panel.
        values: The numbers that will be drawn along it, such as the delays of a sweep.

    Returns:
        What to add to the name of the axis: nothing if it is linear, or else which scale it has.

    Example:
        >>> scale_to(figure()[1], [0, 1, 10, 100])
        ', log scale from 1'
    """
    ordered = np.unique(as_array("values", values))
    if len(ordered) < 2:
        axes.set_xticks(ordered)
        return ""
    scale, remark, _ = _best_scale(ordered)
    axes.set_xscale(scale)
    axes.minorticks_off()
    places = scale.get_transform().transform(ordered)
    span = places[-1] - places[0]
    ends = np.array([places[0] - span / 12, places[-1] + span / 12])
    axes.set_xlim(*scale.get_transform().inverted().transform(ends))
    names = [f"{value:,.10g}" for value in ordered]
    ticks = [0]
    for index in range(1, len(ordered)):
        needed = (len(names[index]) + len(names[ticks[-1]]) + 2) / 2
        if _LETTERS_PER_INCH * _inches(axes) * (places[index] - places[ticks[-1]]) / span >= needed:
            ticks.append(index)
    axes.set_xticks(ordered[ticks], [names[index] for index in ticks])
    return remark


def fit_a_scale(values: Sequence[float]) -> bool:
    """False if an outlier among a few values would crush the others on any scale."""
    ordered = np.unique(values)
    return not 2 <= len(ordered) <= 12 or _best_scale(ordered)[2] >= 1 / 30


def _best_scale(ordered: Any) -> tuple[ScaleBase, str, float]:
    """With its remark, and the narrowest gap on it as a share of the whole axis."""

    def narrowest(places: Any) -> float:
        return float(np.diff(places).min() / np.ptp(places))

    no_axis: Any = None
    scale: ScaleBase = LogScale(no_axis)
    remark = ", log scale"
    if ordered[0] <= 0:
        least = np.abs(ordered[ordered != 0]).min()
        scale = SymmetricalLogScale(no_axis, linthresh=least, linscale=0.4)
        remark += f" from {least:g}"
    linear, logarithmic = narrowest(ordered), narrowest(scale.get_transform().transform(ordered))
    if linear >= min(logarithmic, 1 / 12):
        return LinearScale(no_axis), "", linear
    return scale, remark, logarithmic


def name_ticks(axis: Axis, names: Sequence[str]) -> None:
    """Write `names` at 0, 1, 2 and so on: slanted if they are long, and at most 20 of them."""
    stride = 1 + (len(names) - 1) // 20
    axis.set_ticks(range(0, len(names), stride), names[::stride])
    widest = max(len(line) for name in names for line in name.split("\n"))
    if isinstance(axis, XAxis) and len(names) * widest > _LETTERS_PER_INCH * _inches(axis.axes):
        for label in axis.get_ticklabels():
            label.set(rotation=35, horizontalalignment="right", rotation_mode="anchor")


def heat_map(
    axes: Axes, values: ArrayLike, columns: Sequence[str], rows: Sequence[str], **style: Any
) -> QuadMesh:
    """Draw a coloured cell for each value, with its number if there is room.

    Args:
        axes: The panel.
        values: By row and column, the first row on top. A NaN leaves its cell blank.
        columns: Their names; `rows` likewise.
        style: As for `Axes.pcolormesh`, such as `vmin` and `vmax`.

    Returns:
        The cells, for `figure.colorbar`.

    Raises:
        InputError: If `values` are not numbers, or have not one for each row and column.

    Example:
        >>> cells = heat_map(figure()[1], [[0.9, 0.4]], ["0", "16"], ["trace"], vmin=0, vmax=1)
    """
    cells = as_array("values", values)
    if cells.shape != (len(rows), len(columns)):
        raise InputError(
            f"values of shape {cells.shape} do not fit {len(rows)} rows and {len(columns)} columns"
        )
    edges = (np.arange(len(names) + 1) - 0.5 for names in (columns, rows))
    mesh = axes.pcolormesh(*edges, cells, **{"cmap": "viridis", "edgecolors": "face", **style})
    axes.set_ylim(len(rows) - 0.5, -0.5)
    name_ticks(axes.xaxis, columns)
    name_ticks(axes.yaxis, rows)
    axes.tick_params(length=0)
    axes.grid(False)
    axes.spines[:].set_visible(False)
    if max(cells.shape) <= 12:
        texts, size = numbers(*cells.flat), 9 if len(columns) <= 6 else 6
        for ((row, column), value), text in zip(np.ndenumerate(cells), texts, strict=True):
            if not np.isnan(value):
                light = np.dot(mesh.to_rgba(np.asarray(value))[:3], [0.3, 0.6, 0.1]) > 0.5
                color = INK if light else "white"
                axes.text(column, row, text, ha="center", va="center", color=color, size=size)
    return mesh


def finish(axes: Axes, *, title: str = "", x: str = "", y: str = "", legend: bool = True) -> None:
    """Add the title, the names of the axes and, if anything has a label, a legend.

    Example:
        >>> finish(figure()[1], title="Learning", x="episode", y="return")
    """
    axes.set_title(title, loc="left", fontsize=10, fontweight="bold", color=INK)
    axes.set(xlabel=x, ylabel=y)
    counted = isinstance(axes.xaxis.get_major_formatter(), ticker.ScalarFormatter)
    if counted and axes.get_xlim()[1] >= 10_000:
        axes.xaxis.set_major_formatter(ticker.EngFormatter(sep=""))
    if legend and axes.get_legend_handles_labels()[0]:
        axes.legend(frameon=False, fontsize=9)


def shared_legend(figure: Figure, title: str | None = None) -> None:
    """Put one legend above all the panels of `figure`, with each label once."""
    pairs = (zip(*axes.get_legend_handles_labels(), strict=True) for axes in figure.axes)
    if lines := {label: line for pair in pairs for line, label in pair}:
        widest = max(len(line) for label in lines for line in label.split("\n"))
        columns = max(1, int(13 * figure.get_figwidth()) // (9 + widest))
        rows = math.ceil(len(lines) / columns) * max(label.count("\n") + 1 for label in lines)
        figure.set_figheight(figure.get_figheight() + 0.2 * (rows + bool(title)))
        place: Any = {"loc": "outside upper center", "ncols": columns}
        figure.legend(lines.values(), lines, title=title, frameon=False, fontsize=9, **place)


def caption(figure: Figure, text: str) -> None:
    """Write `text` in small print under the panels, so that it travels with the figure.

    It takes the place of `figure.supxlabel`.
    """
    lines = textwrap.wrap(text, int(16 * figure.get_figwidth()))
    figure.set_figheight(figure.get_figheight() + 0.14 * len(lines))
    figure.supxlabel("\n".join(lines), x=0.01, ha="left", fontsize=8, color="#555555")


def pictures(
    figure: Figure, dpi: int = 130, kinds: Sequence[str] = ("png", "svg")
) -> dict[str, bytes]:
    """The figure as a file of each kind, among "png", "svg" and "pdf"."""
    files, layout = {}, figure.get_layout_engine()
    try:
        with matplotlib.rc_context(_STYLE):
            for kind in kinds:
                file = io.BytesIO()
                figure.savefig(file, format=kind, dpi=dpi, metadata=_UNDATED[kind])
                files[kind] = file.getvalue()
                figure.set_layout_engine(None)  # laying out is half the work, so do it once
    finally:
        figure.set_layout_engine(layout)
    return files


def save(figure: Figure, path: str | os.PathLike[str], *, dpi: int = 130) -> Path:
    """Write a figure as both PNG and SVG.

    Args:
        figure: Any Matplotlib figure.
        path: The files' name, with or without an ending. Its folder is made if need be.
        dpi: Of the PNG file.

    Returns:
        The PNG file's path.

    Raises:
        OSError: If a file cannot be written.

    Example:
        >>> save(figure()[0], "learning").name
        'learning.png'
    """
    stem = os.fspath(path).removesuffix(".png").removesuffix(".svg")
    Path(stem).parent.mkdir(parents=True, exist_ok=True)
    for kind, picture in pictures(figure, dpi).items():
        with replacing(Path(f"{stem}.{kind}")) as file:
            file.write(picture)
    return Path(f"{stem}.png")
