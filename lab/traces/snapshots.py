"""What a trace says of its simulation: once in its header, and in each snapshot."""

import itertools
from dataclasses import asdict
from typing import Any

import msgspec
import numpy as np

from weightmax.agents.clock import LONGEST_POISSON_GAP
from weightmax.agents.contract import Agent
from weightmax.agents.neuron import Neuron
from weightmax.runtime.formats.trace_file import Columns
from weightmax.runtime.interventions.settings import dormant
from weightmax.simulation import Simulation
from weightmax.traces.schedule import look_back_ticks, round_trip_ticks
from weightmax.traces.selection import Selection

_LARGEST_ARRAY_KEPT, _MOST_ARRAYS_KEPT = 256, 64
"""Of what agents other than neurons have learned, in each snapshot."""


def header_of(simulation: Simulation, selection: Selection) -> dict[str, Any]:
    blueprint, society, settings = simulation.blueprint, simulation.society, simulation.settings
    topology, plan = blueprint.topology, blueprint.plan
    roles = ["sensor"] * topology.sensors
    roles += ["hidden"] * (topology.first_output - topology.sensors) + ["output"] * topology.outputs
    roles += ["world", "critic"][: len(society.names) - topology.count]
    waits = [
        port.gather + port.patient * int(LONGEST_POISSON_GAP * plan.period.max() + 1)
        for port in society.ports.values()
    ]
    return {
        "title": settings.description or settings.env.id or "",
        "seed": settings.seed,
        "mode": settings.timing.mode,
        "credit": blueprint.credit.name.lower().replace("_", " "),
        "step_ticks": society.step,
        "round_trip": round_trip_ticks(simulation),
        "look_back": look_back_ticks(simulation),
        "longest_wait": max(*waits, int(plan.window.max()), society.step),
        "names": society.names,
        "roles": roles,
        "neurons": [isinstance(society.agents.get(node), Neuron) for node in range(len(roles))],
        "depths": topology.depth.tolist(),
        "rows": [_rows_of(society.agents.get(node)) for node in range(topology.count)],
        "attributes": {
            name: [str(values.get(node, "")) for node in range(topology.count)]
            for name, values in topology.node_attributes.items()
        },
        "interventions": {
            act.key.removeprefix("interventions."): msgspec.to_builtins(act.intervention)
            for act in blueprint.timeline.acts
        },
        "letters": {
            society.names[node]: dict(port.letter_fields)
            for node, port in society.ports.items()
            if port.letter_width
        },
        "selection": asdict(selection),
    }


def _rows_of(agent: Agent | None) -> int:
    weights = agent.learned().get("weights") if agent else None
    return len(weights) if weights is not None and weights.ndim == 2 else 0


def picked_by_interventions(simulation: Simulation) -> Columns:
    """The nodes or edges of each, under its place in the header; and the edges not yet added."""
    blueprint = simulation.blueprint
    picked = {str(place): act.picked for place, act in enumerate(blueprint.timeline.acts)}
    return picked | {"dormant": np.flatnonzero(dormant(blueprint.topology))}


@np.errstate(all="ignore")  # a run may be on its way to diverging
def snapshot_of(simulation: Simulation) -> Columns:
    topology, weights = simulation.blueprint.topology, simulation.edge_weights()
    traces = np.zeros(len(weights), np.float32)
    columns = {
        "weights": weights.astype(np.float32),
        "traces": traces,
        "norms": np.sqrt(np.bincount(topology.source, weights**2, topology.count)).astype(
            np.float32
        ),
        "episodes": np.array([simulation.episodes]),
    }
    states: Columns = {}
    for node in range(topology.sensors, topology.count):
        agent = simulation.society.agents[node]
        if isinstance(agent, Neuron):
            rows, (first, end) = agent.trace[:, :-1], topology.first_input[node : node + 2]
            traces[first:end] = rows[0] if len(rows) == 1 else np.linalg.norm(rows, axis=0)
            continue
        for name, array in agent.learned().items():
            if array.size <= _LARGEST_ARRAY_KEPT and array.dtype.kind in "biuf":
                states[f"state/{node}/{name}"] = array.astype(np.float64).ravel()
    return columns | dict(itertools.islice(states.items(), _MOST_ARRAYS_KEPT))
