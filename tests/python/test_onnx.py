"""ONNX's own cases for the operators that we share, through `call`."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import catlass_npu as npu
import numpy as np
import onnx
import pytest
from conftest import ROOT
from onnx import helper, numpy_helper

DATA = Path(onnx.__file__).parent / "backend/test/data"

RENAMED = {
    "Attention": "FlashAttention",
    "Conv": "Conv2D",
    "Gelu": "GELU",
    "LayerNormalization": "LayerNorm",
    "Relu": "ReLU",
    "RMSNormalization": "RMSNorm",
    "RotaryEmbedding": "RoPE",
}
SHARED = {name: name for name in npu.operators()} | RENAMED

# Every case that is left out, by a pattern of its name. A test shows that each is refused or moot.
LEFT_OUT = {
    "A cast to or from a type that the chip lacks": r".*cast.*_(.*FNUZ|FLOAT4E2M1|FLOAT8E8M0|U?INT2|UINT4|DOUBLE)(_.*)?",
    "A cast to i4, which the vector unit reads and does not write": r".*cast.*_to_INT4(_.*)?",
    "A sequence or an optional in place of a tensor": r"test_identity_(opt|sequence)",
}


@dataclass
class Case:
    name: str
    node: onnx.NodeProto
    graph: onnx.GraphProto
    folder: Path

    @property
    def reason(self):
        return next(
            (why for why, names in LEFT_OUT.items() if re.fullmatch(names, self.name)), None
        )

    def tensor(self, name):
        return numpy_helper.to_array(onnx.load_tensor(self.folder / f"test_data_set_0/{name}.pb"))

    def inputs(self):
        known = {it.name: numpy_helper.to_array(it) for it in self.graph.initializer}
        fed = [it.name for it in self.graph.input if it.name not in known]
        known |= {name: self.tensor(f"input_{index}") for index, name in enumerate(fed)}
        return [known[name] if name else None for name in self.node.input]

    def run(self, soc):
        options = {it.name: helper.get_attribute_value(it) for it in self.node.attribute}
        with npu.use_device(soc):
            return npu.call(SHARED[self.node.op_type], *self.inputs(), **options)


def find_cases():
    """The models of one node. Those converted from PyTorch add groups and biases to Conv."""
    folders = [*DATA.glob("node/test_*"), *DATA.glob("pytorch-converted/test_Conv2d*")]
    for folder in sorted(folders):
        graph = onnx.load(folder / "model.onnx").graph
        if len(graph.node) == 1 and graph.node[0].op_type in SHARED:
            yield Case(folder.name, graph.node[0], graph, folder)


CASES = list(find_cases())
RUN = [case for case in CASES if case.reason is None]


def is_narrowed(case):
    """Whether the result is of a type that the chip lacks, and so compared in its nearest."""
    wanted = case.tensor("output_0")
    return npu.asarray(wanted).dtype != wanted.dtype


@pytest.mark.parametrize("soc", ["Ascend910B2", "Ascend950PR"])
@pytest.mark.parametrize("case", RUN, ids=lambda case: case.name)
def test_a_case_passes(case, soc):
    wanted = case.tensor("output_0")
    if soc == "Ascend910B2" and wanted.dtype.name.startswith("float8"):
        with pytest.raises(npu.NoKernelError, match="does not write f8"):
            case.run(soc)
        return
    found = case.run(soc)
    assert (found.shape, found.dtype) == (wanted.shape, npu.asarray(wanted).dtype)
    # These are ONNX's own tolerances. Integers and casts must be exact.
    is_exact = found.dtype.kind == "i" or case.node.op_type == "Cast"
    rtol, atol = (0, 0) if is_exact else (1e-3, 1e-7)
    np.testing.assert_allclose(found.numpy().astype(float), wanted.astype(float), rtol, atol)


@pytest.mark.parametrize("case", [it for it in CASES if it.reason], ids=lambda case: case.name)
def test_a_case_that_is_left_out_cannot_run(case):
    if not case.graph.input[0].type.HasField("tensor_type"):
        assert case.graph.input[0].type.WhichOneof("value") in ("optional_type", "sequence_type")
    elif case.inputs()[0].dtype == np.float64:
        # The upload would round it, so the device would not do the cast that is meant.
        assert npu.asarray(case.inputs()[0]).dtype == np.float32
    else:
        with pytest.raises(
            (TypeError, ValueError), match="has no|ONNX's number|4-bit|write i4|round_mode"
        ):
            case.run("Ascend950PR")


def test_the_manual_has_the_counts():
    reasons = Counter(case.reason for case in CASES)
    rows = {
        "Passed": len(RUN),
        "… of which only the first output is compared": sum(len(it.node.output) > 1 for it in RUN),
        "… of which the result is in the nearest type that the chip has": sum(
            map(is_narrowed, RUN)
        ),
        "… of which the result is fp8, which only the 950 writes": sum(
            it.tensor("output_0").dtype.name.startswith("float8") for it in RUN
        ),
    } | {f"Left out. {reason}": reasons[reason] for reason in LEFT_OUT}
    assert all(rows.values())
    table = "\n".join(f"| {what} | {count} |" for what, count in rows.items())
    assert table in (ROOT / "docs/operators.md").read_text(encoding="utf-8"), f"\n{table}"
