"""The roles that it takes to read a remote lake."""

from collections.abc import Sequence

from checks.findings import Unreadable
from copywatch.azure.entra import FABRIC_API_SETTING, ONELAKE_SETTING, STORAGE_SCOPE
from copywatch.azure.identity import identity
from copywatch.base.trials import TrialResult, failed
from copywatch.config.connections import DeltaConnection, FilesConnection
from copywatch.engines.access import Access, TableTrial
from copywatch.engines.sql.table import Reader


class RemoteLakeAccess(Access):
    def __init__(self, name: str, config: DeltaConnection | FilesConnection) -> None:
        super().__init__(name)
        self._config = config

    def signed_in(self, reader: Reader) -> str:
        return f"{self._config.type.capitalize()}, in remote storage."

    def shut_out(self, failure: Unreadable, targets: Sequence[TableTrial]) -> TrialResult:
        said = f"{failure.cause} {failure.detail}".lower()
        if any(word in said for word in ("forbidden", "unauthorized", "privileges", "valid authentication")):
            failure = Unreadable(failure.cause, self._role(), detail=failure.detail)
        return failed(self.subject, failure)

    def refused(self, failure: Unreadable, target: TableTrial) -> list[TrialResult]:
        return [self.shut_out(failure, [target])]

    def _role(self) -> str:
        if self._config.storage_options:
            return "Check that the credential in `storage_options` is current, and may list and read there."
        who = identity(STORAGE_SCOPE).described
        if ".fabric.microsoft.com" not in self._config.path.lower():
            return f"Give {who} the Storage Blob Data Reader role on the container."
        return (
            f"Give {who} the lakehouse's ReadAll permission, under Manage permissions: Viewer alone cannot "
            f"read OneLake. {ONELAKE_SETTING} {FABRIC_API_SETTING}"
        )
