"""The page shows what happened in the run, and says so where it does not know."""

from pathlib import Path

import numpy as np
import pytest
from pages import click_agent, place_of, selected, table
from trace_support import SMALL, recorded

import weightmax
from weightmax.viewer import windows
from weightmax.viewer.content import content_of

SAMPLES = Path(__file__).parents[2] / "samples"
INTERVENTIONS = {
    "lesion": {"action": "silence", "episode": 400, "neurons": ["h2.0", "h2.1"]},
    "snip": {"action": "cut", "episode": 410, "source": "h2.2", "target": "out0"},
    "shortcut": {"action": "add", "episode": 700, "source": "h1.0", "target": "out0"},
    "congestion": {"action": "retime", "episode": 900, "reward": {"delay": 2}},
}


def content(source, steps=None):
    return content_of(windows.trace_to_show(Path(source), steps, None, False, {}))


def colour_at(page, name):
    """At the centre of an agent."""
    script = """({ x, y }) => {
        const pen = document.createElement("canvas").getContext("2d");
        pen.drawImage(viewer.network.canvas, -Math.floor(x), -Math.floor(y));
        return [...pen.getImageData(0, 0, 1, 1).data];
    }"""
    return page.evaluate(script, place_of(page, name))


@pytest.mark.parametrize("traced", [False, True])
def test_default_windows_lie_on_the_interventions(traced):
    changes = SMALL | {"episodes": 3000, "interventions.lesion": INTERVENTIONS["lesion"]}
    weightmax.run("mux6", changes | {"interventions.lesion.episode": 1500}, out="a", trace=traced)
    titles = [scene["title"] for scene in content("a")["scenes"]]
    assert titles == ["steps 0 to 199", "steps 1,400 to 1,599", "steps 2,800 to 3,000"]


def test_each_of_four_interventions_gets_a_window():
    spread = {
        name: each | {"episode": 400 * n} for n, (name, each) in enumerate(INTERVENTIONS.items(), 1)
    }
    weightmax.run("mux6", SMALL | {"episodes": 2000, "interventions": spread}, out="a")
    starts = [scene["start"] // 16 for scene in content("a")["scenes"]]
    assert starts == [0, 300, 700, 1100, 1500, 1800]


def test_interventions_show_in_the_network_the_inspector_and_the_curves(visit):
    weightmax.run("mux6", SMALL | {"episodes": 1000, "interventions": INTERVENTIONS}, out="a")
    page = visit(weightmax.view("a", "380:420"))
    assert table(page, "Interventions") == {
        "lesion": ["silences 2 neurons after episode 400, at step 400"],
        "snip": ["cuts 1 edge after episode 410, at step 410"],
        "shortcut": ["adds 1 edge after episode 700, at step 700"],
        "congestion": ["retimes 41 channels after episode 900, at step 900"],
    }
    for name in ("h2.0", "h2.1"):
        _, green, blue, _ = colour_at(page, name)
        assert green > blue  # the stroke through it, where a firing would be blue
    click_agent(page, "h2.0")
    assert "silenced by “lesion”" in page.inner_text("#inspector")
    assert "last fired" not in page.inner_text("#inspector")
    click_agent(page, "out0")
    weights = table(page, "Weights")
    assert (weights["h2.0"][1], weights["h2.2"][0]) == ("silenced", "cut")
    assert weights["h1.0"][0] == "not added yet"

    page.fill("#step", "390")
    page.keyboard.press("Enter")
    page.wait_for_selector("#clock:text('step 390')")
    assert all(isinstance(cell, float) for cell in table(page, "Weights")["h2.2"])

    box = page.locator("#returns").bounding_box()
    x = box["x"] + 44 + 0.9 * (box["width"] - 62)
    page.mouse.click(x, box["y"] + 20)
    assert selected(page) == "congestion"
    assert "reward delay becomes 2" in page.inner_text("#inspector")
    assert "--steps 880:920" in page.inner_text("#inspector")


@pytest.mark.slow
def test_the_return_curve_covers_the_run_whatever_was_replayed(visit, monkeypatch):
    monkeypatch.setattr(windows, "_QUICK_RUN", 0)
    result = weightmax.run("mux6", SMALL | {"episodes": 2000}, out="a")
    curves = content("a", "30:40")["curves"]
    assert curves["history"]["ticks"][-1] < 1000 * 16
    assert curves["score"]["steps"] == list(range(20, 2001, 20))
    means = result.returns.reshape(100, 20).mean(1)
    np.testing.assert_allclose(curves["score"]["values"], means)

    page = visit(weightmax.view("a", "30:40"))
    box = page.locator("#returns").bounding_box()
    page.mouse.move(box["x"] + box["width"] - 18, box["y"] + 20)
    said = f"Return: {means[-1]:.3g} at step 2,000, the mean of 20 episodes"
    assert page.inner_text("#tip") == said


def test_a_run_that_failed_is_shown_with_its_failure():
    changes = SMALL | {"learning.optimizer": "sgd", "learning.rate": 1e30}
    with pytest.raises(weightmax.SimulationError):
        weightmax.run("mux6", changes, out="a")
    assert "diverged" in content("a")["runNotes"][0]


def test_earnings_are_given_only_where_known_and_agree_between_panels(visit):
    changes = {"network.unit": "signed"}
    _, trace = recorded(changes, filters={"agents": "h1.3"})
    page = visit(weightmax.view(trace))
    page.keyboard.press("Escape")
    earned = trace.stats(agents="h1.3").earnings.filter(payee="h1.3")["total"].sum()
    assert table(page, "Earnings") == {"h1.3": [pytest.approx(earned, rel=0.01)]}
    assert "The earnings of 7 agents are not known" in page.inner_text("#inspector")
    listed = page.inner_text(".row .gauge")
    page.click(".row")
    assert f"{listed} in the whole window" in page.inner_text("#inspector")
    click_agent(page, "h2.0")
    assert "not known: the trace left rewards out" in page.inner_text("#inspector")


@pytest.mark.slow
def test_several_rows_are_shown_as_sizes_and_bars_share_a_scale(visit):
    _, trace = recorded({"steps": 6, "network.hidden": [3, 3]}, experiment="acrobot")
    page = visit(weightmax.view(trace), "#step=4&agent=out0")
    assert "Each number is their norm for one input" in page.inner_text("#inspector")
    assert "+" not in page.inner_text("[data-name=Weights]")

    click_agent(page, "h2.1")
    largest = trace.weights().filter(trace.weights()["target"].cast(str).str.starts_with("h2"))
    bars = page.locator("[data-name=Weights] .row .gauge:last-child i")
    widths = bars.evaluate_all("bars => bars.map(bar => parseFloat(bar.style.width))")
    traces = np.abs([row[1] for row in table(page, "Weights").values()])
    np.testing.assert_allclose(widths, 50 * traces / largest["trace"].abs().max(), rtol=0.05)
    assert page.locator("#weight-history").is_visible()

    click_agent(page, "world")
    sensed = trace.events(4, "s?", "firing")["sender", "value"].rows()
    assert table(page, "Observation") == {s: [pytest.approx(x, rel=0.05)] for s, x in sensed}
    click_agent(page, "critic")
    assert table(page, "Last report")["ended"] == [0]
    assert "out0" in table(page, "Payments")


@weightmax.with_state(firings=0.0)
def counting(drive, u, state):
    state.firings += 1
    return 1.0, 0.0


def test_a_units_own_state_is_shown_now_and_over_training(visit):
    _, trace = recorded({"network.groups.g": {"nodes": "h1.0", "unit": counting}})
    page = visit(weightmax.view(trace), "#step=20&agent=h1.0")
    assert "firings: 20\n" in page.inner_text("#inspector")
    page.hover("#state-history", position={"x": 44, "y": 30})
    assert page.inner_text("#tip") == "firings: 0 at step 0"
    assert page.locator("#weight-history").count() == 1
    click_agent(page, "h1.1")
    assert page.locator("#state-history").count() == 0


def test_traces_of_version_1_show_their_lesions(visit):
    page = visit(weightmax.view(SAMPLES / "trace-1-lesion.msgpack", out="view.html"))
    assert table(page, "Interventions") == {
        "silence": ["silences 1 neuron at step 3"],
        "cut": ["cuts 1 edge at step 5"],
    }
    click_agent(page, "h1.1")
    assert table(page, "Weights")["s0"][0] == "cut"


@pytest.mark.slow
def test_traces_of_version_1_show_a_letters_first_value(visit):
    path = weightmax.view(SAMPLES / "trace-1-letters.msgpack", out="view.html")
    page = visit(path, "#show=letters")
    page.click("#next")
    assert table(page, "Values") == {"value 0": [0.5]}
    assert "holds only the first" in page.inner_text("#inspector")


def test_a_dropped_message_is_told_from_a_lost_one_and_times_are_real(visit):
    jam = {"capacity": "60 Hz", "queue": 1, "loss": 0.2}
    changes = {"network.hidden": [3, 2], "episodes": 20}
    changes["timing"] = {"tick": "0.5 ms", "step": "4 ms", "spike": jam}
    result = weightmax.run("mux6", changes, out="run", trace={"steps": "all"})
    page = visit(weightmax.view("run", steps="0:21"), "#tick=50")
    assert page.inner_text("#clock") == "step 6 · 25 ms (tick 50)"
    for fate in ("lost", "dropped"):
        assert f"{fate} spikes ({result.messages[fate]})" in page.inner_text("#filter")
    page.select_option("#filter", "dropped spikes")
    page.keyboard.press("n")
    assert "queue was full" in page.inner_text("#inspector")
