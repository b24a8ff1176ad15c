"""Declaring a component's parameters once, for the schema, validation and the reference."""

from typing import Any, TypeAlias

import attrs

PerLayer: TypeAlias = float | tuple[float, ...]
"""One number for the whole network, or one for each layer."""


def param(
    *,
    default: Any = attrs.NOTHING,
    doc: str,
    gt: float | None = None,
    ge: float | None = None,
    lt: float | None = None,
    le: float | None = None,
    min_items: int | None = None,
    max_items: int | None = None,
) -> Any:
    """An attrs field that a spec may set. Its annotation gives the JSON type.

    The bounds apply to a number, or to each number in a list.
    """
    keywords = {
        "exclusiveMinimum": gt,
        "minimum": ge,
        "exclusiveMaximum": lt,
        "maximum": le,
        "minItems": min_items,
        "maxItems": max_items,
    }
    limits = {keyword: value for keyword, value in keywords.items() if value is not None}
    return attrs.field(default=default, metadata={"doc": doc, "limits": limits})
