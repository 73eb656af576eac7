"""OneLake's paths, in the forms in which the portal and the API give them."""

import re
from urllib.parse import unquote

_HOST = r"(?P<host>[\w.-]+)\.(?:dfs|blob)\.fabric\.microsoft\.com"
_FORMS = (rf"https://{_HOST}/(?P<workspace>[^/]+)", rf"abfss?://(?P<workspace>[^/@]+)@{_HOST}")
_PORTAL = r"https://(?:app\.fabric\.microsoft|app\.powerbi)\.com/groups/([^/]+)/lakehouses/([^/?#]+).*"
_GUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_IDS = "abfss://WORKSPACE_ID@onelake.dfs.fabric.microsoft.com/LAKEHOUSE_ID"


def onelake_url(path: str, folder: str) -> str:
    """As abfss://, down to `folder` at least. A path that is not OneLake's is left as it is."""
    if page := re.fullmatch(_PORTAL, path, re.IGNORECASE):  # From the browser's address bar.
        path = f"abfss://{page[1]}@onelake.dfs.fabric.microsoft.com/{page[2]}"
    matches = (re.fullmatch(rf"{form}/(?P<item>[^/]+)(?P<rest>/.*)?", path, re.IGNORECASE) for form in _FORMS)
    found = next(filter(None, matches), None)
    if found is None:
        return path
    workspace, item = found["workspace"], found["item"]
    if bool(_GUID.fullmatch(workspace)) != bool(_GUID.fullmatch(item)):
        raise ValueError(
            f"OneLake refuses a path that mixes a name with a GUID. Give both ids, as in {_IDS}/{folder}, "
            "or both names, with the item's as NAME.Lakehouse."
        )
    if " " in unquote(workspace):
        raise ValueError(f"A workspace's name cannot hold a space here. Give ids, as in {_IDS}/{folder}.")
    host = f"{found['host'].lower()}.dfs.fabric.microsoft.com"
    return f"abfss://{workspace}@{host}/{item}{found['rest'] or f'/{folder}'}"
