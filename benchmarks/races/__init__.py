"""The parts of the speed benchmark. Import it before NumPy."""

import os

# These would hold OpenBLAS to another processor's kernels, and make every start compile its source.
for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "PYTHONDONTWRITEBYTECODE"):
    os.environ.pop(variable, None)
