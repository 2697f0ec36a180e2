"""An exported project's PyTorch operators, on the simulator. `.ci/install` runs this file with `simulate --with`."""

import catlass_kernels as kernels
import pytest
import torch
from torch.nn import functional


def random(*shape, dtype=torch.float16):
    generator = torch.Generator().manual_seed(sum(shape))
    return (torch.rand(shape, generator=generator) - 0.5).to(dtype)


def assert_close(result, exact):
    torch.testing.assert_close(result.double(), exact, rtol=2**-7, atol=2**-9)


def test_linear_takes_any_leading_axes_and_picks_by_the_weights_layout():
    x, weight = random(2, 17, 100), random(70, 100)
    assert_close(kernels.linear(x, weight), functional.linear(x.double(), weight.double()))
    assert_close(
        kernels.linear(x[0, 0], weight), functional.linear(x[0, 0].double(), weight.double())
    )


def test_an_epilogue_gets_its_inputs_by_name():
    a, b, bias = random(33, 65), random(65, 40), random(40, dtype=torch.float32)
    result = kernels.matmul(a, b, epilogue="bias, gelu", bias=bias)
    assert_close(result, functional.gelu(a.double() @ b.double() + bias))


def test_views_are_read_through_their_pitches():
    a, b = random(40, 300)[3:, 5:205], random(3, 200, 64)[:, :, :50]
    assert_close(kernels.matmul(a, b), a.double() @ b.double())
    assert_close(kernels.matmul(a[:, ::2], b[0, ::2]), a[:, ::2].double() @ b[0, ::2].double())


def test_a_split_of_k_gets_its_workspace():
    a, b = random(16, 4096), random(4096, 64)
    assert_close(kernels.matmul(a, b, recipe="gemm_f16_split_k"), a.double() @ b.double())


def test_groups_leave_zeros_after_the_last():
    a, b = random(50, 64, dtype=torch.bfloat16), random(3, 48, 64, dtype=torch.bfloat16).mT
    result = kernels.grouped_matmul(a, b, torch.tensor([20, 20, 45], dtype=torch.int32))
    rows = [a[:20].double() @ b[0].double(), a[20:45].double() @ b[2].double(), torch.zeros(5, 48)]
    assert_close(result, torch.cat(rows))


def test_convolution():
    x, weight, bias = random(2, 20, 9, 11), random(24, 20, 3, 3), random(24, dtype=torch.float32)
    result = kernels.conv2d(x, weight, bias, stride=(2, 1), padding=1, epilogue="bias, relu")
    exact = functional.conv2d(x.double(), weight.double(), bias.double(), (2, 1), 1)
    assert_close(result, exact.relu())


def test_empty_tensors():
    assert kernels.matmul(random(0, 8), random(8, 5)).shape == (0, 5)
    assert_close(kernels.matmul(random(3, 0), random(0, 5)), torch.zeros(3, 5).double())


def test_tracing_needs_only_shapes():
    class Layer(torch.nn.Module):
        def forward(self, x, weight):
            return kernels.linear(x, weight).relu()

    x, weight = random(9, 32), random(48, 32)
    traced = torch.export.export(
        Layer(), (x, weight), dynamic_shapes=({0: torch.export.Dim.AUTO}, None)
    )
    assert "catlass_kernels.product" in str(traced.graph)
    compiled = torch.compile(Layer(), backend="aot_eager", fullgraph=True)
    for run in (traced.module(), compiled):
        assert torch.equal(run(random(21, 32), weight), Layer()(random(21, 32), weight))
    assert kernels.linear(x.to("meta"), weight.to("meta")).shape == (9, 48)


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda: kernels.matmul(random(4, 5), random(6, 7)), ValueError, "needs 5 rows"),
        (lambda: kernels.matmul(random(4, 5).double(), random(5, 7)), TypeError, "no kernel takes"),
        (
            lambda: kernels.matmul(random(4, 5).float(), random(5, 7)),
            NotImplementedError,
            "takes `a` as",
        ),
        (
            lambda: kernels.matmul(random(4, 5), random(5, 7), recipe="none"),
            ValueError,
            "no recipe `none`",
        ),
        (
            lambda: kernels.matmul(random(4, 5), random(5, 7), epilogue="bias, gelu"),
            NotImplementedError,
            "needs `bias`",
        ),
        (
            lambda: kernels.matmul(
                random(4, 5), random(5, 7), epilogue="bias, gelu", bias=torch.ones(8)
            ),
            ValueError,
            r"`bias` must be \[1, 7\]",
        ),
    ],
)
def test_a_wrong_call_says_why(call, kind, message):
    with pytest.raises(kind, match=message):
        call()


def test_attention_reads_a_paged_cache():
    q, k, v = random(2, 4, 3, 128), random(5, 2, 128, 128), random(5, 2, 128, 128).flip(0)
    lengths = torch.tensor([200, 77], dtype=torch.int32)
    table = torch.tensor([[3, 0], [4, -1]], dtype=torch.int32)
    result = kernels.attention(q, k, v, is_causal=True, lengths=lengths, block_table=table)
    for index, length in enumerate(lengths.tolist()):
        keys, values = (it[table[index]].transpose(0, 1).flatten(1, 2)[:, :length] for it in (k, v))
        sees = torch.ones(3, length, dtype=torch.bool).tril(length - 3)
        exact = functional.scaled_dot_product_attention(
            q[index].double(), keys.double(), values.double(), sees, enable_gqa=True
        )
        assert_close(result[index], exact)
    with pytest.raises(
        NotImplementedError, match="another `k`, `value_head`, `page` or `is_causal`"
    ):
        kernels.attention(q, k[:2], v[:2])
