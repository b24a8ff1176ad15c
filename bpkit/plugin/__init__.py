from bpkit.plugin.params import PerLayer, param

__all__ = ["PerLayer", "param"]
