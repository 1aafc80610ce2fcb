"""What the trained neurons do: when they spike, and which inputs and actions they follow."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from weightmax.pay_history import followed
from weightmax.runtime.formats.trace_file import EventKind
from weightmax.runtime.post.log import Rows, Tap
from weightmax.simulation import Simulation

RASTER_STEPS = 40
_MOST_BINS = 8
_MOST_LAG = 8


@dataclass(frozen=True)
class Activity:
    share: NDArray[np.float64]
    """By node, the share of its firings that had an output above 0. NaN if it never fired."""
    selectivity: pl.DataFrame
    spikes: pl.DataFrame


class _Firings:
    """Listens to the log. It sums the `watched` nodes' outputs in each step, and keeps the last."""

    def __init__(self, simulation: Simulation, watched: NDArray[np.int64], steps: int) -> None:
        self.step, self.first_step = simulation.society.step, simulation.steps + 1
        nodes = len(simulation.society.names)
        self.column = np.full(nodes, -1)
        self.column[watched] = np.arange(len(watched))
        self.firings, self.spikes = np.zeros((2, nodes))
        self.sums, self.counts = np.zeros((2, steps, len(watched)), np.float32)
        self.last = np.full_like(self.sums, np.nan)
        self.raster = [np.zeros((2, 0), np.int64)]

    def __call__(self, rows: Rows) -> None:
        fired = np.flatnonzero(rows["kind"] == EventKind.FIRING)
        node, tick, output = (rows[name][fired] for name in ("sender", "tick", "value"))
        np.add.at(self.firings, node, 1)
        np.add.at(self.spikes, node[output > 0], 1)
        tick = tick - self.first_step * self.step
        kept = (self.column[node] >= 0) & (tick >= 0)
        cells = tick[kept] // self.step, self.column[node[kept]]
        self.last[cells] = output[kept]
        np.add.at(self.sums, cells, output[kept])
        np.add.at(self.counts, cells, np.float32(1))
        shown = kept & (output > 0) & (tick < RASTER_STEPS * self.step)
        self.raster.append(np.array([node[shown], tick[shown]]))


def watch(simulation: Simulation, steps: int) -> Activity:
    """Run a simulation that does not learn for `steps` more steps, and listen."""
    topology, society = simulation.blueprint.topology, simulation.society
    sensors, hidden = np.arange(topology.sensors), followed(topology)
    outputs = np.arange(topology.first_output, topology.count)
    heard = _Firings(simulation, np.concatenate([sensors, hidden, outputs]), steps)
    society.listen(tap := Tap(heard))
    simulation.advance(ticks=(heard.first_step + steps) * society.step - 1 - simulation.tick)
    tap.flush()
    society.listen(None)

    # A hidden neuron is judged by its rate in a step. The world takes only the newest action.
    last, middle = _held(heard.last), slice(len(sensors), len(sensors) + len(hidden))
    own = np.divide(heard.sums, heard.counts, last.copy(), where=heard.counts > 0)[:, middle]
    observed, acted = last[:, : middle.start], last[:, middle.stop :]
    # Where actions come late, a neuron answers an earlier input and shapes a later action.
    lags = range(min(simulation.blueprint.plan.steps_late, _MOST_LAG, steps // 2) + 1)
    explained = [
        np.fmax.reduce([variance_explained(own[lag:], observed[: steps - lag]) for lag in lags]),
        np.fmax.reduce([variance_explained(own[: steps - lag], acted[lag:]) for lag in lags]),
    ]
    names, signals = pl.Series(topology.names), np.concatenate([sensors, outputs])
    selectivity = {
        "name": names.gather(np.repeat(hidden, len(signals))),
        "signal": names.gather(np.tile(signals, len(hidden))),
        "is_action": np.tile(signals >= topology.first_output, len(hidden)),
        "selectivity": np.hstack(explained).ravel(),
    }
    node, tick = np.hstack(heard.raster)
    spikes = {"name": names.gather(node), "depth": topology.depth[node], "tick": tick}
    share = heard.spikes / np.where(heard.firings, heard.firings, np.nan)
    return Activity(
        share,
        pl.DataFrame(selectivity, nan_to_null=True),
        pl.DataFrame(spikes | {"step": tick / society.step}),
    )


def _held(outputs: NDArray[np.float32]) -> NDArray[np.float32]:
    """In a step without a firing, a node's last output stands. Before its first, that is 0."""
    steps = np.where(np.isnan(outputs), 0, np.arange(len(outputs))[:, None])
    return np.nan_to_num(np.take_along_axis(outputs, np.maximum.accumulate(steps), axis=0))


def variance_explained(outputs: NDArray[Any], signals: NDArray[Any]) -> NDArray[np.float64]:
    """`[neuron, signal]`: the share of the variance in one of `outputs` that a signal explains.

    That is the correlation ratio, less what chance would give (Kelley's ε²). Unlike a correlation,
    it suits a choice among many actions and a neuron that likes the middle of a range. An output
    that never changes has NaN.
    """
    steps = len(outputs)
    centred = outputs - outputs.mean(axis=0, dtype=float)
    total = np.where(np.ptp(outputs, axis=0) > 0, (centred**2).sum(axis=0), np.nan)
    columns = []
    for signal in signals.T:
        levels, level = np.unique(signal, return_inverse=True)
        if len(levels) > _MOST_BINS and ((levels % 1).any() or 10 * len(levels) > steps):
            edges = np.quantile(signal, np.arange(1, _MOST_BINS) / _MOST_BINS)
            levels, level = np.unique(np.searchsorted(edges, signal), return_inverse=True)
        members = (level == np.arange(len(levels))[:, None]).astype(float)
        between = ((members @ centred) ** 2 / members.sum(axis=1, keepdims=True)).sum(axis=0)
        columns.append(1 - (1 - between / total) * (steps - 1) / (steps - len(levels)))
    return np.array(columns).T.clip(0, 1)
