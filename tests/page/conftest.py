import shutil
from contextlib import closing

import pytest

from copywatch.config.loading import load_config
from copywatch.context import open_context
from copywatch.page.rendering import render_page
from copywatch.state.sqlite import SqliteStore
from tests.page.estates import NOW, shop
from tests.support.needs import need


@pytest.fixture
def store(tmp_path):
    with closing(SqliteStore(tmp_path / "state.db")) as opened:
        yield opened


@pytest.fixture(scope="session")
def shop_config(tmp_path_factory):
    return shop(tmp_path_factory.mktemp("shop"))


@pytest.fixture(scope="session")
def shop_page(shop_config):
    with open_context(load_config(shop_config), NOW) as context:
        return render_page(context)


@pytest.fixture(scope="module")
def chromium():
    from playwright.sync_api import sync_playwright

    need(shutil.which("chromium"), "chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium"),
            args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
        )


@pytest.fixture
def browse(chromium, tmp_path):
    """Opens HTML as a file. A script error, a blocked resource or any further request fails the test."""
    tabs, surprises = [], []

    def opened(html, fragment="", width=1100, **options):
        path = tmp_path / f"{len(tabs)}.html"
        path.write_text(html, encoding="utf-8")
        tab = chromium.new_page(viewport={"width": width, "height": 800}, **options)
        tabs.append(tab)
        for event in ("console", "pageerror", "dialog"):
            tab.on(event, lambda seen: surprises.append(seen))
        tab.on("request", lambda request: request.url.startswith(path.as_uri()) or surprises.append(request))
        tab.goto(path.as_uri() + fragment)
        return tab

    yield opened
    for tab in tabs:
        tab.close()
    assert surprises == []
