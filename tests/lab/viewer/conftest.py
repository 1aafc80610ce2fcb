"""Opening the viewer's pages in Chromium."""

import shutil
from pathlib import Path

import pytest
from pages import wait_until_ready


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("there is no `chromium` on the PATH to show the page in")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """Opens a page, and fails the test if it reports an error or asks for anything else."""
    page, faults, requests = browser.new_page(viewport={"width": 1280, "height": 800}), [], set()
    page.set_default_timeout(60_000)
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda request: requests.add(request.url))

    def visit(path, address=""):
        page.goto(Path(path).resolve().as_uri() + address)
        wait_until_ready(page)
        return page

    yield visit
    page.close()
    assert not faults
    assert len(requests) == 1
