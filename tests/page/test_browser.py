import re
from dataclasses import replace
from datetime import timedelta

import pytest

from checks.findings import Kind
from copywatch.page.rendering import render_page
from copywatch.state.catalogue import State
from copywatch.state.mutes import Mute
from tests.page.estates import HOUR, NOW, crowded, job, proved, watching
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


def test_a_link_to_an_incident_that_is_gone_says_so(browse, shop_page):
    assert browse(shop_page, "#incident-00000000").locator("#gone").is_visible()


def test_the_keyboard_goes_down_the_page_and_unfolds_it(browse, shop_page):
    tab = browse(shop_page)
    stops = []
    for _ in range(tab.locator("a:visible, summary:visible").count()):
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
    titles = [text.removesuffix(" expected") for text in tab.locator("figcaption").all_text_contents()]
    assert set(titles) == {
        "Where the rows lie, by watermark",
        "Where the rows lie, by id",
        "Rows in each partition of tenant",
        "Duration of each partition",
        "Rows in each run",
        "Duration of each run",
    }
    for title, chart in zip(titles, tab.locator(".chart[role=img]").all(), strict=True):
        assert re.fullmatch(rf"{title}\. .*\d.*\.", chart.get_attribute("aria-label"))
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
    assert len(html.encode()) < 1_500_000
    last = context.state.incidents.open()[-1].id
    tab = browse(html, f"#incident-{last}")
    assert tab.locator(f".brief#incident-{last}").is_visible()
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
