"""Writing the viewer's page, and playing it in a real browser."""

import html
import itertools
import json
import math
import re
from pathlib import Path

import pytest
from pages import click, click_agent, picture, selected, table, wait_until_ready
from support import cli
from trace_support import AWKWARD_NAMES, ROUGH, SMALL, layered, on_graph, recorded

import weightmax
from weightmax.viewer import windows


def test_view_replays_a_run_that_has_no_trace(visit):
    weightmax.run("mux6", SMALL | {"episodes": 1000}, out="a")
    assert cli("view", "a", "--no-open").out.strip() == str(Path("a/view.html"))
    page = visit("a/view.html")
    assert page.locator("#scenes button").all_inner_texts() == [
        "steps 0 to 199",
        "steps 800 to 1,000",
    ]
    assert "8 neurons" in page.inner_text("#facts")
    colours = """id => {
        const canvas = document.getElementById(id);
        const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
        return new Uint32Array(data.buffer).filter(Boolean).length;
    }"""
    for canvas in ("network", "sequence", "raster", "returns", "norms"):
        assert page.evaluate(colours, canvas) > 1000, canvas

    page.click("text=steps 0 to 199")
    page.wait_for_selector("[aria-pressed=true]:text('steps 0 to 199')")
    page.locator("#slider").fill("1600.5")
    assert page.inner_text("#clock") == "step 100 · tick 1,600"
    still = picture(page, "network")
    page.click("#play")
    page.wait_for_selector("#clock:not(:text('tick 1,600'))")
    page.keyboard.press("Space")
    assert page.get_attribute("#play", "aria-label") == "Play"
    assert picture(page, "network") != still


def test_clicking_shows_what_the_queries_say(visit):
    _, trace = recorded(ROUGH | {"network.unit": "signed", "learning.credit": "aligned"})
    page = visit(weightmax.view(trace))
    page.evaluate("viewer.seek(30 * 16 + 0.5)")
    click_agent(page, "h2.1")
    assert page.inner_text("#inspector .title") == "h2.1"
    weights, earnings = table(page, "Weights"), table(page, "Earnings")
    for source, *values in (
        trace.weights().filter(step=30, target="h2.1")["source", "weight", "trace"].rows()
    ):
        assert weights[source] == pytest.approx(values, rel=0.05)
    paid = trace.events(kinds="reward").filter(receiver="h2.1", fate="delivered")
    totals = [paid["value"].sum(), paid.filter(paid["arrives"] <= 480)["value"].sum()]
    assert earnings == {"out0": pytest.approx(totals, rel=0.05)}

    # The world's reward is alone on its stretch of the sequence chart.
    chain = next(
        found
        for step in range(30, 40)
        if len(found := trace.why("out0", step, limit=999, width=99))
    )
    reward = chain.row(0, named=True)
    ends = page.evaluate(
        """tick => {
            viewer.seek(tick);
            const { scene } = viewer.state;
            const world = viewer.run.names.indexOf("world");
            const row = scene.tick.findIndex((t, i) => t === tick && scene.sender[i] === world);
            return viewer.sequence.ends(scene, row);
        }""",
        reward["tick"],
    )
    before = picture(page, "sequence")
    click(page, "#sequence", (0.85 * ends[0] + 0.15 * ends[2], 0.85 * ends[1] + 0.15 * ends[3]))
    shown = page.inner_text("#inspector")
    assert f"world → out0 · pays for spike {reward['number']}" in shown
    assert ("wrong firing" in shown) == reward["misplaced"]
    assert picture(page, "sequence") != before
    found = page.evaluate(
        """() => {
            const { scene, selected: { chain } } = viewer.state;
            const listed = (rows) => [...rows.keys()].map((i) => [scene.route(i), scene.tick[i]]);
            return [listed(chain.causes), listed(chain.consequences)];
        }"""
    )
    roots = [place for place, depth in enumerate(chain["depth"]) if depth == 0]
    behind = chain[1 : [*roots, len(chain)][1]]["sender", "receiver", "tick"].rows()
    assert sorted(found[0]) == sorted([f"{u} → {v}", tick] for u, v, tick in behind)
    passed_on = trace.events(kinds="reward").filter(sender="out0", tick=reward["learned"])
    assert len(passed_on) == 3
    assert all(
        [f"out0 → {payee}", reward["learned"]] in found[1] for payee in passed_on["receiver"]
    )
    page.keyboard.press("Escape")
    assert "messages" in page.inner_text("#inspector .title")


def test_names_are_text(visit):
    changes = on_graph({"description": "<img src=x onerror=alert(1)><!--"})
    page = visit(weightmax.view(recorded(changes, graph=layered(AWKWARD_NAMES))[1]))
    assert page.inner_text("h1") == page.title() == changes["description"]
    for name in AWKWARD_NAMES:
        click_agent(page, name)
        assert page.text_content("#inspector .title") == page.text_content("#tip") == name
    assert page.locator("b, img").count() == 0


def test_edges_that_lead_back_stand_apart_and_rewards_retrace_them(visit):
    graph = layered(["a"], ["b"])
    graph.add_edges_from([("b", "a"), ("b", "b")], initial_weight=0.5)
    page = visit(weightmax.view(recorded(on_graph({"learning.horizon": 8}), graph=graph)[1]))
    onward, back, out, home, reward = page.evaluate(
        """() => {
            const { run, network, state: { scene } } = viewer;
            const [a, b] = ["a", "b"].map((name) => run.names.indexOf(name));
            const row = scene.kind.findIndex((k, i) => k === 1 && scene.route(i) === "a → b");
            const parts = [[a, b, 0.5], [b, a, 0.5], [b, b, 0.25], [b, b, 0.75]];
            const reward = network.position(scene, row, scene.tick[row] + 0.5);
            return [...parts.map((part) => network.layout.along(...part)), reward];
        }"""
    )
    assert math.dist(onward, back) > 15 < math.dist(out, home)
    assert abs(reward[1] - back[1]) < abs(reward[1] - onward[1])


def test_letters_and_agents_that_are_no_neurons_are_shown(visit):
    _, trace = recorded({"steps": 20}, experiment="cnr-open")
    page = visit(weightmax.view(trace))
    assert {"offer", "verdict"} <= set(page.inner_text("#legend").split())
    assert list(table(page, "Outputs' earnings")) == ["arbiter"]
    assert not table(page, "Earnings")
    assert "neuron" not in page.inner_text("#facts")
    click_agent(page, "action2")
    assert "gate: 55 values" in page.inner_text("#inspector")
    dot = page.evaluate(
        """() => {
            const { scene } = viewer.state;
            const row = scene.kind.findLastIndex((kind, i) => kind === 3 && scene.payment[i]);
            viewer.seek(scene.tick[row] + 0.5);
            return viewer.network.position(scene, row, viewer.state.time);
        }"""
    )
    click(page, "#network", dot)
    assert "arbiter → action3" in page.inner_text("#inspector")
    assert list(table(page, "Causes")) == ["world → arbiter"]
    verdict = trace.events(kinds="letter").filter(letter="verdict").row(-1, named=True)
    assert selected(page) == f"verdict {verdict['number']}"
    fields = ["centred reward", "target", "won", "pending offer"]
    values = ([pytest.approx(value, rel=0.01)] for value in json.loads(verdict["values"]))
    assert table(page, "Values") == dict(zip(fields, values, strict=True))


def test_past_its_limit_it_takes_a_window_and_says_so(visit, monkeypatch):
    monkeypatch.setattr(windows, "USUAL_MESSAGES", 430)
    _, trace = recorded(filters={"steps": "all", "kinds": "spike"})
    said = cli("view", trace.path, "--no-open")
    assert "so it shows only steps 0 to 9" in said.err  # 40 spikes a step
    page = visit("view.html")
    assert "so it shows only steps 0 to 9" in page.inner_text("#notes")
    assert "holds only kinds spike" in page.inner_text("#notes")
    assert page.inner_text("#inspector .title") == "400 recorded messages"


def test_a_long_window_is_replayed_only_as_far_as_it_is_shown(monkeypatch):
    monkeypatch.setattr(windows, "MOST_MESSAGES", 20_000)
    weightmax.run("mux6", SMALL | {"episodes": 3000}, out="a")
    assert "so it shows only steps 100 to " in cli("view", "a", "--no-open", "--steps", "100:").err
    assert not cli("view", "a", "--no-open", "--steps", "-5:").err


def busy_run():
    """Runs neurons that all feed one another, and returns the mean messages in a step."""
    cells = [f"n{number}" for number in range(12)]
    graph = layered(cells)
    graph.add_edges_from(itertools.permutations(cells, 2))
    result = weightmax.run("mux6", on_graph({"network.unit": "signed"}), graph=graph, out="a")
    return result.messages["sent"] / result.steps


@pytest.mark.parametrize("steps_that_fit", [0.5, 8])
def test_default_windows_hold_whole_steps_and_reach_the_end(monkeypatch, steps_that_fit):
    monkeypatch.setattr(windows, "USUAL_MESSAGES", int(steps_that_fit * busy_run()))
    assert not cli("view", "a", "--no-open").err
    last = {0.5: "steps 39 to 40", 8: "steps 34 to 40"}[steps_that_fit]
    assert last in Path("a/view.html").read_text("utf-8")


def test_one_agent_is_followed_for_longer_and_opens_among_its_neighbours(visit, monkeypatch):
    monkeypatch.setattr(windows, "USUAL_MESSAGES", int(10 * busy_run()))
    assert cli("view", "a", "--no-open", "--agent", "n3").status == 0
    page = visit("a/view.html")
    assert page.locator("#scenes button").all_inner_texts() == ["steps 0 to 40"]
    assert (selected(page), page.get_attribute("#neighbours", "aria-pressed")) == ("n3", "true")
    assert page.inner_text("#raster-hint") == "not all firings were recorded"
    earned = weightmax.load_trace("a", "all").stats().earnings.filter(payee="n3")
    shown = {payer: row[0] for payer, row in table(page, "Earnings").items()}
    assert shown == pytest.approx(dict(earned["payer", "total"].rows()), rel=0.05)

    assert "nobody" in cli("view", "a", "--no-open", "--agent", "nobody").err
    with pytest.raises(weightmax.InputError, match="the run's folder"):
        weightmax.view(recorded()[1], agents="h1.0")


def test_only_its_own_page_is_replaced():
    _, trace = recorded()
    assert weightmax.view(trace, "3:5") == weightmax.view(trace, "5:7") == Path("view.html")
    assert "steps 5 to 6" in Path("view.html").read_text("utf-8")
    Path("mine.html").write_text("mine")
    assert cli("view", trace.path, "--no-open", "--out", "mine.html").status == 2
    assert Path("mine.html").read_text() == "mine"


@pytest.mark.slow
def test_a_notebook_shows_the_page_itself(visit):
    path = weightmax.view(recorded(on_graph(), graph=layered(AWKWARD_NAMES))[1])
    assert path.parent._repr_html_() is None
    cell = path._repr_html_()
    assert html.unescape(re.search('srcdoc="(.*)"', cell, re.DOTALL)[1]) == path.read_text("utf-8")
    Path("notebook.html").write_text(
        f"<meta charset=utf-8><script>viewer = 0</script>{cell}", "utf-8"
    )
    frame = visit("notebook.html").frames[1]
    wait_until_ready(frame)
    frame.click(".row >> text==1+1")
    assert selected(frame) == "=1+1"
    frame.click("#earlier")
    frame.wait_for_selector(".title:text('messages')")
