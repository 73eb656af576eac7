"""The page for a period, and the detail of one table or incident."""

import re
from dataclasses import replace
from datetime import timedelta
from html import unescape

import pytest

from checks.findings import Kind
from checks.incidents import Resolution
from checks.runs import Run, RunStatus
from copywatch.base.errors import UsageError
from copywatch.base.standing import Standing
from copywatch.page.past import KIND_NAMES
from copywatch.page.rendering import render_page
from copywatch.page.request import PageRequest
from copywatch.page.status import Status
from copywatch.page.strips import strip
from copywatch.page.view import build_page
from copywatch.state.run_counts import RunCounts, run_counts_key
from copywatch.status.history import period_of
from tests.page.estates import HOUR, NOW, charted, ended, job, proved, recorded, watching
from tests.support.alerts import finding, seen

DAY = timedelta(days=1)


@pytest.fixture
def context(store):
    context = watching(store, job("crm_to_lake", ["dim_customer", "dim_address"]), job("erp", ["ledger"]))
    proved(context)
    return context


def asking(**query):
    return PageRequest.from_query({name.removesuffix("_"): value for name, value in query.items()})


def words(context, request=None):
    body = render_page(context, request).partition("</head>")[2].partition("<script>")[0]
    return " ".join(unescape(re.sub("<[^>]+>", " ", body)).split())


def test_a_table_has_its_days_and_its_share_of_contract_met(context):
    recorded(context, "erp", "ledger", "whole", "lost", "lost", "", "whole")
    week = asking(from_="2026-03-14", to="2026-03-18")
    assert "2 days whole, 1 day not known, 2 days not whole: 2026-03-15 to 2026-03-16." in words(
        context, week
    )
    assert "contract met 87.5%" in words(context, week)
    assert "contract met 100%" in words(context, asking(from_="2026-03-18"))


def test_one_bad_day_in_400_shows_and_does_not_round_away(context):
    recorded(context, "erp", "ledger", *["whole"] * 398, "lost")
    assert "contract met 99.9%" in words(context, asking(from_="2025-02-13"))
    days = strip((Standing.WHOLE,) * 399 + (Standing.LOST,), period_of("2025-02-13", None, NOW))
    assert days.svg.endswith('<path class="day-lost" d="M397 6h3"/></svg>')


def test_a_resolved_incident_tells_all_that_it_held_and_how_it_ended(context):
    ended(context, finding(count=9002), finding(count=2), finding(kind=Kind.ROWS_STALE, count=5))
    ended(context, finding(table="dim_address"), resolution=Resolution.ACCEPTED)
    text = words(context)
    assert (
        "Mended crm_to_lake / dim_customer lasted 2 h, until 2026-03-18 23:10 UTC "
        "Had missing rows and stale rows: 9,002 rows at worst. As last seen"
    ) in text
    assert (
        "Accepted 2026-03-18 21:10 UTC , for 2 h. Had missing rows: 14,000 rows at worst. Accepted, with no"
        in text
    )


def test_every_kind_and_ending_has_its_words():
    assert set(KIND_NAMES) == set(Kind)
    assert {ending.name for ending in Resolution} <= set(Status.__members__)


def test_an_incident_is_on_the_pages_of_its_period_and_can_be_asked_for_from_any(context):
    old = ended(context, finding(), ago=200 * DAY)
    context.state.incidents.history.discard(old, context.state.incidents.find(old))
    anchor = f'id="incident-{old}"'
    assert anchor not in render_page(context)
    assert render_page(context, asking(from_="2025-08-01", to="2025-08-31")).count(anchor) == 1
    assert render_page(context, asking(incident=old)).count(anchor) == 1


def test_jobs_are_ranked_by_failures_and_then_retries(store):
    counts = {"steady": (9, 0, 0), "retrying": (9, 0, 7), "failing": (9, 2, 0), "both": (9, 2, 1)}
    context = watching(store, *(job(name, [name]) for name in counts))
    for name, own in counts.items():
        context.state.run_counts.put(run_counts_key(name), RunCounts({"2026-03-10": own}))
    assert "Job Failed Retried Runs both 2 1 9 failing 2 0 9 retrying 0 7 9 Times" in words(context)
    assert build_page(context, asking(from_="2026-03-11")).flaky == []


def test_charts_mark_the_failed_runs_of_the_table_and_of_its_whole_job_in_the_period(context):
    charted(context)
    runs = [
        Run(
            job="crm_to_lake",
            run_id=f"f{ago}",
            table=table,
            status=RunStatus.FAILED,
            started_at=NOW - ago * HOUR,
        )
        for table, ago in (("dim_customer", 2), (None, 48), ("dim_address", 4))
    ]
    context.state.histories.update("crm_to_lake", lambda history: history.with_runs("file", runs))

    def crosses(**period):
        (table,) = build_page(context, asking(table="dim_customer", **period)).jobs[0].tables
        return [x for x, _, shape in table.charts[0].marks if shape == "failed"]

    assert (crosses(), crosses(from_="2026-03-18")) == ([12.5, 62.5], [50])


def test_any_tables_detail_is_reached_by_its_link(store):
    context = watching(store, job("a&b", [f"t {n}#" for n in range(40)]))
    proved(context)
    charted(context)
    recorded(context, "a&b", "t 39#", "lost", "whole")
    assert not build_page(context).jobs[0].tables[39].charts
    assert 'href="?from=2026-03-10&amp;job=a%26b&amp;table=t+39%23"' in render_page(
        context, asking(from_="2026-03-10")
    )
    text = words(context, asking(job="a&b", table="t 39#"))
    assert "All is well with t 39#." in text
    assert "Rows in each run" in text
    assert (
        "2026-03-17 not whole broken for 6 h 1,200 0.84 s 0.31 s 2026-03-16 not known, back to 2026-02-18"
        in text
    )


def test_an_incidents_own_page_leads_with_it(context):
    for table in ("dim_customer", "dim_address"):
        context.observe(seen(finding(table=table)))
    wanted = context.state.incidents.open()[-1]
    page = build_page(context, asking(incident=wanted.id))
    assert [story.incident for story in page.open] == [wanted]
    assert page.headline == f"{wanted.subject.table} is failing."


@pytest.mark.parametrize("what", ["job", "table", "incident"])
def test_a_detail_that_does_not_exist_is_not_called_well(context, what):
    assert build_page(context, asking(**{what: "nope"})).headline == f"That {what} is not known."
    with pytest.raises(UsageError, match="nope"):
        build_page(context, replace(asking(**{what: "nope"}), served=False))


@pytest.mark.parametrize("query", [{"from": "March"}, {"from": "2026-03-02", "to": "2026-03-01"}])
def test_a_bad_period_is_refused(query):
    with pytest.raises(UsageError):
        PageRequest.from_query(query)
