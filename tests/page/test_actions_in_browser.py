"""On-call work from a phone, under `serve` and through the Function route."""

import getpass
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from uuid import uuid4

import pytest
import requests
from playwright.sync_api import expect

from copywatch.config.loading import load_config
from copywatch.context import open_context
from tests.page.hosts import ON_CALL, functions_host, served, signed_in, write_config
from tests.support.waiting import until

expect.set_options(timeout=30_000)


@dataclass
class Host:
    url: str
    config: Path
    user: str
    headers: dict

    def incident(self):
        with open_context(load_config(self.config)) as context:
            book = context.state.incidents
            return next(iter(book.open() or book.resolved()), None)

    def lines(self, start):
        return [event.text for event in self.incident().timeline if event.text.startswith(start)]


@pytest.fixture(params=["serve", "function"])
def host(request, tmp_path, monkeypatch):
    if request.param == "serve":
        config = write_config(tmp_path)
        running, user, headers = served(config), getpass.getuser(), {}
    else:
        secret = request.getfixturevalue("azurite")
        state = {"type": "azure_tables", "connection_string": secret, "table": f"t{uuid4().hex}"}
        config = write_config(tmp_path, state=state)
        monkeypatch.setenv("COPYWATCH_CONFIG", str(config))
        monkeypatch.setenv("AzureWebJobsStorage", secret)
        monkeypatch.setenv("WEBSITE_AUTH_ENABLED", "True")
        monkeypatch.setenv("COPYWATCH_ALLOWED_USERS", ON_CALL)
        running, user, headers = functions_host(), "on-call@example.com", signed_in()
    with running as url:
        host = Host(url, config, user, headers)
        until(host.incident)
        yield host


@pytest.fixture
def phone(chromium, host):
    options = {
        "viewport": {"width": 390, "height": 800},
        "permissions": ["clipboard-read", "clipboard-write"],
    }
    with closing(chromium.new_context(extra_http_headers=host.headers, **options)) as context:
        tab, faults = context.new_page(), []
        tab.on("pageerror", lambda error: faults.append(error))
        tab.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
        yield tab
    assert faults == []


def press(tab, name):
    tab.get_by_role("button", name=name, exact=True).first.click()


def fill(tab, action, reason, span):
    terms = tab.locator(".incident .terms", has_text=f"{action}…").first
    terms.locator("summary").click()
    terms.get_by_label("Reason").fill(reason)
    terms.locator("select").select_option(span)
    assert tab.evaluate("document.documentElement.scrollWidth") <= 390
    return terms.get_by_role("button", name=action, exact=True)


def strangers_change_nothing(tab, host):
    """A form on another origin, and in Azure someone else from the tenant."""
    form = f"""<form method=post action="{host.url}"><input name=incident value={host.incident().id}>
        <button name=action value=acknowledge>Go</button></form>"""
    tab.route("http://127.0.0.1:9001/", lambda route: route.fulfill(body=form, content_type="text/html"))
    tab.goto("http://127.0.0.1:9001/")
    press(tab, "Go")
    expect(tab.locator("body")).to_contain_text("came from another site")
    if host.headers:
        tab.context.set_extra_http_headers(signed_in("0a1b2c3d-0000-4000-8000-000000000002", "x@example.com"))
        assert tab.goto(host.url).status == 403
        assert "orders" not in tab.content()
        assert tab.request.post(host.url, form={"action": "check", "job": "crm"}).status == 403
        tab.context.set_extra_http_headers(host.headers)
    assert host.incident().state == "open"


def test_a_night_on_call(phone, host):
    strangers_change_nothing(phone, host)
    today = datetime.now(UTC).date()
    period = f"?from={today - timedelta(days=6)}&to={today}"
    phone.goto(host.url)
    phone.get_by_label("From", exact=True).fill(str(today - timedelta(days=6)))
    press(phone, "Show")
    phone.wait_for_url(f"**{period}*")
    expect(phone.get_by_label("To", exact=True)).to_have_value(str(today))
    expect(phone.locator(".strip:not(.swatch)").first).to_have_attribute("viewBox", "0 0 7 12")
    timeline = phone.locator(".timeline").first
    press(phone, "Acknowledge")
    expect(timeline).to_contain_text(f"Acknowledged by {host.user}.")
    assert period in phone.url

    mute = fill(phone, "Mute", "<b>Reloading</b>", "12h")
    fields = mute.evaluate("button => Object.fromEntries(new FormData(button.form, button))")
    with ThreadPoolExecutor(2) as fingers:  # A browser may swallow the second tap, so both are sent as well.
        taps = [fingers.submit(requests.post, host.url, fields, headers=host.headers) for _ in range(2)]
    assert [tap.result().status_code for tap in taps] == [200, 200]
    mute.dblclick()
    expect(timeline).to_contain_text("<b>Reloading</b>")
    assert len(host.lines(f"Muted by {host.user} until")) == 1
    press(phone, "Lift the mute")
    expect(timeline).to_contain_text(f"The mute was lifted by {host.user}.")

    press(phone, "Repair plan")
    statement = phone.locator(".statement", has_text="SELECT").first
    statement.get_by_role("button").click()
    expect(statement.get_by_role("button")).to_have_text("Copied")
    assert phone.evaluate("navigator.clipboard.readText()") == statement.locator("pre").text_content()
    assert phone.evaluate("document.documentElement.scrollWidth") <= 390
    phone.get_by_role("link", name="Back to the status page").click()
    expect(phone.get_by_role("link", name="Repair plan: done")).to_be_visible()

    fill(phone, "Accept", "Test orders", "30d").dblclick()
    expect(phone.locator(".output")).to_contain_text("Accepted rows_missing: 2 rows.")
    phone.reload()
    expect(phone.locator(".output")).to_contain_text("Closed incident")
    [ending] = host.lines("Accepted by")
    assert re.fullmatch(rf"Accepted by {host.user} until .*: Test orders", ending)
    assert host.lines("A repair plan") == [f"A repair plan was asked for by {host.user}."]
