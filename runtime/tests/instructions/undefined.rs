//! Data that nothing has written is followed, and reported where it arrives.

use catlass_runtime::kernel::isa::{Memory, Number, Operation, Vector};
use catlass_runtime::kernel::*;
use catlass_runtime::{Device, Error, Hazard, HazardKind, TensorDesc};

use crate::rig::{self, A2, A5, FIRST, for_seeds, only, passed, pick, settle};

type Outcome = Result<Vec<u8>, Vec<Hazard>>;

/// `x` is 64 × 64 ones; `fresh` and `y` are 64 × 64 that nothing has written.
#[derive(Clone, Copy)]
struct Tensors {
    x: Global,
    fresh: Global,
    y: Global,
}

fn run(soc: &str, dtype: DType, set_programs: impl FnOnce(&mut Launch, Tensors)) -> Outcome {
    let mut npu = Device::new(soc).unwrap();
    let desc = TensorDesc::new(dtype, [64, 64]);
    let x = match dtype {
        DType::F32 => npu.upload(&[1.0_f32; 4096], [64, 64]),
        DType::F16 => npu.upload(&[catlass_runtime::f16::ONE; 4096], [64, 64]),
        _ => npu.upload(&[1_i8; 4096], [64, 64]),
    };
    let (fresh, y) = (
        npu.empty(desc).unwrap(),
        npu.empty(TensorDesc::new(dtype.accumulator(), [64, 64])).unwrap(),
    );
    let mut launch = Launch::new("case", 1);
    let [x, fresh] = [("x", x.unwrap()), ("fresh", fresh)]
        .map(|(name, it)| launch.input(name, &it, Order::RowMajor).unwrap());
    let y = launch.output("y", &y, Order::RowMajor).unwrap();
    launch.name_slots("VALUES", UB);
    set_programs(&mut launch, Tensors { x, fresh, y });
    npu.launch(launch).unwrap();
    match npu.synchronize() {
        Err(Error::Hazards(report)) => Err(report.hazards),
        outcome => Ok(outcome.map(|_| Vec::new()).unwrap()),
    }
}

const UB: Slots = Slots::new(Space::Ub, Layout::Rows, DType::F32, 64, 64).times(4);

fn on_vector(soc: &str, program: impl Fn(&mut Core, Tensors) + Send + Sync + 'static) -> Outcome {
    run(soc, DType::F32, |launch, tensors| {
        launch.on_vector(move |core| (core.lane()..1).for_each(|_| program(core, tensors)));
    })
}

fn store(core: &mut Core, y: Global, from: Local) {
    settle(core);
    core.copy_out(y.block(0, 0, from.rows(), from.cols()), from);
}

#[test]
fn the_report_names_where_it_comes_from_and_where_it_arrives() {
    let line = line!();
    let found = on_vector(A2, |core, at| {
        let [x, y] = [0, 1].map(|slot| UB.slot(slot, 1, 64));
        core.fill(y.block(0, 0, 1, 60), 1.0);
        core.exp(x, y);
        core.add_scalar(x, x, 1.0);
        settle(core);
        core.copy_out(at.y.line(2), x);
    });
    let hazard = only(found, HazardKind::Uninitialised, "they reach tensor `y`, bytes 752..768");
    assert_eq!((hazard.buffer.as_deref(), hazard.bytes), (Some("UB"), Some(16624..16640)));
    assert_eq!(hazard.slot.as_deref(), Some("slot 1 of `VALUES`"));
    let sources = Vec::from_iter(hazard.parties.into_iter().map(|party| party.source));
    assert_eq!(sources, [4, 7].map(|after| format!("{}:{}", file!(), line + after)));
}

#[test]
fn it_may_come_from_global_memory_or_from_padding() {
    let load = |stores: bool| {
        on_vector(A2, move |core, at| {
            core.copy_in(UB.slot(0, 2, 64), at.fresh.block(0, 0, 2, 64));
            stores.then(|| store(core, at.y, UB.slot(0, 2, 64)));
        })
    };
    passed(load(false));
    only(load(true), HazardKind::Uninitialised, "in tensor `fresh`, bytes 0..256");

    let found = on_vector(A2, |core, at| {
        core.fill(UB.slot(0, 1, 8), 0.0);
        settle(core);
        core.copy_in(UB.slot(0, 1, 5), at.x.block(0, 0, 1, 5));
        store(core, at.y, UB.slot(0, 1, 8));
    });
    only(
        found,
        HazardKind::Uninitialised,
        "bytes 20..32 (slot 0 of `VALUES`): these bytes are padding",
    );
}

#[test]
fn the_scalar_unit_may_not_read_it() {
    let found = on_vector(A2, |core, _| {
        core.abs(UB.slot(0, 1, 8), UB.slot(1, 1, 8));
        settle(core);
        core.read(UB.slot(0, 1, 1));
    });
    only(found, HazardKind::Uninitialised, "they reach the scalar unit");
}

#[test]
fn an_atomic_store_needs_written_memory() {
    let found = on_vector(A2, |core, at| {
        core.fill(UB.slot(0, 1, 8), 1.0);
        core.set_atomic(Atomic::Add);
        store(core, at.y, UB.slot(0, 1, 8));
    });
    only(found, HazardKind::Uninitialised, "an atomic store does not clear them");
}

#[test]
fn a_gather_brings_only_what_it_takes() {
    let gather = |offset: f32| {
        on_vector(A2, move |core, at| {
            core.fill(UB.slot(0, 1, 64).holding(DType::I32), offset);
            core.fill(UB.slot(1, 1, 8), 1.0);
            let plain =
                rig::plain_vector(Operation::Gather { table: 16384, bytes: 256 }, Number::F32);
            core.issue(Vector { to: isa::Blocks { offset: 32768, ..plain.to }, ..plain });
            store(core, at.y, UB.slot(2, 1, 64));
        })
    };
    passed(gather(28.0));
    only(
        gather(32.0),
        HazardKind::Uninitialised,
        &format!("in {}, bytes 16416..16420", Memory::Ub),
    );
    only(
        gather(256.0),
        HazardKind::OutOfBounds,
        "the offset 256 is not that of an item in a table of 256 bytes",
    );
}

/// One element of the source is undefined, and exactly the results that depend on it must be.
#[test]
fn vector_calls_spoil_exactly_what_depends_on_it() {
    for_seeds(240, |rng| {
        let (soc, kind, [rows, cols]) =
            (pick(rng, &[A2, FIRST]), rng.u8(..6), [0; 2].map(|_| rng.usize(2..=40)));
        let (row, shape) = (
            rng.usize(..rows),
            match kind {
                1 => [cols, rows],
                2 => [rows, 1],
                _ => [rows, cols],
            },
        );
        // The last column, as only a row's start can be written alone.
        let spoils = move |[r, c]: [usize; 2]| match kind {
            1 => [c, r] == [row, cols - 1],
            2 | 3 => r == row,
            5 => false,
            _ => [r, c] == [row, cols - 1],
        };
        let place = if rng.bool() {
            [rng.usize(..shape[0]), shape[1] - 1]
        } else {
            [rng.usize(..shape[0]), rng.usize(..shape[1])]
        };
        let place = if rng.u8(..3) == 0 {
            if kind == 1 { [cols - 1, row] } else { [row, shape[1] - 1] }
        } else {
            place
        };
        let found = on_vector(soc, move |core, _| {
            let [x, other, to] =
                [UB.slot(0, rows, cols), UB.slot(1, rows, cols), UB.slot(2, shape[0], shape[1])];
            (0..rows)
                .for_each(|at| core.fill(x.block(at, 0, 1, cols - usize::from(at == row)), 2.0));
            core.fill(other, 0.0);
            match kind {
                0 => core.add(to, other, x),
                1 => core.transpose(to, x),
                2 => core.row_sum(to, x),
                3 => {
                    core.row_max(UB.slot(3, rows, 1), x);
                    core.mul(to, other, UB.slot(3, rows, 1));
                }
                4 => core.equal(to, x, other),
                _ => {
                    core.cast(to, x);
                    core.mask(to, other, 1.0);
                }
            }
            settle(core);
            core.read(to.block(place[0], place[1], 1, 1));
        });
        assert_eq!(
            found.is_err(),
            spoils(place),
            "call {kind} on {soc}, {rows}×{cols}, row {row}, at {place:?}: {found:?}"
        );
    });
}

/// Multiplies whole fractals, of which `staged` says how much of m, n and k has been copied in.
fn multiply(
    soc: &'static str,
    dtype: DType,
    turned: [bool; 2],
    staged: [usize; 3],
    k: usize,
    stored: [usize; 2],
) -> Outcome {
    let layout = |runs_down: bool| if runs_down { Layout::Nz } else { Layout::Zn };
    let l1_a = Slots::new(Space::L1, layout(turned[0]), dtype, 64, 64);
    let l1_b = Slots::new(Space::L1, layout(turned[1]), dtype, 64, 64).at(l1_a.end());
    let l0_a =
        Slots::new(Space::L0a, if soc == A5 { Layout::Zn } else { Layout::Zz }, dtype, 64, 64);
    let (l0_b, l0_c) = (
        Slots::new(Space::L0b, Layout::Nz, dtype, 64, 64),
        Slots::new(Space::L0c, Layout::Zn, dtype.accumulator(), 64, 64),
    );
    run(soc, dtype, |launch, at| {
        launch.on_cube(move |core| {
            let ([m, n, depth], [a, b]) = (staged, [l1_a, l1_b].map(|slots| slots.slot(0, 64, 64)));
            let [x_a, x_b] = turned.map(|is_turned| if is_turned { at.x.t() } else { at.x });
            core.copy_in(a.block(0, 0, m, depth), x_a.block(0, 0, m, depth));
            core.copy_in(b.block(0, 0, depth, n), x_b.block(0, 0, depth, n));
            settle(core);
            let (left, right, sums) =
                (l0_a.slot(0, 64, k), l0_b.slot(0, k, 64), l0_c.slot(0, 64, 64));
            core.load(left, a.block(0, 0, 64, k));
            core.load(right, b.block(0, 0, k, 64));
            settle(core);
            core.mmad(sums, left, right, false, UnitFlag::Off);
            settle(core);
            let [rows, cols] = stored;
            core.fixpipe(
                at.y.block(0, 0, rows, cols),
                sums.block(0, 0, rows, cols),
                Activation::Identity,
                UnitFlag::Off,
            );
        });
    })
}

/// CATLASS multiplies m and n rounded up to 16, and stores only what is real.
#[test]
fn the_cube_may_multiply_padding_that_is_never_stored() {
    for_seeds(120, |rng| {
        let (soc, dtype) = (pick(rng, &[A2, A5]), pick(rng, &[DType::F16, DType::F32, DType::I8]));
        let (turned, staged) = ([rng.bool(), rng.bool()], [0; 3].map(|_| rng.usize(2..=31)));
        // A copy fills its lines with zeros to the end of a block, and those are defined.
        let defined = |size: usize, is_line: bool| {
            if is_line { size.next_multiple_of(dtype.per_block()) } else { size }
        };
        let [m, n] = [defined(staged[0], turned[0]), defined(staged[1], !turned[1])];
        let k = defined(staged[2], !turned[0]).min(defined(staged[2], turned[1]));
        passed(multiply(soc, dtype, turned, staged, k, [m, n]));
        for (k, stored) in [(k, [m + 1, n]), (k, [m, n + 1]), (k + 1, [1, 1])] {
            only(
                multiply(soc, dtype, turned, staged, k, stored),
                HazardKind::Uninitialised,
                "in L1",
            );
        }
    });
}

#[test]
fn it_follows_the_sums_to_a_vector_core() {
    let found = run(A5, DType::F32, |launch, at| {
        launch.on_cube(|core| {
            let sums = Slots::new(Space::L0c, Layout::Zn, DType::F32, 16, 16).slot(0, 2, 16);
            core.send(1, UB.slot(0, 2, 16), sums, Activation::Identity, UnitFlag::Off);
            core.signal(Pipe::Fixpipe, Peers::Partners, 0);
        });
        launch.on_vector(move |core| {
            core.await_signal(Pipe::Mte3, 0);
            (0..core.lane()).for_each(|_| store(core, at.y, UB.slot(0, 2, 16)));
        });
    });
    let hazard = only(found, HazardKind::Uninitialised, "in L0C");
    assert_eq!(
        Vec::from_iter(hazard.parties.iter().map(|party| &*party.core)),
        ["cube core 0", "vector core 0.1"]
    );
}
