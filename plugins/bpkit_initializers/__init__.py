"""Ways to choose starting weights."""

from bpkit.plugin import hookimpl
from bpkit_initializers.drawn import Glorot, He, NguyenWidrow, Uniform
from bpkit_initializers.given import Given


@hookimpl
def bpkit_initializers() -> list[type]:
    return [Uniform, NguyenWidrow, Glorot, He, Given]
