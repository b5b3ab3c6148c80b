"""Chromium, as fixtures."""

import shutil
from contextlib import contextmanager

import pytest
lazy from playwright.sync_api import sync_playwright

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture
def chromium():
    """Opens a page in a new browser, and fails if it logs an error."""
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    complaints = []

    @contextmanager
    def new_page(**options):
        with sync_playwright() as playwright:  # its event loop must not be running during a launch
            browser = playwright.chromium.launch(executable_path=program, args=QUIET)
            (page := browser.new_context(**options).new_page()).on("console", lambda own: complaints.append(own.text))
            yield page
            browser.close()

    yield new_page
    assert complaints == []


@pytest.fixture
def browse(chromium):
    """Opens a file with the network off, and fails if the page asks for anything."""

    @contextmanager
    def browse(path):
        with chromium(offline=True) as page:
            asked = set()
            page.on("request", lambda request: asked.add(request.url))
            page.goto(path.as_uri())
            yield page
        assert asked == {path.as_uri()}

    return browse
