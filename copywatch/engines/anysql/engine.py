"""Any database with a SQLAlchemy URL."""

import re
from typing import TYPE_CHECKING
from urllib.parse import quote

from copywatch.config.connections import SqlConnection
from copywatch.engines.anysql.script import StandardScript
from copywatch.engines.anysql.traits import TRAITS
from copywatch.engines.anysql.vendors import vendor_of
from copywatch.engines.engine import LOGIN, Blank, Engine, server_url
from copywatch.engines.sql.script import Script
from copywatch.engines.sql.table import Reader

if TYPE_CHECKING:
    from checks.definitions.model import System

_LOGIN = "user:password@host"
_URLS = {
    "oracle|amazonrdsfororacle": f"oracle://{_LOGIN}:1521/?service_name=name",
    "snowflake|snowflakev2": "snowflake://user:password@account/database?warehouse=name",
    "db2|ibmdb2|ibmdb2database": f"db2://{_LOGIN}:50000/database",
    "saphana": f"hana://{_LOGIN}:30015",
    "teradata": f"teradatasql://{_LOGIN}",
    "amazonredshift": f"redshift+redshift_connector://{_LOGIN}:5439/database",
    "googlebigquery|googlebigqueryv2": "bigquery://project",
    "azuredatabricks|azuredatabricksdeltalake": "databricks://token:secret@host?http_path=path&catalog=name",
    "vertica": f"vertica+vertica_python://{_LOGIN}:5433/database",
    "greenplum": f"postgresql://{_LOGIN}:5432/database",
}
_URL_OF = {connector: url for connectors, url in _URLS.items() for connector in connectors.split("|")}


class AnySql(Engine[SqlConnection]):
    traits = TRAITS
    connectors = frozenset(_URL_OF)

    def connect(self, name: str, settings: SqlConnection) -> Reader:
        from copywatch.engines.anysql.reader import AnySqlReader

        return AnySqlReader(name, settings)

    def script(self, settings: SqlConnection) -> Script:
        return StandardScript(vendor_of(settings.url.get_secret_value()))

    def template(self, system: "System") -> list[Blank]:
        url = _URL_OF[system.kind.lower()]
        packages = vendor_of(url).packages
        install = f"; needs `pip install {packages}`" if packages else ""
        if known := _located(url.partition("://")[0], system):
            user, password = LOGIN
            return [
                Blank("url", known, ""),
                user,
                password._replace(wanted=f"the password{install and f' ({install[2:]})'}"),
            ]
        return [Blank("url", None, f"the SQLAlchemy URL ({url}{install})")]


def _located(scheme: str, system: "System") -> str | None:
    """The URL, without a login, where the Fabric connection's path holds all of it."""
    first, second, *_ = (*system.address, "", "")
    match scheme, re.fullmatch(r"(?://)?([\w.-]+(?::\d+)?)(?:/([\w.$#-]+))?", first):
        case "oracle", found if found and found[2]:
            return f"oracle://{found[1]}/?service_name={quote(found[2])}"
        case "snowflake", found if found and second and system.database:
            account = found[1].removesuffix(".snowflakecomputing.com")
            return (
                f"snowflake://{account}/{quote(system.database, safe='')}?warehouse={quote(second, safe='')}"
            )
        case "hana" | "teradatasql", found if found:
            return f"{scheme}://{found[1]}"
        case "oracle" | "snowflake" | "bigquery" | "databricks", _:
            return None
    return server_url(scheme, system)
