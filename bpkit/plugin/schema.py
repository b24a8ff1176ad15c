"""The JSON Schema of an attrs class, from its annotations and `param` fields."""

import functools
import inspect
from collections.abc import Callable, Mapping
from types import NoneType, UnionType
from typing import Any, Literal, TypeAlias, Union, get_args, get_origin

import attrs

from bpkit.errors import PluginError
from bpkit.plugin.params import parameter_types

Schema: TypeAlias = dict[str, Any]
Special: TypeAlias = Callable[[Any], Schema | None]
"""Gives the schema of annotations that the caller has its own rules for."""

SCALARS = {bool: "boolean", int: "integer", float: "number", str: "string"}


def alternatives(annotation: Any) -> tuple[Any, ...]:
    """The members of a union other than None, or the annotation itself."""
    if get_origin(annotation) in (Union, UnionType):
        return tuple(member for member in get_args(annotation) if member is not NoneType)
    return (annotation,)


def summary(component: type) -> str:
    """The first paragraph of a docstring."""
    return " ".join(inspect.cleandoc(component.__doc__ or "").split("\n\n")[0].split())


@functools.cache
def parameter_schema(component: type) -> Schema:
    """The schema of a component's parameters."""
    return object_schema(component, lambda annotation: None)


def object_schema(model: type, special: Special) -> Schema:
    properties = {}
    for field in attrs.fields(model):
        try:
            annotation = parameter_types(model)[field.name]
            schema = _schema(annotation, field.metadata.get("limits", {}), special)
        except (NameError, TypeError) as error:
            raise PluginError(f"{model.__name__}.{field.name}: {error}") from error
        if "doc" in field.metadata:
            schema["description"] = field.metadata["doc"]
        if isinstance(field.default, tuple(SCALARS)):
            schema["default"] = field.default
        properties[field.name] = schema
    return {
        "type": ["string", "object"] if hasattr(model, "shorthand") else "object",
        "description": summary(model),
        "properties": properties,
        "required": [field.name for field in attrs.fields(model) if field.default is attrs.NOTHING],
        "additionalProperties": False,
    }


def types_of(schema: Schema) -> list[str]:
    kinds = schema["type"]
    return [kinds] if isinstance(kinds, str) else list(kinds)


def _schema(annotation: Any, limits: Mapping[str, Any], special: Special) -> Schema:
    members = [_member(member, limits, special) for member in alternatives(annotation)]
    if len(members) == 1:
        return members[0]
    # Choosing the member by the value's type gives one exact error, where anyOf gives a vague one.
    return {
        "type": list(dict.fromkeys(kind for member in members for kind in types_of(member))),
        "allOf": [{"if": {"type": member["type"]}, "then": member} for member in members],
    }


def _member(annotation: Any, limits: Mapping[str, Any], special: Special) -> Schema:
    bounds = {key: value for key, value in limits.items() if not key.endswith("Items")}
    lengths = {key: value for key, value in limits.items() if key.endswith("Items")}
    origin, arguments = get_origin(annotation), get_args(annotation)
    if (schema := special(annotation)) is not None:
        return dict(schema)
    if annotation in SCALARS:
        return {"type": SCALARS[annotation]} | (bounds if annotation in (int, float) else {})
    if origin is Literal:
        return {"type": SCALARS[type(arguments[0])], "enum": list(arguments)}
    if origin is tuple and arguments[1:] == (...,):
        return {"type": "array", "items": _schema(arguments[0], bounds, special)} | lengths
    if origin is dict and arguments[1] is Any:
        return {"type": "object"}
    if origin is dict:
        return {"type": "object", "additionalProperties": _schema(arguments[1], limits, special)}
    if annotation is Any:
        return {"type": [*SCALARS.values(), "array", "object", "null"]}
    if attrs.has(annotation):
        return object_schema(annotation, special)
    raise TypeError(
        f"{annotation!r} has no JSON form. Use bool, int, float, str, Literal, tuple[X, ...], "
        "dict[str, X] or a union of them."
    )
