"""Chromium on a site's console."""

import asyncio
import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

# The headless shell first: the full browser builds a window's toolbars for every context, even where none is shown.
PROGRAMS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]
# Fewer processes, and one that a tab keeps from page to page: starting them is much of what a browser costs.
LIGHT = [
    "--disable-gpu",
    "--disable-software-rasterizer",
    "--in-process-gpu",
    "--js-flags=--jitless --single-threaded",  # no page lives long enough to gain from compiling
    "--disable-site-isolation-trials",
    "--enable-features=NetworkServiceInProcess2",
    # This replaces Playwright's own list, of which the tests need only the last two.
    "--disable-features=RenderDocument,ProactivelySwapBrowsingInstance,SpareRendererForSitePerProcess,"
    "HttpsUpgrades,PaintHolding",
]

# How far the page and its tables reach past the screen, and how many of the chart's dates run into the next.
OVERFLOW = """() => {
    const boxes = [document.documentElement, ...document.querySelectorAll(".scroll")];
    const dates = [...document.querySelectorAll('.chart text[y="98%"]')].map((each) => each.getBoundingClientRect());
    const shown = dates.filter((each) => each.width);
    const overprinted = shown.filter((each, index) => each.right > shown[index + 1]?.left);
    return [Math.max(...boxes.map((box) => box.scrollWidth - box.clientWidth)), overprinted.length];
}"""

PATIENCE_MS = 60_000

expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="session")
def _chromium():
    program = next(filter(None, map(shutil.which, PROGRAMS)), None)
    assert program, "Chromium is not on PATH. Run scripts/bootstrap."
    with sync_playwright() as playwright:
        loop = asyncio.get_running_loop()
        yield playwright.chromium.launch(executable_path=program, args=QUIET + LIGHT), loop
        asyncio._set_running_loop(loop)


@pytest.fixture(scope="module")
def chromium(_chromium):
    """Playwright marks its event loop as running in this thread. Other modules must find none running."""
    browser, loop = _chromium
    asyncio._set_running_loop(loop)
    yield browser
    for context in browser.contexts:
        context.close()
    asyncio._set_running_loop(None)


def new_browser(chromium, url, **options):
    """A browser with cookies of its own, whose tabs all allow for a loaded machine."""
    context = chromium.new_context(base_url=url, **options)
    context.set_default_timeout(PATIENCE_MS)
    return context


@pytest.fixture
def visit(site, chromium):
    """Signs a new browser in at a page. Any script error, breach of the policy or foreign request fails the test."""
    faults, contexts = [], []

    def open_page(path, token=None, url=None, **options):
        url = url or site.url
        context = new_browser(chromium, url, **options)
        contexts.append(context)
        context.on("weberror", lambda event: faults.append(event.error))
        context.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        context.on("request", lambda request: request.url.startswith(url) or faults.append(request.url))
        context.on("response", lambda answer: answer.status < 500 or faults.append(answer.url))
        context.on("dialog", lambda dialog: dialog.accept())
        # Without a tab, which saves loading a page.
        csrf_token = re.search('name="csrf_token" value="(.*?)"', context.request.get("/sign-in").text())[1]
        form = {"csrf_token": csrf_token, "token": token or site.admin_token}
        answer = context.request.post("/sign-in", form=form, max_redirects=0)
        assert answer.status == 303, answer.text()
        page = context.new_page()
        page.goto(path)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []


def next_page(page):
    """Waits, at the end of a `with` block, until the next page has loaded. Use it for every step that leaves a page.

    Playwright's `expect_navigation` returns too early: it takes the console's `history.replaceState` for the
    navigation, and the test then acts on a page that is still loading.
    """
    return page.expect_event("load")


def press(page, name, role="button"):
    with next_page(page):
        page.get_by_role(role, name=name, exact=isinstance(name, str)).first.click()


def follow(page, name):
    press(page, name, "link")


def renew(page):
    """Has the page fetch itself now, as it does when it comes back into view."""
    with page.expect_response(lambda answer: "x-renewal" in answer.request.headers):
        page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")


def first_finding(site, scan):
    return site.client().get(f"/v1/scans/{scan}/findings")["items"][0]["id"]


def states_of(site, scan):
    return {state: count for state, count in site.client().get(f"/v1/scans/{scan}")["states"].items() if count}
