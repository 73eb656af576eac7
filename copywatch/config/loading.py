"""Reads the config file, or says everything that is wrong with it."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from checks.wording import suggestion
from copywatch.base.errors import UsageError
from copywatch.config.document import LARGEST_FILE, Mapping, Sequence, parse
from copywatch.config.fitting import Fitter
from copywatch.config.mistakes import REPORTED, Keys, Mistakes
from copywatch.config.model import Config
from copywatch.config.references import link
from copywatch.config.services import STATUS_URL_SETTING
from copywatch.config.variables import Variables

if TYPE_CHECKING:
    from pydantic_core import ErrorDetails

_A_SECTION = "This must be a section of `key: value` pairs."
_A_LIST = "This must be a list, as in [a, b]."
_PLAINLY = {
    "model_type": _A_SECTION,
    "model_attributes_type": _A_SECTION,
    "dict_type": _A_SECTION,
    "tuple_type": _A_LIST,
    "frozen_set_type": _A_LIST,
    "string_type": "This must be one value, not a list or a section. Put text that holds brackets in quotes.",
    "path_type": "This must be one path, not a list or a section.",
    "string_too_short": "This is empty. Give a value, or remove the key.",
    "bool_parsing": "This must be true or false.",
    "int_parsing": "This must be a whole number.",
    "date_from_datetime_parsing": "This must be a date, written as 2026-12-24.",
    "date_from_datetime_inexact": "This must be a date, written as 2026-12-24.",
}


def config_path() -> Path:
    return Path(os.environ.get("COPYWATCH_CONFIG") or "copywatch.yaml")


def load_config(path: Path | None = None, *, all_set: bool = False) -> Config:
    """Unless `all_set` is asked for, a `Remote` section that lacks a variable is only marked."""
    path = path or config_path()
    mistakes = Mistakes(path)
    variables = Variables(mistakes)
    parsed = parse(read_config(path), mistakes)
    if not isinstance(parsed, Mapping):
        mistakes.stop(
            1, "The config needs `connections` and `jobs`. `copywatch init` writes one from exports."
        )
    root = Fitter(mistakes, variables).section(parsed, Config)
    link(root, mistakes, variables)
    try:
        config = Config.model_validate(root, context={"folder": path.absolute().parent, "file": path})
    except ValidationError as refusal:
        for error in refusal.errors(include_url=False):
            if not _already_reported(error["input"]):
                keys, line = _place(root, error["loc"])
                if not keys and error["loc"] == ("status_url",):
                    keys = (STATUS_URL_SETTING,)
                mistakes.add(line, keys, variables.hide(_explained(error), keys))
    for unset in variables.unset if all_set or mistakes else ():
        mistakes.add(*unset)
    mistakes.raise_any()
    for line, keys, problem in variables.unset:
        section = getattr(config, str(keys[0]))
        remote = section if keys[0] == "events" else section[keys[1]]
        remote.mark_unset(mistakes.worded(line, keys, problem))
    return config


def read_config(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(LARGEST_FILE + 1)
    except OSError as error:
        raise UsageError(
            f"The config {path.absolute()} cannot be read: {error.strerror}. Name the file with --config or "
            "COPYWATCH_CONFIG, or write one with `copywatch init`."
        ) from None
    if len(data) > LARGEST_FILE:
        raise UsageError(f"The config {path} is over the limit of {LARGEST_FILE:,} bytes. Split it.")
    return data


def _already_reported(value: Any) -> bool:
    return value is REPORTED or (isinstance(value, list) and REPORTED in value)


def _place(node: Any, location: Keys) -> tuple[Keys, int]:
    """The part of pydantic's location that is in the file. It also holds union tags and absent keys."""
    keys: Keys = ()
    line = 1
    for part in location:
        in_list = isinstance(node, Sequence) and isinstance(part, int) and part < len(node)
        if in_list or (isinstance(node, Mapping) and part in node):
            keys, line, node = (*keys, part), node.lines[part], node[part]
    return keys, line


def _explained(error: "ErrorDetails") -> str:
    kind, context = error["type"], error.get("ctx", {})
    if kind == "missing":
        return f"`{error['loc'][-1]}` is missing. Add it."
    if kind == "value_error":
        return str(context["error"])
    if kind in ("enum", "literal_error"):
        if not isinstance(error["input"], str):
            return _PLAINLY["string_type"]
        valid = re.findall(r"'([^']*)'", context["expected"])
        return f"'{error['input']}' is not a known value. {suggestion(error['input'], valid)}"
    return _PLAINLY.get(kind) or re.sub(r"^(Input|String|Value) should", "This must", error["msg"]) + "."
