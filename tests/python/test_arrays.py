"""Making arrays, their types, and their way to and from NumPy."""

import copy
import pickle

import catlass_npu as npu
import numpy as np
import pytest
from support import check, values

TYPES = [npu.float32, npu.float16, npu.bfloat16, npu.int32, npu.int8]
CUBE = values((3, 4, 5))


@pytest.mark.parametrize("dtype", [*TYPES, npu.float8_e4m3fn, npu.float8_e5m2, npu.int4])
def test_every_type_comes_back_with_its_bits(dtype):
    host = CUBE.astype(dtype)
    back = npu.asarray(host).numpy()
    assert (back.dtype, back.shape, back.tobytes()) == (host.dtype, host.shape, host.tobytes())
    check(npu.asarray(host).astype(npu.float32), host.astype(np.float32), exactly=True)


@pytest.mark.parametrize(
    "host",
    [
        CUBE[::2, ::-1, 1:],
        np.asfortranarray(CUBE),
        CUBE.astype(">f4"),
        CUBE.astype(">f2"),
        CUBE.astype(">i4"),
        np.broadcast_to(CUBE[0, 0], (2, 5)),
        np.frombuffer(bytes(range(9)), np.int32, offset=1),
        np.array(2.5, np.float32),
        np.float16(2.5),
        np.zeros((2, 0, 3), np.float16),
    ],
)
def test_any_layout_is_uploaded(host):
    wanted = host.astype(host.dtype.newbyteorder("="))
    check(npu.asarray(host), wanted, exactly=True)
    check(npu.asarray(host) + npu.asarray(host), wanted + wanted, exactly=True)


@pytest.mark.parametrize(
    ("given", "held"),
    [
        (np.float64, np.float32),
        (np.int64, np.int32),
        (np.uint8, np.int32),
        (np.int16, np.int32),
        (np.uint64, np.int32),
        (bool, np.int8),
    ],
)
def test_a_type_that_the_chip_lacks_becomes_its_nearest(given, held):
    host = np.array([0, 1.5, 200]).astype(given)
    check(npu.asarray(host), host.astype(held), exactly=True)
    check(npu.asarray([0, 1.5, 200], given), host.astype(held), exactly=True)
    assert npu.zeros(2, given).dtype == held


def test_what_has_no_nearest_is_refused():
    for large in [[2**31], np.array([-(2**31) - 1]), np.array([2**63], np.uint64)]:
        with pytest.raises(OverflowError, match="does not fit"):
            npu.asarray(large)
    for other in [[1j], ["one"], None, np.array(["2020"], "datetime64")]:
        with pytest.raises(TypeError, match="the device has no"):
            npu.asarray(other)
    with pytest.raises(TypeError, match="no bool"):
        npu.ones(2).astype(bool)
    with pytest.raises(TypeError, match="make an array with"):
        npu.Array([1])


def test_a_type_has_many_names():
    for name in [npu.float16, np.dtype("float16"), "float16", "half", "f2", "f16"]:
        assert npu.ones(1).astype(name).dtype == npu.float16
    assert npu.ones(1, "bf16").dtype == npu.ones(1, "bfloat16").dtype == npu.bfloat16
    assert npu.ones(1, "i8").dtype == npu.ones(1, "i4").dtype == npu.int32


@pytest.mark.parametrize("to", TYPES)
@pytest.mark.parametrize("start", TYPES)
def test_astype_rounds_as_numpy_does(start, to):
    host = (CUBE * 30).astype(start)
    check(npu.asarray(host).T.astype(to), host.T.astype(np.float32).astype(to), exactly=True)


@pytest.mark.parametrize(
    "make",
    [
        lambda xp: xp.zeros((2, 3)),
        lambda xp: xp.zeros(()),
        lambda xp: xp.ones((0, 3), "float16"),
        lambda xp: xp.ones(np.array([2, 70]), np.int8),
        lambda xp: xp.full(3, 2**31 - 1),
        lambda xp: xp.full((2, 2), [1.5, 2]),
        lambda xp: xp.zeros_like(xp.ones(3, "int8")),
        lambda xp: xp.ones_like([1.0, 2.0]),
        lambda xp: xp.full_like(xp.arange(3), 2.7),
        lambda xp: xp.arange(5),
        lambda xp: xp.arange(5, 2),
        lambda xp: xp.arange(9, -3, -4),
        lambda xp: xp.arange(0, 1, 0.1),
        lambda xp: xp.arange(4, dtype="float16"),
        lambda xp: xp.linspace(-1, 1, 7),
        lambda xp: xp.linspace(-3, 3, 5, endpoint=False, dtype=int),
        lambda xp: xp.eye(3, 4, 1),
        lambda xp: xp.array([[1, 2], [3, 4]]),
        lambda xp: xp.array([xp.ones(2), xp.zeros(2)]),
        lambda xp: xp.concatenate([xp.ones((2, 1), "int8"), xp.zeros((2, 3), "float16")], -1),
        lambda xp: xp.stack([xp.arange(3), np.ones(3, int)], axis=1),
    ],
)
def test_creation_is_numpys(make):
    check(make(npu), make(np))


@pytest.mark.parametrize(
    "draw",
    [
        lambda random: random.randn(3, 4),
        lambda random: random.randn(),
        lambda random: random.rand(5),
        lambda random: random.random((2, 2)),
        lambda random: random.normal(3, 2, 4),
        lambda random: random.uniform(-1, 1, (2, 0)),
        lambda random: random.randint(-5, 5, (3, 3)),
        lambda random: random.randint(0, 100, 9, np.int8),
        lambda random: random.permutation(9),
    ],
)
def test_a_seed_gives_numpys_numbers(draw):
    npu.random.seed(7)
    np.random.seed(7)
    check(draw(npu.random), draw(np.random))


@pytest.mark.parametrize("dtype", [npu.float8_e4m3fn, npu.float8_e5m2])
def test_a_cast_to_fp8_overflows_as_in_ml_dtypes(dtype):
    host = np.array([1.5, 500, -1e6, np.inf], np.float32)
    with np.errstate(over="ignore", invalid="ignore"):
        check(npu.asarray(host, device="Ascend950PR").astype(dtype), host.astype(dtype))


def test_copies_share_nothing():
    host = np.arange(4.0)
    a = npu.asarray(host)
    copies = [npu.array(a), a.copy(), a.astype(a.dtype), +a, a.flatten(), copy.copy(a)]
    copies += [copy.deepcopy(a), pickle.loads(pickle.dumps(a)), npu.asarray(a.numpy())]
    assert npu.asarray(a) is a and a.astype("float32", copy=False) is a
    a[...] = 9
    a.numpy()[0] = 1
    for each in copies:
        check(each, host)
    check(a, np.full(4, 9.0))


def test_numpy_and_python_read_an_array():
    a = npu.asarray([[1, 2], [3, 4]], npu.float16)
    np.testing.assert_array_equal(np.asarray(a.T, np.float64), [[1, 3], [2, 4]], strict=False)
    with pytest.raises(ValueError, match="without a copy"):
        np.asarray(a, copy=False)
    assert (len(a), a.size, a.ndim, [row.tolist() for row in a]) == (2, 4, 2, [[1, 2], [3, 4]])
    assert (float(a[0, 1]), int(a.sum()), bool(a[0, 0]), f"{a.mean():.2f}") == (2, 10, True, "2.50")
    assert a.nbytes == 8
    assert repr(a[0]) == "Array([1., 2.], dtype=float16, device=Ascend910B2)"
    with pytest.raises(ValueError, match="not one number"):
        bool(a)
    with pytest.raises(TypeError):
        list(a.sum())


@pytest.mark.parametrize(
    "make",
    [
        lambda: npu.zeros((10**6, 10**6)),
        lambda: npu.ones((2**40, 2**40)),
        lambda: npu.ones(10**30),
        lambda: npu.arange(10**12),
        lambda: npu.eye(10**6),
        lambda: npu.random.randn(10**6, 10**6),
        lambda: npu.asarray(np.broadcast_to(0.0, (10**6, 10**6))),
        lambda: npu.ones((10**6, 1)) * npu.ones(10**6),
        lambda: npu.broadcast_to(1.0, (10**8, 10**8)).numpy(),
        lambda: npu.broadcast_to(1.0, (10**8, 10**8)).sum(),
    ],
)
def test_a_huge_array_is_a_memory_error(make):
    with pytest.raises(MemoryError):
        make()
    check(npu.ones(2) + 1, [2.0, 2.0])


def test_a_bad_shape_is_refused():
    for shape in [-1, (2, -3), (1,) * 65]:
        with pytest.raises(ValueError):
            npu.zeros(shape)
    with pytest.raises(TypeError):
        npu.zeros((2.0, 3))
    with pytest.raises(ValueError, match="no range"):
        npu.arange(0, 5, 0)
    with pytest.raises(ValueError, match="may differ only on axis 0"):
        npu.concatenate([npu.ones((2, 3)), npu.ones((2, 1))])
