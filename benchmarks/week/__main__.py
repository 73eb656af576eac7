"""python -m benchmarks.week [--tables 200] [--hours 168] … Exits 1 if a target is missed."""

import argparse
import sys
import tempfile
from dataclasses import asdict
from datetime import timedelta
from pathlib import Path

from benchmarks.week.bill import monthly_bill
from benchmarks.week.estate import Size
from benchmarks.week.week import Tally, Week
from tests.support.servers import PostgresServer

SOON, SOON_SHARE, LATEST, DOLLARS = timedelta(minutes=10), 0.95, timedelta(days=1), 10


def report(tally: Tally) -> bool:
    """Whether every target was met."""
    delays, days = tally.delays, tally.size.hours / 24
    soon, in_time = (sum(delay <= limit for delay in delays) for limit in (SOON, LATEST))
    print(f"{len(delays)} losses: {soon} paged within 10 minutes, {in_time} within a day")
    for loss in tally.losses:
        if not loss.paged_at or loss.paged_at - (loss.left_at or loss.paged_at) > SOON:
            print(f"  {loss.kind} in {loss.table.shape} {loss.table.name}: {loss.left_at} to {loss.paged_at}")
    print(f"{len(tally.false_pages)} false pages", *tally.false_pages, sep="\n  ")
    print(f"Warnings: {dict(tally.warnings)}. Harmless surprises: {dict(tally.surprises)}\n\nA day:")
    for function, name in (("tick", "ticks"), ("work", "messages")):
        own = [each for each in tally.invocations if each.function == function]
        seconds, calls = sum(each.seconds for each in own), sum(each.store_calls for each in own)
        print(f"  {len(own) / days:,.0f} {name}: {seconds / days:,.0f} s, {calls / days:,.0f} store calls")
    print("  checks:", ", ".join(f"{count / days:,.0f} {depth}" for depth, count in tally.depths.items()))
    print(f"  {tally.log_bytes / days:,.0f} log bytes in {tally.log_lines / days:,.0f} lines")
    for name, sessions in tally.sessions.items():
        print(f"  {sessions / days:,.0f} sessions on {name}")
    busy = {name: tally.busiest_day(name) for name in tally.busy}
    print("Busiest day:", "; ".join(f"{name} {share:.3%}" for name, share in busy.items()), end="\n\n")
    bill = monthly_bill(tally)
    total = sum(dollars for *_, dollars in bill)
    for item, arithmetic, dollars in (*bill, ("A month", "", total)):
        print(f"| {item} | {arithmetic} | ${dollars:.2f} |")
    is_prompt = soon >= SOON_SHARE * len(delays) and in_time == len(delays)
    is_in_budget = 100 * max(busy.values()) <= tally.size.budget
    return is_prompt and not tally.false_pages and is_in_budget and total < DOLLARS


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (asdict(Size()) | {"seed": 1}).items():
        parser.add_argument(f"--{name.replace('_', '-')}", type=type(default), default=default)
    given = vars(parser.parse_args())
    seed = given.pop("seed")
    with PostgresServer() as server, tempfile.TemporaryDirectory() as folder:
        week = Week(Path(folder), server.create_database(), Size(**given), seed)
        tally = week.run(lambda hour: print(f"Hour {hour}", end="\r", file=sys.stderr))
    return int(not report(tally))


if __name__ == "__main__":
    sys.exit(main())
