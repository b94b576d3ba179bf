"""The shortcuts through Numba's compiler hold only for belated's own kernels."""

import subprocess
import sys

PROGRAM = """
import sys
import numba
import numpy as np
from belated.compiled import pipelines
from belated.compiled.arrays import zeros

@numba.njit(pipeline_class=pipelines.KernelCompiler)
def ours(table):
    lasts = zeros(len(table), np.float64)
    for row in range(len(table)):
        lasts[row] = min(table[row, -1], table[row][-2])
    return lasts

@numba.njit
def theirs(table):
    def doubled(values):
        return 2 * values + 1
    if len(table) == 0:
        raise ValueError("empty")
    return np.sort(doubled(table.sum(axis=1)))[::-1], min(table[0, 0], table[0, 1])

table = np.array([[1.0, 5.0, 3.0], [4.0, 2.0, 6.0]])
assert ours(table).tolist() == [3.0, 2.0]
sums, least = theirs(table)
assert (sums.tolist(), least) == ([25.0, 19.0], 1.0)

for name, module in list(sys.modules.items()):
    if name.startswith("numba"):
        for attribute, value in vars(module).items():
            assert getattr(value, "__module__", None) != pipelines.__name__, f"{name}.{attribute}"
"""


def test_a_users_own_numba_code_is_compiled_as_usual():
    result = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
