"""Real servers on free loopback ports, so that several test runs can go at once."""

import itertools
import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from tests.support.needs import NODE_MODULES, TOOLS, need

# Azurite's published development key.
_AZURITE_KEY = "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw=="


def free_ports(count):
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]


def _postgres_binaries():
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
    initdb = found[-1] if found else shutil.which("initdb")
    need(initdb, "PostgreSQL")
    return Path(initdb).parent


class PostgresServer:
    """Use as `with PostgresServer() as server`. `stop()` is a crash, and `start()` recovers from it."""

    def __init__(self):
        self._binaries = _postgres_binaries()
        self._numbers = itertools.count(1)
        # PostgreSQL refuses to run as root, and its own user cannot enter pytest's folders.
        self._user = "postgres" if os.geteuid() == 0 else None
        self._folder = Path(tempfile.mkdtemp(prefix="copywatch-postgres-"))
        [self.port] = free_ports(1)

    def __enter__(self):
        if self._user:
            shutil.chown(self._folder, self._user)
        self._run("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k '' -c fsync=off -c full_page_writes=off -c timezone=UTC"
        self._run("pg_ctl", "-o", options, "-l", "log", "-w", "start")

    def stop(self):
        if (self._folder / "data" / "postmaster.pid").exists():
            self._run("pg_ctl", "-m", "immediate", "-w", "stop")

    def dsn(self, database="postgres"):
        return f"postgresql://postgres@127.0.0.1:{self.port}/{database}"

    def create_database(self):
        import psycopg

        name = f"test_{next(self._numbers)}"
        with psycopg.connect(self.dsn(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.dsn(name)

    def _run(self, program, *arguments):
        command = [self._binaries / program, "-D", self._folder / "data", *arguments]
        done = subprocess.run(command, cwd=self._folder, user=self._user, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


class MySqlServer:
    """Use as `with MySqlServer() as server`. Its root has no password."""

    _options = ("--mysqlx=OFF", "--skip-log-bin")

    def __init__(self, *options):
        self._program = self._find()
        self._numbers = itertools.count(1)
        self._folder = Path(tempfile.mkdtemp(prefix="copywatch-mysql-"))
        [self.port] = free_ports(1)
        self._common = ["--no-defaults", f"--datadir={self._folder / 'data'}", "--innodb-doublewrite=0"]
        self._common += ["--user=root"] * (os.geteuid() == 0)
        self._options += options

    def __enter__(self):
        done = subprocess.run(self._initialiser(), capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        address = ["--bind-address=127.0.0.1", f"--port={self.port}", f"--socket={self._folder / 'socket'}"]
        quick = ["--innodb-flush-log-at-trx-commit=0", "--performance-schema=OFF"]
        log = self._folder / "log"
        command = [self._program, *self._common, *address, *quick, f"--log-error={log}", *self._options]
        self._process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        deadline = time.monotonic() + 120
        while not _listening(self.port):
            if self._process.poll() is not None or time.monotonic() > deadline:
                said = log.read_text()
                self.__exit__()
                raise RuntimeError(f"{self._program} did not start.\n{said}")
            time.sleep(0.05)
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
        shutil.rmtree(self._folder)

    def url(self, database="mysql", login="root"):
        return f"mysql://{login}@127.0.0.1:{self.port}/{database}"

    def connect(self, database=None):
        import pymysql

        return pymysql.connect(
            host="127.0.0.1",
            port=self.port,
            user="root",
            database=database,
            autocommit=True,
            ssl_disabled=True,
        )

    def create_database(self):
        name = f"test_{next(self._numbers)}"
        with self.connect() as connection:
            connection.query(f"CREATE DATABASE {name} CHARACTER SET utf8mb4")
        return name

    def _find(self):
        program = TOOLS / "mysql" / "bin" / "mysqld"
        need(program.exists(), "MySQL")
        return program

    def _initialiser(self):
        return [self._program, *self._common, "--initialize-insecure"]


class MariaDbServer(MySqlServer):
    _options = ()

    def _find(self):
        program = shutil.which("mariadbd") or shutil.which("/usr/sbin/mariadbd")
        need(program, "MariaDB")
        return program

    def _initialiser(self):
        return [
            "mariadb-install-db",
            *self._common,
            "--auth-root-authentication-method=normal",
            "--skip-test-db",
        ]


class Azurite:
    """Blob, queue and table storage, held in memory."""

    def __init__(self):
        self._program = NODE_MODULES / ".bin" / "azurite"
        need(self._program.exists() and shutil.which("node"), "Azurite")
        self.ports = dict(zip(("blob", "queue", "table"), free_ports(3), strict=True))

    @property
    def connection_string(self):
        endpoints = "".join(
            f"{service.title()}Endpoint=http://127.0.0.1:{port}/devstoreaccount1;"
            for service, port in self.ports.items()
        )
        account = f"AccountName=devstoreaccount1;AccountKey={_AZURITE_KEY}"
        return f"DefaultEndpointsProtocol=http;{account};{endpoints}"

    def __enter__(self):
        command = [self._program, "--disableTelemetry", "--inMemoryPersistence", "--skipApiVersionCheck"]
        for service, port in self.ports.items():
            command += [f"--{service}Host", "127.0.0.1", f"--{service}Port", str(port)]
        self._process = subprocess.Popen(
            [*command, "--silent"], cwd=tempfile.gettempdir(), stdout=subprocess.DEVNULL
        )
        deadline = time.monotonic() + 120
        while not all(map(_listening, self.ports.values())):
            if self._process.poll() is not None or time.monotonic() > deadline:
                self.__exit__()
                raise RuntimeError("Azurite did not start.")
            time.sleep(0.1)
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()


def _listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
