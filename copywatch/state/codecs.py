"""Reads and writes a record's JSON, with pydantic's core.

`TypeAdapter` gives the same results, but takes a tenth of a command's start-up to study the records' fields
for options that none of them uses.
"""

from collections import Counter
from dataclasses import MISSING, Field, fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, NamedTuple, get_args, get_origin, get_type_hints

from pydantic import TypeAdapter
from pydantic_core import CoreSchema, SchemaSerializer, SchemaValidator
from pydantic_core import core_schema as core


class Codec(NamedTuple):
    reader: SchemaValidator
    writer: SchemaSerializer


@cache
def codec(shape: Any) -> Codec:
    schema = _schema(shape)
    return Codec(SchemaValidator(schema), SchemaSerializer(schema))


@cache
def _schema(shape: Any) -> CoreSchema:
    if is_dataclass(shape):
        return _dataclass(shape)
    if hasattr(shape, "_fields"):
        return _named_tuple(shape)
    origin, parts = get_origin(shape), get_args(shape)
    if origin is UnionType:
        choices = [_schema(part) for part in parts if part is not NoneType]
        one = choices[0] if len(choices) == 1 else core.union_schema([*choices])
        return core.nullable_schema(one) if NoneType in parts else one
    if origin is tuple and parts[-1] is ...:
        return core.tuple_schema([_schema(parts[0])], variadic_item_index=0)
    if origin is tuple:
        return core.tuple_schema([_schema(part) for part in parts])
    if origin is list:
        return core.list_schema(_schema(parts[0]))
    if origin is frozenset:
        return core.frozenset_schema(_schema(parts[0]))
    if origin is dict:
        return core.dict_schema(_schema(parts[0]), _schema(parts[1]))
    if origin is Counter:
        return core.no_info_after_validator_function(
            Counter, core.dict_schema(_schema(parts[0]), _schema(int))
        )
    return TypeAdapter(shape).core_schema


def _dataclass(shape: Any) -> CoreSchema:
    hints = get_type_hints(shape)
    own = [
        core.dataclass_field(each.name, _with_default(_schema(hints[each.name]), each))
        for each in fields(shape)
    ]
    return core.dataclass_schema(
        shape,
        core.dataclass_args_schema(shape.__name__, own),
        [each["name"] for each in own],
        post_init=hasattr(shape, "__post_init__"),
        slots=hasattr(shape, "__slots__"),
    )


def _with_default(schema: CoreSchema, field: Field[Any]) -> CoreSchema:
    if field.default_factory is not MISSING:
        return core.with_default_schema(schema, default_factory=field.default_factory)
    return schema if field.default is MISSING else core.with_default_schema(schema, default=field.default)


def _named_tuple(shape: Any) -> CoreSchema:
    hints, defaults = get_type_hints(shape), shape._field_defaults
    schemas = {name: _schema(hints[name]) for name in shape._fields}
    schemas |= {name: core.with_default_schema(schemas[name], default=to) for name, to in defaults.items()}
    return core.call_schema(
        core.arguments_schema([core.arguments_parameter(*each) for each in schemas.items()]), shape
    )
