"""Operators, products and reductions, beside NumPy's."""

import operator

import catlass_npu as npu
import numpy as np
import pytest
from support import check, values

TYPES = [np.float32, np.float16, np.int32, np.int8]
OPERATORS = [operator.add, operator.sub, operator.mul, operator.truediv]
IN_PLACE = [operator.iadd, operator.isub, operator.imul, operator.itruediv]


@pytest.mark.parametrize("function", OPERATORS)
@pytest.mark.parametrize("left", TYPES)
@pytest.mark.parametrize("right", TYPES)
def test_arrays_broadcast_and_promote(function, left, right):
    a, b = values((3, 1, 5), left), values((4, 1), right)
    for x, y in [(npu.asarray(a), npu.asarray(b)), (npu.asarray(a), b), (a, npu.asarray(b))]:
        check(function(x, y), function(a, b))


@pytest.mark.parametrize("function", OPERATORS)
@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("other", [3, 2.5, True, np.float64(2), np.float16(2), np.int8(2), [1, 2]])
def test_python_numbers_adapt_and_numpys_keep_their_type(function, dtype, other):
    a = values(2, dtype)
    check(function(npu.asarray(a), other), function(a, other))
    check(function(other, npu.asarray(a)), function(other, a))


def test_bfloat16_keeps_its_type_where_that_loses_nothing():
    host = values(9, npu.bfloat16)
    a, wide = npu.asarray(host), host.astype(np.float32)
    check(a * 2.5, (wide * 2.5).astype(npu.bfloat16), exactly=True)
    check(a + np.int8(3), (wide + 3).astype(npu.bfloat16), exactly=True)
    check(a + np.float16(3), wide + 3, exactly=True)


@pytest.mark.parametrize("dtype", [np.int32, np.int8])
def test_integers_are_exact_and_wrap(dtype):
    limits = np.iinfo(dtype)
    host = np.array([limits.min, limits.min + 1, -77, 0, 1, limits.max - 2, limits.max], dtype)
    a = npu.asarray(host)
    for function in OPERATORS[:3]:
        check(function(a[:, None], a), function(host[:, None], host))
    check(-a, -host)
    check(abs(a), abs(host))
    check(a**3, host**3)
    with pytest.raises(OverflowError):
        a + (limits.max + 1)


@pytest.mark.parametrize("function", IN_PLACE)
@pytest.mark.parametrize("other", [2, values(3), values((2, 1), np.int8)])
def test_in_place_operators_keep_the_array_and_its_type(function, other):
    host = values((2, 3), np.float16)
    a = npu.asarray(host)
    view = a.T
    assert function(a, other) is a
    check(view, function(host, other).T)


def test_in_place_operators_refuse_what_numpy_does():
    a = npu.arange(3)
    for function, other in [(operator.iadd, 1.5), (operator.itruediv, 2), (operator.ipow, 0.5)]:
        with pytest.raises(TypeError, match="cannot go into an array of int32"):
            function(a, other)
    with pytest.raises(ValueError, match="the output must"):
        a += npu.ones((2, 3), int)
    check(a, np.arange(3))


@pytest.mark.parametrize("name", ["abs", "negative", "exp", "log", "sqrt", "tanh"])
@pytest.mark.parametrize("dtype", TYPES)
def test_functions_run_on_the_device_under_numpys_names_too(name, dtype):
    host = abs(values((2, 7), dtype))
    for module in (npu, np):
        check(getattr(module, name)(npu.asarray(host)), getattr(np, name)(host))


def test_extremes_keep_nan():
    host = np.array([[1, np.nan, -np.inf], [2, 0, np.inf]], np.float32)
    a = npu.asarray(host)
    check(npu.maximum(a, 1.5), np.maximum(host, 1.5))
    check(np.minimum(a[0], a[1]), np.minimum(host[0], host[1]))
    check(npu.clip(a, 0.5, 1.5), np.clip(host, 0.5, 1.5))
    for axis in (0, 1):
        check(a.max(axis), host.max(axis))
        check(a.min(axis), host.min(axis))


@pytest.mark.parametrize("exponent", [0, 1, 2, 3, 2.0, 0.5, -2.0])
@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int32, np.int8])
def test_powers(dtype, exponent):
    host = abs(values(6, dtype))
    check(npu.asarray(host) ** exponent, host**exponent)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda a: a + "one",
        lambda a: a + None,
        lambda a: a * np.array([1j]),
        lambda a: a**0.3,
        lambda a: a == 1,
        lambda a: np.ones(2) < a,
        lambda a: np.sin(a),
        lambda a: np.add.reduce(a),
        lambda a: npu.add(a, a, out=np.ones(2)),
        lambda a: a.astype(npu.int4),
        hash,
    ],
)
def test_what_the_device_lacks_is_a_type_error_and_never_runs_on_the_host(mistake):
    with pytest.raises(TypeError):
        mistake(npu.ones(2))


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int32])
@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((7,), (7,)),
        ((7,), (7, 3)),
        ((3, 7), (7,)),
        ((7,), (2, 7, 3)),
        ((2, 4, 3, 7), (7,)),
        ((33, 70), (70, 19)),
        ((2, 1, 3, 7), (4, 7, 5)),
        ((3, 0), (0, 2)),
        ((0,), (0,)),
        ((0, 3), (3, 2)),
    ],
)
def test_products_follow_numpys_rules(dtype, left, right):
    a, b = values(left, dtype), values(right, dtype)
    wanted = (a.astype(float) @ b.astype(float)).astype(dtype)
    check(npu.asarray(a) @ npu.asarray(b), wanted)
    check(a @ npu.asarray(b.T).T, wanted)


def test_products_promote_and_work_in_place():
    a, b, small = values((3, 3)), values((3, 3), np.float16), values((3, 40), np.int8)
    x = npu.asarray(a)
    check(x @ b, a @ b)
    check(npu.asarray(small) @ small.T, small.astype(np.int32) @ small.T.astype(np.int32))
    x @= x
    check(x, a @ a)


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
@pytest.mark.parametrize(
    ("left", "right"), [((), (3,)), ((3,), (1,)), ((2, 3), (2, 3)), ((2, 1, 3), (3, 3, 1))]
)
def test_shapes_that_do_not_multiply_are_a_value_error(dtype, left, right):
    with pytest.raises(ValueError):
        npu.ones(left, dtype) @ npu.ones(right, dtype)


@pytest.mark.parametrize("name", ["sum", "mean", "max", "min", "var", "std"])
@pytest.mark.parametrize("axis", [None, 0, -1, (0, 2), ()])
@pytest.mark.parametrize("dtype", TYPES)
def test_reductions(name, axis, dtype):
    host = values((3, 4, 70), dtype)
    a, reduce = npu.asarray(host), getattr(np, name)
    # NumPy rounds at each step of a sum of float16, and the device once.
    wanted = reduce(host.astype(float), axis, keepdims=True).astype(reduce(host).dtype)
    check(getattr(npu, name)(a, axis, keepdims=True), wanted)
    check(reduce(a, axis), wanted.squeeze(axis))


def test_reductions_at_the_edges():
    check(npu.zeros((0, 2)).sum(0), [0.0, 0.0])
    check(npu.zeros((0, 2)).max(1), np.zeros(0))
    check(npu.asarray(2.5).mean(), 2.5)
    check(npu.full(3, 2**24 + 1).sum(), 3 * (2**24 + 1))
    check(npu.full(70_000, 1, npu.float16).sum(dtype=npu.float32), 70_000.0)
    check(npu.arange(5).var(ddof=1), np.arange(5).var(ddof=1))
    with pytest.raises(ValueError, match="no maximum"):
        npu.zeros((0, 2)).max(0)
    with pytest.raises(np.exceptions.AxisError):
        npu.zeros(2).sum(1)


@pytest.mark.parametrize(
    "compute",
    [
        lambda xp: xp.arange(70_000).sum(),
        lambda xp: xp.full((2, 3), 2**30, np.int32).sum(1),
        lambda xp: xp.arange(50_000)[-2:] ** 2,
        lambda xp: xp.asarray([2**16]) * 2**16,
        lambda xp: -xp.asarray([-(2**31)]),
        lambda xp: xp.asarray([2**30 + 4, -(2**30)]) @ xp.full(2, 2**30),
        lambda xp: xp.asarray([3e9]).astype(int),
        lambda xp: xp.asarray([1e39]),
        lambda xp: xp.array([xp.arange(3).sum(), xp.full(2, 2**29).sum()]) * 2,
        lambda xp: xp.asarray([200], np.uint8) * 2,
    ],
)
def test_what_the_devices_type_cannot_hold_is_an_overflow_error(compute):
    with pytest.raises(OverflowError, match="does not fit"):
        compute(npu)


def test_integers_that_fit_are_exact_up_to_the_limit():
    check(npu.asarray([2**31 - 1, 2**31 - 1, -(2**31), 1]).sum(), 2**31 - 1)
    check(npu.asarray([-(2**16), 46_341]) * [2**15, 46_340], [-(2**31), 46_341 * 46_340])
    check(npu.full(3, 2**30).sum(dtype=np.int32), np.full(3, 2**30).sum(dtype=np.int32))
    check((npu.arange(3) + 2 * 10**9).var(), np.arange(3).var())


def test_numpys_other_functions_get_numpys_integers():
    a = npu.arange(70_000)
    assert np.dot(a, a) == sum(it * it for it in range(70_000))
    assert np.arange(3)[npu.asarray([True, False, True])].tolist() == [0, 2]


def test_a_scalar_is_replaced_and_not_changed():
    a = npu.arange(4).reshape(2, 2)
    first = total = a.sum()
    total /= 4
    a[a[0, 1]][...] = 7
    assert (first.item(), total.item(), a.tolist()) == (6, 1.5, [[0, 1], [7, 7]])
