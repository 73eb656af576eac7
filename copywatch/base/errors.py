"""Errors that a user can act on."""


class UsageError(Exception):
    """Bad config, input or arguments. The message names the file, the place and the fix. Exit status 2."""


class StateError(Exception):
    """The state store cannot be read or written. Exit status 3."""
