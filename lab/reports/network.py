"""A picture of a learned network, from the sensors on the left to the outputs on the right."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize, to_rgba_array
from matplotlib.lines import Line2D

from weightmax import plots
from weightmax.analysis import Analysis
from weightmax.reports.labels import shortened

MOST_AT_A_DEPTH, MOST_EDGES = 150, 600
_MOST_NAMED = 24
_BLUE, _RED, *_ = plots.COLORS


def draw_network(axes: Axes, analysis: Analysis, labels: Mapping[str, str] | None = None) -> str:
    """`labels` stand in for the names of sensors and outputs. Returns what a caption must add."""
    nodes, edges = _shown(analysis)
    x, y = np.zeros((2, len(analysis.nodes)))
    x[nodes["node"]] = nodes["depth"].rank("dense") - 1
    for _, layer in nodes.group_by("depth", maintain_order=True):
        _arrange(layer, edges, y)
    _draw_edges(axes, edges, x, y)

    nodes = nodes.with_columns(x=x[nodes["node"]], y=y[nodes["node"]], crowd=pl.len().over("depth"))
    hidden, ends = nodes.filter("is_hidden"), nodes.filter(~pl.col("is_hidden"))
    largest = np.clip(9000 / hidden["crowd"].to_numpy() ** 1.3, 25, 330)
    size = (hidden["outgoing_norm"] / hidden["outgoing_norm"].max()).fill_nan(None).fill_null(0.4)
    worth = hidden[analysis.worth].to_numpy()
    dots = axes.scatter(
        hidden["x"],
        hidden["y"],
        largest * (0.15 + 0.85 * size.to_numpy()),
        worth,
        cmap="Purples",
        norm=Normalize(0, np.nanmax(worth, initial=1e-9)),
        plotnonfinite=True,
        edgecolors=plots.INK,
        linewidths=0.6,
        zorder=3,
    )
    if np.isfinite(worth).any():
        name = "Shapley value" if analysis.worth == "shapley" else "contribution"
        axes.figure.colorbar(dots, ax=axes, label=name, shrink=0.45, aspect=25, pad=0.03)
    areas = np.clip(1500 / ends["crowd"].to_numpy(), 4, 70)
    axes.scatter(ends["x"], ends["y"], areas, plots.INK, marker="s", linewidths=0, zorder=3)
    for row in nodes.filter(pl.col("crowd") <= _MOST_NAMED).iter_rows(named=True):
        if not row["is_hidden"]:
            text, left = shortened((labels or {}).get(row["name"], row["name"])), not row["x"]
            side: Any = {"xytext": (-9 if left else 9, 0), "ha": "right" if left else "left"}
            axes.annotate(
                text, (row["x"], row["y"]), textcoords="offset points", va="center", **side
            )
    axes.set(xlim=(-0.1 * x.max(), 1.1 * x.max()), ylim=(-1.04, 1.04))
    axes.set_axis_off()
    keys = {
        "positive weight": Line2D([], [], color=_BLUE, linewidth=2.5),
        "negative weight": Line2D([], [], color=_RED, linewidth=2.5),
        "size: outgoing norm": Line2D([], [], color=plots.INK, marker="o", mfc="w", linewidth=0),
    }
    place: Any = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "ncols": 3}
    axes.legend(keys.values(), keys, frameon=False, fontsize=9, **place)
    if len(nodes) == len(analysis.nodes) and len(edges) == len(analysis.edges):
        return ""
    return (
        f"Of {len(analysis.nodes):,} nodes and {len(analysis.edges):,} edges, it shows "
        f"{len(nodes):,} and the strongest {len(edges):,}."
    )


def _shown(analysis: Analysis) -> tuple[pl.DataFrame, pl.DataFrame]:
    """An edge's `strength` is its weight beside the strong ones that lead to the same depth."""
    neurons = analysis.neurons.drop("depth").with_columns(is_hidden=True)
    nodes = (
        analysis.nodes.with_row_index("node")
        .join(neurons, "name", how="left", maintain_order="left")
        .with_columns(pl.col("is_hidden").fill_null(False))
        .filter(
            (-pl.col("outgoing_norm").fill_null(0)).rank("ordinal").over("depth") <= MOST_AT_A_DEPTH
        )
        .sort("depth", "node")
    )
    drawn, size = nodes["node"].cast(pl.Int32).implode(), pl.col("weight").abs()
    edges = analysis.edges.filter(pl.col("source").is_in(drawn), pl.col("target").is_in(drawn))
    edges = edges.with_columns(depth=analysis.nodes["depth"].gather(edges["target"]))
    strength = (size / size.quantile(0.95).over("depth")).fill_nan(0.5)
    edges = edges.with_columns(strength=strength).sort("strength", maintain_order=True)
    return nodes, edges.tail(MOST_EDGES)


def _arrange(layer: pl.DataFrame, edges: pl.DataFrame, y: Any) -> None:
    """Hidden neurons lie in the order of the suppliers that they weigh most, to cross less."""
    nodes = layer["node"].to_numpy()
    if layer["is_hidden"][0]:
        source, target, weight = (edges[name].to_numpy() for name in ("source", "target", "weight"))
        pull, weights = (np.bincount(target, weight**4 * at, len(y)) for at in (y[source], 1))
        nodes = nodes[np.argsort(-pull[nodes] / (weights[nodes] + 1e-30), kind="stable")]
    reach = min(1, (len(nodes) - 1) / 6)
    y[nodes] = np.linspace(reach, -reach, len(nodes))


def _draw_edges(axes: Axes, edges: pl.DataFrame, x: Any, y: Any) -> None:
    """As S-curves. An edge within one depth bulges out to the right."""
    source, target = (edges[name].to_numpy()[:, None] for name in ("source", "target"))
    along = np.linspace(0, 1, 17)
    bulge = (
        (x[source] == x[target]) * np.sin(np.pi * along) * 0.3 * abs(y[source] - y[target]) ** 0.5
    )
    xs = x[source] + (x[target] - x[source]) * along + bulge
    ys = y[source] + (y[target] - y[source]) * along**2 * (3 - 2 * along)
    strength, weight = edges["strength"].clip(0, 1).to_numpy() ** 2, edges["weight"].to_numpy()
    colors = to_rgba_array([_RED, plots.GREY, _BLUE])[np.sign(weight).astype(int) + 1]
    crowding = min(1, (200 / max(len(edges), 1)) ** 0.6)
    colors[:, 3] = (0.12 + 0.7 * strength) * crowding**0.5
    widths = (0.4 + 2 * strength) * crowding
    axes.add_collection(
        LineCollection(list(np.stack([xs, ys], -1)), colors=colors, linewidths=widths)
    )
