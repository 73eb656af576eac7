import re
from dataclasses import replace
from datetime import timedelta
from urllib.parse import parse_qsl, urlsplit

import pytest

from checks.findings import Kind, Unreadable
from checks.incidents import Scope, Subject
from copywatch.page.rendering import render_page
from copywatch.page.request import PageRequest
from copywatch.state.catalogue import State
from copywatch.state.mutes import Mute
from tests.page.estates import HOUR, NOW, crowded, ended, job, proved, recorded, watching
from tests.support.alerts import finding, seen

UNFOLD = "document.querySelectorAll('details').forEach(fold => fold.open = true)"
OVERFLOW = "document.documentElement.scrollWidth - innerWidth"
HOSTILE = "\"'></svg></title><img src=x onerror=alert(1)><script>alert(1)</script>{{7*7}}&amp;" + "w" * 40


@pytest.fixture
def hostile_page(store):
    context = watching(store, job(HOSTILE, [HOSTILE, "txt\u202eexe"], owner=HOSTILE))
    proved(context)
    evidence = {
        "key": [HOSTILE],
        "key_range": [[1], [HOSTILE]],
        "by_key": [[HOSTILE, 1], [2, 2]],
        "partition_rows": [9, 1],
    }
    texts = dict.fromkeys(("job", "table", "column", "run_id", "summary", "cause"), HOSTILE)
    context.observe(seen(finding(**texts, advice=f"`{HOSTILE}`", keys=((HOSTILE,),), evidence=evidence)))
    State(store).mutes.add(Mute(HOSTILE, None, NOW + HOUR, HOSTILE))
    return render_page(context)


def test_hostile_names_stay_text_in_html_attributes_and_svg(browse, hostile_page):
    tab = browse(hostile_page, width=360, bypass_csp=True)  # Escaping must hold without the policy.
    tab.evaluate(UNFOLD)
    assert (tab.locator("img, [onerror]").count(), tab.locator("script").count()) == (0, 1)
    assert tab.locator(".name").all_text_contents() == [HOSTILE, HOSTILE, r"txt\u202eexe"]
    assert tab.locator(".incident h3").text_content() == HOSTILE
    assert HOSTILE in tab.locator(".chart").first.get_attribute("aria-label")
    assert HOSTILE[:16] in tab.locator(".chart text").all_text_contents()
    assert tab.evaluate(OVERFLOW) <= 0


def test_links_hold_no_name_or_key(browse, hostile_page):
    links = browse(hostile_page).evaluate("[...document.links].map(link => link.getAttribute('href'))")
    assert links
    assert all(re.fullmatch(r"#(open|jobs|incident-[0-9a-f]{8})", link) for link in links)


def test_a_phone_needs_no_sideways_scrolling_and_axis_labels_do_not_collide(browse, shop_page):
    tab = browse(shop_page, width=360)
    tab.evaluate(UNFOLD)
    assert tab.evaluate(OVERFLOW) <= 0
    gaps = tab.evaluate("""[...document.querySelectorAll('.chart')].map(chart => {
        const ends = [...chart.querySelectorAll('text')].slice(-2);
        const [left, right] = ends.map(text => text.getBoundingClientRect());
        return right.left - left.right})""")
    assert min(gaps) > 4


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_all_text_has_enough_contrast(browse, shop_page, scheme):
    tab = browse(shop_page, color_scheme=scheme)
    lowest, paper = tab.evaluate("""() => {
        const light = colour => colour.match(/\\d+/g).slice(0, 3).map(c => ((c / 255 + .055) / 1.055) ** 2.4)
            .reduce((sum, c, i) => sum + c * [.2126, .7152, .0722][i], .05);
        const behind = e => { const colour = getComputedStyle(e).backgroundColor;
            return colour.startsWith('rgba') ? behind(e.parentElement) : light(colour) };
        const ratios = [...document.body.querySelectorAll('*')]
            .map(e => light(getComputedStyle(e).color) / behind(e));
        return [Math.min(...ratios.map(ratio => Math.max(ratio, 1 / ratio))), behind(document.body)] }""")
    assert lowest >= 4.5
    assert (paper < 0.5) == (scheme == "dark")


@pytest.mark.parametrize("scripts", [True, False])
def test_a_cards_link_unfolds_its_incident_even_once_resolved(browse, shop_page, scripts):
    resolved = re.findall(r'id="(incident-\w+)"', shop_page)[-1]
    assert not browse(shop_page, java_script_enabled=scripts).locator(f"#{resolved}").is_visible()
    tab = browse(shop_page, f"#{resolved}", java_script_enabled=scripts)
    tab.locator(f"#{resolved}").wait_for(timeout=5000)
    assert "Recovered." in tab.locator(f"#{resolved}").inner_text()
    assert 0 <= tab.locator(".incident.resolved > summary").bounding_box()["y"] < 800


def test_a_link_to_an_incident_that_the_page_lacks_is_not_met_with_all_is_well(browse, store):
    context = watching(store, job("j", ["t"]))
    proved(context)
    header = browse(render_page(context), "#incident-00000000").inner_text("header")
    assert "It may have opened after this page was saved" in header
    assert "All is well" not in header


def test_the_keyboard_goes_down_the_page_and_unfolds_it(browse, shop_page):
    tab = browse(shop_page)
    stops = []
    for _ in range(tab.locator("a:visible, summary:visible, input:visible").count()):
        tab.keyboard.press("Tab")
        stops.append(
            tab.evaluate("""() => { const e = document.activeElement;
                return [e.getBoundingClientRect().top + scrollY, getComputedStyle(e).outlineStyle] }""")
        )
    assert stops == sorted(stops)
    assert {outline for _, outline in stops} == {"solid"}
    tab.keyboard.press("Enter")
    assert tab.locator(".incident.resolved .timeline").is_visible()


def test_every_chart_has_a_title_axes_and_a_text_alternative(browse, shop_page):
    tab = browse(shop_page, java_script_enabled=False)
    titles = [
        re.sub("( expected)?( failed)?$", "", text) for text in tab.locator("figcaption").all_text_contents()
    ]
    assert set(titles) == {
        "Where the rows lie, by watermark (as stored)",
        "Where the rows lie, by id",
        "Rows in each partition of tenant",
        "Duration of each partition",
        "Rows in each run",
        "Duration of each run",
    }
    for title, chart in zip(titles, tab.locator(".chart[role=img]").all(), strict=True):
        assert re.fullmatch(rf"{re.escape(title)}\. .*\d.*\.", chart.get_attribute("aria-label"))
        assert chart.locator("text").count() == 5


def test_each_status_has_its_own_shape_and_a_word(browse, shop_page):
    tab = browse(shop_page)
    shapes = tab.evaluate("[...document.querySelectorAll('symbol')].map(shape => shape.innerHTML)")
    assert len(shapes) == len(set(shapes))
    assert all(word.strip() for word in tab.locator(".badge").all_text_contents())
    assert tab.locator(".badge").count() == tab.locator(".badge use").count()


def test_a_copy_that_was_left_open_says_that_it_is_old(browse, shop_page):
    tab = browse(shop_page)
    tab.clock.install(time=NOW)
    tab.reload()
    assert not tab.locator("#aged").is_visible()
    tab.clock.fast_forward("01:02:00")
    assert tab.locator("#aged").is_visible()


def test_two_thousand_tables_fold_filter_and_stay_small(browse, store):
    context = crowded(store)
    html = render_page(context)
    assert len(html.encode()) < 2_000_000
    last = context.state.incidents.open()[-1].id
    tab = browse(html, f"#incident-{last}")
    assert tab.locator(f"#incident-{last} .timeline").is_visible()
    showing = "[...document.querySelectorAll('.table')].filter(t => t.checkVisibility()).length"
    assert (tab.locator(".table").count(), tab.evaluate(showing)) == (2000, 15)
    for words, found in (("TABLE_39_49", 1), ("failing job_19", 3), ("", 15)):
        tab.fill("#filter", words)
        assert tab.evaluate(showing) == found


def test_sql_that_quotes_with_backticks_is_left_whole(browse, store):
    context = watching(store, job("crm_to_lake", ["dim_customer"]))
    sql = "pmod(xxhash64(`a`, `b`, `c`), 8)"
    skew = finding(kind=Kind.PARTITION_SKEW, advice=f"Run `copywatch check`, or use {sql}.")
    replace(context, now=NOW - timedelta(minutes=1)).observe(seen(skew))
    assert (
        f"Run copywatch check, or use {sql}."
        in browse(render_page(context)).locator("dd").all_text_contents()
    )


def test_ids_are_unique_and_every_link_and_shape_finds_its_own(browse, shop_page):
    tab = browse(shop_page)
    ids = tab.locator("[id]").evaluate_all("all => all.map(each => each.id)")
    links = tab.locator("[href^='#']").evaluate_all("all => all.map(each => each.getAttribute('href'))")
    assert len(ids) == len(set(ids))
    assert {link[1:] for link in links} <= set(ids)
    tab.get_by_role("link", name="Resolved").click()
    assert tab.locator("h2:target").is_visible()


def test_among_many_incidents_an_acknowledged_one_keeps_all_and_a_dead_connection_leads(browse, store):
    context = watching(store, job("crm_to_lake", [f"t{n}" for n in range(30)]))
    for table in context.config.jobs[0].tables:
        context.observe(seen(finding(table=table.name)))
    dead = Unreadable("The login has expired.", connection="crm").finding()
    context.observe(seen(dead, subject=Subject(Scope.CONNECTION, connection="crm")))
    taken = context.state.incidents.open()[0]
    context.state.incidents.acknowledge(taken, NOW)
    tab = browse(render_page(context))
    assert "The login has expired." in tab.locator(".incident").first.inner_text()
    tab.evaluate(f"location.hash = 'incident-{taken.id}'")
    story = tab.locator(f"#incident-{taken.id}")
    story.wait_for()
    assert all(part in story.inner_text() for part in ("key-17", "Back-fill these rows.", "Acknowledged"))


@pytest.mark.parametrize("scripts", [True, False])
def test_on_a_phone_a_long_name_leaves_a_linked_incidents_status_in_sight(browse, store, scripts):
    names = [f"{n}_{'long_name_' * 12}" for n in range(5)]
    context = watching(store, job("j" * 100, names))
    for name in names:
        context.observe(seen(finding(job="j" * 100, table=name)))
    anchor = f"#incident-{context.state.incidents.open()[1].id}"
    tab = browse(render_page(context), anchor, width=320, java_script_enabled=scripts)
    assert 0 <= tab.locator(f".incident:has({anchor}) .badge").first.bounding_box()["y"] < 60


def test_the_filter_finds_sources_statuses_and_past_incidents_and_outlasts_back(browse, store):
    crm = job("crm", ["bookings", "ledger", "visits"])
    crm["tables"][1]["source"] = "dbo.GL_ENTRY"
    context = watching(store, crm)
    proved(context)
    context.observe(seen(finding(job="crm", table="bookings")))
    ended(context, finding(job="crm", table="ledger"))
    context.state.mutes.add(Mute("crm", "visits", NOW + HOUR, "reload"))
    tab = browse(render_page(context))

    def found():
        return tab.locator(".table:visible .name, .about:visible b").all_text_contents()

    for typed, expected in {
        "ok": ["ledger", "visits"],
        "book": ["crm / bookings", "bookings"],
        "muted": ["visits"],
        "mended": ["crm / ledger"],
        "gl_entry": ["ledger", "crm / ledger"],
    }.items():
        tab.fill("#filter", typed)
        assert found() == expected
    tab.goto("about:blank")
    tab.go_back()
    assert (tab.input_value("#filter"), found()) == ("gl_entry", expected)
    tab.evaluate(f"location.hash = 'incident-{context.state.incidents.open()[0].id}'")
    tab.locator(".incident.failing").wait_for()
    tab.go_back()
    tab.locator(".incident.failing").wait_for(state="hidden")


def test_each_standing_in_a_strip_has_a_shape_of_its_own(browse, store):
    context = watching(store, job("j", ["t"]))
    recorded(context, "j", "t", "whole", "waiting", "accepted", "counted", "lost")
    shapes = (
        browse(render_page(context))
        .locator(".table .strip path")
        .evaluate_all(
            "all => all.map(p => [p.getBBox().y, p.getBBox().height, getComputedStyle(p).strokeWidth].join())"
        )
    )
    assert len(set(shapes)) == 6


def test_served_the_form_chooses_a_period_and_a_link_newer_than_the_page_fetches_its_incident(
    chromium, store
):
    context = watching(store, job("crm_to_lake", ["dim_customer"]))
    proved(context)
    recorded(context, "crm_to_lake", "dim_customer", "lost", "whole")

    def answer(route):
        request = PageRequest.from_query(dict(parse_qsl(urlsplit(route.request.url).query)))
        route.fulfill(body=render_page(context, request), content_type="text/html")

    with chromium.new_page() as tab:
        tab.route("**/*", answer)
        tab.goto("http://127.0.0.1/api/status")
        tab.fill("[name=from]", "2026-03-18")
        tab.get_by_role("button", name="Show").click()
        tab.get_by_role("img", name="1 day whole, 1 day not known.").wait_for()
        context.observe(seen(finding()))
        tab.evaluate(f"location.hash = 'incident-{context.state.incidents.open()[0].id}'")
        tab.get_by_text("dim_customer is failing.").wait_for()
        tab.evaluate("location.hash = 'incident-00000000'")
        tab.get_by_text("That incident is not known.").wait_for()
