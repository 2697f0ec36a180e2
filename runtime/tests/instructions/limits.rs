//! What the vendor's documents forbid. Each case names its page.

use catlass_runtime::HazardKind::{self, IllegalField, IllegalPath, Misaligned, OutOfBounds, Race};
use catlass_runtime::kernel::isa::Memory::{BiasTable, L0a, L0b, L1, Ub};
use catlass_runtime::kernel::isa::Number::*;
use catlass_runtime::kernel::isa::*;
use catlass_runtime::kernel::{DType, Pipe};

use crate::rig::*;

/// `instruction` gets an address in global memory that it may write.
#[track_caller]
fn refused<T: Into<DataOp>>(
    soc: &str,
    on: On,
    kind: HazardKind,
    says: &str,
    instruction: impl Fn(Address) -> T + Send + Sync + 'static,
) {
    let program = move |core: &mut catlass_runtime::kernel::Core, _, tensors: Tensors| {
        core.issue(instruction(tensors.output.address()))
    };
    only(run(soc, on, [&[], &[]], program), kind, says);
}

fn transposing(to: Memory, number: Number) -> LoadDataWithTranspose {
    LoadDataWithTranspose {
        to: at(to, 0),
        from: at(L1, 0),
        number,
        start_index: 0,
        repeat_times: 1,
        src_stride: 1,
        dst_gap: 0,
        dst_frac_gap: 0,
        descends: false,
        run: Run::ONCE,
    }
}

fn pointwise() -> Load3d {
    Load3d {
        to: at(L0a, 0),
        from: at(L1, 0),
        number: F16,
        down: Sweep::plain(8),
        across: Sweep::plain(8),
        channel_size: 16,
        m_start: 0,
        k_start: 0,
        m_extension: 16,
        k_extension: 16,
        en_transpose: false,
        pad_value: 0,
        count: 1,
        step: 0,
    }
}

/// `LoadData_2D.md`, `LoadDataWithTranspose.md`, `LoadData_2D_V2.md` and `矩阵计算输入搬运约束.md`.
#[test]
fn loads_transpose_only_some_types() {
    let bytes =
        |_| LoadData { number: I8, if_transpose: true, ..plain_load(at(L0b, 0), at(L1, 0)) };
    refused(FIRST, On::Cube, IllegalField, "only transposes 16-bit types", bytes);
    refused(FIRST, On::Cube, IllegalPath, "Ascend910A has no LoadDataWithTranspose", |_| {
        transposing(L0b, I8)
    });
    refused(A2, On::Cube, IllegalField, "no load transposes i4 into L0A", |_| transposing(L0a, I4));
    refused(A2, On::Cube, IllegalField, "does not transpose i8", |_| Load3d {
        number: I8,
        en_transpose: true,
        ..pointwise()
    });
    let odd = |_| LoadDataV2 { number: I8, if_transpose: true, ..plain_v2(at(L0a, 0), at(L1, 0)) };
    refused(A5, On::Cube, IllegalField, "mStep is a multiple of 2", odd);
}

/// `LoadData_3D.md`.
#[test]
fn the_3d_load_has_its_fields() {
    let cases = [
        (Load3d { m_start: 32768, ..pointwise() }, "mStartPt is 32768; the field holds 0 to 32767"),
        (Load3d { k_start: 65536, ..pointwise() }, "kStartPt is 65536; the field holds 0 to 65535"),
        (Load3d { m_extension: 20, ..pointwise() }, "mExtension is a multiple of 16"),
        (Load3d { m_start: 64, ..pointwise() }, "past the 64×16 patches"),
    ];
    for (load, says) in cases {
        refused(A2, On::Cube, IllegalField, says, move |_| load);
    }
    refused(FIRST, On::Cube, IllegalPath, "has no Load3Dv2", |_| Load3d {
        m_extension: 32,
        ..pointwise()
    });
}

/// `数据搬运导览/概览/数据通路.md`.
#[test]
fn each_chip_has_its_own_paths() {
    refused(A5, On::Cube, IllegalPath, "no LoadData from GM to L0A", |global| {
        plain_load(at(L0a, 0), global)
    });
    refused(A5, On::Cube, IllegalPath, "no DataCopy from L1 to GM", |global| {
        plain_copy(global, at(L1, 0), 32)
    });
    refused(A2, On::Vector, IllegalPath, "no DataCopy from UB to L1", |_| {
        plain_copy(at(L1, 0), at(Ub, 0), 32)
    });
    refused(FIRST, On::Cube, IllegalPath, "no Fixpipe from L0C to GM", |global| {
        plain_fixpipe(global, F32, [16, 16])
    });
    refused(A2, On::Cube, IllegalField, "only NZ of 8 or 16 bits goes to L1", |_| {
        plain_fixpipe(at(L1, 0), F32, [16, 16])
    });
}

/// `Fixpipe（L0C到GM数据搬运）.md` and `F32-Channel-Split.md`.
#[test]
fn the_fixpipe_has_its_types_and_alignments() {
    let to = |number, scale| {
        move |global| Fixpipe { number, scale, ..plain_fixpipe(global, F32, [16, 16]) }
    };
    let one = Scale::Scalar(1.0_f32.to_bits().into());
    refused(A5, On::Cube, IllegalField, "into f8e4m3 without a scale", to(F8e4m3, Scale::None));
    refused(A5, On::Cube, IllegalField, "into f8e5m2 without a scale", to(F8e5m2, Scale::None));
    refused(A5, On::Cube, IllegalField, "no FixpipeScaled from f32 to f8e5m2", to(F8e5m2, one));
    refused(A2, On::Cube, IllegalField, "no FixpipeScaled from f32 to f16", to(F16, one));

    let stored = |output, n| {
        move |global: Address| Fixpipe { output, ..plain_fixpipe(global.plus(16), F32, [16, n]) }
    };
    refused(A5, On::Cube, Misaligned, "a multiple of 32", stored(Output::Dn, 16));
    refused(A2, On::Cube, Misaligned, "a multiple of 32", stored(Output::Nz, 16));
    refused(A2, On::Cube, IllegalField, "nSize is a multiple of 16", stored(Output::Nz, 24));
    let split = |global| Fixpipe {
        output: Output::NzSplit,
        unit: UnitFlag::Pass,
        ..plain_fixpipe(global, F32, [16, 16])
    };
    refused(A2, On::Cube, IllegalField, "no unit flag", split);
}

/// `DataCopy（L1ToBiasTable-Buffer数据搬运）.md`: a unit is 64 bytes of the source, so 128 of the table.
#[test]
fn the_bias_table_takes_whole_units() {
    let copy =
        |_| DataCopy { widens: Some(DType::F16), ..plain_copy(at(BiasTable, 960), at(L1, 0), 32) };
    refused(A2, On::Cube, OutOfBounds, "BT, bytes 960..1088", copy);
}

/// `类型转换/Cast.md`.
#[test]
fn some_casts_only_go_through_f16() {
    for (soc, from, to) in
        [(A2, F32, I8), (A2, I8, F32), (A2, I4, F32), (A2, F8e4m3, F16), (FIRST, F32, I32)]
    {
        let cast = move |_| plain_vector(Operation::Cast(to, Rounding::None), from);
        refused(soc, On::Vector, IllegalField, &format!("no CastNone from {from} to {to}"), cast);
    }
}

/// The table of products on each instruction's page.
#[test]
fn the_first_generation_lacks_instructions() {
    let sum = Operation::Reduce(Fold::Sum, Group::Repeat(Results::Value));
    let cases = [
        (Operation::Math(Math::Maxs), "Maxs"),
        (Operation::Math(Math::LeakyRelu), "LeakyRelu"),
        (Operation::Brcb, "Brcb"),
        (sum, "WholeReduce"),
    ];
    for (operation, name) in cases {
        refused(FIRST, On::Vector, IllegalField, &format!("has no {name} in f32"), move |_| {
            plain_vector(operation, F32)
        });
    }
    let words = |_| Transpose {
        to: std::array::from_fn(|index| 512 + 32 * index as u32),
        from: [0; 16],
        number: F32,
        dst_high_half: false,
        src_high_half: false,
        repeat_times: 1,
        dst_rep_stride: 0,
        src_rep_stride: 0,
        count: 1,
        steps: [0; 2],
    };
    refused(FIRST, On::Vector, IllegalField, "has no TransDataTo5HD in f32", words);
}

/// `SIMD计算说明/高维切分.md` and `通用说明和约束.md`.
#[test]
fn vector_instructions_have_their_fields_and_overlap_rules() {
    let add = plain_vector(Operation::Math(Math::Add), F32);
    let cases = [
        (Vector { repeat_times: 256, ..add }, IllegalField, "repeatTimes is 256"),
        (
            Vector { x: Blocks { repeat_stride: 256, ..add.x }, ..add },
            IllegalField,
            "src0RepStride is 256",
        ),
        (
            Vector { to: Blocks { offset: 32, ..add.to }, ..add },
            IllegalField,
            "the same bytes or share none",
        ),
        (
            Vector { repeat_times: 2, ..add },
            IllegalField,
            "repeat 1 reads what an earlier repeat has written",
        ),
        (Vector { to: Blocks { offset: 516, ..add.to }, ..add }, Misaligned, "multiples of 32"),
    ];
    for (vector, kind, says) in cases {
        refused(A2, On::Vector, kind, says, move |_| vector);
    }
    // `y` may be the target of every repeat, to accumulate.
    let sums = Blocks { offset: 1024, repeat_stride: 0, ..add.to };
    let before = [1.0_f32; 512];
    let got = in_ub(A2, bytemuck::cast_slice(&before), move |core| {
        core.issue(Vector { to: sums, y: sums, repeat_times: 4, ..add })
    });
    assert_eq!(value(F32, get(&got, 1024, 32, 63)), 5.0);
}

/// `Mmad.md`: a barrier is needed if (m / 16) × (n / 16) < 10, and the divisions round down.
#[test]
fn a_short_multiplication_needs_a_barrier() {
    let twice = |size: [usize; 3], has_barrier: bool| {
        run(A2, On::Cube, [&[], &[]], move |core, _, _| {
            core.issue(plain_mmad(DType::F16, size));
            if has_barrier {
                core.barrier(Pipe::Cube);
            }
            core.issue(Mmad { start: Start::Sums, ..plain_mmad(DType::F16, size) });
        })
    };
    only(twice([31, 144, 16], false), Race, "no barrier on M");
    passed(twice([31, 144, 16], true));
    passed(twice([32, 80, 16], false));
}

/// `SetFlag-WaitFlag(ISASI).md` reserves ids 6 and 7 for Ascend C's own calls, and CATLASS uses them.
#[test]
fn all_eight_event_ids_are_legal() {
    passed(run(A2, On::Cube, [&[], &[]], |core, _, _| {
        for flag in (0..8).map(|id| Flag::new(Pipe::Mte2, Pipe::Mte1, id)) {
            core.set_flag(flag);
            core.wait_flag(flag);
        }
    }));
}
