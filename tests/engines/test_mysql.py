"""What is particular to MySQL and MariaDB, on real servers."""

import math
import random
import select
import socket
import struct
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from socketserver import BaseRequestHandler
from urllib.parse import quote

import pytest
import trustme
import yaml

from checks.columns import FIRST_TICK, SECOND, Family, to_ticks
from checks.findings import Unreadable
from checks.tables import KEY, Between, Buckets, Field, Form, IsTrue, Measure, View
from copywatch.engines.mysql.url import parsed
from tests.support.engines import MYSQLS
from tests.support.loopback import LoopbackServer
from tests.support.servers import MariaDbServer
from tests.support.watched import Watched, at, numbered, without

COUNT = Measure("count")
NOON = datetime(2026, 3, 1, 12)
# name: (type, stored, the type that a copy gives it, copied)
LANDED = {
    "huge": ("bigint unsigned", 2**64 - 1, "decimal(20,0)", 2**64 - 1),
    "big": ("int unsigned", 2**32 - 1, "bigint", 2**32 - 1),
    "filled": ("int(5) zerofill", 42, "decimal(20,0)", 42),
    "medium": ("mediumint", -(2**23), "int", -(2**23)),
    "flag": ("tinyint(1)", 1, "bool", True),
    "small": ("tinyint(1)", 7, "smallint", 7),
    "one_bit": ("bit(1)", 1, "bool", True),
    "bits": ("bit(12)", 2049, "bigint", 2049),
    "all_bits": ("bit(64)", 2**64 - 1, "decimal(20,0)", 2**64 - 1),
    "born": ("year", 1999, "int", 1999),
    "size": ("enum('s','it''s (5)')", "it's (5)", "text", "it's (5)"),
    "tags": ("set('a','b')", "b,a", "text", "a,b"),
    "doc": ("json", '{"a": [1, "é"]}', "text", '{"a": [1, "é"]}'),
    "western": ("varchar(9) character set latin1", "€ñ", "text", "€ñ"),
    "code": ("char(5)", "ab", "text", "ab"),
    "price": ("decimal(12,4)", Decimal("-100.5000"), "decimal(38,18)", Decimal("-100.5")),
    "ratio": ("float", 0.1, "real", 0.1),
    "never": ("date", "0000-00-00", "timestamp", datetime(1, 1, 1)),
    "instant": ("timestamp(3) NULL", NOON, "timestamptz", NOON.replace(tzinfo=UTC)),
    "clock": ("time(3)", "23:59:59.5", "text", "23:59:59.500"),
    "raw": ("varbinary(4)", b"\xff\0", "binary", b"\xff\0"),
}


@pytest.fixture(params=MYSQLS)
def engine(request, engines):
    return engines(request.param)


@pytest.fixture
def login(engine):
    """The URL of an account without rights."""
    password = "p@ss/wörd:#1"
    engine.execute(f"CREATE USER reader IDENTIFIED BY '{password}'")
    yield engine.server.url(engine.database, f"reader:{quote(password, safe='')}")
    engine.execute("DROP USER reader")


@pytest.fixture
def server_defaults(engine):
    """A server that is set up unlike ours in every way that bears on a query."""
    modes = "ANSI,NO_BACKSLASH_ESCAPES,PAD_CHAR_TO_FULL_LENGTH,TRADITIONAL,HIGH_NOT_PRECEDENCE"
    engine.execute(
        f"SET GLOBAL sql_mode = '{modes}', GLOBAL time_zone = '+05:30', GLOBAL sql_select_limit = 1"
    )
    yield
    engine.execute(
        "SET GLOBAL sql_mode = DEFAULT, GLOBAL time_zone = DEFAULT, GLOBAL sql_select_limit = DEFAULT"
    )


@pytest.fixture(params=["in the server", "streamed"])
def hashed(request, engine):
    """To take MD5 away, a relay misspells it. The server then answers as one that has no such function."""
    if request.param == "in the server":
        yield
        return

    class Relay(BaseRequestHandler):
        def handle(self):
            with suppress(OSError), socket.create_connection(("127.0.0.1", engine.server.port)) as server:
                while data := (ready := select.select([server, self.request], [], [])[0][0]).recv(1 << 20):
                    (self.request if ready is server else server).sendall(data.replace(b"MD5(", b"MD0("))

    with LoopbackServer(("127.0.0.1", 0), Relay) as relay:
        url = f"mysql://root@127.0.0.1:{relay.server_port}/{engine.database}?ssl-mode=disabled"
        engine.connection["url"] = url
        yield


def spelt(table, form, **options):
    return [row[KEY] for row in table.rows(View((Field(table.columns[0], form, **options),)), Buckets())]


@pytest.mark.parametrize("source", ["src", {"query": "SELECT * FROM \"src\" WHERE 'a' || '\\' = 'a\\'"}])
@pytest.mark.usefixtures("server_defaults", "hashed")
def test_every_type_equals_its_copy_and_a_change_in_any_is_found(engine, engines, cli, tmp_path, source):
    watched = Watched(tmp_path, cli, engine, engines("duckdb"))
    watched.table["source"] = source
    types, stored, copied_types, copied = zip(*LANDED.values(), strict=True)
    blanked = [(*copied[:place], None, *copied[place + 1 :]) for place in range(len(LANDED))]
    base = {"id": "int", "changed": "timestamp"}
    watched.fill(
        [(n, at(n), *stored) for n in range(len(LANDED) + 2)],
        [(n, at(n), *row) for n, row in enumerate([*blanked, copied, copied])],
        base | dict(zip(LANDED, types, strict=True)),
        base | dict(zip(LANDED, copied_types, strict=True)),
    )
    checked = watched.check("--values")
    assert checked.counts == {"values_altered": len(LANDED)}
    assert checked["values_altered"]["keys"] == [[n] for n in range(len(LANDED))]


def test_types_keep_their_ranges(engine, read):
    engine.write("t", {name: case[0] for name, case in LANDED.items()}, [])
    for table in (read(engine), read(engine, {"query": "SELECT * FROM t"})):
        kinds = {column.name: column.type for column in table.columns}
        assert [(kinds[name].bits, kinds[name].unsigned) for name in ("huge", "medium", "bits")] == [
            (64, True),
            (24, False),
            (12, True),
        ]
        assert kinds["flag"].family is kinds["one_bit"].family is Family.BOOLEAN
        assert (kinds["price"].precision, kinds["price"].scale, kinds["size"].length) == (12, 4, 8)
        assert (kinds["instant"].zoned, kinds["instant"].unit) == (True, SECOND // 1000)


def test_a_doubles_bits_are_exact(engine, read):
    rng = random.Random(1)
    powers = [2.0**power for power in (-1074, -1023, -1022, -1, 0, 1, 29, 52, 1023)]
    edges = [math.nextafter(power, to) for power in powers for to in (power, 0, math.inf)]
    numbers = [*edges, *(rng.uniform(-2, 2) * 2.0 ** rng.randrange(-1070, 1023) for _ in range(500))]
    engine.write("t", {"v": "double"}, [(number,) for number in numbers])
    assert spelt(read(engine), Form.FLOAT) == [struct.unpack(">q", struct.pack(">d", n))[0] for n in numbers]


def test_a_wall_clock_changes_on_the_second_without_the_servers_zone_tables(engine, read):
    change = datetime(2026, 10, 25, 1, tzinfo=UTC)
    engine.write("t", {"v": "timestamptz"}, [("2026-10-25 00:59:59.999999",), (change,), (None,)])
    assert spelt(read(engine), Form.INSTANT, zone="Europe/Berlin") == [
        to_ticks(change) + 7200 * SECOND - 10,
        to_ticks(change) + 3600 * SECOND,
        None,
    ]


def test_years_bits_and_zero_dates_are_bounded_as_numbers(engine, read):
    columns = {"y": "year", "b": "bit(1)", "d": "datetime NOT NULL"}
    engine.write("t", columns, [(1999, 1, "0000-00-00"), (2030, 0, NOON)])
    table = read(engine)
    year, bit, day = table.columns
    assert table.measure(
        Measure("count", where=(Between(Field(year, Form.INTEGER), above=26),)),
        Measure("count", where=(IsTrue(bit),)),
        Measure("max", Field(bit, Form.INTEGER)),
        Measure("min", Field(day, Form.INSTANT)),
    ) == (2, 1, 1, FIRST_TICK)


@pytest.mark.usefixtures("hashed")
def test_keys_that_a_collation_equates_stay_apart(watch, engine):
    watched = watch(engine.name, "duckdb")
    rows = [(key, at(0)) for key in ("e", "E", "é", "e ", "z")]
    columns = {"id": "varchar(5) character set latin1", "changed": "timestamp"}
    watched.fill(rows, [rows[0], rows[4], ("😀", at(0))], columns, columns | {"id": "text"})
    checked = watched.check()
    assert checked["rows_missing"]["keys"] == [["E"], ["e "], ["é"]]
    assert checked["rows_extra"]["keys"] == [["😀"]]


def test_a_function_cannot_write(engine, read):
    engine.write("t", {"k": "int"}, [(1,)])
    engine.write("log", {"k": "int"}, [])
    engine.execute("CREATE FUNCTION f() RETURNS int BEGIN INSERT INTO log VALUES (1); RETURN 1; END")
    with pytest.raises(Unreadable, match="read-only"):
        read(engine, where="f() = 1").measure(COUNT)
    assert engine.execute("SELECT * FROM log") == []


def test_a_views_clock_column_is_known_to_change(engine, read):
    engine.write("t", {"k": "int"}, [])
    engine.execute("CREATE VIEW v AS SELECT k, NOW() AS seen FROM t")
    assert read(engine, "v").changing_columns() == ["seen"]


def test_doctor_prints_grants_that_work_and_warns_of_the_right_to_write(
    engine, engines, cli, tmp_path, login
):
    watched = Watched(tmp_path, cli, engine, engines("duckdb"))
    watched.fill(numbered(3), without(numbered(3), 2))
    engine.write("other", {"k": "int"}, [])
    watched.config["connections"]["from"]["url"] = login

    def doctor():
        watched.path.write_text(yaml.safe_dump(watched.config))
        return cli("doctor", "--config", watched.path).stdout

    grant = f"GRANT SELECT ON `{engine.database}`.`src` TO `reader`@`%`;"
    assert grant in doctor()
    engine.execute("GRANT INSERT ON other TO reader")
    assert grant in doctor()
    engine.execute(grant)
    said = doctor()
    assert ("Read 1 table" in said, "GRANT" in said, "can write" in said) == (True, False, False)
    assert watched.check().counts == {"rows_missing": 1}
    engine.execute(f"GRANT DELETE ON {engine.database}.* TO reader")
    assert "can write" in doctor()


def test_a_wrong_password_is_not_repeated(engine, read, login):
    with pytest.raises(Unreadable, match="sign-in was refused") as failure:
        read(engine, url=login.replace("reader:", "reader:hunter2"))
    assert failure.value.connection == "db"
    assert "hunter2" not in failure.value.detail


def test_tls_is_taken_where_offered_and_verified_where_asked(read, tmp_path, mariadb):
    authority, files = trustme.CA(), {name: tmp_path / name for name in ("ca", "own")}
    authority.cert_pem.write_to_path(files["ca"])
    authority.issue_cert("db.example").private_key_and_cert_chain_pem.write_to_path(files["own"])
    tls = (f"--ssl-cert={files['own']}", f"--ssl-key={files['own']}", "--require-secure-transport")

    def count(server, options):
        return read({"type": "mysql", "url": server.url() + options}, {"query": "SELECT 1"}).measure(COUNT)

    with MariaDbServer(*tls) as server:
        for options in ("", "?ssl-mode=REQUIRED", f"?ssl_ca={files['ca']}"):
            assert count(server, options) == (1,)
        for options in (
            "?ssl-mode=verify_ca",
            f"?ssl-mode=verify_identity&ssl-ca={files['ca']}",
            "?ssl-ca=absent",
        ):
            with pytest.raises(Unreadable, match="TLS"):
                count(server, options)
    with pytest.raises(Unreadable, match="TLS"):
        count(mariadb, "?ssl-mode=required")


def test_azure_is_verified_by_default():
    assert parsed("db", "mariadb://u:p@shop.mysql.database.azure.com/d").tls()["ssl"].check_hostname


@pytest.mark.parametrize(
    "url",
    [
        "mysql://u:hunter2/x@127.0.0.1/d",
        "mysql://u:12#hunter2@127.0.0.1/d",
        "Server=127.0.0.1;Pwd=hunter2",
        "postgresql://u:hunter2@127.0.0.1/d",
        "mysql://u@127.0.0.1/d?password=hunter2",
        "mysql://u@127.0.0.1/d?ssl-mode=hunter2",
    ],
)
def test_a_mistyped_url_is_refused_without_being_quoted(url):
    with pytest.raises(Unreadable, match="`url`") as failure:
        parsed("db", url)
    assert "hunter2" not in repr(vars(failure.value))
