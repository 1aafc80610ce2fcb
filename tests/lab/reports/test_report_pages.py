import base64
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import gymnasium
import matplotlib
import networkx as nx
import polars
import pytest
from report_support import MARKUP, made_up, rows_of, text_of
from support import cli
from sweep_support import quick

import weightmax
from weightmax import InputError, plots

SAMPLES = Path(__file__).parents[2] / "samples"
LESION = {"interventions.lesion": {"action": "silence", "step": 123, "share": 0.5}}


@pytest.fixture
def drawn(monkeypatch):
    """The figures of a page, which are kept rather than rendered, since rendering is slow."""
    figures = []

    def keep(figure, kinds):
        figures.append(figure)
        return dict.fromkeys(kinds, b"")

    monkeypatch.setattr(plots, "pictures", keep)
    return figures


def names(folder):
    return {path.name for path in Path(folder).iterdir()}


def files_of(*stems):
    return {f"{stem}.{kind}" for stem in stems for kind in ("png", "svg", "pdf", "csv")}


def marks(figure):
    panel = figure.axes[0]
    upright = [line.get_xdata()[0] for line in panel.lines if line.get_linestyle() == ":"]
    return upright, [text.get_text() for text in panel.texts if text.get_text()]


def test_the_page_holds_every_download_as_vectors_and_labels_stay_text():
    axes = {"delay": [1, 99], "rule": MARKUP}
    sweep = made_up(lambda x, y, seed: 100 * seed + MARKUP.index(y), axes)
    sweep.runs[0].summary["mean_return"] = None
    style = dict(matplotlib.rcParams)
    page = weightmax.report(sweep, "out", baseline={"rule": MARKUP[1]})
    assert dict(matplotlib.rcParams) == style
    assert "1 | </script><b> | 3 | -1.000 [-1.000, -1.000]" in text_of(page)
    source = page.read_text("utf-8")
    assert "<b>" not in source
    assert not re.search(r'(src|href)="(?!data:)', source)
    stems = ["curves", "effect", "heat-map", "differences"]
    held = dict(re.findall(r'download="(.*?)" href="data:.*?base64,(.*?)"', source))
    assert (
        held.keys()
        == names("out") - {"report.html"}
        == files_of(*stems) | {"points.csv", "runs.csv"}
    )
    assert all(base64.b64decode(held[name]) == Path("out", name).read_bytes() for name in held)
    for stem in stems:
        drawing = ElementTree.parse(f"out/{stem}.svg").getroot()
        words = " ".join("".join(drawing.itertext()).split())
        assert "eturn is " in words and "95% Student's t" in words and r"_hidden\x1b" in words
        assert not drawing.findall(".//{*}image")
        assert b"/Subtype /Image" not in Path(f"out/{stem}.pdf").read_bytes()
    row = rows_of("out/differences.csv")[0]
    assert (row["mean"], row["seed 3"], row["seed 0"]) == ("-1.0", "-1", "")
    assert rows_of("out/effect.csv")[3]["rule"] == "'=1+1"


def test_one_command_goes_from_a_question_to_a_figure(drawn):
    arguments = ["mux6", "--set", "episodes=300", "--vary", "timing.reward.delay=1,16"]
    assert cli("sweep", *arguments, "--seeds", 2, "--workers", 1, "--report").status == 0
    found = names("runs/mux6-sweep/report")
    assert found == files_of("effect", "curves", "differences") | {
        "report.html",
        "points.csv",
        "runs.csv",
    }
    for options, message in [
        (["--measure", "final_retrn"], "Did you mean 'final_return'"),
        (["--baseline", "timing.reward.delay=2"], "the sweep has 1, 16"),
        (["--baseline", "delay=1"], "does not vary"),
    ]:
        outcome = cli("report", "runs/mux6-sweep", *options)
        assert (outcome.status, message in outcome.err) == (2, True)
    with pytest.raises(InputError, match="expected a result, a sweep or a folder"):
        weightmax.report(3)


def test_a_run_is_reported_and_only_reports_are_replaced(drawn):
    result = weightmax.run("mux6", {"episodes": 300}, out="run")
    page = Path(cli("report", "run", "--no-analyze").out.strip())
    assert result.fingerprint in text_of(page)
    assert names(page.parent) == files_of("curves") | {"report.html", "measures.csv"}
    means = [float(row["mean"]) for row in rows_of(page.parent / "curves.csv")]
    assert means == pytest.approx(result.returns.reshape(60, 5).mean(axis=1))
    unended = weightmax.run({"env": {"id": "CartPole-v1"}, "steps": 2})
    assert "No episode has ended" in text_of(weightmax.report(unended, page.parent, analyze=False))
    assert names(page.parent) == {"report.html", "measures.csv"}
    (page.parent / "heat-map.png").write_text("mine")
    weightmax.report(result, analyze=False)
    assert (page.parent / "heat-map.png").read_text() == "mine"
    Path("curves.png").write_text("mine")
    with pytest.raises(InputError, match="not from an earlier report"):
        weightmax.report(result, ".", analyze=False)
    assert Path("curves.png").read_text() == "mine"
    assert "neither a run" in cli("report", ".").err


def test_interventions_are_marked_if_they_happened_and_notes_are_shown(drawn):
    never = {"interventions.never": {"action": "revive", "step": 999}}
    result = weightmax.run("mux6", {"episodes": 300} | LESION | never)
    text = text_of(weightmax.report(result, "run", analyze=False))
    assert marks(drawn[0]) == ([123], ["lesion (silence)"])
    assert 123 in drawn[0].axes[0].lines[0].get_xdata()
    assert "step 999, which the run did not reach" in text
    assert "Note: the run ended before 'interventions.never'" in text


def test_a_maze_leads_with_validity_and_steps_per_episode(drawn):
    result = weightmax.run("cnr-maze", {"steps": 20_000})
    text = text_of(weightmax.report(result, "run", analyze=False))
    assert text.index("validity (%)") < text.index("steps per episode") < text.index("mean return")
    assert [figure.axes[0].get_ylabel()[:17] for figure in drawn] == ["steps per episode"]
    assert "cnr.explore" in text
    assert not re.search(r"network\.|critic|learning\.(baseline|normalize)", text)
    drawn.clear()
    vary = {"timing.reward.loss": [0, 1]}
    sweep = weightmax.sweep("cnr-maze", {"steps": 20_000}, vary=vary, seeds=1, workers=1)
    weightmax.report(sweep, "sweep")
    labels = [figure.axes[0].get_ylabel()[:17] for figure in drawn]
    assert labels[:3] == ["validity (%)", "steps per episode", "steps per episode"]


def test_a_run_shows_the_settings_that_applied_and_the_changed_ones_first(drawn):
    graph = nx.DiGraph([*((f"s{i}", "h") for i in range(6)), ("h", "out")])
    changes = {"episodes": 5, "learning.rate": 0.01, "timing.min_step": 1, "timing.spike.delay": 3}
    first = weightmax.run("mux6", changes, graph=graph)
    second = weightmax.run("mux6", changes, graph=graph, start_from=first, out="run")
    for source in (second, "run"):
        text = text_of(weightmax.report(source, analyze=False))
        order = [
            f"start_from | the run with fingerprint {first.fingerprint}",
            "timing.spike.delay | 3 | 1",
            "Derived",
            "timing.step | 9",
            "At their defaults",
            "learning.rule | weight-max",
            "weightmax | 0.",
            "8 nodes and 7 edges",
        ]
        assert sorted(order, key=text.index) == order
        assert not re.search(r"network\.hidden \||cnr\.|timing\.period|feedback|logit", text)


def test_objects_among_the_options_are_named_by_their_type(drawn):
    options = {"data": polars.DataFrame({"x": [0, 1, 2], "y": ["a", "b", "a"]}), "target": "y"}
    result = weightmax.run(
        {"episodes": 5, "env": {"id": "weightmax/Supervised-v0", "options": options}}
    )
    assert "env.options.data | a DataFrame given in Python" in text_of(
        weightmax.report(result, "out", analyze=False)
    )


def test_data_given_as_an_option_stays_off_a_sweeps_page(drawn):
    inputs = {"env.options.data": [{"patient": f"secret {row}"} for row in range(99)]}
    page = weightmax.report(made_up(lambda seed: seed, {}, inputs=inputs), "out")
    assert "a list of 99 items" in text_of(page) and "secret" not in text_of(page)


def test_a_run_that_diverged_has_a_page(drawn):
    changes = {"learning.optimizer": "sgd", "learning.rate": 1e30}
    with pytest.raises(weightmax.SimulationError) as failure:
        weightmax.run("mux6", changes, out="run")
    text = text_of(cli("report", "run").out.strip())
    assert f"The run failed, and has no result: {failure.value}" in text
    assert "learning.rate | 1e+30" in text and "mean return" not in text


def test_a_mean_over_fewer_seeds_than_were_run_says_so():
    sweep = made_up(lambda x, seed: seed, {"delay": [1]})
    sweep.runs[0].summary["mean_return"] = None
    seeds, mean, final = sweep.overview()[1][1:]
    assert (seeds, mean.endswith("(3 of 4 seeds)"), final.endswith("]")) == ("4", True, True)


def test_a_sweep_shows_linked_and_derived_values_its_notes_and_each_intervention(drawn):
    points = [
        {"label": "early", "interventions.lesion.step": 100},
        {"label": "slow", "timing.spike.delay": 9, "timing.period": 9},
        {"label": "never", "interventions.lesion.step": 999},
    ]
    sweep = weightmax.sweep("mux6", {"episodes": 300} | LESION, points=points, seeds=1, workers=1)
    text = text_of(weightmax.report(sweep, "out"))
    assert "Note: at point = never, the run ended before 'interventions.lesion'" in text
    heading, *rows = (line.split(" | ") for line in text.partition("Varied\n")[2].split("\n")[:4])
    columns = dict(zip(heading, zip(*rows, strict=True), strict=True))
    assert columns["interventions.lesion.step"] == ("100", "123", "999")
    assert "timing.period" not in columns  # no point has clocks
    assert columns["timing.step"] == ("16", "36", "16")
    assert sorted(marks(drawn[1])[0]) == [100, 123]


def test_a_linked_value_stands_beside_its_point_even_if_no_other_uses_the_setting(drawn):
    points = [
        {"label": "reactive"},
        {"label": "clocks", "timing.mode": "clocked", "timing.period": 2},
    ]
    text = text_of(weightmax.report(quick(points=points, seeds=1), "out"))
    assert re.search(r"\nclocks \| .*2\.0", text) and "timing.period | 2.0 | 4.0" not in text


def test_a_report_follows_its_sweep_and_says_when_it_is_behind(drawn, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    vary = {"timing.reward.delay": [1, 16]}
    page = weightmax.report(quick(vary=vary, out="out"), measure="final_return")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("weightmax.sweeps.folder.write_run", interrupt)
        quick(vary=vary, seeds=3, out="out")
    assert "it is out of date" in text_of(page)
    unfinished = text_of(weightmax.report("out", "elsewhere"))
    assert "it lacks 2 of its runs" in unfinished and "(2 of 3 seeds)" in unfinished
    quick(vary=vary, seeds=3, out="out")
    assert "out of date" not in text_of(page)
    rows = rows_of("out/report/effect.csv")
    assert {(row["measure"], row["seeds"]) for row in rows} == {("final_return", "3")}


def test_the_page_of_a_failed_run_is_drawn_again_once_it_has_been_resumed(drawn):
    class Flaky(gymnasium.Wrapper):
        def step(self, action):
            raise RuntimeError("the cable came out")

    with pytest.raises(weightmax.SimulationError):
        weightmax.run({"steps": 50}, env=Flaky(gymnasium.make("CartPole-v1")), out="run")
    page = weightmax.report("run")
    assert "the cable came out" in text_of(page)
    result = weightmax.resume("run", env=gymnasium.make("CartPole-v1"))
    assert result.fingerprint in text_of(page) and "cable" not in text_of(page)


def test_a_sweep_in_which_every_run_failed_has_a_page(drawn):
    sweep = made_up(lambda x, y, seed: "failed", {"delay": [1, 2], "rule": ["a", "b"]})
    text = text_of(weightmax.report(sweep, "out"))
    assert "16 of the runs failed" in text and "2 | b | failed | failed" in text


def test_a_part_of_a_sweep_does_not_take_the_rest_for_missing(drawn):
    sweep = made_up(lambda x, y, seed: seed, {"delay": [1, 2], "rule": ["a", "b"]})
    weightmax.report(sweep.where({"rule": "b"}), "out")
    assert [row["rule"] for row in rows_of("out/effect.csv")] == ["b", "b"]


@pytest.mark.parametrize(
    ("sample", "expected"),
    [
        ("finished-run-v1", "not recorded which values were derived"),
        ("failed-run-v1", "agent 'out0' diverged"),
        ("sweep-1", "timing.reward.delay: 1, 16"),
        ("sweep-1-lesion", "1e+38 | failed | failed"),
    ],
)
def test_what_the_first_release_stored_gets_its_page(drawn, sample, expected):
    shutil.copytree(SAMPLES / sample, "old")
    Path("old/report").mkdir()
    Path("old/report/curves.png").touch()
    Path("old/report/report.html").write_text(
        '<!doctype html>\n<meta name="generator" content="weightmax report">\n'
        '<a href="curves.png">PNG</a>'
    )
    text = text_of(weightmax.report("old", analyze=False))
    assert expected in text and "weightmax | 0.1.0" in text


def test_a_notebook_shows_a_result_and_a_sweep(drawn):
    result = weightmax.run("mux6", {"episodes": 300, "timing.period": 9})
    shown = result._repr_html_()
    assert f"{result.mean_return:.3f}" in shown and "timing.period has no effect" in shown
    sweep = made_up(lambda y, seed: seed, {"rule": MARKUP})
    for shown in (result._repr_html_(), sweep._repr_html_(), sweep.split()[0]._repr_html_()):
        assert shown.count('src="data:image/png') == 1 and "<b>" not in shown
    assert "lacks 4 of its runs" in made_up(lambda x, seed: "not run", {"x": [1]})._repr_html_()
    assert not names(".")
