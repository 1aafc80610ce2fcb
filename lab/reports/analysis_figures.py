"""The figures of an analysis. Each comes with the numbers that it draws."""

from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from weightmax import plots
from weightmax.analysis import Analysis
from weightmax.analysis.activity import RASTER_STEPS
from weightmax.analysis.pay import worth_column
from weightmax.reports.labels import shortened
from weightmax.reports.network import draw_network

type Drawn = tuple[Figure, pl.DataFrame]

_MOST_ROWS, _MOST_LINES, _MOST_MARKS = 40, 200, 5000
_WIDTH = 9
HISTORIES = {
    "income": "income so far",
    "outgoing_norm": "outgoing norm",
    "activity": "share of firings that spike",
}


def _color(depth: int) -> str:
    """Blue and red come last, since they stand for the signs of weights."""
    return plots.COLORS[(6, 4, 2, 3, 5, 7, 0, 1)[(depth - 1) % 8]]


def _evenly(table: pl.DataFrame, most: int) -> pl.DataFrame:
    return table.gather_every(1 + (len(table) - 1) // most) if len(table) else table


def network(analysis: Analysis) -> Drawn:
    figure, axes = plots.figure(size=(_WIDTH, 5.2))
    left_out = draw_network(axes, analysis)
    plots.caption(
        figure,
        "The learned network, by depth from the sensors on the left. The stronger an edge is among "
        "those that lead to its depth, the wider and darker. A weight of several rows is drawn as "
        f"its norm, and one that is 0 or unknown in grey. {left_out}",
    )
    return figure, pl.DataFrame()


def contributions(table: pl.DataFrame, name: str) -> Drawn:
    """Of the neurons or of the groups, whose column of names is `name`."""
    measured = table.drop_nulls("contribution")
    worth = worth_column(table)
    shown = measured.sort(worth, descending=True, maintain_order=True).head(_MOST_ROWS)
    if name == "name":
        shown = shown.sort("depth", maintain_order=True)
    figure, axes = plots.figure(size=(_WIDTH, 3.4))
    kinds = {"contribution": "return lost without it", "shapley": "Shapley value"}
    kinds = {column: label for column, label in kinds.items() if shown[column].count()}
    for number, (column, label) in enumerate(kinds.items()):
        x = np.arange(len(shown)) + (number - (len(kinds) - 1) / 2) * min(0.3, len(shown) / 50)
        color = plots.COLORS[number]
        axes.plot(x, shown[column], "oD"[number], color=color, markersize=4.5, label=label)
        axes.vlines(x, shown[f"{column}_low"], shown[f"{column}_high"], color=color)
    axes.axhline(0, color=plots.GREY, linewidth=0.8)
    axes.set_xlim(-0.6, len(shown) - 0.4)
    axes.set_xticks(range(len(shown)), map(shortened, shown[name]), fontsize=8)
    axes.tick_params("x", labelrotation=90 if len(shown) > 8 else 0)
    axes.grid(False, axis="x")
    plots.finish(axes, y="return")
    text = "Bars are 95% Student's t intervals, over episodes or over random orders."
    if len(shown) < len(measured):
        text += f" These are the greatest {len(shown)} of {len(measured):,}."
    plots.caption(figure, text)
    return figure, measured.select(name, pl.col("^(contribution|shapley).*$"))


def draw_history(axes: Axes, analysis: Analysis, column: str) -> None:
    """A line for each neuron over training, coloured by depth."""
    history, result = analysis.history, analysis.result
    unit = "episode" if result.episodes == result.steps else "step"
    lines = history.drop_nulls(column).group_by("name", maintain_order=True).agg(unit, column)
    lines = lines.join(analysis.neurons.select("name", "depth"), "name", maintain_order="left")
    lines = _evenly(lines, _MOST_LINES)
    for (depth,), own in lines.sort("depth").group_by("depth", maintain_order=True):
        paths = [np.transpose(line) for line in own.select(unit, column).rows()]
        style: Any = {"color": _color(depth), "linewidth": 1.2 if len(lines) < 50 else 0.5}
        axes.add_collection(LineCollection(paths, alpha=0.75, label=f"depth {depth}", **style))
    axes.autoscale()
    axes.set_xlim(0, max(result.steps, 1))
    axes.locator_params("x", nbins=4)
    plots.finish(axes, x=unit, y=HISTORIES[column], legend=False)


def history(analysis: Analysis) -> Drawn:
    columns = [column for column in HISTORIES if analysis.history[column].count()]
    figure, panels = plots.figure(1, len(columns), size=(_WIDTH, 3), squeeze=False)
    for axes, column in zip(panels[0], columns, strict=True):
        draw_history(axes, analysis, column)
    plots.shared_legend(figure)
    some = f", for at most {_MOST_LINES}" if len(analysis.neurons) > _MOST_LINES else ""
    plots.caption(
        figure,
        f"A line for each neuron{some}. Income is the sum of the rewards that it has credited.",
    )
    return figure, analysis.history


def pay_against_contribution(analysis: Analysis) -> Drawn:
    neurons = analysis.neurons.drop_nulls("contribution")
    ringed = "rides free" if analysis.worth == "shapley" else "paid, but not missed"
    columns = dict.fromkeys([str(analysis.pay), "outgoing_norm"])
    figure, panels = plots.figure(1, len(columns), size=(_WIDTH, 3.2), squeeze=False, sharey=True)
    for axes, column in zip(panels[0], columns, strict=True):
        for (depth,), own in neurons.sort("depth").group_by("depth", maintain_order=True):
            style: Any = {"color": _color(depth), "markersize": 5 if len(neurons) < 100 else 3}
            x = (own[column] / own[column].abs().mean()).to_numpy()
            axes.plot(x, own["contribution"], "o", label=f"depth {depth}", **style)
            if (riders := own["free_rider"].fill_null(False).to_numpy()).any():
                y = own["contribution"].to_numpy()[riders]
                axes.plot(x[riders], y, "o", color=plots.INK, mfc="none", ms=9, label=ringed)
        name = f"{column.replace('_', ' ')} / mean size at its depth"
        plots.finish(axes, x=name, y="return lost without it", legend=False)
        axes.label_outer()
    plots.shared_legend(figure)
    plots.caption(figure, "A dot for each neuron that was silenced.")
    return figure, neurons.select("name", "depth", *columns, "contribution", "free_rider")


def angles(analysis: Analysis) -> Drawn:
    figure, axes = plots.figure(size=(6.4, 2.8))
    table = analysis.angles
    axes.plot(table["depth"], table["angle"], "o", clip_on=False)
    axes.vlines(table["depth"], table["low"], table["high"])
    axes.axhline(90, color=plots.GREY, linestyle=":")
    for depth in table.filter(pl.col("angle").is_null())["depth"]:
        axes.text(depth, 45, "too noisy", rotation=90, ha="center", va="center", color=plots.GREY)
    top = max(100, *table["high"].drop_nulls())
    axes.set(xlim=(0.5, table["depth"][-1] + 0.5), ylim=(0, top))
    axes.set_xticks(table["depth"], [*map(str, table["depth"][:-1]), "output"])
    plots.finish(axes, x="depth", y="angle (degrees)")
    plots.caption(
        figure,
        "Between the mean update and the gradient of the team's return, at the learned weights, "
        f"from {analysis.steps:,} steps. Bars are 95% jackknife intervals.",
    )
    return figure, table


def selectivity(analysis: Analysis) -> Drawn:
    """The most selective neurons, those that prefer the same input side by side."""
    table = analysis.selectivity.drop_nulls()
    signals = table.group_by("signal", "is_action", maintain_order=True).agg(pl.max("selectivity"))
    signals = signals.filter((-pl.col("selectivity")).rank("ordinal").over("is_action") <= 16)
    place = {signal: place for place, signal in enumerate(signals["signal"])}
    neurons = (
        analysis.neurons.drop_nulls("input_selectivity")
        .sort(pl.min_horizontal((-pl.col("^.*_selectivity$")).rank()), maintain_order=True)
        .head(_MOST_ROWS)
        .sort("depth", pl.col("preferred_input").replace_strict(place, default=len(place)), "name")
    )
    table = table.filter(pl.col("name").is_in(neurons["name"].implode()))
    values = {(name, signal): value for name, signal, _, value in table.rows()}
    cells = [[values.get((name, signal), np.nan) for name in neurons["name"]] for signal in place]
    figure, axes = plots.figure(size=(_WIDTH, 1.4 + 0.22 * len(place)))
    names = list(map(shortened, neurons["name"]))
    rows = [shortened(name) + (" (action)" if acts else "") for name, acts, _ in signals.rows()]
    mesh = plots.heat_map(axes, cells, names, rows, vmin=0, vmax=1, cmap="Blues")
    upright: Any = {"rotation": 90, "rotation_mode": "anchor", "ha": "right", "va": "center"}
    axes.set_xticks(range(len(names)), names, fontsize=8, **upright)
    axes.set_yticks(range(len(rows)), rows, fontsize=8)
    figure.colorbar(mesh, label="share of variance", pad=0.01)
    text = (
        "How much of the variance of a neuron's output each sensor, or the action, explains alone."
    )
    if len(neurons) < len(analysis.neurons):
        text += f" These {len(neurons)} neurons are the most selective for one or the other."
    plots.caption(figure, text)
    return figure, table


def raster(analysis: Analysis) -> Drawn:
    spiking = analysis.nodes.filter(pl.col("name").is_in(analysis.spikes["name"].implode()))
    rows = _evenly(spiking.sort("depth", maintain_order=True), _MOST_LINES).with_row_index("row")
    spikes = analysis.spikes.join(rows.select("name", "row"), "name", maintain_order="left")
    steps = RASTER_STEPS
    if len(spikes) > _MOST_MARKS:
        steps = max(1, int(spikes["step"][_MOST_MARKS]))
    spikes = spikes.filter(pl.col("step") < steps)
    height = float(np.clip(1.2 + 0.1 * len(rows), 2.4, 5.5))
    figure, axes = plots.figure(size=(_WIDTH, height))
    ends, middles = {0: "sensors", analysis.nodes["depth"].max(): "output"}, {}
    for (depth,), own in rows.group_by("depth", maintain_order=True):
        marks = spikes.filter(pl.col("depth") == depth)
        color = plots.INK if depth in ends else _color(depth)
        size = min(10, 50 * height / len(rows))
        axes.plot(marks["step"], marks["row"], "|", color=color, markersize=size, mew=1.6)
        if depth in ends or len(own) > len(rows) / 40:
            middles[ends.get(depth, f"depth {depth}")] = own["row"].mean()
    axes.set_yticks(list(middles.values()), list(middles))
    axes.set(xlim=(-0.01 * steps, steps), ylim=(len(rows), -1))
    axes.grid(False)
    plots.finish(axes, x="step")
    plots.caption(
        figure,
        "A mark for each output above 0 in the trained network, at the tick when it was sent. "
        f"Of the {len(analysis.nodes):,} nodes, {len(rows):,} that spiked have a row.",
    )
    return figure, spikes.drop("row")
