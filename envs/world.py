"""The world: an agent that applies the newest action every step, without waiting for one."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from weightmax.agents.contract import (
    ALONE,
    CONSUMERS,
    NONE,
    CompiledAgent,
    Mail,
    Ports,
    Status,
    copy_into,
    copy_of,
    pay_alone,
    post_letter,
    set_alarm,
)
from weightmax.agents.credit import TICK_MASK
from weightmax.agents.critic import ENDED, RECEIPTS, REWARD, TERMINATED, report_fields, report_width
from weightmax.agents.rng import draw
from weightmax.envs.compiled import EnvState, compiled_state_of
from weightmax.envs.hosted import Env, HostedEnv
from weightmax.envs.ownership import Ownership
from weightmax.envs.recent_actions import RecentActions, forget, recent_actions, remember
from weightmax.envs.scaling import (
    Scales,
    Scaling,
    scaled_reward,
    scaling_fields,
    sense,
    statistics_of,
)
from weightmax.envs.spaces import actions_of
from weightmax.jit.compile import Entry, call, kernel
from weightmax.jit.structs import Doubles, Floats, Key, Longs, State, Struct, Table

_EPISODES_HELD = 8192


class Output(Struct):
    centre: float
    scale: float
    low: float
    high: float


class WorldState(Scaling):
    env: EnvState
    key: Key
    step_ticks: int
    outputs: int
    payees: int
    """The world's inputs: any hidden units that are paid directly, then the outputs."""
    report_width: int
    """Of the letter to the critic; 0 if the world pays directly."""
    ranges: Table[Output]
    discrete: bool
    names_tick: bool
    """Rewards name the tick at which the action was fired, rather than its spike."""
    resets: bool
    recent: RecentActions
    # Progress
    observations: int
    episodes: int
    pause_at_episode: int
    episode_return: float
    episode_length: int
    held: int
    held_returns: Doubles
    held_lengths: Longs


@kernel
def _choose_action(me: WorldState, mail: Mail) -> None:
    for i in range(me.outputs):
        port, output = me.payees - me.outputs + i, me.ranges[i]
        action = 0.0
        if mail.numbers[port] != NONE:
            action = output.centre + output.scale * mail.values[port]
        if me.discrete:
            action = np.rint(action)
        me.env.action[i] = min(max(action, output.low), output.high)


@Entry
def choose_action(me: WorldState, mail: Mail) -> None:
    _choose_action(me, mail)


@kernel
def _write_receipts(me: WorldState, mail: Mail) -> None:
    first_output, fired = me.payees - me.outputs, NONE
    for i in range(me.outputs):
        mail.receipts[i] = mail.numbers[first_output + i]
        if mail.receipts[i] != NONE:
            fired = max(fired, mail.sent_at[first_output + i])
    if me.names_tick:
        for i in range(me.payees):
            mail.receipts[i] = NONE if fired == NONE else fired & TICK_MASK


@kernel
def _end_episode(me: WorldState, mail: Mail) -> None:
    me.held_returns[me.held], me.held_lengths[me.held] = me.episode_return, me.episode_length
    me.held += 1
    me.episodes += 1
    me.episode_return, me.discounted_return, me.episode_length = 0.0, 0.0, 0
    if me.held == _EPISODES_HELD or me.episodes == me.pause_at_episode:
        mail.status = Status.PAUSED


@kernel
def _sense(me: WorldState, readings: Floats) -> bool:
    for i in range(me.recent.count):
        readings[me.sensors + i] = me.recent.readings[i]
    return sense(me, me.env.observation, readings)


@Entry
def wake_world(me: WorldState, mail: Mail) -> None:
    if not mail.alarm:
        return
    env, readings, finite = me.env, mail.spike_values, True
    opening, reward, sensors = me.observations == 0, 0.0, me.sensors + me.recent.count
    if not opening:
        _choose_action(me, mail)
        remember(me.recent, env.action)
        call(env.step, env)
        me.episode_return += env.reward
        me.episode_length += 1
        finite, reward = math.isfinite(env.reward), scaled_reward(me, env.reward)
    _write_receipts(me, mail)
    ended = opening or env.terminated or env.truncated

    report = mail.posted.payloads
    reporting = me.learning and me.report_width > 0
    if not opening and (reporting or not ended):
        finite &= _sense(me, readings)
    if reporting:
        report = post_letter(mail, CONSUMERS, me.observations, me.report_width)
        report[REWARD], report[ENDED] = reward, ended
        report[TERMINATED] = opening or env.terminated
        for i in range(me.payees):
            report[RECEIPTS + i] = mail.receipts[i]
        for i in range(sensors):
            report[RECEIPTS + me.payees + i] = 0.0 if opening else readings[i]
    elif me.learning:
        for i in range(me.payees):
            mail.amounts[i] = reward
        pay_alone(mail, me.observations)

    if ended and finite and not env.failed:
        if not opening:
            _end_episode(me, mail)
        env.seed = draw(me.key, me.episodes)
        call(env.reset, env)
        forget(me.recent)
        finite = _sense(me, readings)
        mail.announce_reset = me.resets
    if reporting:
        for i in range(sensors):
            report[RECEIPTS + me.payees + sensors + i] = readings[i]

    mail.fired, mail.spike_number[:], mail.probability[:] = ALONE, me.observations, 1.0
    me.observations += 1
    set_alarm(mail, ALONE, mail.now + me.step_ticks)
    if env.failed:
        mail.status = Status.RAISED
    elif not finite:
        mail.status = Status.NOT_FINITE


class World(CompiledAgent):
    me: WorldState

    def __init__(
        self,
        env: Env,
        *,
        key: int,
        step: int,
        payees: int,
        critic: bool,
        names_tick: bool,
        resets: bool,
        remembered: int,
        scales: Scales,
        learning: bool,
    ) -> None:
        """Its sensors tell of the last `remembered` actions too."""
        actions = actions_of(env.action_space)
        self.ownership, self._decode, self._asking = Ownership(env), actions.decode, Mail()
        self.hosted = None
        if (env_state := compiled_state_of(env)) is None:
            self.hosted = HostedEnv(env, actions)
            env_state = self.hosted.env_state
        recent = recent_actions(actions, remembered)
        sensors, outputs = len(env_state.observation) + recent.count, len(actions.units)
        width = report_width(payees, sensors) if critic else 0
        me = WorldState(
            **scaling_fields(env.observation_space, scales),
            env=env_state,
            key=key,
            step_ticks=step,
            outputs=outputs,
            payees=payees,
            report_width=width,
            ranges=Output.table(
                outputs,
                centre=actions.centre,
                scale=actions.scale,
                low=actions.low,
                high=actions.high,
            ),
            discrete=actions.discrete,
            names_tick=names_tick,
            resets=resets,
            recent=recent,
            learning=learning,
            held_returns=np.zeros(_EPISODES_HELD),
            held_lengths=np.zeros(_EPISODES_HELD),
        )
        ports = Ports(
            first_wake=0,
            patient=True,
            exact=True,
            letter_width=width,
            letter_fields={"report": report_fields(payees, sensors)} if critic else {},
            letters_per_wake=int(critic),
            letters_back=False,
        )
        super().__init__(wake_world, me, ports)

    @property
    def steps(self) -> int:
        return max(self.me.observations - 1, 0)

    def action_for(self, values: NDArray[np.float32], numbers: NDArray[np.int32]) -> Any:
        """What it would give the environment, with these spikes on its inputs."""
        self._asking.values, self._asking.numbers = values, numbers
        choose_action(self.me, self._asking)
        return self._decode(self.me.env.action)

    def take_episodes(self) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
        """The returns and lengths of the episodes that have ended since the last call."""
        held, self.me.held = self.me.held, 0
        taken = self.me.held_returns[:held].copy(), self.me.held_lengths[:held].copy()
        self.me.held_returns[:held] = self.me.held_lengths[:held] = 0
        return taken

    def learned(self) -> dict[str, NDArray[Any]]:
        return statistics_of(self.me)

    def state(self) -> State:
        return copy_of(self._views()) | (self.hosted.state() if self.hosted else {})

    def restore(self, state: Mapping[str, NDArray[Any]]) -> None:
        self.ownership.begin()
        copy_into(self._views(), state)
        if self.hosted:
            self.hosted.replay(state)

    def _views(self) -> State:
        """Without the heights, and the tables for the recent actions: the settings give those."""
        views = self.me.views()
        views = {name: views[name] for name in views if not name.startswith(("heights", "recent."))}
        return views | ({"recent_actions": self.me.recent.readings} if self.me.recent.count else {})
