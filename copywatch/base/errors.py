"""Errors that a user can act on."""


class UsageError(Exception):
    """Bad config, input or arguments. The message names the file, the place and the fix. Exit status 2."""


class StateError(Exception):
    """The state store cannot be read or written. Exit status 3."""


class BadRecord(StateError):
    """One record is damaged or too large. The rest of the state can be used."""

    def __init__(self, cause: str, advice: str) -> None:
        super().__init__(f"{cause} {advice}")
        self.cause = cause
        self.advice = advice


class ActionRefused(UsageError):
    """An action was refused. The message names no flag or button: the CLI and the page add their own."""


class AlreadyResolved(ActionRefused):
    def __init__(self, incident: str) -> None:
        super().__init__(f"Incident {incident} is resolved.")


class AboutConnection(ActionRefused):
    """The action applies to jobs and tables only."""


class ReasonMissing(ActionRefused):
    """The action must say why."""


class BadTerms(ActionRefused):
    """Its reason, its end or its place cannot be taken."""


class NoKeys(ActionRefused):
    """The incident has no rows whose keys could be listed."""


class NoKeyColumn(ActionRefused):
    """The table is compared by count."""
