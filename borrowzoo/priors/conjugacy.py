"""Whether a model may use a prior's parameters in closed forms."""

from .base import Prior


def conjugate[P: Prior](prior: Prior | None, kind: type[P]) -> P | None:
    """`prior`, if it is a `kind` that no subclass has changed."""
    return prior if isinstance(prior, kind) and prior.compiled() is not None else None
