"""Finding an experiment (a preset, a TOML file or a table) and applying changes to it."""

import copy
import os
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import msgspec

from weightmax.agents.errors import InputError
from weightmax.settings import Settings
from weightmax.validation import checked, nearest

Experiment: TypeAlias = str | os.PathLike[str] | Mapping[str, Any] | Settings
Changes: TypeAlias = Mapping[str, Any]
"""Values by dotted key, such as `{"timing.reward.delay": 16}`. None restores a default."""

_PRESETS = Path(__file__).with_name("preset_files")
_PATH_KEYS = ("network.graph", "env.options.map", "env.options.data")
"""Settings that may name a file, which is then relative to the experiment file."""


def presets() -> dict[str, str]:
    """Each preset's name and description."""
    files = sorted(_PRESETS.glob("*.toml"), key=lambda path: path.stem)
    return {path.stem: _read(path)["description"] for path in files}


def load_settings(experiment: Experiment, changes: Changes | None = None) -> Settings:
    table = _table(experiment)
    for key, value in (changes or {}).items():
        _assign(table, key.split("."), value)
    return checked(table, Settings)


def parse_value(text: str) -> Any:
    """A TOML value or a bare word. `auto` restores the default."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return None if text.strip() == "auto" else text.strip()


def parse_changes(assignments: Iterable[str]) -> dict[str, Any]:
    changes = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals or not key.strip():
            raise InputError(f"{assignment!r} is not of the form KEY=VALUE")
        changes[key.strip()] = parse_value(value)
    return changes


def _table(experiment: Experiment) -> dict[str, Any]:
    if isinstance(experiment, Settings):
        return _unpacked(experiment)  # type: ignore[no-any-return]
    table: dict[str, Any] = {}
    if isinstance(experiment, Mapping):
        table = _unpacked(experiment)
    elif isinstance(experiment, str) and experiment in (path.stem for path in _PRESETS.iterdir()):
        table = _read(_PRESETS / f"{experiment}.toml")
    elif (path := Path(experiment)).is_file():
        table = _read(path)
    else:
        raise InputError(
            f"{os.fspath(experiment)!r} is neither a file nor a preset."
            f"{nearest(str(experiment), presets())} `weightmax presets` lists them."
        )
    if (base := table.pop("preset", None)) is None:
        return table
    if not isinstance(base, str) or base not in presets():
        raise InputError(f"preset = {base!r}: no such preset.{nearest(str(base), presets())}")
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


def _read(path: Path) -> dict[str, Any]:
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it again as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None
    for key in _PATH_KEYS:
        *sections, name = key.split(".")
        section: Any = table
        for part in sections:
            section = section.get(part) if isinstance(section, dict) else None
        if isinstance(section, dict) and isinstance(value := section.get(name), str):
            beside = path.resolve().parent / Path(value).expanduser()
            if beside.is_file() or Path(value).suffix:
                section[name] = str(beside)
    return table


def _assign(table: dict[str, Any], path: list[str], value: Any) -> None:
    """Tables are merged, so `timing.reward={jitter=4}` keeps the delay."""
    for name in path[:-1]:
        if not isinstance(table.get(name), dict):
            table[name] = {}
        table = table[name]
    if isinstance(value, Mapping):
        for name, item in value.items():
            _assign(table, [*path[-1:], name], item)
    elif value is None:
        table.pop(path[-1], None)
    else:
        table[path[-1]] = value
