"""A run's interventions for the page: what each did, to which nodes or edges, and when."""

from typing import Any

import numpy as np

from weightmax.traces.columns import pair_key
from weightmax.traces.selection import overlap
from weightmax.traces.trace import Trace
from weightmax.viewer.outcome import Outcome


def step_of(step: int | None, episode: int | None, outcome: Outcome | None) -> int | None:
    """When an intervention comes, if its settings and the run's episodes tell."""
    if episode is not None and outcome is not None and episode <= len(outcome.lengths):
        return int(outcome.lengths[:episode].sum())
    return step


def dormant_edges(trace: Trace) -> list[int]:
    return [edge for _, picked in trace.records("picked") for edge in picked["dormant"].tolist()]


def interventions_of(trace: Trace, outcome: Outcome | None) -> list[dict[str, Any]]:
    """Earliest first. `tick` is the first under each, or None if the trace does not get there."""
    if "interventions" not in trace.about:
        return _from_dead_edges(trace)
    picked = {name: each for _, record in trace.records("picked") for name, each in record.items()}
    done = [(tick, record["done"][0]) for tick, record in trace.records("dead") if "done" in record]
    listed = []
    for place, (name, settings) in enumerate(trace.about["interventions"].items()):
        tick = next((tick for tick, count in done if count > place), None)
        step = step_of(settings.get("step"), settings.get("episode"), outcome)
        if step is None and tick is not None:
            step = tick // trace.step_ticks
        elif step is not None and tick and not overlap([(tick - 1, tick)], trace.spans):
            # A replay that skipped over it noticed it only on arriving.
            tick = min(tick, step * trace.step_ticks + 1)
        members = picked[str(place)].tolist()
        listed.append({**settings, "name": name, "step": step, "tick": tick, "picked": members})
    return listed


def _from_dead_edges(trace: Trace) -> list[dict[str, Any]]:
    """Version 1 of the trace says only which edges carry nothing after each intervention.

    A neuron counts as silenced if none of its edges carries anything, and other edges as cut.
    """
    source, target = trace.edges["source"], trace.edges["target"]
    has_edges = np.bincount(source, minlength=trace.world) > 0
    can_be_silent = has_edges & (np.array(trace.about["roles"][: trace.world]) != "sensor")
    was_silent, was_cut = np.zeros(trace.world, bool), np.zeros(len(source), bool)
    listed = []
    for tick, record in trace.records("dead"):
        dead = np.isin(pair_key(source, target), pair_key(record["source"], record["target"]))
        silent = can_be_silent & (np.bincount(source[~dead], minlength=trace.world) == 0)
        cut = dead & ~silent[source]
        changes = {
            "silence": silent & ~was_silent,
            "revive": was_silent & ~silent,
            "cut": cut & ~was_cut,
            "add": was_cut & ~cut,
        }
        when = {"step": tick // trace.step_ticks, "tick": tick, "inferred": True}
        listed += [
            {"name": action, "action": action, "picked": np.flatnonzero(changed).tolist(), **when}
            for action, changed in changes.items()
            if changed.any()
        ]
        was_silent, was_cut = silent, cut
    return listed
