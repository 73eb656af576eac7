"""The work to measure, and the right answer to each."""

from dataclasses import dataclass, field, replace

from benchmarks.speed.data import Table


@dataclass(frozen=True)
class Scenario:
    name: str
    title: str
    sources: list[Table]
    copies: list[Table]
    findings: dict[str, int]  # Each kind, and its count.
    keys: list[int] = field(default_factory=list)  # The first of the first finding's, where they are n.
    differences: int | None = None  # The rows that reladiff should print. None leaves it out.
    delta: bool = False
    flags: tuple[str, ...] = ()
    earlier_check: bool = False  # A check three days before, untimed, has left its state.
    load: int = 0  # Rows that come to both sides after that check.
    back_fill: str | None = None  # The rows n that come to the source alone after it.
    sweep: bool = True  # As by default. Without it, only keys and watermarks are compared.
    datacompy: bool = False
    soda: bool = False
    streamed: bool = False  # The source is `type: sql`, and the floor a fetch with the bare driver.
    beside: "Scenario | None" = None  # Other work of copywatch's, timed in the same turns.
    turns: int = 3


def scenarios(rows: int) -> list[Scenario]:
    whole = Table("items", rows)
    five = Table("five", rows, without=f"n % {rows // 5} = 17")
    lost = [17 + step * (rows // 5) for step in range(5)]
    busy = Table("busy", rows, later="n % 100 = 50")
    # Where the row count has no factors but 2 and 5, this polynomial shuffles the rows, with no even stride.
    place = f"((n * n % {rows} * 1234570 + n * 2654435761 + {rows // 2}) % {rows})"
    scattered = Table(
        "scattered", rows, without=f"{place} < 14000", earlier=f"{place} BETWEEN 14000 AND 14099"
    )
    indexed = Table("indexed", rows, indexed=True)
    small = [Table(f"small_{number}", 10_000) for number in range(200)]
    large = Table("large", 10 * rows)
    missing = {"rows_missing": 5}

    lacking = Scenario("five", "5 rows missing", [whole], [five], missing, lost, sweep=False)
    waiting = replace(lacking, name="waiting", title="5 missing, 1% waiting", sources=[busy])
    values_to_delta = Scenario(
        "values-delta",
        "--values, 5 missing, to Delta",
        [whole],
        [five],
        missing,
        lost,
        delta=True,
        flags=("--values",),
    )

    def to_delta(scenario: Scenario) -> Scenario:
        return replace(
            scenario, name=f"{scenario.name}-delta", title=f"{scenario.title}, to Delta", delta=True
        )

    def keyed(name: str, title: str, key: str) -> Scenario:
        sides = (replace(table, name=name, key=key) for table in (whole, five))
        return Scenario(name, title, *([side] for side in sides), missing, sweep=False)

    def streamed(name: str, title: str, size: int) -> Scenario:
        source = Table(f"streamed_{size}", size)
        copy = replace(source, without=f"n % {size // 5} = 17")
        keys = [17 + step * (size // 5) for step in range(5)]
        return Scenario(name, title, [source], [copy], missing, keys, delta=True, sweep=False, streamed=True)

    def after_a_run(name: str, title: str, size: int, without: str = "false") -> Scenario:
        table = [Table(name.replace("-", "_"), size, without=without, indexed=True)]
        return Scenario(
            name, title, table, table, {}, delta=True, flags=("--recent",), earlier_check=True, load=5_000
        )

    def empty(name: str, title: str, source: Table) -> Scenario:
        copy = Table("nothing", 0)
        return Scenario(
            name, title, [source], [copy], {"rows_missing": source.rows}, [1, 2], earlier_check=True
        )

    return [
        replace(lacking, differences=5, datacompy=True),
        to_delta(lacking),
        waiting,
        to_delta(waiting),
        replace(lacking, name="sweep", title="5 missing, and a day's slice of values", sweep=True),
        Scenario(
            "scattered",
            "14,000 missing, 100 stale",
            [whole],
            [scattered],
            {"rows_missing": 14_000, "rows_stale": 100},
            sweep=False,
        ),
        keyed("guids", "5 missing, GUID key", "guid"),
        keyed("composite", "5 missing, composite key", "shop, line"),
        Scenario(
            "values",
            "--values, 5 rows altered",
            [whole],
            [Table("altered", rows, renamed=five.without)],
            {"values_altered": 5},
            lost,
            10,
            flags=("--values",),
        ),
        values_to_delta,
        Scenario(
            "keyless",
            "No key, 5 missing, to Delta",
            [replace(whole, name="keyless", keyless=True)],
            [five],
            missing,
            delta=True,
            beside=replace(values_to_delta, title="--values with a key"),
        ),
        Scenario(
            "repeat",
            "Repeat check",
            [indexed],
            [indexed],
            {},
            flags=("--recent",),
            earlier_check=True,
            load=5_000,
        ),
        after_a_run("run-delta", "After a clean run of 5,000 rows, to Delta", rows),
        replace(
            after_a_run("run-delta-large", "The same, with 10 times the rows", 10 * rows),
            beside=after_a_run("run-delta", "with a tenth of the rows", rows),
            turns=7,
        ),
        replace(
            after_a_run("back-fill", "5 rows back-filled, then --recent", rows, five.without),
            findings=missing,
            keys=lost,
            load=0,
            back_fill=five.without,
        ),
        Scenario("many", "200 tables of 10,000 rows", small, small, {}, soda=True),
        streamed("sql", "A fifth of the rows, through type: sql", rows // 5),
        replace(streamed("sql-large", "Twice the rows, through type: sql", 2 * rows), turns=1),
        empty("empty", "Empty destination", whole),
        Scenario(
            "large",
            "10 times the rows, 5 missing",
            [large],
            [replace(large, without=f"n % {2 * rows} = 17")],
            missing,
            sweep=False,
        ),
        empty("large-empty", "10 times the rows, empty destination", large),
    ]
