"""Settings and their values in words that can stand on a figure."""

import re
import textwrap
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import PureWindowsPath
from typing import Any

from weightmax.config.settings import Settings
from weightmax.config.validation import quantity_at
from weightmax.escaping import visible
from weightmax.runtime.timing.units import SECONDS, Quantity, TickLength, in_seconds
from weightmax.sweeps.design import text_of

_NAMES = {
    r"timing\.(spike|reward)\.(delay|spread|jitter)": r"\1 \2 (ticks per hop)",
    r"timing\.(spike|reward)\.loss": r"\1 loss (probability per hop)",
    r"timing\.(spike|reward)\.burst": r"\1 loss burst (messages)",
    r"timing\.(spike|reward)\.tail": r"\1 jitter's tail (exponent)",
    r"timing\.(spike|reward)\.capacity": r"\1 capacity (messages a tick)",
    r"timing\.(spike|reward)\.queue": r"\1 queue (messages)",
    r"timing\.(spike|reward)\.distribution(.*)": r"\1 distribution\2",
    r"timing\.tick": "length of a tick",
    r"timing\.step": "step length (ticks)",
    r"timing\.min_step": "shortest step (ticks)",
    r"timing\.window": "firing window (ticks)",
    r"timing\.period": "clock period (ticks)",
    r"timing\.drift": "clock drift (share of the period)",
    r"timing\.stragglers": "stragglers (share of hidden neurons)",
    r"timing\.slowdown": "stragglers' slowdown (factor)",
    r"learning\.gather": "gathering time (ticks)",
    r"network\.fade": "fading time (ticks)",
    r"learning\.ledger": "ledger size (firings)",
    r"learning\.trace_decay": "trace decay (factor per firing)",
    r"learning\.credit": "credit assignment",
    r"(learning|critic)\.rate_steps": r"\1 rate's fall (steps)",
    r"(learning|critic)\.rate_end": r"final \1 rate (share of the first)",
    r"critic\.lookahead": "critic's lookahead (steps)",
    r"network\.hidden": "hidden layers (neurons)",
    r"critic\.hidden": "critic's hidden layers (units)",
    r"network\.noise": "noise (standard deviation)",
    r"network\.groups\.(.+)\.share": r"\1 (share of the nodes)",
    r"interventions\.(.+)\.(spike|reward)\.(delay|spread|jitter)": r"\1: \2 \3 (ticks per hop)",
    r"interventions\.(.+)\.(spike|reward)\.loss": r"\1: \2 loss (probability per hop)",
    r"interventions\.(.+)\.(step|episode)": r"time of \1 (\2s)",
    r"interventions\.(.+)\.share": r"size of \1 (share picked)",
    r"env\.id": "environment",
    r"(?:network|interventions|env\.options)\.(.+)": r"\1",
}
_TICKS = re.compile(r"(?<=\()(ticks|messages a tick)")
# A whole value, or one in an unlabelled point's "key = value, key = value".
_FILE = re.compile(r"(?:^|(?<== ))[^,=]*[/\\][^,=/\\]+\.[A-Za-z]\w{0,7}(?=$|, )")
_KEY = re.compile(r"(?:^|(?<=, ))[a-z]+(\.\w+)+(?= = )")


def axis_name(key: str, unit: str | None = None) -> str:
    """`timing.reward.delay` becomes "reward delay (ticks per hop)", or has `unit` for the ticks."""
    for pattern, name in _NAMES.items():
        if found := re.fullmatch(pattern, key):
            key = found.expand(name)
            break
    name = visible(re.sub(r"[._]", " ", key))
    if unit is None:
        return name
    return _TICKS.sub(unit, name) if _TICKS.search(name) else f"{name} ({unit})"


def in_real_units(key: str, levels: list[Any], tick: TickLength) -> tuple[list[Any], str | None]:
    """A setting's values in one unit, such as ms or Hz, and that unit; None if they have none."""
    quantity = quantity_at(key, Settings)
    if is_rate := quantity is Quantity.RATE:
        levels = ["no limit" if level == 0 else level for level in levels]

    def seconds(level: Any) -> Any:
        if type(level) in (int, float) and tick.seconds and quantity:
            return level / tick.seconds if is_rate else level * tick.seconds
        return in_seconds(level, Quantity.RATE if is_rate else Quantity.TIME)

    items = [item for level in levels for item in (level if isinstance(level, list) else [level])]
    if not (known := [each for each in map(seconds, items) if each is not None]):
        return levels, None
    unit, per_second = ("Hz", 1.0) if is_rate else TickLength(SECONDS["s"]).unit_for(max(known))

    def shown(level: Any) -> Any:
        if isinstance(level, list):
            return list(map(shown, level))
        if (amount := seconds(level)) is None:
            return f"{level} ticks" if type(level) in (int, float) else level
        number = float(f"{amount * per_second:.12g}")
        return int(number) if number.is_integer() else number

    return list(map(shown, levels)), unit


def shortened(name: str) -> str:
    """A node's or a group's name. Long ids often differ only at the end, so that is kept."""
    text = visible(name)
    return text if len(text) <= 20 else f"{text[:11]}…{text[-8:]}"


def value_names(values: Sequence[Any]) -> list[str]:
    """Short names that still differ. A file keeps only as much of its path as tells it apart."""
    texts = [" ".join(text_of(value).split()) for value in values]
    names = texts
    for folders in (3, 2, 1, 0, -1):
        shorter = [_FILE.sub(partial(_file_name, folders), text) for text in texts]
        counts = Counter(shorter)
        names = [new if counts[new] == 1 else old for new, old in zip(shorter, names, strict=True)]
    names = [_KEY.sub(_key_name, name) for name in names]
    names = [textwrap.fill(visible(name), 21, max_lines=5, placeholder="…") for name in names]
    if len(set(names)) < len(names):
        return [f"{number}: {name}" for number, name in enumerate(names, 1)]
    return names


def _key_name(found: re.Match[str]) -> str:
    """Without the ticks, if the value after it has a unit of its own."""
    name = axis_name(found[0])
    has_unit = re.match(r" = \W*[\d.]+ ?[^\W\deE]", found.string[found.end() :].replace("/", ""))
    return name.rpartition(" (")[0] if has_unit and _TICKS.search(name) else name


def _file_name(folders: int, found: re.Match[str]) -> str:
    """With that many of its folders. At -1 it loses its ending too."""
    path = PureWindowsPath(found[0])  # which reads both kinds of slash
    return path.stem if folders < 0 else "/".join(path.parts[-1 - folders :])
