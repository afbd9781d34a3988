"""Fixtures that open a page in each browser that is installed. Firefox needs the locked release of Playwright."""

import shutil
from contextlib import ExitStack

import pytest

from support import thorough

CHROMIUM_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
DESKTOP, PHONE = {"width": 1360, "height": 900}, {"width": 390, "height": 844}

in_firefox_too = pytest.mark.parametrize("browser", ["chromium", "firefox"])  # Even without EVOFUSE_THOROUGH.


@pytest.fixture(params=["chromium", pytest.param("firefox", marks=thorough)])
def browser(request):
    return request.param


@pytest.fixture(scope="module")
def new_page():
    """Starts each browser once. Playwright's event loop is in the way of other modules, so it ends with this one."""
    started = {}

    def launch(name, **options):
        if not (path := shutil.which(name) or shutil.which(f"{name}-esr")):
            pytest.skip(f"there is no {name}")
        return held.enter_context(getattr(playwright, name).launch(executable_path=path, **options))

    def in_chromium(phone, dark):
        if "chromium" not in started:
            started["chromium"] = launch("chromium", args=CHROMIUM_FLAGS)
        scheme = "dark" if dark else "light"
        return started["chromium"].new_page(viewport=PHONE if phone else DESKTOP, has_touch=phone, color_scheme=scheme)

    def in_firefox(phone, dark):
        """The system's Firefox, over WebDriver BiDi, takes its colour scheme only at its start."""
        if (key := ("firefox", dark)) not in started:
            preferences = {"layout.css.prefers-color-scheme.content-override": 0 if dark else 1}
            started[key] = launch("firefox", channel="moz-firefox", firefox_user_prefs=preferences)
        return started[key].new_page(viewport=PHONE if phone else DESKTOP)

    with ExitStack() as held:
        playwright = held.enter_context(pytest.importorskip("playwright.sync_api").sync_playwright())
        yield lambda name, phone, dark: {"chromium": in_chromium, "firefox": in_firefox}[name](phone, dark)


@pytest.fixture
def visit(browser, new_page):
    """Opens a page, and afterwards checks that it neither complained nor asked for anything."""
    pages, trouble = [], []

    def open_page(path, phone=False, dark=False):
        pages.append(page := new_page(browser, phone, dark))
        page.set_default_timeout(60_000)
        page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(error))
        own = ("data:", "blob:", path.as_uri())
        page.on("request", lambda request: request.url.startswith(own) or trouble.append(request.url))
        page.goto(path.as_uri())
        page.locator(".plot:not(:has(svg))").first.wait_for(state="detached")
        return page

    yield open_page
    for page in pages:
        page.close()
    assert not trouble
