import shutil

import numpy as np
import pytest
from loops import Rig
from product import FromLogs

import gainsafe as gs


@pytest.fixture(scope="session")
def rig():
    start = {"kp": 0.4, "ki": 0.15, "kd": 0.05}
    good = {"kp": 2.0, "ki": 0.7, "kd": 1.0}
    return Rig("lag", [2.0], [2.0, 3.0, 1.0], 0.3, 0.1, start, good, level=20.0, bias=5.0, span=3.0)


@pytest.fixture(scope="session")
def tuned(rig):
    """Three trials of strategy `plant`."""
    tuner, rng = FromLogs(rig, 0), np.random.default_rng(0)
    for _ in range(3):
        gains = tuner.ask()
        tuner.tell(gains, rig.run(gains, rng))
    return tuner.study


@pytest.fixture
def numbers():
    """Makes a study that is told only numbers: minimise cost, with heat at most 10."""

    def make(count=2, **keys):
        parameters = {f"p{n}": {"start": 1, "low": 0.1, "high": 10} for n in range(count)}
        spec = {"minimize": "cost", "parameters": parameters, "limits": {"heat": {"max": 10}}}
        return gs.Study.create(spec | keys)

    return make


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("there is no chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """Opens a page and waits for its charts. Any error, dialog or request for another file fails the test."""
    page, faults = browser.new_page(offline=True), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))

    def open_page(path):
        page.on("request", lambda request: request.url != path.as_uri() and faults.append(request.url))
        page.goto(path.as_uri(), timeout=120_000)
        page.wait_for_selector("body[data-drawn]", timeout=120_000)
        return page

    yield open_page
    page.close()
    assert faults == []
