"""Links, search, zoom, filters and the keyboard."""

import re
from importlib.resources import files

import pytest
from pages import click, click_agent, place_of, selected, table, wait_until_ready
from trace_support import ROUGH, layered, on_graph, recorded

import weightmax

MISCREDITED = ROUGH | {"network.unit": "signed", "learning.credit": "aligned", "episodes": 20}


def moment(page):
    """The clock and the inspector's words."""
    return page.inner_text("#clock"), page.inner_text("#inspector")


def test_the_address_restores_a_moment_and_walks_a_chain_back(visit):
    page = visit(weightmax.view(recorded(MISCREDITED)[1]), "#step=10&agent=h1.2")
    assert (page.inner_text("#clock"), selected(page)) == ("step 10 · tick 160", "h1.2")
    seen = [moment(page)]
    for name in ("Sent", "Causes"):
        page.click(f"[data-name={name}] .row >> nth=-1")
        seen.append(moment(page))
    assert len(set(seen)) == 3

    for move, (clock, words) in [("#earlier", seen[1]), ("#earlier", seen[0]), ("#later", seen[1])]:
        page.click(move)
        page.wait_for_function("words => inspector.innerText === words", arg=words)
        assert page.inner_text("#clock") == clock
    page.click("#forward", modifiers=["Shift"])
    clock, words = moment(page)
    tick = re.search(r"tick (\d+)", clock)[1]
    assert int(tick) == int(re.search(r"tick (\d+)", seen[1][0])[1]) + 16
    page.wait_for_url(re.compile(f"tick={tick}"))
    page.reload()
    wait_until_ready(page)
    assert moment(page) == (clock, words)

    page.evaluate("location.hash = 'step=5000&agent=h1.1'")
    page.wait_for_selector("#notice:text('There is no step 5,000')")
    assert selected(page) == "h1.1"


@pytest.mark.slow
def test_troubled_rewards_are_counted_stepped_through_and_clicked(visit):
    _, trace = recorded(MISCREDITED)
    page, rewards = visit(weightmax.view(trace), "#step=0"), trace.events(kinds="reward")
    lost = rewards.filter(fate="lost")
    assert f"{trace.stats().misplaced} wrongly credited rewards" in page.inner_text(".chips")
    page.click(f".chip:text-is('{len(lost)} lost rewards')")
    for reward in lost[:3].iter_rows(named=True):
        shown = page.inner_text("#inspector")
        assert f"{reward['sender']} → {reward['receiver']}" in shown
        assert f"sent at tick {reward['tick']}\n\nlost on the way" in shown
        page.click("#next")

    fourth = moment(page)[1]
    where = """() => {
        const { scene, selected: { chain: { row } } } = viewer.state;
        viewer.choose();
        viewer.seek(scene.endOf(row));
        const cross = viewer.sequence.ends(scene, row).slice(2);
        return [row, viewer.network.position(scene, row, viewer.state.time), cross];
    }"""
    for canvas in ("#network", "#sequence"):
        _, in_network, in_chart = page.evaluate(where)
        click(page, canvas, in_network if canvas == "#network" else in_chart)
        assert moment(page)[1] == fourth


@pytest.mark.slow
def test_a_large_network_is_searched_grouped_zoomed_and_narrowed(visit):
    cells = [f"cell{number}" for number in range(300)]
    graph = layered(cells[:297], cells[297:])
    graph.remove_edges_from([("s0", "cell17"), ("cell17", "cell299")])
    for number, cell in enumerate(cells):
        graph.nodes[cell].update(type="motor" if number % 3 else "sensory", length=number / 2)
    weightmax.run("mux6", on_graph({"episodes": 2}), graph=graph, out="a")
    page = visit(weightmax.view("a"))
    groups = "viewer.state.arrangement.groups.map(group => [group.name, group.nodes.length])"

    page.select_option("#grouping", "type")
    assert page.evaluate(groups)[1:3] == [["motor", 200], ["sensory", 100]]
    page.select_option("#grouping", "length")
    assert page.evaluate(groups)[1] == ["0 to 18.5", 38]

    page.fill("#search", "SENSORY")
    assert selected(page) == "100 agents found"
    page.fill("#search", "cell17")
    page.keyboard.press("Enter")
    assert selected(page) == "cell17"

    before = place_of(page, "cell17")
    box = page.locator("#network").bounding_box()
    page.mouse.move(box["x"] + before["x"], box["y"] + before["y"])
    page.mouse.wheel(0, -100)
    page.wait_for_function("() => viewer.network.layout.scale > 1")
    after = place_of(page, "cell17")
    assert after["x"] == pytest.approx(before["x"], abs=1)
    assert after["nameRoom"] > before["nameRoom"]
    page.mouse.down()
    page.mouse.move(box["x"] + before["x"] - 30, box["y"] + before["y"], steps=3)
    page.mouse.up()
    assert place_of(page, "cell17")["x"] == pytest.approx(before["x"] - 30, abs=1)
    assert selected(page) == "cell17"

    page.click("#neighbours")
    assert page.evaluate(groups) == [["inputs", 2], ["", 1], ["consumers", 2]]
    click_agent(page, "s1")
    assert page.evaluate(groups) == [["", 1], ["consumers", 297]]


@pytest.mark.slow
def test_the_keyboard_alone_selects_and_a_short_screen_holds_the_page(visit):
    page = visit(weightmax.view(recorded({"episodes": 10})[1]), "#step=5")
    page.keyboard.press("/")
    page.keyboard.type("out\n")
    first_input = next(iter(table(page, "Weights")))
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert selected(page) == first_input

    page.focus("#forward")
    page.keyboard.press("Space")
    assert page.inner_text("#clock") == "step 5 · tick 81"
    assert page.get_attribute("#play", "aria-label") == "Play"
    page.keyboard.press("?")
    assert "has just received a reward" in page.inner_text("#marks")

    page.set_viewport_size({"width": 1280, "height": 600})
    box = page.locator("#norms").bounding_box()
    assert 50 < box["height"] < 600 - box["y"]
    assert page.evaluate("document.documentElement.scrollHeight") == 600


@pytest.mark.slow
def test_a_narrow_raster_still_numbers_its_steps(visit):
    page = visit(weightmax.view(recorded({"episodes": 200})[1]))
    page.set_viewport_size({"width": 900, "height": 720})
    page.evaluate("numbers = []")  # The resize may be drawn at any moment from here on.
    page.evaluate(
        """() => CanvasRenderingContext2D.prototype.fillText = function (text) {
            const width = document.getElementById("raster").width;
            if (this.canvas.width === width && /^\\d+$/.test(text)) numbers.push(text);
        }"""
    )
    page.wait_for_function("() => viewer.network.width < 700")
    for step in (76, 127, 178, 10):
        assert page.evaluate("tick => (numbers = [], viewer.seek(tick), numbers)", step * 16)


@pytest.mark.slow
def test_shortened_names_stay_distinct(browser):
    names = [
        f"{side}_mushroom_body_{kind}_cell_{n}"
        for side in ("left", "right")
        for kind in ("input", "inner")
        for n in (1, 2, 12)
    ]
    names += ["SMBDL", "SMBDR", "SMBVL", "SMBD"]
    page = browser.new_page()
    scripts = (files("weightmax.viewer.page") / name for name in ("numbers.js", "words.js"))
    text = re.sub(
        r"^import .*|^export ",
        "",
        "".join(s.read_text("utf-8") for s in scripts),
        flags=re.MULTILINE,
    )
    for most in (3, 8, 14):
        short = page.evaluate(
            f"names => {{ {text}; return names.map(name => shortened(name, {most}, names)) }}",
            names,
        )
        assert len(set(short)) == len(names)
        assert max(map(len, short)) <= max(most, 8)
