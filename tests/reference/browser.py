"""Headless Chromium, for the tests of the pages."""

import shutil

import pytest


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def tab(browser):
    """What is opened in it must raise no error, show no alert and ask for nothing from the network."""
    page = browser.new_page(viewport={"width": 1000, "height": 560}, offline=True, reduced_motion="reduce")
    page.set_default_timeout(120_000)
    events = []

    def on_dialog(dialog):
        if dialog.type != "beforeunload":
            events.append(dialog.message)
        dialog.accept()

    page.on("pageerror", lambda error: events.append(error))
    page.on("dialog", on_dialog)
    page.on("console", lambda message: message.type == "error" and events.append(message.text))
    page.on("request", lambda request: request.url.startswith("http") and events.append(request.url))
    yield page
    page.close()
    assert events == []
