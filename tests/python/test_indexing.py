"""Slices, assignment and other views, beside NumPy's."""

import catlass_npu as npu
import numpy as np
import pytest
from support import check, values

HOST = np.arange(120, dtype=np.float32).reshape(4, 5, 6)


def random_index(random):
    def bound():
        return None if random.random() < 0.4 else int(random.integers(-8, 8))

    def item(extent):
        if random.random() < 0.3:
            return int(random.integers(-extent, extent))
        return slice(bound(), bound(), [None, 1, 2, 3, -1, -1, -2, 10**30][random.integers(8)])

    items = [item(extent) for extent in HOST.shape]
    start, end = sorted(random.integers(0, 4, 2))
    items = [*items[:start], ..., *items[end:]] if random.random() < 0.4 else items[: 3 - start]
    if random.random() < 0.3:
        items.insert(random.integers(len(items) + 1), None)
    return tuple(items)


def test_random_indices_read_and_write_as_in_numpy():
    random = np.random.default_rng(1)
    for _ in range(400):
        index, host = random_index(random), HOST.copy()
        a = npu.asarray(host)
        check(a[index], host[index], exactly=True)
        shape = host[index].shape
        value = values(shape[random.integers(len(shape) + 1) :])
        a[index] = host[index] = value
        a[index] *= 2
        host[index] *= 2
        check(a, host, exactly=True)


@pytest.mark.parametrize(
    "index",
    [
        [3, -1, 0],
        np.s_[:, np.array([[1, 2], [4, 4]])],
        np.s_[::-1, None, ..., [5, 0]],
        np.s_[1, :, [0, 2]],
        np.s_[:, 1, [0, 2]],
        np.s_[:, []],
        np.int64(2),
    ],
)
def test_an_array_of_indices_gathers(index):
    check(npu.asarray(HOST)[index], HOST[index], exactly=True)


@pytest.mark.parametrize("shape", [(200 * 200,), (100_003,), (2, 20_011)])
def test_a_long_axis_is_reversed(shape):
    host = values(shape)
    check(npu.asarray(host)[..., ::-1], host[..., ::-1], exactly=True)


def test_indices_may_be_on_the_device():
    check(npu.asarray(HOST)[:, npu.arange(3) * 2], HOST[:, [0, 2, 4]], exactly=True)


@pytest.mark.parametrize(
    "index",
    [4, -5, 10**30, (0, 0, 0, 0), (..., ...), 1.0, "a", True, [4], [2**40], [0.5], ([0], [0])]
    + [np.ones(4, bool)],
)
def test_a_bad_index_is_an_index_error(index):
    a = npu.asarray(HOST)
    with pytest.raises(IndexError):
        a[index]
    with pytest.raises(IndexError):
        a[index] = 0
    check(a, HOST)


def test_a_bad_assignment_changes_nothing():
    a = npu.asarray(HOST)
    with pytest.raises(ValueError, match="does not broadcast"):
        a[0] = npu.ones(5)
    with pytest.raises(ValueError, match="read-only"):
        npu.broadcast_to(a[0], (2, 5, 6))[...] = 0
    with pytest.raises(ValueError, match="zero"):
        a[::0] = 1
    check(a, HOST)


def shift(a):
    a[1:] = a[:-1]


def mirror(a):
    a[:, ::-1] = a


def through_views(a):
    a.T[1:, 0].reshape(5, 2, 2)[..., 0] = -1


def swap(a):
    a[0, 0, 0], a[1, 1, 1] = a[1, 1, 1], a[0, 0, 0]


def add_transpose(a):
    square = a[0, :, :5]
    square += square.T


def cast_and_squeeze(a):
    a[2, ::-1] = a[None, :1].astype("int32") * 3


@pytest.mark.parametrize(
    "change", [shift, mirror, through_views, swap, add_transpose, cast_and_squeeze]
)
def test_views_share_memory_as_in_numpy(change):
    a, host = npu.asarray(HOST), HOST.copy()
    change(a)
    change(host)
    check(a, host, exactly=True)


@pytest.mark.parametrize(
    "view",
    [
        lambda xp, a: a.T,
        lambda xp, a: a.mT,
        lambda xp, a: a.transpose(1, -1, 0),
        lambda xp, a: xp.transpose(a, (2, 0, 1)).reshape(-1, 10),
        lambda xp, a: a.swapaxes(0, -1).ravel(),
        lambda xp, a: xp.moveaxis(a, [0, 1], [-1, 0]),
        lambda xp, a: a[:, ::2].reshape((2, 2, -1)),
        lambda xp, a: a[:0].reshape(3, 0, 7),
        lambda xp, a: a[:1, :1, :1].reshape(()),
        lambda xp, a: a[:1, :, :1].squeeze(),
        lambda xp, a: xp.expand_dims(a, (0, -1)).squeeze(0),
        lambda xp, a: xp.broadcast_to(a[:, :1], (2, 4, 3, 6)),
    ],
)
def test_shapes_change_as_in_numpy(view):
    check(view(npu, npu.asarray(HOST)), view(np, HOST), exactly=True)
    check(view(npu, npu.asarray(HOST)).copy(), view(np, HOST), exactly=True)


def test_views_launch_nothing():
    a = npu.asarray(HOST)
    with npu.profile() as profile:
        view = a[1:, None, ::2].T[0].reshape(3, 3)
    assert (view.shape, profile.records) == ((3, 3), [])


@pytest.mark.parametrize(
    "view",
    [
        lambda a: a.reshape(7, -1),
        lambda a: a.reshape(-1, -1),
        lambda a: a.reshape(-2, -60),
        lambda a: a[:0].reshape(0, -1),
        lambda a: a.transpose(0, 1),
        lambda a: a.transpose(0, 1, 1),
        lambda a: a.swapaxes(0, 3),
        lambda a: a.squeeze(0),
        lambda a: a[0, 0].mT,
    ],
)
def test_an_impossible_view_is_a_value_error(view):
    with pytest.raises(ValueError):
        view(npu.asarray(HOST))
