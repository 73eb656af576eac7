"""Sakila and Chinook at work in PostgreSQL, and nightly jobs that copy them in every write mode."""

import csv
import gzip
import json
from dataclasses import dataclass
from datetime import timedelta

from deltalake import DeltaTable


@dataclass(frozen=True)
class Table:
    file: str
    write: str
    watermark: str | None = None
    only_to: str | None = None  # Each destination gets one of the two kinds of Append.


TABLES = {
    "rental": Table("sakila/rental.csv.gz", "merge", "last_update"),
    "payment": Table("sakila/payment.csv", "append", "payment_id", only_to="dw"),
    "customer": Table("sakila/customer.csv", "scd2", "last_update"),
    "track": Table("chinook/Track.csv", "overwrite"),
    "invoice": Table("chinook/Invoice.csv", "append", only_to="lake"),
}
_SPELLINGS = {
    "integer": "int",
    "character varying": "varchar",
    "numeric": "decimal",
    " without time zone": "",
}


class Shops:
    """The source. Each table's key is its first column."""

    def __init__(self, engine, samples):
        self.engine, self.columns = engine, {}
        for name, table in TABLES.items():
            path = samples / table.file
            with path.with_name("columns.tsv").open() as lines:
                declared = [
                    row for row in csv.DictReader(lines, delimiter="\t") if row["table"].lower() == name
                ]
            self.columns[name] = {row["postgres_column"]: _type(row["postgres_type"]) for row in declared}
            with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as lines:
                rows = [[cell or None for cell in row] for row in csv.reader(lines)][1:]
            engine.write(name, self.columns[name], rows, [f"{name}_id"])

    def rent(self, count, at):
        self.engine.execute(
            f"INSERT INTO rental SELECT last + n, '{at}', n, n, NULL, 1, '{at}' "
            f"FROM generate_series(1, {count}) AS n, (SELECT max(rental_id) AS last FROM rental) AS ids"
        )

    def trade(self, day, at):
        self.rent(20, at)
        self.engine.execute(f"""
            UPDATE rental SET return_date = '{at}', last_update = '{at}' WHERE rental_id % 900 = {day};
            INSERT INTO payment SELECT (SELECT max(payment_id) FROM payment) + n, n, 1, n, 2.99, '{at}'
                FROM generate_series(1, 20) AS n;
            UPDATE customer SET active = 1 - active, last_update = '{at}' WHERE customer_id = {day + 10};
            UPDATE track SET unit_price = unit_price + 0.1 WHERE track_id % 700 = {day};
            INSERT INTO invoice (invoice_id, customer_id, invoice_date, total)
                SELECT max(invoice_id) + 1, 1, '{at}', 1.98 FROM invoice""")


def _type(declared):
    declared = declared.lower()
    for long, short in _SPELLINGS.items():
        declared = declared.replace(long, short)
    return declared


class NightlyJob:
    def __init__(self, shop, connection, shops, destination, run_file):
        self.name, self._connection = f"{shop}_to_{connection}", connection
        self._shops, self._to, self._run_file = shops, destination, run_file
        self._tables = {
            name: table
            for name, table in TABLES.items()
            if table.file.startswith(shop) and table.only_to in (None, connection)
        }
        self._marks, self._created = {}, set()

    @property
    def config(self):
        tables = [
            {"source": name, "destination": name, "write": table.write}
            | ({"watermark": table.watermark} if table.watermark else {})
            for name, table in self._tables.items()
        ]
        return {"name": self.name, "source": "shops", "destination": self._connection, "tables": tables}

    def run(self, at, status="succeeded", only=None, meanwhile=None):
        """`only` has, for a table, the condition that a green run's rows must meet to be written."""
        batches = {name: self._read(name, (only or {}).get(name, "true")) for name in self._tables}
        self._log(at, "running")
        if status == "succeeded":
            for name in batches:
                if self._tables[name].write == "overwrite" and name in self._created:
                    self.delete(name, "true")
            if meanwhile:
                for name, rows in batches.items():
                    self._write(name, rows[1::2])
                meanwhile()
            for name, rows in batches.items():
                self._write(name, rows[::2] if meanwhile else rows)
        self._log(at, status, ended_at=(at + timedelta(minutes=20)).isoformat())

    def back_fill(self, name, where):
        self._write(name, self._shops.engine.execute(f"SELECT * FROM {name} WHERE {where}"))

    def delete(self, name, where):
        if self._to.name == "delta":
            DeltaTable(self._to.folder(name)).delete(where)
        else:
            self._to.execute(f"DELETE FROM {name} WHERE {where}")

    def _read(self, name, where):
        if name in self._marks:
            where += f" AND {self._tables[name].watermark} > '{self._marks[name]}'"
        return self._shops.engine.execute(f"SELECT * FROM {name} WHERE {where} ORDER BY 1")

    def _write(self, name, rows):
        table, columns = self._tables[name], self._shops.columns[name]
        if not rows:
            return
        if table.watermark:
            highest = max(row[list(columns).index(table.watermark)] for row in rows)
            self._marks[name] = max(self._marks.get(name, highest), highest)
        if table.write == "scd2":
            columns, rows = columns | {"copyjob_is_current": "boolean"}, [(*row, True) for row in rows]
        if name not in self._created:
            self._created.add(name)
            self._to.write(name, columns, rows)
            return
        same_key = f"{name}_id IN ({', '.join(str(row[0]) for row in rows)})"
        if table.write == "merge":
            self.delete(name, same_key)
        elif table.write == "scd2" and self._to.name == "delta":
            DeltaTable(self._to.folder(name)).update({"copyjob_is_current": "false"}, predicate=same_key)
        elif table.write == "scd2":
            self._to.execute(f"UPDATE {name} SET copyjob_is_current = false WHERE {same_key}")
        self._to.append(name, columns, rows)

    def _log(self, at, status, **fields):
        run = {"job": self.name, "run_id": f"{at:%m%d}", "status": status, "started_at": at.isoformat()}
        with self._run_file.open("a") as file:
            print(json.dumps(run | fields), file=file)
