from checks.findings import Kind, Severity
from checks.incidents import Resolution
from tests.support.alerts import START, at, clean, finding, play, seen, warning

TABLE = clean().subject


def reasons(*observations):
    return [alert.reason for alert in play(*((at(hours=n), o) for n, o in enumerate(observations)))]


def test_a_higher_count_earns_no_card():
    assert reasons(seen(finding()), seen(finding(count=15_000)), clean(), clean()) == ["opened", "recovered"]


def test_a_higher_severity_or_a_new_failing_kind_is_worse():
    steps = (warning(), finding(), warning(kind=Kind.TYPE_LOSSY), finding(kind=Kind.ROWS_STALE))
    assert reasons(*map(seen, steps)) == ["opened", "worse", "worse"]


def test_a_note_opens_nothing():
    assert reasons(seen(finding(severity=Severity.NOTE))) == []


def test_only_a_check_that_covers_the_finding_closes_it():
    assert reasons(seen(finding()), seen(covers=[Kind.FRESHNESS_BROKEN], subject=TABLE)) == ["opened"]


def test_an_older_clean_check_does_not_close_a_newer_finding():
    assert len(play((at(hours=1), seen(finding())), (START, clean()))) == 1


def test_an_expiry_sends_no_card():
    assert reasons(seen(warning()), seen(covers=Kind, subject=TABLE, resolution=Resolution.EXPIRED)) == [
        "opened"
    ]


def test_many_columns_of_one_kind_neither_hide_another_kind_nor_refill_the_timeline():
    wide = [finding(kind=Kind.VALUES_ALTERED, column=f"c{n}", summary=f"c{n} differs.") for n in range(60)]
    removed = finding(kind=Kind.COLUMN_REMOVED)
    _, worse = play((START, seen(*wide)), (at(hours=1), seen(*wide, removed)))
    assert [event.kind for event in worse.incident.timeline if event.at > START] == [Kind.COLUMN_REMOVED]
