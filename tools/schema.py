"""Writes the config's JSON Schema, for editors. Run it with `make schema`."""

import ast
import inspect
import json
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

from copywatch.config.model import Config
from copywatch.config.values import Model

SCHEMA_FILE = Path(__file__).parents[1] / "copywatch" / "config" / "copywatch.schema.json"

_VARIABLE = {"type": "string", "pattern": r"\$\{"}
_NULL = {"type": "null"}
_ALSO_TEXT = ("TableRef", "FreshnessConfig")


def schema_text() -> str:
    schema = Config.model_json_schema()
    classes = {each.__name__: each for each in _subclasses(Model)}
    for model in (schema, *schema["$defs"].values()):
        title = model.pop("title", None)
        descriptions = _descriptions(classes[title]) if title in classes else {}
        for name, field in model.get("properties", {}).items():
            field |= {"description": descriptions[name]} if name in descriptions else {}
            model["properties"][name] = _field(
                name, field, optional=model is schema or name not in model.get("required", ())
            )
    for name in _ALSO_TEXT:
        schema["$defs"][name]["type"] = ["object", "string"]
    schema["properties"]["digest"]["anyOf"].append({"type": ["string", "boolean"]})
    schema["$defs"]["Write"]["enum"].append("upsert")
    heading = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "copywatch config"}
    return json.dumps(heading | schema | {"patternProperties": {"^x-": {}}}, indent=2) + "\n"


def _subclasses(model: type[Model]) -> Iterator[type[Model]]:
    for each in model.__subclasses__():
        yield from (each, *_subclasses(each))


def _descriptions(model: type[Model]) -> dict[str, str]:
    """The string under each field. Pydantic can read these, but then does so at every start."""
    found: dict[str, str | None] = {}
    for base in reversed(model.__mro__[: model.__mro__.index(Model)]):
        for field, after in pairwise([*ast.parse(inspect.getsource(base)).body[0].body, None]):
            if isinstance(field, ast.AnnAssign):
                is_text = isinstance(after, ast.Expr) and isinstance(after.value, ast.Constant)
                found[field.target.id] = inspect.cleandoc(after.value.value) if is_text else None
    return {field.alias or name: found[name] for name, field in model.model_fields.items() if found[name]}


def _field(name: str, field: dict[str, Any], optional: bool) -> dict[str, Any]:
    """Defaults are left out: pydantic spells them as the model holds them, not as people type them."""
    described = {"description": field.pop("description")} if "description" in field else {}
    field.pop("default", None)
    field.pop("title", None)
    forms = [field] if name == "type" else _forms(field)
    if optional and _NULL not in forms:
        forms.append(_NULL)
    return described | (forms[0] if len(forms) == 1 else {"anyOf": forms})


def _forms(node: dict[str, Any]) -> list[dict[str, Any]]:
    """Each way to write a value that the loader accepts."""
    node.pop("discriminator", None)
    if "anyOf" in node:
        return [form for option in node["anyOf"] for form in _forms(option)]
    if node.get("type") == "array":
        items = _forms(node["items"])
        return [node | {"items": items[0] if len(items) == 1 else {"anyOf": items}}, *items]
    if isinstance(node.get("additionalProperties"), dict):
        return [node | {"additionalProperties": {"anyOf": _forms(node["additionalProperties"])}}]
    if (
        node.get("type") in ("integer", "boolean")
        or {"enum", "pattern"} & set(node)
        or node.get("$ref", "").endswith("/Write")
    ):
        return [node, _VARIABLE]
    return [node]


if __name__ == "__main__":
    SCHEMA_FILE.write_text(schema_text(), encoding="utf-8", newline="\n")
