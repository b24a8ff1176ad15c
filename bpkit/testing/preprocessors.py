"""The checks of a preprocessor, on a small synthetic table of positive numbers."""

from typing import Any

import numpy as np

from bpkit.errors import DataError
from bpkit.plugin import Array, State
from bpkit.plugin.registry import PREPROCESSOR
from bpkit.testing.subject import Subject, same


def check_preprocessor(preprocessor: object) -> None:
    """It must have a valid schema, leave its arguments alone, keep a state that can be saved,
    repeat exactly, treat each row by itself, and give finite numbers or a DataError. Its
    `inverse`, `affine` and `output_names`, if it has them, must agree with `transform`."""
    subject = Subject(preprocessor, PREPROCESSOR)
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 2, (30, 4)) * [1, 2, 3, 40]
    X[:, 2] = np.exp(X[:, 2] * 2)  # Skewed, for the steps that leave other columns alone.
    y = X[:, :1] + rng.normal(0, 0.1, (30, 1))

    component = subject.fresh()
    state = subject.call(component.fit, X=X, y=y)
    saved = subject.saved(state)
    result = subject.call(component.transform, X=X, state=state)
    subject.require(
        isinstance(result, np.ndarray) and result.ndim == 2 and len(result) == len(X),
        f"must give an array of {len(X)} rows x columns, not one of shape {np.shape(result)}.",
    )
    subject.require(np.isfinite(result).all(), "gave values that are not finite.")
    subject.require(
        same(result, subject.call(_fit_and_transform, component=subject.fresh(), X=X, y=y)),
        "is not deterministic: two equal fits gave different values.",
    )
    subject.call(subject.fresh().fit, X=2 * X[:20], y=y[:20])
    subject.require(
        same(result, subject.call(subject.fresh().transform, X=X, state=saved)),
        "gives other values from its saved state. Remember things only in the state.",
    )
    subject.require(
        _close(result[:1], subject.call(component.transform, X=X[:1], state=state)),
        "transforms a row differently alone than in a batch. Take statistics only in fit.",
    )
    _check_optional_methods(subject, X, state, result)

    constant = np.column_stack([np.full(len(X), 5.0), X[:, 1:]])
    for problem, table in {"a constant column": constant, "negative values": -X}.items():
        values = subject.call(_fit_and_transform, component=subject.fresh(), X=table, y=y)
        subject.require(
            values is None or np.isfinite(values).all(),
            f"gave values that are not finite for {problem}. Give numbers or raise a DataError.",
        )


def _check_optional_methods(subject: Subject, X: Array, state: State, result: Array) -> None:
    component = subject.fresh()
    if hasattr(component, "inverse"):
        back = subject.call(component.inverse, X=result, state=state)
        if result.shape[1] < X.shape[1] and np.shape(back) == X.shape:
            # What was dropped cannot come back, but what was kept must.
            undone = _close(result, subject.call(component.transform, X=back, state=state))
        else:
            undone = _close(X, back)
        subject.require(undone, "has an `inverse` that does not undo `transform`.")
    if hasattr(component, "affine"):
        affine = subject.call(component.affine, state=state)
        subject.require(
            _close(result, subject.call(affine.apply, X=X)),
            "has an `affine` form that differs from `transform`, so exports would be wrong.",
        )
    names = list("abcd")
    if hasattr(component, "output_names"):
        names = subject.call(component.output_names, names=names, state=state)
    subject.require(
        len(set(names)) == len(names) == result.shape[1],
        f"gives {result.shape[1]} columns, so `output_names` must give as many distinct names.",
    )


def _fit_and_transform(component: Any, X: Array, y: Array) -> Any:
    """None if the component refuses the table."""
    try:
        return component.transform(X, component.fit(X, y))
    except DataError:
        return None


def _close(expected: Array, got: Array) -> bool:
    return np.shape(got) == expected.shape and np.allclose(got, expected, rtol=1e-9, atol=1e-9)
