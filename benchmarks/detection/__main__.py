"""Prints how well copywatch detects. Exits with 1 if a check said anything that it should not."""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median

from benchmarks.detection.cancelling import TRICKS, collisions, hashings
from benchmarks.detection.chart import chart
from benchmarks.detection.plan import HOUR
from benchmarks.detection.rivals import RIVALS
from benchmarks.detection.scoring import COPYWATCH, Score, play
from tests.support.servers import PostgresServer


def outcomes(score: Score, method: str, *histories: bool) -> list[int]:
    names = ("found", "not found", "false alarm", "quiet")
    return [sum(score.methods[method, known, name] for known in histories) for name in names]


def print_histories(score: Score) -> None:
    print(*(f"{count:8,}  {name}" for name, count in score.counts.most_common()), sep="\n")
    print(f"\n{'Hours to the page':45}{'median':>14}{'worst':>14}")
    for place, since in enumerate(("since the loss arose", "since it could be seen"), 1):
        for known, label in ((True, "with run history"), (False, "without")):
            if hours := [delay[place] / HOUR for delay in score.delays if delay[0] is known]:
                print(f"{since:28}{label:17}{median(hours):14.1f}{max(hours):14.1f}")
    print(f"\n{'':45}{'loss found':>14}{'false alarm':>14}")
    for method in (COPYWATCH, *RIVALS):
        for known, label in ((True, "with run history"), (False, "without")):
            found, missed, false, quiet = outcomes(score, method, known)
            losses, alarms = f"{found} of {found + missed}", f"{false} of {false + quiet}"
            print(f"{method:28}{label:17}{losses:>14}{alarms:>14}")
    print(
        f"\n{len(score.errors)} errors",
        *(f"{s}, seed {n}: {text}" for s, n, text in sorted(score.errors)),
        sep="\n",
    )


def draw(score: Score, path: Path) -> None:
    counts = {
        f"{COPYWATCH}, with run history": outcomes(score, COPYWATCH, True),
        f"{COPYWATCH}, without": outcomes(score, COPYWATCH, False),
        **{rival: outcomes(score, rival, True, False) for rival in RIVALS},
    }
    shares = {name: (a / max(a + b, 1), c / max(c + d, 1)) for name, (a, b, c, d) in counts.items()}
    path.write_text(chart(shares), encoding="utf-8")


def print_collisions(trials: int) -> None:
    with PostgresServer() as server, hashings(server.dsn()) as hashes:
        print(f"\n{'Equal digests':32}" + "".join(f"{name:>22}" for name in hashes))
        for name, trick in TRICKS.items():
            counts = (collisions(hashing, trick, trials, seeds=5) for hashing in hashes.values())
            print(f"{name:32}" + "".join(f"{f'{equal:,} of {made:,}':>22}" for made, equal in counts))


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.detection", description=__doc__)
    parser.add_argument("--histories", type=int, default=2_000)
    parser.add_argument("--first", type=int, default=0, metavar="SEED", help="that of the first history")
    parser.add_argument("--trials", type=int, default=10_000, help="for each trick, layout and seed")
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--chart", type=Path, help="an SVG file to write")
    parser.add_argument("--tell", type=int, metavar="SEED", help="print one history, event by event")
    options = parser.parse_args()
    if options.tell is not None:
        return int(bool(play([options.tell], print).errors))
    every = range(options.first, options.first + options.histories)
    seeds = [every[first :: options.workers] for first in range(options.workers)]
    with ProcessPoolExecutor(options.workers) as pool:
        score = sum(pool.map(play, seeds), Score())
    print_histories(score)
    if options.chart:
        draw(score, options.chart)
    if options.trials:
        print_collisions(options.trials)
    return int(bool(score.errors))


if __name__ == "__main__":
    sys.exit(main())
