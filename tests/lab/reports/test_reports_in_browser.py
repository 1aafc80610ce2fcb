"""Pages as their readers meet them: copied alone, in a browser, in print and in a notebook."""

import shutil
from pathlib import Path

import pytest
from report_support import MARKUP, made_up

import weightmax

pytestmark = pytest.mark.slow

OVERFLOWING = """() => [...document.querySelectorAll("html, body, body *")]
    .filter(it => it.getBoundingClientRect().right > document.documentElement.clientWidth + 1
        || (it.matches("table, div") && it.scrollHeight > it.clientHeight + 1))
    .map(it => it.tagName)"""


@pytest.fixture
def tab():
    """Fails the test if a page reports an error, or asks for anything but itself."""
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("there is no `chromium` on the PATH to show the page in")
    with playwright.sync_playwright() as driver:
        page, faults, requests = driver.chromium.launch(executable_path=chromium).new_page(), [], []
        page.set_default_timeout(120_000)
        page.on("console", lambda message: faults.append(message.text))
        page.on("request", lambda request: requests.append(request.url))
        yield page
    assert not faults
    assert [url for url in requests if not url.startswith("data:")] == [page.url]


def test_a_page_copied_alone_downloads_everything_and_cuts_nothing_off(tab):
    axes = {"timing.reward.delay": [1, 2, 3, 4], "rule": [*MARKUP, "/long" * 40 + "/net.csv"]}
    sweep = made_up(lambda x, y, seed: "failed" if x == 3 else x + seed, axes)
    alone = Path(shutil.copy(weightmax.report(sweep, "made"), "alone.html")).resolve()
    Path("made").rename("moved")
    tab.goto(alone.as_uri())

    assert tab.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert tab.get_by_role("cell", name=MARKUP[0], exact=True).count() == 4
    saved = set()
    for link in tab.get_by_role("link").all():
        with tab.expect_download() as download:
            link.click()
        saved.add(name := download.value.suggested_filename)
        assert Path(download.value.path()).read_bytes() == Path("moved", name).read_bytes()
        tab.wait_for_timeout(120)  # Chromium drops downloads beyond ten a second
    assert saved == {path.name for path in Path("moved").iterdir()} - {"report.html"}

    for media, width in [("screen", 1280), ("screen", 400), ("print", 700)]:
        tab.emulate_media(media=media)
        tab.set_viewport_size({"width": width, "height": 600})
        assert tab.evaluate(OVERFLOWING) == []


def test_a_notebook_shows_a_result_and_a_sweep_with_their_figures(tab):
    nbformat, nbclient = pytest.importorskip("nbformat"), pytest.importorskip("nbclient")
    cells = [
        "import weightmax\nweightmax.run('mux6', {'episodes': 300, 'description': '<b>mine'})",
        "vary = {'timing.reward.delay': [1, 16]}\n"
        "weightmax.sweep('mux6', {'episodes': 300}, vary=vary, seeds=2, workers=1)",
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    nbclient.NotebookClient(notebook, timeout=600).execute()
    outputs = [cell.outputs[-1].data["text/html"] for cell in notebook.cells]
    page = Path("notebook.html").resolve()
    page.write_text(
        "<!doctype html><meta charset=utf-8><h1>Theirs</h1>" + "".join(outputs), "utf-8"
    )
    tab.goto(page.as_uri())
    assert tab.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True, True]
    assert tab.get_by_text("<b>mine").is_visible()
    assert tab.evaluate("getComputedStyle(document.querySelector('h1')).fontSize") == "32px"
