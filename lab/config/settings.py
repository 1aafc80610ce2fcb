"""Every setting of an experiment. None means derived; docs/settings.md says how."""

from typing import Annotated, Any, Literal

from msgspec import Meta

from weightmax.config.graph_source import GraphSource
from weightmax.runtime.interventions.settings import Intervention
from weightmax.runtime.timing.settings import ExtraTicks, Fade, Fraction, Section, Timing

Count = Annotated[int, Meta(ge=1, le=10**9)]
Rate = Annotated[float, Meta(ge=0, le=1e38)]
Scale = Annotated[float, Meta(ge=1e-6, le=1e6)]
Width = Annotated[int, Meta(ge=1, le=4096)]


class Env(Section, frozen=True):
    id: str | None = None
    options: dict[str, Any] = {}  # noqa: RUF012 (msgspec copies it)


class Group(Section, frozen=True):
    """Nodes that are of another kind than the rest."""

    nodes: str | tuple[str | int, ...] | None = None
    """Names, or patterns such as `h1.*`. By default, every hidden node."""
    share: Fraction = 1.0
    unit: str | None = None
    trace: str | None = None
    update: str | None = None
    payment: str | None = None
    agent: str | None = None
    options: dict[str, Any] = {}  # noqa: RUF012
    """Keyword arguments for the agent, or for those of the functions that take them."""


class Network(GraphSource, frozen=True):
    hidden: tuple[Count, ...] = (64, 32)
    unit: str | None = None
    last_logit: Literal["learned", "zero"] | None = None
    deterministic: bool = False
    temperature: Scale | tuple[Scale, ...] = 1.0
    noise: Scale | tuple[Scale, ...] = 0.3
    weight_scale: Scale | tuple[Scale, ...] | None = None
    spikes: Literal["all", "active"] = "all"
    fade: Fade | None = None
    leak: Fraction = 0.0
    reset: bool = False
    recent_actions: Annotated[int, Meta(ge=0, le=1000)] | None = None
    groups: dict[str, Group] = {}  # noqa: RUF012


class Learning(Section, frozen=True):
    rule: str = "weight-max"
    """A name in `building/rules.py`."""
    credit: Literal["receipt", "aligned", "trace"] = "receipt"
    trace_decay: Fraction = 0.0
    rate: Rate | tuple[Rate, ...] | None = None
    rate_end: Rate | tuple[Rate, ...] | None = None
    rate_steps: Count | None = None
    optimizer: Literal["adam", "sgd"] = "adam"
    weight_decay: Rate = 0.0
    entropy: Annotated[float, Meta(ge=0, le=1e6)] | None = None
    spike_price: Annotated[float, Meta(ge=0, le=1e6)] = 0.0
    spike_budget: Fraction | None = None
    baseline: bool | None = None
    norm: Annotated[float, Meta(ge=1, le=16)] = 2.0
    payment: str | None = None
    feedback_discount: Fraction = 0.25
    feedback_rate: Annotated[float, Meta(ge=0, le=1e6)] | None = None
    horizon: Annotated[int, Meta(ge=0, le=1000)] | None = None
    ledger: Count | None = None
    gather: ExtraTicks | None = None
    critic: bool | None = None
    discount: Fraction | None = None
    resets: bool | None = None
    normalize: bool | None = None
    scale_one_hots: bool | None = None
    return_size: Annotated[float, Meta(ge=0, le=1e6)] | None = None
    frozen: bool = False


class Critic(Section, frozen=True):
    hidden: tuple[Width, ...] = (64, 32)
    rate: Rate | tuple[Rate, ...] | None = None
    rate_end: Rate | tuple[Rate, ...] | None = None
    rate_steps: Count | None = None
    td_lambda: Fraction | None = None
    lookahead: Annotated[int, Meta(ge=0, le=1000)] | None = None


class Cnr(Section, frozen=True):
    value_rate: Fraction = 0.02
    reward_share: Fraction = 0.1
    value_start: Fraction = 0.5
    gate_rate: Fraction = 0.1
    gate_start: Fraction = 0.1
    threshold: Annotated[float, Meta(ge=-1, le=1)] = 0.03
    decay: Fraction = 0.9
    baseline_rate: Fraction = 0.05
    explore: Fraction = 0.1
    plain: Annotated[float, Meta(ge=-1e9, le=1e9)] | None = None
    best: Annotated[float, Meta(ge=-1e9, le=1e9)] = 1.0


class Settings(Section, frozen=True):
    """A whole experiment, as `load_settings` returns it. docs/settings.md explains each key."""

    description: str = ""
    seed: Annotated[int, Meta(ge=0, le=2**63 - 1)] = 0
    episodes: Count | None = None
    steps: Count | None = None
    compatibility: Literal["0.1.0"] | None = None
    """The release that stored these settings, if some of them meant something else there."""
    env: Env = Env()
    network: Network = Network()
    learning: Learning = Learning()
    critic: Critic = Critic()
    cnr: Cnr = Cnr()
    timing: Timing = Timing()
    interventions: dict[str, Intervention] = {}  # noqa: RUF012
