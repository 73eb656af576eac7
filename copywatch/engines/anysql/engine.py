"""Any database with a SQLAlchemy URL."""

from typing import TYPE_CHECKING

from copywatch.config.connections import SqlConnection
from copywatch.engines.anysql.script import StandardScript
from copywatch.engines.anysql.traits import TRAITS
from copywatch.engines.anysql.vendors import vendor_of
from copywatch.engines.engine import Blank, Engine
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
        return [Blank("url", None, f"the SQLAlchemy URL ({url}{install})")]
