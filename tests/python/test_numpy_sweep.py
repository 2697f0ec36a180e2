"""Seeded random programs, run by NumPy and on the device. Each step agrees with NumPy, or raises."""

import copy
import operator
import os
import pickle
import random

import catlass_npu as npu
import numpy as np
import pytest

ROUNDS = int(os.environ.get("CATLASS_CASES", "300"))
TYPES = [
    "float32",
    "float16",
    "float64",
    "int8",
    "int32",
    "int64",
    "int64",
    "uint8",
    "int16",
    "uint32",
    "bool",
]
FLOATS = [0.0, -0.0, 0.5, -1.5, 2.75, 100.0, -300.0, np.inf, -np.inf, np.nan]
NUMBERS = [0, 1, -1, 3, 200, 70_000, 2**31 - 1, 2**40, True, 0.5, -2.0, np.int8(-3), np.int64(99)]
NUMBERS += [np.float16(3), np.float64(0.25), np.uint8(200), [1, 2, 300], np.array([2**33, 0, 1])]
BINARY = ["add", "subtract", "multiply", "divide", "maximum", "minimum"]
IN_PLACE = [operator.iadd, operator.isub, operator.imul, operator.itruediv]

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def draw(pick, shape=None, dtype=None):
    """Small values, or also those at the edges of the type and of int32."""
    shape = pick.choice([(3,), (3, 3), (3, 3), (1, 3), (), (0, 3)]) if shape is None else shape
    dtype = np.dtype(dtype or pick.choice(TYPES))
    pool = FLOATS[: pick.choice([5, 10])] if dtype.kind == "f" else [0, 1, 2, 3, 5]
    if dtype.kind in "iu" and pick.random() < 0.5:
        least, most = max(np.iinfo(dtype).min, -(2**31)), min(np.iinfo(dtype).max, 2**31 - 1)
        pool = [*pool, least, most, most // 3, least // 500]
    return np.array(pick.choices(pool, k=np.prod(shape, dtype=int))).astype(dtype).reshape(shape)


def held(dtype):
    """The rule of docs/python.md."""
    return npu.zeros(0, dtype).dtype


def assert_agrees(found, wanted, about, slack=0.0):
    wanted = np.asarray(wanted)
    assert (found.shape, found.dtype) == (wanted.shape, held(wanted.dtype)), about
    if wanted.dtype.kind == "f":
        tolerance = 4e-3 if wanted.dtype == np.float16 else 1e-5
        found, wanted = found.numpy(), wanted.astype(found.dtype)
        np.testing.assert_allclose(found, wanted, tolerance, tolerance + slack, err_msg=about)
    else:
        assert found.tolist() == wanted.tolist(), about


def computation(pick):
    """A name, a function of a module and arrays, and values for those."""
    a, b, dtype, number = draw(pick), draw(pick), pick.choice(TYPES), pick.choice(NUMBERS)
    binary, in_place = pick.choice(BINARY), pick.choice(IN_PLACE)
    unary = pick.choice(["abs", "negative", "exp", "log", "sqrt", "tanh"])
    reduction = pick.choice(["sum", "sum", "mean", "max", "min", "var", "std"])
    axis, keeps = pick.choice([None, 0, -1, ()]), pick.random() < 0.5
    # The type of a boolean's square differs between versions of NumPy.
    exponent = pick.choice([0, 1, 2 + (a.dtype == bool), 5, -1, 0.5, 2.0, -2.0, np.float64(2)])
    # NumPy leaves undefined a cast of a float that no integer of the type is near.
    tame = np.nan_to_num(a).clip(0, 100).astype(a.dtype) if a.dtype.kind == "f" else a
    out = draw(pick, np.broadcast_shapes(a.shape, (3,)))

    def assign(target, value):
        target[...] = value
        return target

    cases = {
        "arrays": (lambda xp, a, b: getattr(xp, binary)(a, b), a, b),
        "number": (lambda xp, a: getattr(xp, binary)(a, number), a),
        "reflected": (lambda xp, a: getattr(np, binary)(number, a), a),
        "out": (lambda xp, a, out: getattr(xp, binary)(a, [1, 2, 3], out=out), a, out),
        "in place": (lambda xp, out, a: in_place(out, a), out, a),
        "in place by a number": (lambda xp, a: in_place(a, number), a),
        "unary": (lambda xp, a: getattr(xp, unary)(a), a),
        "power": (lambda xp, a: a**exponent, a),
        "product": (lambda xp, a, b: a @ b.T, a, b),
        "clip": (lambda xp, a, b: xp.clip(a, b, number), a, b),
        "reduction": (lambda xp, a: getattr(a, reduction)(axis, keepdims=keeps), a),
        "sum as": (lambda xp, a: a.sum(axis, dtype), tame),
        "sum into": (lambda xp, a, out: a.sum(0, out=out), tame, draw(pick, a.shape[1:])),
        "astype": (lambda xp, a: a.astype(dtype), tame),
        "asarray": (lambda xp, a: xp.asarray(a, dtype), tame),
        "assign": (lambda xp, out, a: assign(out, a), out, tame),
        "assign a number": (lambda xp, out: assign(out, number), out),
        "full": (lambda xp, a: xp.full_like(a, number), a),
        "join": (lambda xp, a, b: xp.concatenate([a, b]), a, b),
        "stack": (lambda xp, a: xp.stack([a, a.astype(dtype)], -1), tame),
        "list": (lambda xp, a: xp.array([a, a]), a),
        "pickle": (lambda xp, a: pickle.loads(pickle.dumps(a)), a),
        "arange": (lambda xp: xp.arange(-2, 300, 37.5, dtype),),
        "linspace": (lambda xp: xp.linspace(0, 99, 7, dtype=dtype),),
    }
    name = pick.choice(list(cases))
    words = [binary, in_place.__name__, unary, reduction, axis, exponent, dtype, number]
    return f"{name} {words} {cases[name][1:]}", *cases[name]


def test_computations_agree_or_raise():
    pick, agreed = random.Random(5), 0
    for _ in range(3 * ROUNDS):
        about, function, *hosts = computation(pick)
        arrays = [npu.asarray(it) for it in hosts]
        try:
            found = function(npu, *arrays)
        except (OverflowError, TypeError, ValueError):
            for array, host in zip(arrays, hosts, strict=True):
                assert_agrees(array, host, f"a refusal has changed an array: {about}")
            continue
        if about.startswith("product") and np.result_type(*hosts) == np.int8:
            hosts = [it.astype(np.int32) for it in hosts]
        try:
            wanted = function(np, *(it.copy() for it in hosts))
        except (OverflowError, TypeError, ValueError) as error:
            pytest.fail(f"NumPy refuses {about}: {error}")
        # Large terms that cancel leave the rounding of float32 behind.
        factors = hosts[: {"sum": 1, "reduction": 1, "product": 2}.get(about.split()[0], 0)]
        sizes = [np.abs(it[np.isfinite(it)].astype(float)).max(initial=0) for it in factors]
        assert_agrees(found, wanted, about, 2e-7 * np.prod(sizes))
        agreed += 1
        if np.asarray(wanted).dtype.kind != "f":
            # The result must go on as NumPy's type too.
            try:
                assert_agrees(found + found, wanted + wanted, f"twice {about}")
            except OverflowError:
                assert found.dtype != wanted.dtype, about
    assert agreed > 2 * ROUNDS


def rearrangement(pick, shape):
    """A function of a module and an array of this shape, which gives a view or a copy."""

    def item(extent):
        if extent and pick.random() < 0.2:
            return pick.randrange(-extent, extent)
        start = pick.choice([None, None, 1, -1])
        return slice(start, None, pick.choice([1, 1, 2, -1, -1, -2]))

    index = (*(item(it) for it in shape[: pick.randint(0, 3)]), *pick.choice([[], [None], [...]]))
    order, size = pick.sample(range(len(shape)), len(shape)), int(np.prod(shape))
    sides = [pick.choice([it for it in (1, 2, 3, 4, 6) if size % it == 0]), -1]
    sides = pick.choice([sides, sides[::-1], [-1]])
    return pick.choice(
        [lambda xp, a: a[index]] * 5
        + [
            lambda xp, a: a.transpose(order),
            lambda xp, a: a.T,
            lambda xp, a: a.reshape(sides),
            lambda xp, a: xp.reshape(a, sides),
            lambda xp, a: a.ravel(),
            lambda xp, a: a.ravel(),
            lambda xp, a: a.flatten(),
            lambda xp, a: a.copy(),
            lambda xp, a: a.squeeze(),
            lambda xp, a: xp.asarray(a),
            lambda xp, a: xp.expand_dims(a, -1),
            lambda xp, a: xp.broadcast_to(a, a.shape),
            lambda xp, a: xp.broadcast_to(a, (2, *a.shape)),
            # NumPy lays these out as their source, and the device in C order.
            lambda xp, a: copy.copy(a).copy(),
            lambda xp, a: (a[None][[0, 0]] + 1).copy(),
        ]
    )


def test_views_and_copies_share_what_numpys_do():
    pick = random.Random(6)
    for turn in range(ROUNDS):
        host = np.arange(24, dtype=pick.choice(["float32", "int8"])).reshape(2, 3, 4)
        pairs = [(npu.asarray(host), host)]
        for _ in range(4):
            array, host = pick.choice(pairs[-2:])
            step = rearrangement(pick, host.shape)
            pairs.append((step(npu, array), step(np, host)))

        array, host = pick.choice(pairs)
        source = pick.choice([it for it in pairs if it[1].shape == host.shape])
        if isinstance(host, np.generic):
            array += 1
        elif not host.flags.writeable:
            with pytest.raises(ValueError, match="read-only"):
                array[...] = 0
            with pytest.raises(ValueError, match="read-only"):
                array += 1
        elif pick.random() < 0.5:
            array[...], host[...] = source if source[1] is not host else (-1, -1)
        else:
            array += source[0]
            host += source[1]
        for array, host in pairs:
            assert_agrees(array, host, f"round {turn}")
