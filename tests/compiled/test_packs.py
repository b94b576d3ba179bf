import copy
import pickle
from typing import Any, NamedTuple

import numpy as np
import pytest

from belated.compiled import entry_point, kernel
from belated.compiled.packs import packed


class Inner(NamedTuple):
    scale: float
    nothing: None
    records: Any


class Outer(NamedTuple):
    small: Any
    inner: Inner
    count: int
    strided: Any


def describe(outer):
    outer.small[0] += 1
    corner = outer.strided[-1, -1] * outer.inner.scale
    return outer.small[0], outer.count, corner, outer.strided.shape, outer.strided.size, outer.inner.records[1].b


def example():
    records = np.array([(1, 2.5), (3, 4.5)], [("a", np.int32), ("b", np.float64)])
    return Outer(np.array([7], np.uint8), Inner(0.5, None, records), -3, np.arange(24.0).reshape(4, 6)[::2, ::2])


@pytest.fixture(scope="module")
def call():
    return entry_point(kernel(describe), packed(example()))


def test_a_kernel_sees_a_pack_as_numba_would_show_its_contents(call):
    pack = packed(example())
    assert call(pack) == kernel(describe)(example()) == (8, -3, 8.0, (2, 3), 6, 4.5)
    assert pack.contents.small[0] == 8


@pytest.mark.parametrize("copied", [copy.deepcopy, lambda pack: pickle.loads(pickle.dumps(pack))])
def test_a_copy_works_on_its_own_arrays(call, copied):
    pack = packed(example())
    twin = copied(pack)
    assert call(twin)[:3] == (8, -3, 8.0)
    assert (pack.contents.small[0], twin.contents.small[0]) == (7, 8)
