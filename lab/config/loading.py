"""Finding an experiment (a preset, a TOML file or a table) and applying changes to it."""

import contextlib
import copy
import datetime
import json
import os
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec

from weightmax.agents.errors import InputError
from weightmax.config.preset_files import preset_files
from weightmax.config.preset_files import presets as presets
from weightmax.config.settings import Settings
from weightmax.config.validation import check_key, checked, expect, nearest
from weightmax.envs.text.files import MIB, read_text
from weightmax.plugins.imports import trust
from weightmax.runtime.timing.distribution_settings import is_file_name
from weightmax.runtime.timing.units import TickLength

type Experiment = str | os.PathLike[str] | Mapping[str, Any] | Settings
type Changes = Mapping[str, Any]
"""Values by dotted key, such as `{"timing.reward.delay": 16}`. None restores a default."""

MOST_BYTES = 16 * MIB
_PATH_KEYS = re.compile(r"network\.(graph|nodes|edge_matrices\..+)|env\.options\.(map|data)")
_DISTRIBUTION_KEYS = re.compile(
    r"((timing|interventions\..+)\.(spike|reward)\.distribution|timing\.distributions\.[^.]+)"
    r"(?P<file>\.file)?"
)

_WORDS = {"true": True, "false": False, "True": True, "False": False, "TRUE": True, "FALSE": False}
_ITEM = re.compile(r""""(?:\\.|[^"\\])*"|'[^']*'|(?P<bare>[^][{},="']+)(?P<key>=)?""")


def load_settings(experiment: Experiment, changes: Changes | None = None) -> Settings:
    """The checked settings of an experiment. Those that are derived later are None.

    Args:
        experiment: A preset's name, the path of a TOML file, a table or `Settings`.
        changes: Values by dotted key. None restores a default.

    Raises:
        InputError: The experiment cannot be read, a key is unknown or a value is not allowed.

    Example:
        >>> weightmax.load_settings("mux6", {"timing.reward.delay": 8}).timing.reward.delay
        8
    """
    table = as_typed(experiment, changes)
    try:
        settings = _checked(table)
    except InputError as error:
        if isinstance(experiment, str | os.PathLike) and _refusal_of(experiment) == str(error):
            raise InputError(f"{experiment}: {error}") from None
        raise
    if isinstance(experiment, Settings):
        _check_same_tick(experiment.timing.tick, settings.timing.tick)
    return settings


def as_typed(experiment: Experiment, changes: Changes | None) -> dict[str, Any]:
    """The experiment with its changes as one table, unchecked, in which times keep their units."""
    check_changes(changes)
    table = _table(experiment)
    # A table or `Settings` may have come out of someone else's run folder.
    trust(table if isinstance(experiment, str | os.PathLike) else None)
    trust(changes)
    for key, value in (changes or {}).items():
        if isinstance(value, Mapping) and not value:
            value = None
        if value is None:
            check_key(key, Settings)
        _assign(table, key.split("."), value)
    return table


def _checked(table: dict[str, Any]) -> Settings:
    """The tick is read first, so it does not matter where among the keys it stands."""
    timing = table.get("timing")
    tick = timing.get("tick") if isinstance(timing, Mapping) else getattr(timing, "tick", None)
    return checked(table, Settings, tick=TickLength.of(tick))


def _check_same_tick(old: str | None, new: str | None) -> None:
    """`Settings` no longer tell which times had a unit, and those would all change their length."""
    if old and new and TickLength.of(old) != TickLength.of(new):
        raise InputError(
            f"timing.tick = {new!r}, but these settings already hold their times in ticks of "
            f"{old}; change the tick in the experiment that they came from"
        )


def check_changes(changes: Changes | None) -> None:
    wanted = 'a dictionary by dotted key, such as {"timing.reward.delay": 8}'
    expect("changes", changes, Mapping | None, wanted)
    for key in changes or {}:
        expect("a key of changes", key, str, 'text, such as "timing.reward.delay"')


def changed_keys(changes: Changes | None) -> set[str]:
    """The dotted key of each setting and table that `changes` reach, however they are nested."""
    check_changes(changes)
    paths = (key.split(".") for key, _ in flat(changes or {}))
    return {".".join(path[: end + 1]) for path in paths for end in range(len(path))}


def _refusal_of(experiment: Experiment) -> str | None:
    """What is wrong before any change, and so is the file's own mistake."""
    try:
        _checked(_table(experiment))
    except InputError as error:
        return str(error)
    return None


def parse_value(text: str) -> Any:
    """A TOML value, in which words need no quotes. `auto` restores the default."""
    if (text := text.strip()) in ("auto", "None", "null"):
        return None
    if not text.startswith(("[", "{")):
        return _scalar(text)
    # Shells take the quotes off `["a", "b"]`.
    if (value := _toml_value(_ITEM.sub(_quoted, text))) is None:
        raise InputError(f"{text!r} is neither a list like [16, 8] nor a table like {{delay = 2}}")
    return value


def _toml_value(text: str) -> Any:
    with contextlib.suppress(ValueError, RecursionError):
        if len(table := tomllib.loads(f"value = {text}")) == 1:
            return table["value"]
    return None


def _scalar(text: str) -> Any:
    if re.fullmatch(r"[+-]?(\.[0-9]+|[0-9]+\.)([eE][+-]?[0-9]+)?", text):
        return float(text)
    value = None if "#" in text and text[0] not in "\"'" else _toml_value(text)
    if value is None or isinstance(value, datetime.date | datetime.time):
        return _WORDS.get(text, text)
    return value


def _quoted(item: re.Match[str]) -> str:
    if item["key"] or not (word := (item["bare"] or "").strip()):
        return item[0]
    value = _scalar(word)
    return repr(value) if isinstance(value, float) else json.dumps(value, ensure_ascii=False)


def parse_changes(assignments: Iterable[str]) -> dict[str, Any]:
    changes: dict[str, Any] = {}
    for assignment in assignments:
        key, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals or not key:
            raise InputError(f"{assignment!r} is not of the form KEY=VALUE")
        value, earlier = parse_value(text), changes.pop(key, None)
        if isinstance(value, dict) and value and isinstance(earlier, dict):
            _assign(earlier, [], value)
            value = earlier
        changes[key] = value
    return changes


def _table(experiment: Experiment) -> dict[str, Any]:
    if isinstance(experiment, Settings):
        return _unpacked(experiment)  # type: ignore[no-any-return]
    known, origin = preset_files(), ""
    if isinstance(experiment, Mapping):
        table: dict[str, Any] = _unpacked(experiment)
        for key in [key for key in table if "." in str(key)]:
            _assign(table, str(key).split("."), table.pop(key))
    elif not isinstance(experiment, str | os.PathLike):
        raise InputError(f"{experiment!r:.80} is not a preset's name, a path or a table")
    elif isinstance(experiment, str) and experiment in known:
        table = read_toml(known[experiment])
    elif os.path.isfile(path := Path(experiment).expanduser()):  # noqa: PTH113 (it never raises)
        table, origin = read_toml(path), f"{path}: "
    else:
        name = os.fspath(experiment)
        advice = nearest(name, [*known, *map(str, path.parent.glob("*.toml"))])
        if re.search(r"-v\d+$", name):
            advice = f' For that environment, write a TOML file with the line env.id = "{name}".'
        raise InputError(
            f"{name!r} is neither a file nor a preset.{advice} "
            "`weightmax presets` lists the presets."
        )
    if (base := table.pop("preset", None)) is None:
        return table
    if not isinstance(base, str) or base not in known:
        raise InputError(f"{origin}preset = {base!r}: no such preset.{nearest(str(base), known)}")
    merged = _table(base) | {"description": ""}
    _assign(merged, [], table)
    return merged


def _unpacked(value: Any) -> Any:
    """Nested dictionaries that are safe to change."""
    if isinstance(value, msgspec.Struct):
        fields = msgspec.structs.fields(value)
        value = {field.encode_name: getattr(value, field.name) for field in fields}
    if isinstance(value, Mapping):
        return {key: _unpacked(item) for key, item in value.items()}
    return copy.copy(value)


def names_file(key: str, value: Any) -> bool:
    """Whether a setting may name a file, which is then relative to the experiment file."""
    return isinstance(value, str) and bool(_PATH_KEYS.fullmatch(key) or names_delays(key, value))


def names_delays(key: str, value: Any) -> bool:
    """Whether a setting names a file of measured delays."""
    found = isinstance(value, str) and _DISTRIBUTION_KEYS.fullmatch(key)
    return bool(found and (found["file"] or is_file_name(value)))


def read_toml(path: Path) -> dict[str, Any]:
    """With the files that its settings name as absolute paths."""
    text = read_text(path, MOST_BYTES)
    try:
        table = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}{_faulty_line(text, error)}") from None
    return with_full_paths(path, table)


def with_full_paths(path: Path, table: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """A table of settings from the file `path`, with the files that it names as absolute paths."""
    full = dict(table)
    for name, value in table.items():
        if isinstance(value, Mapping):
            full[name] = with_full_paths(path, value, f"{prefix}{name}.")
        elif names_file(prefix + name, value):
            full[name] = beside(path, prefix + name, value)
    return full


def _faulty_line(text: str, error: Exception) -> str:
    found = re.search(r"at line (\d+)", str(error))
    lines = text.split("\n") if found else text.rstrip().split("\n")
    line = lines[int(found[1]) - 1 if found else -1].strip(" \t")
    for pattern, advice in [
        (r'"[^"]*\\', "Put a Windows path in single quotes, or write it with /"),
        ("[\u2018\u2019\u201c\u201d\u201e]", "Use straight quotes"),
        (r"= *(True|False)\b", "Write true and false in lower case"),
        (r"= *[-+]?(\d+,\d|\.\d)", "Write decimals as 0.5, thousands as 40000, lists as [16, 8]"),
        (r"= *\[? *(?!true\b|false\b)[^\W\d]", "Put text in quotes"),
        (r"^[\w.]+:", "Write key = value"),
    ]:
        if re.search(pattern, line):
            return f": {line!r:.200}. {advice}"
    return f": {line!r:.200}"


def beside(path: Path, key: str, value: str) -> str:
    """The `value` of a setting that names a file, as written in the file `path`."""
    file = path.resolve().parent / os.path.expanduser(value.replace("\\", "/"))  # noqa: PTH111
    if key == "env.options.map" and not os.path.isfile(file):  # noqa: PTH113
        # A map may also be a built-in one's name, or its rows.
        return str(file) if re.fullmatch(r".*\w\.[a-z]{2,4}", value) else value
    if re.search(r"[\b\t\n\f\r]", value):
        raise InputError(
            f"{path}: {key} = {value!r}. In double quotes a backslash starts an escape; "
            "put a Windows path in single quotes, or write it with /"
        )
    return str(file)


def flat(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The dotted keys and values of nested tables."""
    for name, value in table.items():
        if isinstance(value, Mapping):
            yield from flat(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def _assign(table: dict[str, Any], path: list[str], value: Any) -> None:
    """Tables are merged, so `timing.reward={jitter=4}` keeps the delay."""
    for name in path[:-1]:
        if not isinstance(table.get(name), dict):
            table[name] = {}
        table = table[name]
    if isinstance(value, Mapping):
        if path and not isinstance(table.get(path[-1]), dict):
            table[path[-1]] = {}
        for name, item in value.items():
            _assign(table, [*path[-1:], name], item)
    elif value is None:
        table.pop(path[-1], None)
    else:
        table[path[-1]] = value
