"""What to record or read: windows of steps, agents, kinds and a sample."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from weightmax.agents.errors import InputError
from weightmax.runtime.formats.trace_file import EventKind
from weightmax.runtime.graph.selection import listed, matching
lazy from weightmax.config.validation import nearest

FOREVER = 2**40
"""As a window's end: as far as the run goes."""
KINDS = tuple(kind.name.lower() for kind in EventKind)

type Window = tuple[int, int]
"""From its first step to just before its second. A negative start counts from the run's end."""
type Span = tuple[int, int]
"""From its first tick to just before its second."""
type Steps = str | int | range | tuple[int, int | None] | list[Steps]
type Names = str | int | Iterable[str | int]

_GROUPED_DIGITS = re.compile(r"(?<![\d:])\d{1,3},\d{3}(?!\d)|(?<!\d)\d{1,3},\d{3}(?![\d:])")
"""Step 1,200 as it is printed, which is not steps 1 and 200. `0:50,100:150` is two windows."""


def _unknown(what: str, name: str, known: Sequence[str]) -> InputError:
    shown = ", ".join(known if len(known) <= 12 else [*known[:6], "...", *known[-4:]])
    return InputError(f"there is no {what} {name!r}; there are {shown}.{nearest(name, known)}")


def windows_of(steps: Steps) -> list[Window]:
    """From `120`, `"100:200"`, `":50,-50:"`, `"all"`, a range, a pair or a list of these."""
    if isinstance(steps, list) and steps:
        return [window for part in steps for window in windows_of(part)]
    text = str(steps)
    if isinstance(steps, range) and steps.step == 1:
        text = f"{steps.start}:{steps.stop}"
    elif isinstance(steps, tuple) and len(steps) == 2:
        text = ":".join("" if end is None else str(end) for end in steps)
    if found := _GROUPED_DIGITS.search(text):
        raise InputError(
            f"steps = {steps!r}: write a number without its comma ({found[0].replace(',', '')}), "
            "or put a space after a comma between steps"
        )
    return [_window(part, steps) for part in re.sub(r"[\s_]", "", text).split(",")]


def _window(text: str, given: Steps) -> Window:
    number = r"(?:0|[1-9]\d{0,11})"
    if text.lower() == "all":
        return 0, FOREVER
    if re.fullmatch(number, text):
        return int(text), int(text) + 1
    if re.fullmatch(rf"{number}?:{number}?|-(?!0){number}:", text):
        start, stop = text.split(":")
        window = int(start or 0), int(stop or FOREVER)
        if window[0] < window[1]:
            return window
    raise InputError(
        f"steps = {given!r}: expected a step (1200), a window that ends before its second number "
        "(100:200, :50, 100:), the last steps (-50:) or all, with commas only between windows"
    )


def merged(windows: Iterable[Window]) -> list[Window]:
    """In order, with those that touch joined."""
    joined: list[Window] = []
    for start, stop in sorted(windows):
        if joined and start <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(stop, joined[-1][1])
        else:
            joined.append((start, stop))
    return joined


def overlap(some: list[Span], others: list[Span]) -> list[Span]:
    pairs = ((max(a, c), min(b, d)) for a, b in some for c, d in others)
    return [(start, end) for start, end in pairs if start < end]


def steps_of(spans: Iterable[Span], step_ticks: int) -> list[Window]:
    """The steps that spans of ticks reach into."""
    return merged((start // step_ticks, -(-end // step_ticks)) for start, end in spans)


def within_run(windows: Iterable[Window], last_step: int) -> list[Window]:
    """`windows` in a run whose last tick falls in `last_step`."""
    windows = [(max(last_step + a, 0) if a < 0 else a, b) for a, b in windows]
    if beyond := [start for start, _ in windows if start > last_step]:
        raise InputError(f"there is no step {beyond[0]:,}: the run ends at step {last_step:,}")
    return merged((start, min(stop, last_step + 1)) for start, stop in windows)


def spelled(windows: Iterable[Window]) -> str:
    """As they would be typed."""
    return ",".join(f"{start}:{'' if stop == FOREVER else stop}" for start, stop in windows)


def agent_mask(wanted: Names | None, names: Sequence[str]) -> NDArray[np.bool_]:
    """By node; all of them for None. Each of `wanted` is a name or else a pattern, like `h1.*`."""
    return matching("agents", wanted, names, "agent")


def kind_mask(wanted: Names | None) -> NDArray[np.bool_]:
    mask = np.full(len(KINDS), wanted is None)
    for name in [] if wanted is None else re.split(r"\s*,\s*", ",".join(listed(wanted)).strip()):
        if (kind := name.lower().removesuffix("s")) not in KINDS:
            raise _unknown("kind", name, KINDS)
        mask[KINDS.index(kind)] = True
    return mask


@dataclass(frozen=True)
class Selection:
    """What a recorder keeps. With no `steps`, an early and a late window of bounded size."""

    steps: list[Window] | None = None
    agents: list[str] | None = None
    kinds: list[str] | None = None
    sample: float = 1.0
    every: int | None = None
    """Steps between snapshots."""

    @classmethod
    def of(cls, options: bool | Mapping[str, Any] | Selection) -> Selection:
        """From `True`, or a table of the fields as a user may give them."""
        if isinstance(options, Selection):
            return options
        if not isinstance(options, bool | Mapping):
            raise InputError(f"trace = {options!r}: expected True or a table of filters")
        given = {} if isinstance(options, bool) else dict(options)
        for name in given.keys() - cls.__dataclass_fields__.keys():
            raise _unknown("trace filter", name, list(cls.__dataclass_fields__))
        steps, agents, kinds, sample, every = map(given.get, cls.__dataclass_fields__)
        if sample is not None and not (isinstance(sample, Real) and 0 < float(sample) <= 1):
            raise InputError(f"sample = {sample!r}: expected a share above 0 and up to 1")
        if every is not None and not (isinstance(every, Integral) and 0 < int(every) < FOREVER):
            raise InputError(f"every = {every!r}: expected a whole number of steps from 1 up")
        return cls(
            steps=None if steps is None else windows_of(steps),
            agents=None if agents is None else listed(agents),
            kinds=None if kinds is None else np.compress(kind_mask(kinds), KINDS).tolist(),
            sample=1.0 if sample is None else float(sample),
            every=None if every is None else int(every),
        )

    @property
    def keeps_all(self) -> bool:
        """Whether every event inside the windows is kept."""
        return self.agents is None and self.kinds is None and self.sample == 1

    def kinds_kept(self) -> NDArray[np.bool_]:
        """What became of a reward is told by its payee's credit, so that is kept with it."""
        kept = kind_mask(self.kinds)
        kept[EventKind.CREDIT] |= kept[EventKind.REWARD]
        return kept

    def keeps(self, agents: Names | None, kinds: Names | None, names: Sequence[str]) -> bool:
        """Whether it lets through all the agents and kinds that a question names."""
        if kinds is not None and not self.kinds_kept()[kind_mask(kinds)].all():
            return False
        kept = agent_mask(self.agents, names)
        return agents is None or bool(kept[agent_mask(agents, names)].all())

    def filters(self) -> str:
        """In words."""
        filters = [
            f"agents {', '.join(self.agents)}" if self.agents else "",
            f"kinds {', '.join(self.kinds)}" if self.kinds else "",
            f"a sample of {self.sample:g}" if self.sample < 1 else "",
        ]
        return "; ".join(filter(None, filters))
