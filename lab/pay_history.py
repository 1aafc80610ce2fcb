"""What each hidden neuron earned, how often it spiked and how far its weights grew, over training.

Every run that learns keeps this. A neuron counts for itself as it goes, and the counts are read at
the start, after each twentieth of the run and at the end. Those moments follow from the settings
alone, so a run that is resumed has the same history as one that never stopped.
"""

from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from weightmax.agents.contract import NEVER, Agent
from weightmax.agents.neuron import Neuron
from weightmax.config.settings import Settings
from weightmax.readout import EdgeWeights, norms_by_node
from weightmax.runtime.graph.topology import Topology
from weightmax.runtime.interventions.intervener import Intervener

MOST_FOLLOWED = 1000
_PARTS = 20
_FEWEST_STEPS_APART = 250
"""In a large network a sample takes as long as a few steps."""


class Sample(msgspec.Struct):
    """One moment. The arrays are by followed neuron, and NaN for an agent that does not count."""

    step: int
    episode: int
    income: Any
    """So far; `firings` and `spikes` likewise."""
    firings: Any
    spikes: Any
    outgoing_norm: Any


class PayHistory(msgspec.Struct):
    names: list[str]
    """Of the neurons that were followed."""
    samples: list[Sample]
    income: Any
    """Over the whole run, of every hidden neuron."""


def followed(topology: Topology) -> NDArray[np.int64]:
    """The hidden nodes, or in a large network some that are spread evenly among them."""
    hidden = topology.first_output - topology.sensors
    count = min(hidden, MOST_FOLLOWED)
    return topology.sensors + np.arange(count) * hidden // max(count, 1)


class PaySampler:
    """Takes the samples for one simulation, which stops for it at `next_step` or `next_episode`."""

    def __init__(self, settings: Settings, topology: Topology, intervener: Intervener) -> None:
        self.samples: list[Sample] = []
        self.next_step = self.next_episode = 0
        self._settings, self._topology, self._nodes = settings, topology, followed(topology)
        self._agents = intervener.society.agents
        self._followed = [self._agents[node] for node in self._nodes.tolist()]
        self._weights = EdgeWeights(topology, intervener.society)
        self._cut = intervener.cut[: len(topology.source)]

    def look(self, steps: int, episodes: int) -> None:
        if steps < self.next_step and episodes < self.next_episode:
            return
        if not self.samples or steps >= self.samples[-1].step + _FEWEST_STEPS_APART:
            self.samples.append(self._sample(steps, episodes))
        self.next_step = _next_part(steps, self._settings.steps)
        self.next_episode = _next_part(episodes, self._settings.episodes)

    def history(self, steps: int, episodes: int) -> PayHistory:
        """Up to now."""
        topology = self._topology
        earlier = [sample for sample in self.samples if sample.step < steps]
        hidden = [self._agents[node] for node in range(topology.sensors, topology.first_output)]
        names = [topology.names[node] for node in self._nodes]
        return PayHistory(names, [*earlier, self._sample(steps, episodes)], _counts(hidden)[0])

    def _sample(self, steps: int, episodes: int) -> Sample:
        weights = self._weights()
        weights[self._cut] = 0
        norms = norms_by_node(self._topology, weights)
        income, firings, spikes = _counts(self._followed)
        return Sample(steps, episodes, income, firings, spikes, norms[self._nodes])

    def state(self) -> dict[str, Any]:
        """For a checkpoint."""
        samples = list(map(msgspec.structs.asdict, self.samples))
        return {"samples": samples, "next": [self.next_step, self.next_episode]}

    def restore(self, state: dict[str, Any]) -> None:
        self.samples = [Sample(**sample) for sample in state["samples"]]
        self.next_step, self.next_episode = state["next"]


def _next_part(now: int, end: int | None) -> int:
    """The count at which the next twentieth of the run is over."""
    if end is None or now >= end:
        return NEVER
    return -(-(now * _PARTS // end + 1) * end // _PARTS)


def _counts(agents: list[Agent]) -> NDArray[np.float64]:
    """A row each of income, firings and spikes."""
    rows = [
        (one.income, one.firings, one.spikes) if isinstance(one, Neuron) else (np.nan,) * 3
        for one in agents
    ]
    return np.array(rows, float).reshape(-1, 3).T.copy()
