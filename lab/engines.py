"""Choosing an engine, and driving either one from a trio task."""

from collections.abc import Iterable
from dataclasses import replace
from numbers import Real
from typing import Protocol

lazy import trio

from weightmax.agents.errors import InputError
from weightmax.building.blueprint import Blueprint
from weightmax.config.settings import Settings
from weightmax.config.validation import nearest
from weightmax.runtime.society import Society
lazy from weightmax.runtime.engines.compiled import CompiledEngine
lazy from weightmax.runtime.engines.paced import PacedEngine
lazy from weightmax.runtime.engines.tasks import TrioEngine, inside_trio

ENGINES = ("compiled", "trio")
_PACES = 1e-6, 3600


class Engine(Protocol):
    def drive(self, stops: Iterable[int]) -> None:
        """Run through the tick of each stop in turn, or until an agent asks for a pause."""


def check_engine(name: str, pace: float | None, settings: Settings) -> None:
    if name not in ENGINES:
        advice = nearest(str(name), ENGINES)
        raise InputError(f"engine = {name!r}: expected 'compiled' or 'trio'.{advice}")
    if pace is None:
        return
    if not (isinstance(pace, Real) and _PACES[0] <= pace <= _PACES[1]):
        raise InputError(f"pace = {pace!r}: expected seconds a tick, from 1e-6 to {_PACES[1]}")
    if name != "trio":
        raise InputError("only the trio engine follows the wall clock: with a pace, choose 'trio'")
    if settings.timing.mode == "lockstep":
        raise InputError(
            "under a pace nobody waits for anybody, so there is no lockstep; "
            "set timing.mode to 'reactive' or 'clocked'"
        )


def with_room_for_lag(blueprint: Blueprint) -> Blueprint:
    """Longer ledgers, for a paced run.

    However slow the machine, a rung agent runs within one of trio's rounds, and nobody fires twice
    in a round. So each hop out and back costs a bounded number of firings.
    """
    plan = blueprint.plan
    hops = 2 * (plan.longest_path + 1)
    return replace(blueprint, plan=replace(plan, ledger=plan.ledger + 3 * hops))


def engine_for(society: Society, name: str, pace: float | None) -> Engine:
    if name == "compiled":
        return CompiledEngine(society)
    if pace is None:
        return TrioEngine(society)
    return PacedEngine(society, float(pace))


async def drive_async(engine: Engine, stops: Iterable[int]) -> None:
    """The compiled engine lets other tasks run at each stop, and the trio engine at each tick."""
    if not inside_trio():
        raise InputError(
            "this must be awaited in a trio task; under asyncio, "
            "use `await asyncio.to_thread(simulation.run)`"
        )
    await trio.lowlevel.checkpoint()
    if isinstance(engine, TrioEngine):
        await engine.drive_async(stops)
        return
    for stop in stops:
        engine.drive([stop])
        await trio.lowlevel.checkpoint()
