"""Chromium, as a fixture."""

import shutil
from contextlib import contextmanager

import pytest

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture
def browse():
    """Opens a file with the network off, and fails if the page asks for anything or logs an error."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    complaints = []

    def browse(path):
        with sync_playwright() as playwright:  # its event loop must not be running during a launch
            browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
            page = browser.new_context(offline=True).new_page()
            page.on("request", lambda request: request.url == path.as_uri() or complaints.append(request.url))
            page.on("console", lambda message: complaints.append(message.text))
            page.goto(path.as_uri())
            yield page
            browser.close()

    yield contextmanager(browse)
    assert complaints == []
