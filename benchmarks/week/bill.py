"""A month in Azure, from what the week counted. docs/operations.md explains each assumption."""

from math import ceil

from benchmarks.week.week import Invocation, Tally

# Seconds that the network adds, which loopback and a local disk do not.
STORE_CALL, STATEMENT, SESSION, RUN_POLL, LOG_PROBE = 0.01, 0.02, 0.3, 1.0, 0.03 / 16
# Bytes around each log line, and of the host's own lines about each invocation.
LINE_ENVELOPE, HOST_LINES = 1_000, 5_000
GIGABYTES = 2
DIGEST_RUNS = 24 * 30


def monthly_bill(tally: Tally) -> list[tuple[str, str, float]]:
    """Each item, its arithmetic, and its dollars."""
    scale = 30 * 24 / tally.size.hours
    runs = len(tally.invocations) * scale + DIGEST_RUNS
    seconds = sum(_billed(each, tally.size.tables) for each in tally.invocations) * scale + DIGEST_RUNS
    messages = sum(each.function == "work" for each in tally.invocations) * scale
    calls = sum(each.store_calls for each in tally.invocations) * scale
    logged = ((tally.log_bytes + tally.log_lines * LINE_ENVELOPE) * scale + runs * HOST_LINES) / 1e9
    polls = 30 * 86_400 / 60 * 2
    return [
        (
            "Compute",
            f"({seconds:,.0f} s x {GIGABYTES} GB - 100,000 free) x $0.000026",
            max(seconds * GIGABYTES - 100_000, 0) * 0.000026,
        ),
        ("Runs", f"({runs:,.0f} - 250,000 free) x $0.40 a million", max(runs - 250_000, 0) * 0.4 / 1e6),
        (
            "Queue",
            f"({messages:,.0f} messages x 3 calls + {polls:,.0f} idle polls) x $0.004 per 10,000",
            (messages * 3 + polls) * 0.004 / 1e4,
        ),
        ("State", f"{calls:,.0f} calls x $0.00036 per 10,000", calls * 0.00036 / 1e4),
        ("Logs", f"{logged:.3f} GB x $2.30", logged * 2.3),
        ("Alarms", "2 rules x $1.50", 3.0),
    ]


def _billed(run: Invocation, tables: int) -> float:
    seconds = run.seconds + run.store_calls * STORE_CALL + run.statements * STATEMENT + run.sessions * SESSION
    if run.function == "tick":
        seconds += RUN_POLL + tables * LOG_PROBE
    return max(ceil(seconds * 10) / 10, 1.0)
