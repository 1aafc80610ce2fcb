"""Running an experiment to its end, into a folder if one is given, and resuming it from there."""

import logging
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any

from weightmax.agents.errors import InputError, SimulationError
from weightmax.config.loading import Changes, Experiment, check_changes
from weightmax.config.validation import expect
from weightmax.envs.hosted import Env
from weightmax.interrupts import deferred_interrupt
from weightmax.results import Result, Weights
from weightmax.simulation import Simulation
lazy from weightmax.progress import progress_bar
lazy from weightmax.reports import kept_current
lazy from weightmax.runtime.formats import archive
lazy from weightmax.runtime.graph.convert import Graph
lazy from weightmax.storage import checkpoints, identity, run_folder
lazy from weightmax.storage.checkpoints import Checkpoint
lazy from weightmax.traces import Recorder, ReplayCheckpointer, Selection
lazy from weightmax.traces.replay_checkpoints import stored_hashes

Tracing = bool | Mapping[str, Any] | None

_TRACE = "trace.msgpack"
_SHARE_RUN_AGAIN = 0.03
_log = logging.getLogger("weightmax.runs")


def run(
    experiment: Experiment | None = None,
    changes: Changes | None = None,
    *,
    seed: int | None = None,
    engine: str = "compiled",
    graph: Graph | None = None,
    env: Env | None = None,
    start_from: Result | Weights | None = None,
    pace: float | None = None,
    out: run_folder.Folder | None = None,
    trace: Tracing = None,
    checkpoint_every: float | None = None,
    progress: bool = False,
) -> Result:
    """Run an experiment to its end.

    Args:
        experiment: A preset's name, the path of a TOML file, a table or `Settings`.
        changes: Settings by dotted key, such as `{"timing.reward.delay": 8}`.
        seed: In place of the setting `seed`.
        engine: "compiled" or "trio". Both give the same bits.
        graph: A `networkx.DiGraph`, in place of the network that the settings describe.
        env: A Gymnasium environment, in place of `env.id`. It is left open.
        start_from: A `Result`, or its weights, to train on from; see `Simulation`.
        pace: Seconds a tick, for the trio engine to follow the wall clock.
        out: A new or empty folder to store the run in. It gets a checkpoint on Ctrl-C.
        trace: True to record messages in `out`, or a table of filters: `steps`, `agents`, `kinds`,
            `sample` and `every`.
        checkpoint_every: Seconds between checkpoints in `out`. By default 30, or more if they are
            slow to write.
        progress: Whether to show a progress bar.

    Raises:
        InputError: A setting or an argument is wrong, or the experiment is too large.
        SimulationError: An agent diverged, or it or the environment raised.

    Example:
        >>> weightmax.run("mux6", {"timing.reward.jitter": 64}, seed=1).final_return
    """
    expect("out", out, str | os.PathLike | None, "the path of a folder")
    if out is None and (checkpoint_every is not None or trace not in (None, False)):
        raise InputError("`trace` and `checkpoint_every` need `out`, a folder to write in")
    with Simulation(
        experiment,
        changes,
        seed=seed,
        engine=engine,
        graph=graph,
        env=env,
        start_from=start_from,
        pace=pace,
    ) as simulation:
        if out is not None:
            claim = partial(run_folder.claim, out)
            return start(simulation, claim, trace, checkpoint_every, progress)
        with showing_progress(simulation, progress):
            return simulation.run()


def start(
    simulation: Simulation,
    make_folder: Callable[[], Path],
    trace: Tracing,
    checkpoint_every: float | None,
    progress: bool,
) -> Result:
    """The folder is made last, so that a refusal leaves nothing behind."""
    _check_interval(checkpoint_every)
    recorder = None
    if trace is not None and trace is not False:
        recorder = Recorder(simulation, _TRACE, Selection.of(trace))
    with deferred_interrupt(terminate=True):
        folder = make_folder()
        if recorder:
            recorder.path = folder / _TRACE
        try:
            run_folder.write_start(folder, simulation)
        except OSError as error:
            error.add_note(f"Nothing was run. Put that right, delete {folder} and start again.")
            raise
        with run_folder.working_in(folder):
            return _finish(simulation, folder, recorder, checkpoint_every, progress)


def resume(
    folder: run_folder.Folder,
    changes: Changes | None = None,
    *,
    engine: str | None = None,
    graph: Graph | None = None,
    env: Env | None = None,
    replay: bool = False,
    checkpoint_every: float | None = None,
    progress: bool = False,
) -> Result:
    """Finish the run in `folder`, with the result that it would have had without stopping.

    Args:
        folder: That of a run which was stopped, was killed or failed.
        changes, graph, env: Only for passing again the objects that a folder cannot hold.
        engine: By default the run's own.
        replay: Reach the checkpoint by running from the start, rather than by loading its state.
        checkpoint_every, progress: As for `run`.

    Raises:
        InputError: The folder holds no run, is damaged or is in use, or an object is missing.
        SimulationError: As for `run`.

    Example:
        >>> weightmax.resume("runs/mux6").fingerprint
    """
    record, path = run_folder.read_record(folder), Path(folder)
    check_changes(changes)
    _check_interval(checkpoint_every)
    passed = {*(changes or {})} if graph is None else {*(changes or {}), "graph"}
    if other := passed - set(record.pass_again):
        raise InputError(
            f"resuming cannot change {', '.join(sorted(other))}; to train on under other "
            "settings, begin a new run with start_from"
        )
    if env is not None and "env" not in record.pass_again:
        raise InputError(f"the run in {path} makes its own environment, so leave `env` out")

    def rebuild() -> Simulation:
        options = {"engine": engine, "graph": graph, "env": env}
        return simulations.enter_context(run_folder.rebuild(path, changes, replay=False, **options))

    with run_folder.working_in(path), ExitStack() as simulations:
        if run_folder.is_finished(path):
            _log.warning("the run in %s had finished already", path)
            return run_folder.load_run(path)
        simulation = _at_checkpoint(path, rebuild, replay, progress)
        recorder = Recorder.resume(simulation, path / _TRACE) if (path / _TRACE).exists() else None
        with kept_current(path), deferred_interrupt(terminate=True):
            (path / run_folder.FAILURE).unlink(missing_ok=True)
            return _finish(simulation, path, recorder, checkpoint_every, progress)


def _at_checkpoint(
    folder: Path, rebuild: Callable[[], Simulation], replay: bool, progress: bool
) -> Simulation:
    simulation = rebuild()
    if (checkpoint := checkpoints.load(folder)) is None:
        _log.warning("%s has no checkpoint, so its run starts again from step 0", folder)
        run_folder.start_again(folder)
        return simulation
    cause = "replay was asked for" if replay else checkpoints.obstacle(simulation, checkpoint)
    if not cause and not _computes_as_before(simulation, checkpoint, folder):
        cause = "this version of weightmax may compute the run differently"
    if not cause:
        try:
            checkpoints.restore(simulation, checkpoint)
            return simulation
        except InputError as error:
            cause = str(error)
        if simulation.settings.env.id is None:
            raise InputError(f"{cause}; resume with a newly made `env` and replay=True")
        simulation = rebuild()
    if _replays_to(checkpoint, simulation, cause, progress):
        return simulation
    parted = (
        "the replay has parted from the original run, because the code, the platform or the "
        "environment behaves differently"
    )
    run_folder.start_again(folder)
    if simulation.settings.env.id is None:
        raise InputError(f"{parted}; resume with a newly made `env` to start again from step 0")
    _log.warning(
        "%s; the run starts again from step 0, and nothing of the original is kept", parted
    )
    return rebuild()


def _computes_as_before(simulation: Simulation, checkpoint: Checkpoint, folder: Path) -> bool:
    """After an edit or an upgrade, run the first few percent again and compare the fingerprint.

    Otherwise a changed rule would go on from the old rule's state, for a result of neither.
    """
    if simulation.pace is not None or checkpoint.product_code == identity.product_code():
        return True
    hashes = {
        step: each for step, each in stored_hashes(folder).items() if step <= checkpoint.steps
    }
    if not hashes:
        return False
    step = min(hashes, key=lambda step: abs(step - checkpoint.steps * _SHARE_RUN_AGAIN))
    simulation.advance(ticks=step * simulation.society.step + 1)
    return simulation.result().fingerprint == hashes[step]


def _replays_to(checkpoint: Checkpoint, simulation: Simulation, cause: str, progress: bool) -> bool:
    if simulation.pace is not None:
        raise InputError(
            f"{cause}, and a run that was paced by the wall clock cannot be replayed. "
            f"Without its {checkpoints.FILE}, it starts again from step 0"
        )
    _log.warning("%s; replaying the run up to step %s", cause, f"{checkpoint.steps:,}")
    settings = simulation.settings
    with showing_progress(simulation, progress):
        simulation.advance(
            ticks=checkpoint.tick - simulation.tick,
            steps=settings.steps and settings.steps - simulation.steps,
            episodes=settings.episodes and settings.episodes - simulation.episodes,
        )
    return simulation.result().fingerprint == checkpoint.fingerprint


def _finish(
    simulation: Simulation,
    folder: Path,
    recorder: Recorder | None,
    checkpoint_every: float | None,
    progress: bool,
) -> Result:
    """Interrupts are being deferred, so the simulation may stop short of its end."""
    checkpoints.own_code_of(simulation)
    simulation.watchers.append(checkpoints.Checkpointer(folder, checkpoint_every))
    for_replays = (
        ReplayCheckpointer(simulation, folder) if simulation.pace is None else nullcontext()
    )
    with _reporting(folder, simulation):
        with for_replays, recorder or nullcontext(), showing_progress(simulation, progress):
            result = replace(simulation.run(), folder=folder)
            if not simulation.finished:
                checkpoints.save(folder, simulation)
        if simulation.finished:
            run_folder.write_result(folder, result)
            (folder / checkpoints.FILE).unlink(missing_ok=True)
            archive.remove_partials(folder)
    if not simulation.finished:
        _log.warning("stopped at step %s; %s", f"{simulation.steps:,}", _way_on(folder))
        return result
    if recorder:
        _log.info("%s", recorder.summary())
    return result


@contextmanager
def _reporting(folder: Path, simulation: Simulation) -> Iterator[None]:
    """Whatever ends a run early says what has become of its folder."""
    try:
        yield
    except SimulationError as error:
        run_folder.write_failure(folder, simulation, error)
        error.add_note(f"{folder} has the returns up to there, and this in {run_folder.FAILURE}.")
        raise
    except OSError as error:
        error.add_note(f"What was written earlier is whole. Put that right, and {_way_on(folder)}.")
        raise
    except KeyboardInterrupt:
        _log.warning("stopped without a new checkpoint; %s", _way_on(folder))
        raise


def _way_on(folder: Path) -> str:
    if again := run_folder.read_record(folder).pass_again:
        return f"weightmax.resume({str(folder)!r}) goes on, given {', '.join(again)} again"
    return f"`{run_folder.resume_command(folder)}` goes on"


def _check_interval(seconds: float | None) -> None:
    if seconds is not None and not (isinstance(seconds, Real) and seconds >= 0):
        raise InputError(f"checkpoint_every = {seconds!r}: expected seconds, from 0 up")


def showing_progress(simulation: Simulation, shown: bool) -> AbstractContextManager[None]:
    if not shown:
        return nullcontext()
    return progress_bar(simulation)
