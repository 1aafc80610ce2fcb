"""The part of a page that says what was run: interventions, the settings that applied, the code."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

from msgspec.structs import replace

from weightmax.building.notes import unused
from weightmax.config.graph_source import GraphSource
from weightmax.config.loading import flat, load_settings
from weightmax.config.settings import Settings
from weightmax.config.validation import quantity_at
from weightmax.measures import GRID, MULTIPLEXER, SUPERVISED
from weightmax.reports.page import ReportPage
from weightmax.runtime.timing.settings import NEEDS
from weightmax.runtime.timing.units import NO_LENGTH, TickLength
from weightmax.sweeps.design import label_of, plain, text_of

GRAPH_OBJECT = "the graph object"
_TWO_CHOICES = (MULTIPLEXER, "CartPole-v1")
_DISCRETE_TASKS = (*_TWO_CHOICES, GRID, "Acrobot-v1", "MountainCar-v0")
_ONLY_FOR_LEARNING = ("rate", "rate_end", "rate_steps", "optimizer", "weight_decay", "entropy")


class Scheduled(NamedTuple):
    """An intervention."""

    name: str
    action: str
    unit: str
    """Of `moment`: "step" or "episode"."""
    moment: int
    details: str

    @property
    def label(self) -> str:
        return self.name if self.name == self.action else f"{self.name} ({self.action})"


@dataclass(frozen=True)
class Setup:
    """What one run, or one point of a sweep, was given. Everything is by dotted key."""

    inputs: Mapping[str, Any]
    """The settings, and what else decides the results, such as the engine."""
    derived: Mapping[str, Any]
    """Empty if it was stored by 0.1.0."""
    cyclic: bool | None = None

    @cached_property
    def values(self) -> dict[str, Any]:
        return {**self.inputs, **self.derived}

    @cached_property
    def applied(self) -> dict[str, Any]:
        """Without the settings that the others leave with no effect."""
        deciding = {
            key: value
            for key, value in self.inputs.items()
            if key.startswith(("learning.", "timing.")) and value is not None
        }
        settings = load_settings(deciding, {"learning.critic": self._has_critic()})
        idle = ["seed", "description", *unused(settings), *self._also_unused()]
        beginnings = tuple(f"{key}." for key in idle)
        return {
            key: value for key, value in self.values.items() if not f"{key}.".startswith(beginnings)
        }

    def _has_critic(self) -> bool:
        """A sweep of 0.1.0 does not say, if that was left on auto."""
        get = self.values.get
        usual = get("env.id") not in (MULTIPLEXER, SUPERVISED) and get("learning.rule") != "cnr"
        return usual if get("learning.critic") is None else bool(get("learning.critic"))

    def _also_unused(self) -> Iterator[str]:
        """Keys and tables that are sure to have no effect, though a run has no note on them."""
        get, mode = self.values.get, self.values.get("timing.mode")
        graph = bool(get("network.graph") or get(GRAPH_OBJECT))
        if graph:
            yield "network.hidden"
        else:
            yield from (f"network.{name}" for name in GraphSource.__struct_fields__)
        may_be_cyclic = graph or any(one.action == "add" for one in self.interventions)
        if not (may_be_cyclic if self.cyclic is None else self.cyclic):
            yield from ("learning.feedback_discount", "learning.feedback_rate", "learning.horizon")
        own_units = graph or any(key.startswith("network.groups.") for key in self.values)
        binary = get("network.unit") in ("bernoulli", "signed") and get("env.id") in _DISCRETE_TASKS
        if binary and not own_units:
            yield "network.noise"
        if get("learning.rule") == "cnr":
            yield from (f"learning.{name}" for name in ("baseline", "critic", "normalize"))
        if get("learning.rule") == "cnr" or get("env.id") in _TWO_CHOICES:
            yield "network.last_logit"
        if not (graph or any(one.action == "retime" for one in self.interventions)):
            for way, (name, needed) in product(("spike", "reward"), NEEDS.items()):
                if not get(f"timing.{way}.{needed}"):
                    yield f"timing.{way}.{name}"
        if not (self._has_critic() or get("learning.return_size")):
            yield "learning.discount"
        for section in ("learning", "critic"):
            if not get(f"{section}.rate_steps"):
                yield f"{section}.rate_end"
        if get("learning.frozen"):
            yield from (f"learning.{name}" for name in _ONLY_FOR_LEARNING)
        else:
            yield "network.deterministic"
        if mode == "lockstep":
            yield from ("timing.spike", "timing.reward")
        if mode != "clocked":
            yield "timing.stragglers"

    @cached_property
    def interventions(self) -> list[Scheduled]:
        """Earliest first."""
        scheduled = []
        for key in self.inputs:
            if key.startswith("interventions.") and key.endswith(".action"):
                prefix = key.removesuffix("action")
                fields = {
                    name.removeprefix(prefix): value
                    for name, value in self.inputs.items()
                    if name.startswith(prefix) and value is not None
                }
                name = prefix.removeprefix("interventions.").removesuffix(".")
                unit = "step" if "step" in fields else "episode"
                action, moment = fields.pop("action"), fields.pop(unit)
                scheduled.append(Scheduled(name, action, unit, moment, label_of(fields)))
        return sorted(scheduled, key=lambda one: one.moment)


def flat_settings(settings: Settings) -> dict[str, Any]:
    """By dotted key, as a sweep stores them. Of an object, such as a data frame, only its type."""
    options = {}
    for name, value in settings.env.options.items():
        try:
            options[name] = json.loads(json.dumps(value, default=os.fspath))
        except TypeError:
            options[name] = f"a {type(value).__name__} given in Python"
    return dict(flat(plain(replace(settings, env=replace(settings.env, options=options)))))


def setting_text(value: Any) -> str:
    """A data set given as an option has no place on a page that may be passed around."""
    text = text_of(value)
    return (
        f"a list of {len(value):,} items" if isinstance(value, list) and len(text) > 400 else text
    )


def shared_tick(setups: Sequence[Setup]) -> TickLength:
    """It has no length unless all have the same."""
    ticks = {TickLength.of(text) for text in {one.inputs.get("timing.tick") for one in setups}}
    return ticks.pop() if len(ticks) == 1 else NO_LENGTH


def _is_setting(key: str) -> bool:
    return key == "start_from" or key.partition(".")[0] in Settings.__struct_fields__


def add_settings(page: ReportPage, setups: Sequence[Setup], skip: Sequence[str] = ()) -> None:
    """The settings that applied, those that differ from the defaults first.

    Each setting that is not in `skip` must have one value wherever it applies.
    """
    changed, derived, usual, facts = [], [], [], []
    defaults = flat_settings(Settings())
    recorded = all(setup.derived for setup in setups)
    were_derived = {key for setup in setups for key in setup.derived}
    values = {key: value for setup in setups for key, value in setup.applied.items()}
    tick = shared_tick(setups)
    for key, value in values.items():
        default, text = defaults.get(key), setting_text(value)
        text += tick.beside(value, quantity_at(key, Settings)) if tick else ""
        if key in skip or value is None:
            continue
        if not _is_setting(key):
            facts.append([key, text])
        elif key in were_derived:
            derived.append([key, text])
        elif value == default:
            usual.append([key, text])
        else:
            changed.append([key, text, "not set" if default is None else text_of(default)])
    for heading, columns, rows in [
        ("Different from the defaults", ["setting", "value", "default"], changed),
        ("Derived from the others", ["setting", "value"], derived),
        ("At their defaults", ["setting", "value"], usual),
        ("What ran", ["item", "value"], facts),
    ]:
        if rows:
            page.heading(heading, 3)
            page.table(columns, rows)
        if rows is changed and not recorded:
            page.text(
                "It was not recorded which values were derived, so some of those above may have "
                "been, and others, such as the length of a step, may be missing."
            )
