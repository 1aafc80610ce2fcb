"""The page of one run, finished or failed."""

from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from weightmax import plots
from weightmax.intervals import bin_edges, interval, numbers
from weightmax.measures import STEPS_PER_EPISODE, measure_of, task_measures
from weightmax.reports import curves
from weightmax.reports.page import Records, ReportPage
from weightmax.reports.points import with_steps_per_episode
from weightmax.reports.settings import GRAPH_OBJECT, Scheduled, Setup, add_settings, flat_settings
from weightmax.results import Result
from weightmax.storage import run_folder, run_inputs
from weightmax.sweeps import Run
lazy from weightmax.analysis import Analysis
lazy from weightmax.reports.analysis_sections import add_analysis

_MOST_BINS = 60


def run_page(
    result: Result, analysis: Analysis | str | None = None, *, brief: bool = False
) -> ReportPage:
    """In place of an `analysis` there may be the reason why it could not be made."""
    page, setup = _opening(result, brief), _setup(result)
    measures = with_steps_per_episode(Run({}, 0, result.summary())).measures
    if result.steps == result.episodes:
        measures.pop(STEPS_PER_EPISODE, None)
    own = task_measures(result.metrics)
    leading = [*own, STEPS_PER_EPISODE, "mean_return", "final_return"]
    if not (own or curves.is_flat(result.returns)):
        leading.append(leading.pop(0))
    leading = [column for column in [*leading, "episodes"] if column in measures]
    page.headline({measure_of(key, setup.values).label: _text(measures[key]) for key in leading})
    _add_course(page, result, setup)
    if brief:
        return page
    if isinstance(analysis, str):
        page.heading("The learned network")
        page.warning(f"The network could not be analysed: {analysis}")
        page.text("In Python, report(analyze(run, ...)) draws an analysis that was given more.")
    elif analysis:
        add_analysis(page, analysis)
    page.heading("Results")
    described = {key: measure_of(key, setup.values) for key in [*leading, *measures]}
    rows = [[it.label, _text(measures[key]), it.meaning] for key, it in described.items()]
    rows.append(["fingerprint", result.fingerprint, "a hash of the final weights and the returns"])
    page.table(["measure", "value", "meaning"], rows)
    page.downloads({"measures": [measures]})
    _add_settings(page, setup)
    return page


def analysis_page(analysis: Analysis) -> ReportPage:
    """For a notebook: the sentences and the network."""
    page = _opening(analysis.result, brief=True)
    add_analysis(page, analysis)
    return page


def failed_run_page(folder: Path) -> ReportPage:
    """A failed run has its settings and its returns up to there, but no weights or measures."""
    record = run_folder.read_record(folder)
    failure, returns, lengths = run_folder.load_failure(folder)
    so_far = Result(
        run_inputs.settings(folder, record),
        record.engine,
        failure.steps,
        returns,
        lengths,
        weights={},
        messages={},
        metrics={},
        seconds=0,
        folder=folder,
        topology=run_inputs.topology(folder, record),
    )
    page, setup = _opening(so_far, brief=False), _setup(so_far)
    page.warning(f"The run failed, and has no result: {failure.error}")
    page.headline({"steps until then": f"{failure.steps:,}", "episodes": f"{len(returns):,}"})
    _add_course(page, so_far, setup)
    _add_settings(page, setup)
    return page


def _opening(result: Result, brief: bool) -> ReportPage:
    settings = result.settings
    kind = "Run without learning" if settings.learning.frozen else "Run"
    task = settings.env.id or "an environment given in Python"
    page = ReportPage(f"{kind} on {task}, seed {settings.seed}", brief=brief)
    page.text(settings.description)
    page.notes(result.notes)
    return page


def _setup(result: Result) -> Setup:
    facts: dict[str, Any] = {"weightmax": version("weightmax"), "engine": result.engine}
    # A resumed run was rebuilt from its folder, so only the folder knows how it began.
    if result.folder and (result.folder / "run.json").is_file():
        record = run_folder.read_record(result.folder)
        start = record.start or ("weights kept in start.msgpack.zst" if record.own_start else None)
        result = replace(result, derived=record.derived, start=start)
        facts |= record.versions | {"platform": record.platform, "environment": record.env}
        facts["seconds per tick"] = record.pace
    if topology := result.topology:
        size = f"{topology.count:,} nodes and {len(topology.source):,} edges"
        facts["graph" if result.settings.network.graph else GRAPH_OBJECT] = size
    inputs = {"start_from": result.start} | flat_settings(result.settings) | facts
    return Setup(inputs, result.derived, topology.cyclic if topology else None)


def _text(value: Any) -> str:
    if value is None:
        return "n/a"
    return f"{value:,}" if isinstance(value, int) else numbers(value)[0]


def _add_course(page: ReportPage, result: Result, setup: Setup) -> None:
    """The curves, and the interventions."""
    reached = [
        one
        for one in setup.interventions
        if one.moment <= (result.steps if one.unit == "step" else result.episodes)
    ]
    columns = curves.worth_drawing(
        result.returns, result.lengths, bool(task_measures(result.metrics))
    )
    if not page.brief:
        page.heading("Episode by episode")
    if not columns:
        page.warning("No episode has ended, so there is no learning curve.")
    elif (unended := result.steps - int(result.lengths.sum())) > result.lengths.max():
        page.warning(
            f"The last episode had not ended after {unended:,} steps, which is longer than any "
            "other. It is in no curve and no mean return."
        )
    for column in columns[:1] if page.brief else columns:
        page.figure(curves.file_name(column, columns), *_curve(result, column, setup, reached))
    if columns == [STEPS_PER_EPISODE]:
        page.text(f"Every episode that ended returned {result.returns[0]:g}, so that is not drawn.")
    if setup.interventions and not page.brief:
        page.heading("Interventions")
        rows = []
        for one in setup.interventions:
            when = f"{one.unit} {one.moment:,}"
            when = when if one in reached else f"{when}, which the run did not reach"
            rows.append([one.name, one.action, when, one.details])
        page.table(["name", "action", "after", "settings"], rows)


def _curve(
    result: Result, column: str, setup: Setup, scheduled: Sequence[Scheduled]
) -> tuple[Figure, Records]:
    measure, ends = measure_of(column, setup.values), np.cumsum(result.lengths)
    places = [
        one.moment if one.unit == "episode" else int(ends.searchsorted(one.moment, "right"))
        for one in scheduled
    ]
    edges = bin_edges(result.episodes, min(_MOST_BINS, max(1, result.episodes // 5)))
    # Moving the nearest edge onto an intervention keeps its effect out of the bin before it.
    for place in places:
        if 0 < (nearest := np.abs(edges - place).argmin()) < len(edges) - 1:
            edges[nearest] = place
    bins = np.split(result.returns if column == "return" else result.lengths, edges[1:-1])
    mean, low, high = np.transpose([interval(values, measure.limits) for values in bins])

    figure, axes = plots.figure(size=(7.5, 3.6))
    axes.plot(edges[1:], mean, linewidth=1.8, marker="o" if len(bins) == 1 else "")
    axes.fill_between(edges[1:], low, high, alpha=0.2, linewidth=0)
    axes.set_xlim(left=0)
    if logarithmic := curves.spans_decades(column, mean):
        axes.set_yscale("log")
    curves.mark_interventions(
        axes, [(place, one.label, plots.INK) for place, one in zip(places, scheduled, strict=True)]
    )
    label = f"{measure.label}, log scale" if logarithmic else measure.label
    plots.finish(axes, x="episode", y=label)
    sentences = [
        measure.definition,
        f"The line gives the mean of each bin of about {result.episodes // len(bins):,} episodes, "
        "at the bin's end. The band is its 95% Student's t interval over those episodes, and does "
        "not show how much seeds differ.",
    ]
    plots.caption(
        figure, " ".join([*sentences, curves.MARKS_EXPLAINED] if scheduled else sentences)
    )
    table = {
        "episode": edges[1:],
        "step": ends[edges[1:] - 1],
        "mean": mean,
        "low": low,
        "high": high,
    }
    rows = zip(*(values.tolist() for values in table.values()), strict=True)
    return figure, [{"measure": column, **dict(zip(table, row, strict=True))} for row in rows]


def _add_settings(page: ReportPage, setup: Setup) -> None:
    page.heading("Settings")
    # The interventions have had a table of their own.
    add_settings(page, [setup], [key for key in setup.inputs if key.startswith("interventions.")])
