"""When a recorder listens and when it takes a snapshot, in steps.

Every decision depends on the simulation alone, never on where an engine happened to stop.

The last steps of a run are hard to catch, because episodes vary in length. The last window opens
when recent episodes suggest that the end is near, and then stays open until the end. If that takes
longer than expected, its oldest steps are removed from the file as new ones come. For example, a
window for the last 500 steps that opens at step 8,000 loses steps 8000:8500 at step 9,000, and
holds 8500:9300 if the run ends there.
"""

from collections import deque
from typing import NamedTuple

import numpy as np

from weightmax.traces.selection import FOREVER, Selection, Window, overlap
lazy from weightmax.simulation import Simulation

_MESSAGES_IN_A_WINDOW = 2_000_000
_LONGEST_WINDOW = 500
_WEIGHTS_IN_SNAPSHOTS = 2_000_000, 200_000
"""Over the whole run, and in each window."""
_MOST_SNAPSHOTS = 200


def messages_per_step(simulation: Simulation) -> float:
    """An estimate: each firing sends a spike along each edge, and each spike is paid for."""
    edges, plan = simulation.blueprint.edges, simulation.blueprint.plan
    period = plan.period[edges.source]
    return 2 * float((plan.step / np.where(period > 0, period, plan.step)).sum())


def round_trip_ticks(simulation: Simulation) -> int:
    """The longest chain from an observation to the last reward for its action, with some slack."""
    plan = simulation.blueprint.plan
    return int(plan.worst_round_trip.max()) + plan.action_latency + 2 * plan.step


def look_back_ticks(simulation: Simulation) -> int:
    """How far back to search for causes. Round a cycle, a reward may go on to older spikes."""
    return round_trip_ticks(simulation) * (2 if simulation.blueprint.topology.cyclic else 1)


def default_windows(
    simulation: Simulation, messages: int = _MESSAGES_IN_A_WINDOW, longest: int = _LONGEST_WINDOW
) -> list[Window]:
    """The first steps and the last, with about `messages` each at most."""
    length = int(np.clip(messages / messages_per_step(simulation), 1, longest))
    return [(0, length), (-length, FOREVER)]


class Decision(NamedTuple):
    """What a recorder is to do as a step starts."""

    listen: bool
    snapshot: bool
    snapshot_lasts: bool
    """Whether it is to stay even if the steps around it are removed."""
    new_chunk: bool
    remove: Window | None
    next_step: int
    """When to ask again."""


class RecordingSchedule:
    def __init__(self, simulation: Simulation, selection: Selection) -> None:
        self.simulation, self._every = simulation, selection.every
        wanted = selection.steps or default_windows(simulation)
        self._windows = [window for window in wanted if window[0] >= 0]
        self._last_steps = max((-start for start, _ in wanted if start < 0), default=0)
        self._last_window_start = FOREVER
        edges = len(simulation.blueprint.topology.source)
        self._over_the_run, self._in_a_window = (
            int(np.clip(weights / edges, 2, _MOST_SNAPSHOTS)) for weights in _WEIGHTS_IN_SNAPSHOTS
        )
        self._next_snapshot = self._next_lasting_snapshot = 0
        self._next_look = 0 if self._last_steps else FOREVER
        """When to see to the last window: to open it, or later to remove its oldest steps."""
        self._progress = deque([(0, 0)], maxlen=10)
        """Recent counts of steps and episodes."""

    def decide(self, step: int) -> Decision:
        if self._next_look <= step < self._last_window_start:
            self._look_for_the_end(step)
        edges = [end for window in self._windows for end in window] + [self._last_window_start]
        lengths = [stop - start for start, stop in self._windows if start <= step < stop]
        snapshot, lasts = step >= self._next_snapshot or step in edges, bool(lengths)
        new_chunk, remove = False, None
        if step >= self._last_window_start:
            lengths.append(2 * self._last_steps)
            if new_chunk := step >= self._next_look:
                self._next_look, remove = step + self._last_steps, self._too_old(step)
        if snapshot:
            over_the_run = self._every or self._length(step) / self._over_the_run
            if step >= self._next_lasting_snapshot:
                lasts, self._next_lasting_snapshot = True, step + int(over_the_run)
            gap = min([over_the_run, *(length / self._in_a_window for length in lengths)])
            stride = self._every or max(round(gap), 1)
            self._next_snapshot = step - step % stride + stride
        ahead = min(at for at in [self._next_snapshot, self._next_look, *edges] if at > step)
        lasts |= bool(self._every)
        return Decision(bool(lengths), snapshot, lasts, new_chunk, remove, ahead)

    def _too_old(self, step: int) -> Window | None:
        """The oldest steps of the last window, unless another window wants them."""
        oldest = step - 2 * self._last_steps, step - self._last_steps
        if oldest[0] < self._last_window_start or overlap([oldest], self._windows):
            return None
        return oldest

    def _length(self, step: int) -> float:
        """An estimate of the run's steps."""
        settings, ended = self.simulation.settings, self.simulation.episodes
        by_episodes = (settings.episodes or FOREVER) * max(step / (ended + 1), 1)
        return max(min(settings.steps or FOREVER, by_episodes), step, 1)

    def _look_for_the_end(self, step: int) -> None:
        """Open the last window if it is time. Episodes may vary in length, so this is a guess."""
        settings, wanted = self.simulation.settings, self._last_steps
        steps_left = (settings.steps or FOREVER) - step
        # The world ends an episode on the first tick of a step, and that tick is still to come.
        played, ended = max(step - 1, 0), self.simulation.episodes
        episodes_left = (settings.episodes or FOREVER) - ended - 1
        if ended > self._progress[-1][1]:
            self._progress.append((played, ended))
        played_then, ended_then = self._progress[0]
        length = (played - played_then) / (ended - ended_then) if ended > ended_then else FOREVER
        if min(steps_left, episodes_left * length) <= wanted:
            self._last_window_start = step
        else:
            # No episode is shorter than a step, so the run cannot end before the next look.
            often = min(episodes_left, wanted // 8 + 1)
            safely = episodes_left - wanted if episodes_left > wanted else often
            self._next_look = step + min(steps_left - wanted, safely)
