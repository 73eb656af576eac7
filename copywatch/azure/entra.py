"""The tokens that Azure's services take, and what Fabric asks of a tenant before it takes one."""

EVENT_GRID_SCOPE = "https://eventgrid.azure.net/.default"
FABRIC_SCOPE = "https://api.fabric.microsoft.com/.default"
KUSTO_SCOPE = "https://kusto.kusto.windows.net/.default"
LOG_ANALYTICS_SCOPE = "https://api.loganalytics.io/.default"
SQL_SCOPE = "https://database.windows.net/.default"
STORAGE_SCOPE = "https://storage.azure.com/.default"

FABRIC_API_SETTING = (
    "For a managed identity or service principal, the tenant setting "
    "'Service principals can call Fabric public APIs' must cover it."
)
ONELAKE_SETTING = (
    "The tenant setting 'Users can access data stored in OneLake with apps external to Fabric' must be on."
)
