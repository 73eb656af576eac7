"""The little that SQLAlchemy does not even out. A database that is not listed gets the defaults."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Vendor:
    product: str = "standard SQL"
    syntax: str = ""  # As sqlglot names it.
    driver: str | None = None  # For a URL that names none.
    packages: str | None = None
    sign_in_timeout: str | None = None  # The driver's argument.
    statement_timeout: str | None = None  # Likewise.
    session: tuple[str, ...] = ()  # Run once. {seconds} and {milliseconds} are the timeout.
    read_only: str | None = None  # Begins each transaction.
    # By the name that SQLAlchemy gives a type, where that misleads. {} is its size in brackets.
    types: dict[str, str] = field(default_factory=dict)
    type_codes: dict[int, str] = field(default_factory=dict)  # For a query's columns, where values mislead.
    quotes: str = '""'
    enforces_keys: bool = False  # Warehouses declare keys that they do not keep unique.


_MYSQL_TYPES = {"FLOAT": "real", "TIMESTAMP": "timestamptz{}", "DATETIME": "timestamp{}", "CHAR": "varchar{}"}
_MYSQL = Vendor(
    product="MySQL",
    enforces_keys=True,
    syntax="mysql",
    driver="pymysql",
    sign_in_timeout="connect_timeout",
    session=(
        "SET time_zone = '+00:00'",
        # Each of the two servers takes the other's setting for a comment.
        "SET lock_wait_timeout = {seconds} /*M! , max_statement_time = {seconds} */"
        " /*!50708 , max_execution_time = {milliseconds} */",
    ),
    read_only="START TRANSACTION READ ONLY",
    types=_MYSQL_TYPES,
    type_codes={4: "real", 7: "timestamptz", 12: "timestamp", 246: "decimal"},
    quotes="``",
)
_VENDORS = {
    "postgresql": Vendor(
        product="PostgreSQL",
        enforces_keys=True,
        syntax="postgres",
        driver="psycopg",
        sign_in_timeout="connect_timeout",
        session=(
            "SET TimeZone = 'UTC'",
            "SET statement_timeout = {milliseconds}",
            "SET extra_float_digits = 3",
            "SET cursor_tuple_fraction = 1",
        ),
        read_only="SET TRANSACTION READ ONLY",
    ),
    "mysql": _MYSQL,
    "mariadb": _MYSQL,
    "sqlite": Vendor(product="SQLite", enforces_keys=True, syntax="sqlite"),
    "oracle": Vendor(
        product="Oracle",
        enforces_keys=True,
        syntax="oracle",
        driver="oracledb",
        packages="oracledb",
        session=("ALTER SESSION SET TIME_ZONE = '+00:00'",),
        read_only="SET TRANSACTION READ ONLY",
        types={"DATE": "timestamp(0)", "INTEGER": "number(38,0)", "FLOAT": "number", "REAL": "number"}
        | {"DOUBLE_PRECISION": "number"},
    ),
    "snowflake": Vendor(
        product="Snowflake",
        syntax="snowflake",
        packages="snowflake-sqlalchemy",
        sign_in_timeout="login_timeout",
        statement_timeout="network_timeout",
        types={"REAL": "double"},
        type_codes={0: "number", 2: "varchar", 6: "timestamptz", 7: "timestamptz", 8: "timestamp"},
    ),
    "db2": Vendor(product="Db2", enforces_keys=True, packages="ibm-db-sa"),
    "ibm_db_sa": Vendor(product="Db2", enforces_keys=True, packages="ibm-db-sa"),
    "hana": Vendor(product="SAP HANA", enforces_keys=True, packages="sqlalchemy-hana hdbcli"),
    "mssql": Vendor(syntax="tsql"),
    "redshift": Vendor(syntax="redshift", packages="sqlalchemy-redshift redshift-connector"),
    "bigquery": Vendor(syntax="bigquery", packages="sqlalchemy-bigquery", quotes="``"),
    "databricks": Vendor(syntax="databricks", packages="databricks-sqlalchemy", quotes="``"),
    "teradatasql": Vendor(syntax="teradata", packages="teradatasqlalchemy"),
    "vertica": Vendor(packages="sqlalchemy-vertica-python"),
}


def vendor_of(url: str) -> Vendor:
    return _VENDORS.get(backend_of(url), Vendor())


def backend_of(url: str) -> str:
    backend = url.partition(":")[0].partition("+")[0].strip().lower()
    return "postgresql" if backend == "postgres" else backend
