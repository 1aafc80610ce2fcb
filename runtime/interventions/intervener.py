"""Carrying out a timeline's acts on a society, between two ticks."""

import numpy as np
from numpy.typing import NDArray

from weightmax.agents.contract import NONE
from weightmax.jit.compile import Entry
from weightmax.jit.structs import Struct
from weightmax.runtime.interventions.settings import Intervention, Numbers, is_due
from weightmax.runtime.interventions.timeline import Act, Timeline
from weightmax.runtime.post.channels import timing_columns
from weightmax.runtime.post.layout import Post, set_alarm
from weightmax.runtime.society import Society


class Sleeper(Struct):
    node: int


@Entry
def set_missed_alarm(post: Post, sleeper: Sleeper) -> None:
    set_alarm(post, sleeper.node)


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

    def _carry_out(self, act: Act) -> None:
        post, action = self.society.post, act.intervention.action
        if action in ("silence", "revive"):
            post.boxes["silent"][act.picked] = action == "silence"
            self._connect(np.flatnonzero(np.isin(self.edges.source, act.picked)))
            for node in act.picked.tolist() if action == "revive" else []:
                self._rouse(node)
        elif action in ("cut", "add"):
            self.cut[act.picked] = action == "cut"
            self._connect(act.picked)
        for links, channels in [
            (act.spike, post.spike_channels),
            (act.reward, post.reward_channels),
        ]:
            for name, column in timing_columns(links).items() if links else []:
                channels[name][act.picked] = column

    def _connect(self, which: Numbers) -> None:
        """An edge that is cut or has a silent source reads as 0, and carries nothing either way."""
        post, edges = self.society.post, self.edges
        source = edges.source[which]
        dead = self.cut[which] | post.boxes["silent"][source]
        slots = post.boxes["first_slot"][edges.target[which]] + post.spike_channels["place"][which]
        post.spike_channels["closed"][which] = dead | edges.mute[which]
        post.reward_channels["closed"][which] = dead | (source < post.first_neuron)
        post.gains[slots] = np.where(dead, 0, edges.gain[which])
        post.values[slots[dead]], post.numbers[slots[dead]] = 0, NONE

    def _rouse(self, node: int) -> None:
        """An alarm that rang unheard rings again, when the agent wants it."""
        post = self.society.post
        boxes = post.boxes
        boxes["stirred"][node] = False
        if boxes["alarm"][node]:
            boxes["alarm"][node] = False
            boxes["alarm_at"][node] = self.society.agents[node].missed_alarm(post.now + 1)
            set_missed_alarm(post, Sleeper(node=node))
