from bpkit.testing import check_optimizer
from bpkit_quickprop import Quickprop


def test_quickprop_conforms() -> None:
    check_optimizer(Quickprop)
