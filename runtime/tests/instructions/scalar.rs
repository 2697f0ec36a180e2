//! The scalar unit's reads and writes: `核内同步/关键特性说明.md`, and `GlobalTensor/SetValue.md` for its cache.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use catlass_runtime::HazardKind::{Deadlock, IllegalPath, Race};
use catlass_runtime::kernel::isa::{Memory, Scalar};
use catlass_runtime::kernel::*;
use catlass_runtime::{Device, Error, Report, Soc, TensorDesc};

use crate::rig::*;

const ROW: Local = Slots::new(Space::Ub, Layout::Rows, DType::I8, 1, 64).slot(0, 1, 64);

fn order(core: &mut Core, first: Pipe, then: Pipe) {
    core.set_flag(Flag::new(first, then, 0));
    core.wait_flag(Flag::new(first, then, 0));
}

fn byte(tensor: Global, at: usize) -> Global {
    tensor.block(0, at, 1, 1)
}

#[test]
fn reads_and_writes_move_their_bytes() {
    for_seeds(40, |rng| {
        let (before, bytes) = (random_bytes(rng, 256), pick(rng, &[1, 2, 4, 8]));
        let [first, second, third] = [0; 3].map(|_| bytes * rng.usize(..256 / bytes));
        let got = passed(run(
            A2,
            On::Vector,
            [&before, &[0; 512]],
            move |core, _, Tensors { input, output }| {
                let (ub, size) = (at(Memory::Ub, 0), bytes as u8);
                copy(core, ub, input.address(), 256);
                let value = core.ask(Scalar::Read { from: ub.plus(first), bytes: size });
                core.ask(Scalar::Write {
                    to: output.address().plus(256 + second),
                    bytes: size,
                    value,
                });
                let value =
                    core.ask(Scalar::Read { from: input.address().plus(second), bytes: size });
                core.ask(Scalar::Write { to: ub.plus(third), bytes: size, value });
                order(core, Pipe::Scalar, Pipe::Mte3);
                copy(core, output.address(), ub, 256);
            },
        ));
        let mut wanted = [&before[..], &[0; 256]].concat();
        wanted[256 + second..][..bytes].copy_from_slice(&before[first..][..bytes]);
        wanted[third..][..bytes].copy_from_slice(&before[second..][..bytes]);
        assert_eq!(got, wanted);
    });
}

#[test]
fn it_needs_flags_like_any_pipe() {
    let case = |flags: [bool; 2]| {
        run(A2, On::Vector, [&[7; 64], &[0; 64]], move |core, _, at| {
            core.copy_in(ROW, at.input);
            flags[0].then(|| order(core, Pipe::Mte2, Pipe::Scalar));
            let value = core.read(ROW.block(0, 3, 1, 1));
            core.write(ROW.block(0, 0, 1, 1), value + 1.0);
            flags[1].then(|| order(core, Pipe::Scalar, Pipe::Mte3));
            order(core, Pipe::Mte2, Pipe::Mte3);
            core.copy_out(at.output, ROW);
        })
    };
    assert_eq!(passed(case([true, true]))[..2], [8, 7]);
    assert!(case([false, true]).unwrap_err()[0].message.contains("no flag from MTE2 to S"));
    only(case([true, false]), Race, "no flag from S to MTE3");

    let waits = |core: &mut Core, _, _| core.wait_flag(Flag::new(Pipe::Mte2, Pipe::Scalar, 0));
    only(
        run(A2, On::Vector, [&[], &[]], waits),
        Deadlock,
        "the scalar unit waits, which stops issue",
    );
    only(run(A2, On::Cube, [&[], &[]], waits), IllegalPath, "no flags from MTE2 to S");
}

#[test]
fn a_write_stays_in_the_cache_until_a_flush() {
    let case = |flushes: bool| {
        run(A2, On::Vector, [&[], &[0; 128]], move |core, _, at| {
            core.write_global(byte(at.output, 1), 5.0);
            flushes.then(|| core.flush_scalar_cache());
            settle(core);
            core.copy_in(ROW, at.output.block(0, 0, 1, 64));
            settle(core);
            core.copy_out(at.output.block(0, 64, 1, 64), ROW);
        })
    };
    assert_eq!(passed(case(true))[64..67], [0, 5, 0]);
    only(case(false), Race, "stays in its core's cache until that is flushed");
}

#[test]
fn a_cached_line_does_not_see_a_later_copy() {
    let case = |flushes: bool| {
        run(A2, On::Vector, [&[9; 64], &[0; 128]], move |core, _, at| {
            core.read_global(byte(at.output, 0));
            core.copy_in(ROW, at.input);
            settle(core);
            core.copy_out(at.output.block(0, 0, 1, 64), ROW);
            settle(core);
            flushes.then(|| core.flush_scalar_cache());
            let value = core.read_global(byte(at.output, 8));
            core.write_global(byte(at.output, 64), value);
        })
    };
    assert_eq!(passed(case(true))[64], 9);
    only(case(false), Race, "holds this line from before the write");
}

#[test]
fn two_cores_may_not_write_to_one_line() {
    let case = |apart: usize| {
        run(A2, On::Both, [&[], &[0; 128]], move |core, on, at| {
            if on == On::Vector {
                core.write_global(byte(at.output, core.lane() * apart), 1.0);
            }
        })
    };
    assert_eq!(passed(case(64)).iter().sum::<u8>(), 2);
    assert!(case(4).unwrap_err()[0].message.contains("its whole line of 64 bytes"));
}

#[test]
fn atomic_stores_need_no_order_among_each_other() {
    let case = |atomic: Atomic| {
        run(A2, On::Both, [&[3; 64], &[1; 64]], move |core, on, at| {
            if on == On::Vector {
                core.copy_in(ROW, at.input);
                settle(core);
                core.set_atomic(if core.lane() == 0 { Atomic::Add } else { atomic });
                core.copy_out(at.output, ROW);
            }
        })
    };
    assert_eq!(passed(case(Atomic::Add)), [7; 64]);
    only(case(Atomic::Max), Race, "no cross-core signal");
    only(case(Atomic::Off), Race, "no cross-core signal");
}

/// Computes a count on the vector unit, and then loops that often. Also counts the program's runs.
fn looping(npu: &mut Device, count: f32) -> (Result<Report, Error>, usize) {
    let (slots, runs) =
        (Slots::new(Space::Ub, Layout::Rows, DType::F32, 64, 64), Arc::new(AtomicUsize::new(0)));
    let x = if npu.has_values() {
        npu.upload(&[count], [1, 1])
    } else {
        npu.empty(TensorDesc::new(DType::F32, [1, 1]))
    };
    let (mut launch, counter) = (Launch::new("looping", 1), runs.clone());
    let x = launch.input("x", &x.unwrap(), Order::RowMajor).unwrap();
    launch.on_vector(move |core| {
        counter.fetch_add(1, Ordering::Relaxed);
        let first = slots.slot(0, 1, 1);
        core.copy_in(first, x);
        order(core, Pipe::Mte2, Pipe::Vector);
        core.mul_scalar(first, first, 2.0);
        order(core, Pipe::Vector, Pipe::Scalar);
        let turns = core.read_index(first);
        order(core, Pipe::Scalar, Pipe::Vector);
        (0..turns).for_each(|_| core.fill(slots.slot(0, 64, 64), 0.0));
    });
    npu.launch(launch).unwrap();
    (npu.synchronize().map(|mut reports| reports.remove(0)), runs.load(Ordering::Relaxed))
}

#[test]
fn a_launch_that_reads_is_timed_with_its_values() {
    for threads in [1, 2] {
        let mut npu = Device::new(A2).unwrap();
        npu.set_threads(threads).unwrap();
        npu.record_timelines(10_000);
        let [few, many] = [10.0, 510.0].map(|count| looping(&mut npu, count).0.unwrap());
        assert_eq!(many.instructions - few.instructions, 2 * 1000);
        // Each fill is 64 repeats and a latency of 24 cycles, at 1800 MHz.
        let wanted = 1000.0 * (64.0 + 24.0) / 1800.0;
        assert!(
            (many.time_us - few.time_us - wanted).abs() < 0.01 * wanted,
            "{} and {}",
            few.time_us,
            many.time_us
        );
        assert!(many.timeline.unwrap().tracks.iter().any(|track| track.spans.len() == 1021));
    }
    let (outcome, _) = looping(&mut Device::timing_only(Soc::named(A2).unwrap()), 1.0);
    assert!(matches!(outcome, Err(Error::NeedsValues { .. })), "{outcome:?}");
    // Each of two cores runs once for values and once for time.
    assert_eq!(looping(&mut Device::new(A2).unwrap(), 1.0).1, 4);
}
