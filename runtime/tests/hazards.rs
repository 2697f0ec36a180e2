//! Each kind of hazard, from the smallest hand-written kernel that has it.

use catlass_runtime::kernel::*;
use catlass_runtime::{Device, Error, Hazard, HazardKind, Order, TensorDesc};

const UB: Slots = Slots::new(Space::Ub, Layout::Rows, DType::F32, 1, 64).times(2);
const L1: Slots = Slots::new(Space::L1, Layout::Zn, DType::F32, 16, 64);
const LOADED: Flag = Flag::new(Pipe::Mte2, Pipe::Vector, 0);

/// `x` has values and two rows 70000 apart; `y` is an output that nothing has written.
#[derive(Clone, Copy)]
struct Tensors {
    x: Global,
    y: Global,
}

type Program = fn(&mut Core, Tensors);

fn hazards(cube: Option<Program>, vector: Option<Program>) -> Vec<Hazard> {
    hazards_on("Ascend910B2", cube, vector)
}

fn hazards_on(soc: &str, cube: Option<Program>, vector: Option<Program>) -> Vec<Hazard> {
    let mut npu = Device::new(soc).unwrap();
    let x = npu.upload(&vec![1.0_f32; 140_000], [2, 70_000]).unwrap().narrow(1, 0..64).unwrap();
    let y = npu.empty(TensorDesc::new(DType::F32, [2, 64])).unwrap();
    let mut launch = Launch::new("faulty", 1);
    let tensors = Tensors {
        x: launch.input("x", &x, Order::RowMajor).unwrap(),
        y: launch.output("y", &y, Order::RowMajor).unwrap(),
    };
    if let Some(cube) = cube {
        launch.on_cube(move |core| cube(core, tensors));
    }
    if let Some(vector) = vector {
        launch.on_vector(move |core| vector(core, tensors));
    }
    npu.launch(launch).unwrap();
    match npu.synchronize() {
        Ok(_) => Vec::new(),
        Err(Error::Hazards(report)) => report.hazards,
        Err(error) => panic!("{error}"),
    }
}

#[track_caller]
fn only(mut hazards: Vec<Hazard>, kind: HazardKind, says: &str) -> Hazard {
    assert_eq!(hazards.len(), 1, "{hazards:#?}");
    assert!(hazards[0].kind == kind && hazards[0].to_string().contains(says), "{}", hazards[0]);
    hazards.remove(0)
}

fn on_vector(program: Program) -> Vec<Hazard> {
    hazards(None, Some(program))
}

fn on_cube(program: Program) -> Vec<Hazard> {
    hazards(Some(program), None)
}

fn row(slot: usize) -> Local {
    UB.slot(slot, 1, 64)
}

#[test]
fn a_race_names_the_buffer_the_bytes_both_pipes_and_both_lines() {
    let line = line!();
    let found = on_vector(|core, at| {
        core.copy_in(row(1), at.x.line(0));
        core.abs(row(0), row(1));
    });
    let race = only(found, HazardKind::Race, "no flag from MTE2 to V");
    assert_eq!((race.buffer.as_deref(), race.bytes), (Some("UB"), Some(256..512)));
    let parties: Vec<_> =
        race.parties.into_iter().map(|party| (party.pipe.unwrap(), party.source)).collect();
    let source = |after| format!("{}:{}", file!(), line + after);
    assert_eq!(parties, [(Pipe::Mte2, source(2)), (Pipe::Vector, source(3))]);
}

#[test]
fn a_flag_orders_two_pipes_even_if_its_wait_is_issued_first() {
    let found = on_vector(|core, at| {
        core.wait_flag(LOADED);
        core.abs(row(0), row(1));
        core.copy_in(row(1), at.x.line(0));
        core.set_flag(LOADED);
    });
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
fn two_copies_on_one_pipe_need_a_barrier() {
    let found = on_vector(|core, at| (0..2).for_each(|line| core.copy_in(row(0), at.x.line(line))));
    only(found, HazardKind::Race, "no barrier on MTE2");
}

fn store_ones(core: &mut Core, to: Global) {
    core.fill(row(0), 1.0);
    core.barrier(Pipe::Scalar);
    core.copy_out(to, row(0));
}

#[test]
fn cores_race_in_global_memory_unless_a_signal_orders_them() {
    let found = on_vector(|core, at| store_ones(core, at.y.line(0)));
    only(found, HazardKind::Race, "tensor `y`, bytes 0..256: no cross-core signal");

    let found = on_vector(|core, at| {
        store_ones(core, at.y.line(core.lane()));
        core.signal(Pipe::Mte3, Peers::Siblings, 0);
        core.await_signal(Pipe::Mte2, 0);
        core.copy_in(row(1), at.y.line(1 - core.lane()));
    });
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
fn accesses_stay_inside_buffers_slots_and_tensors() {
    let cases: [(Program, &str); 3] = [
        (|core, _| core.fill(UB.at(192 << 10).slot(0, 1, 64), 0.0), "UB holds 196608 bytes"),
        (|core, _| core.fill(UB.slot(0, 2, 64), 0.0), "past the slot"),
        (|core, at| core.copy_in(row(0), at.x.block(0, 1, 1, 64)), "past tensor `x`"),
    ];
    cases
        .into_iter()
        .for_each(|(program, says)| drop(only(on_vector(program), HazardKind::OutOfBounds, says)));
}

#[test]
fn addresses_are_aligned() {
    only(
        on_vector(|core, _| core.fill(row(0).block(0, 3, 1, 8), 0.0)),
        HazardKind::Misaligned,
        "multiples of 32",
    );
}

#[test]
fn a_core_has_only_its_own_buffers_and_paths() {
    only(on_cube(|core, _| core.fill(row(0), 0.0)), HazardKind::IllegalPath, "this core has no UB");
    only(
        on_cube(|core, at| core.copy_out(at.y, L1.slot(0, 2, 64))),
        HazardKind::IllegalPath,
        "no path from L1",
    );
    only(
        on_cube(|core, _| core.set_flag(LOADED)),
        HazardKind::IllegalPath,
        "no flags from MTE2 to V",
    );
    only(
        on_vector(|core, at| store_ones(core, at.x.line(0))),
        HazardKind::IllegalPath,
        "is an input",
    );
}

#[test]
fn fields_have_their_widths() {
    let found = on_cube(|core, at| core.copy_in(L1.slot(0, 2, 64), at.x));
    only(found, HazardKind::IllegalField, "srcDValue is 70000; the field holds 1 to 65535");
    let found = on_vector(|core, _| core.set_flag(Flag::new(Pipe::Mte2, Pipe::Vector, 8)));
    only(found, HazardKind::IllegalField, "event id 8 does not exist");
}

#[test]
fn flags_and_signals_pair_up() {
    only(
        on_vector(|core, _| core.set_flag(LOADED)),
        HazardKind::UnpairedFlag,
        "still set at the end",
    );
    only(
        on_vector(|core, _| (0..2).for_each(|_| core.set_flag(LOADED))),
        HazardKind::UnpairedFlag,
        "set twice",
    );
    let send: Program =
        |core, _| (0..16).for_each(|_| core.signal(Pipe::Fixpipe, Peers::Partners, 3));
    only(
        hazards(Some(send), Some(|_, _| {})).split_off(1),
        HazardKind::UnpairedFlag,
        "never waited for",
    );
    let receive: Program = |core, _| (0..16).for_each(|_| core.await_signal(Pipe::Mte2, 3));
    only(hazards(Some(send), Some(receive)), HazardKind::UnpairedFlag, "more than 15 times");
}

#[test]
fn a_deadlock_says_who_waits_for_what() {
    only(on_vector(|core, _| core.wait_flag(LOADED)), HazardKind::Deadlock, "waits for MTE2→V #0");

    // The cube's wait needs a signal from both of its vector cores.
    let found = hazards(
        Some(|core, _| core.await_signal(Pipe::Fixpipe, 1)),
        Some(|core, _| (0..core.lane()).for_each(|_| core.signal(Pipe::Mte3, Peers::Partners, 1))),
    );
    only(found, HazardKind::Deadlock, "cube core 0: waits for cross-core signal #1");
}

const L0C: Slots = Slots::new(Space::L0c, Layout::Zn, DType::F32, 16, 64);

fn send_sums(core: &mut Core, lane: usize) {
    core.send(lane, row(0), L0C.slot(0, 1, 64), Activation::Identity, UnitFlag::Off);
}

#[test]
fn only_the_950_copies_from_ub_to_l1_and_that_is_checked_for_races() {
    fn deliver(core: &mut Core) {
        core.deliver(L1.slot(0, 16, 64).line(core.lane()), row(0));
        core.signal(Pipe::Mte3, Peers::Partners, 0);
    }
    let vector: Option<Program> = Some(|core, _| deliver(core));
    let waits: Program = |core, _| {
        core.await_signal(Pipe::Mte2, 0);
        core.clear(L1.slot(0, 16, 64));
    };
    let hurries: Program = |core, _| {
        core.clear(L1.slot(0, 16, 64));
        core.await_signal(Pipe::Mte2, 0);
    };
    assert!(hazards_on("Ascend950PR", Some(waits), vector).is_empty());
    only(hazards_on("Ascend950PR", Some(hurries), vector), HazardKind::Race, "L1");
    only(hazards_on("Ascend910B2", Some(waits), vector), HazardKind::IllegalPath, "L1");
    only(hazards_on("Ascend950PR", None, vector), HazardKind::IllegalPath, "");
}

#[test]
fn each_generation_has_only_its_own_way_from_l0c_to_ub() {
    let send: Program = |core, _| send_sums(core, 0);
    let unload: Program = |core, _| core.unload(row(0), L0C.slot(0, 1, 64));
    for (soc, program, is_legal) in [
        ("Ascend910B2", send, false),
        ("Ascend950PR", send, true),
        ("Ascend950PR", |core, _| send_sums(core, 2), false),
        ("Ascend950PR", unload, false),
        ("Ascend910A", unload, true),
        ("Ascend910A", send, false),
    ] {
        let vector: Option<Program> = (soc != "Ascend910A").then_some(|_, _| {});
        match hazards_on(soc, Some(program), vector) {
            found if is_legal => assert!(found.is_empty(), "{found:#?}"),
            found => drop(only(found, HazardKind::IllegalPath, "")),
        }
    }
}
