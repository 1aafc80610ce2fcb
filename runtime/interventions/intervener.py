"""Carrying out a timeline's acts on a society, between two ticks."""

import numpy as np
from numpy.typing import NDArray

from weightmax.runtime.interventions.settings import Intervention, Numbers, is_due
from weightmax.runtime.interventions.timeline import Act, Timeline
from weightmax.runtime.society import Society


class Intervener:
    """Which acts are done follows from the steps and episodes, so a checkpoint need not say."""

    def __init__(self, society: Society, timeline: Timeline, dormant: NDArray[np.bool_]) -> None:
        self.society, self.edges = society, timeline.edges
        self.waiting = list(timeline.acts)
        self.done: list[Act] = []
        self.cut = np.pad(dormant, (0, len(self.edges.source) - len(dormant)))
        """By edge: cut, or not added yet."""
        self._connect(np.flatnonzero(self.cut))

    @property
    def upcoming(self) -> Intervention | None:
        return self.waiting[0].intervention if self.waiting else None

    def catch_up(self, steps: int, episodes: int) -> None:
        """Carry out every act that is due."""
        while self.upcoming and is_due(self.upcoming, steps, episodes):
            act = self.waiting.pop(0)
            self._carry_out(act)
            self.done.append(act)

    def silence(self, nodes: Numbers, silent: bool) -> None:
        """Or revive. Some act of the timeline must pick these nodes, or their edges stay open."""
        self.society.silence(nodes, silent)
        picked = np.zeros(len(self.society.names), bool)
        picked[nodes] = True
        self._connect(np.flatnonzero(picked[self.edges.source]))

    def _carry_out(self, act: Act) -> None:
        action = act.intervention.action
        if action in ("silence", "revive"):
            self.silence(act.picked, action == "silence")
        elif action in ("cut", "add"):
            self.cut[act.picked] = action == "cut"
            self._connect(act.picked)
        else:
            self.society.retime(act.picked, act.spike, act.reward)

    def _connect(self, which: Numbers) -> None:
        silent = self.society.silent()[self.edges.source[which]]
        self.society.close_edges(which, self.cut[which] | silent)
