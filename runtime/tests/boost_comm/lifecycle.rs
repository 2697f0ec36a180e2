//! Plans, memory, streams and stages, with one small operator.

use catlass_runtime::boost_comm::*;
use catlass_runtime::kernel::{Launch, Layout, Pipe, Ring, Slots, Space};
use catlass_runtime::{DType, Device, Error, Order, Result, Soc, Tensor, TensorDesc};

/// Copies a short row twice, through scratch. With `forget`, its second copy lacks a flag.
struct Echo;

impl Kernel for Echo {
    fn name(&self) -> &str {
        "echo"
    }

    fn signature(&self) -> Signature {
        Signature::new("Echo", OpType::Custom, &["x"], |x, _| Ok(x[0].clone()))
            .with_options(&[("forget", OptionType::Flag)])
    }

    fn supports(&self, request: &Request) -> Result<(), String> {
        (request.alignment >= 8).then_some(()).ok_or_else(|| "it needs 8 bytes".into())
    }

    fn tile(&self, request: &Request, operands: &Operands, tiling: &mut Tiling) -> Result<()> {
        let scratch = tiling.scratch(request.output.clone());
        copy(tiling, scratch.clone(), operands.inputs[0].clone(), false);
        copy(
            tiling,
            operands.output.clone(),
            scratch,
            request.options.flag("forget") == Some(true),
        );
        Ok(())
    }
}

fn copy(tiling: &mut Tiling, to: Operand, from: Operand, forgets: bool) {
    const RING: Ring = Ring::new(
        Slots::new(Space::Ub, Layout::Rows, DType::F32, 1, 64),
        Pipe::Mte2,
        Pipe::Mte3,
        0,
    );
    tiling.launch(&[64], move |dispatch| {
        let mut launch = Launch::new("copy", 1);
        let from = launch.input("x", &dispatch.tensor(&from)?, Order::RowMajor)?;
        let to = launch.output("y", &dispatch.tensor(&to)?, Order::RowMajor)?;
        launch.on_vector(move |core| {
            let cols = if core.lane() == 0 { from.cols().min(64) } else { 0 };
            core.open(RING);
            let slot = core.acquire(RING, 1, cols);
            core.copy_in(slot, from.block(0, 0, 1, cols));
            if !forgets {
                core.publish(slot);
                core.take(RING);
            }
            core.copy_out(to.block(0, 0, 1, cols), slot);
            core.release(slot);
            core.close(RING);
        });
        Ok(launch)
    });
}

fn start() -> (Operation, Device, Tensor) {
    let (registry, mut npu) = (Registry::new(), Device::new("910B2").unwrap());
    registry.register_op_library_variants("mine", "1.0.0", [Echo]).unwrap();
    let x = npu.upload(&[1.0_f32, 2.0, 3.0, 4.0], [4]).unwrap();
    (registry.get_operation("Echo").unwrap(), npu, x)
}

#[test]
fn a_plan_runs_on_tensors_like_its_own_and_on_no_others() {
    let (echo, mut npu, x) = start();
    let part = |range| x.narrow(0, range).unwrap();
    let plan = echo.plan(&npu, &[&part(0..2)]).unwrap();
    let y = plan.run(&mut npu, &[&part(2..4)]).unwrap();
    assert_eq!(
        (npu.download::<f32>(&y).unwrap(), plan.workspace_bytes().unwrap()),
        (vec![3.0, 4.0], 8)
    );

    for (input, why) in [
        (x.clone(), "is for f32[2]"),
        (x.step_by(0, 2).unwrap(), "strides [2]"),
        (part(1..3), "8 bytes"),
    ] {
        assert!(plan.run(&mut npu, &[&input]).unwrap_err().to_string().contains(why));
    }
    let mut other = Device::new("910B4").unwrap();
    assert!(
        plan.run(&mut other, &[&y]).unwrap_err().to_string().contains("24 cores of Ascend910B2")
    );
}

#[test]
fn freed_memory_is_reused_but_its_values_are_not() {
    let (echo, mut npu, x) = start();
    for _ in 0..10 {
        echo.call(&mut npu, &[&x]).unwrap();
        npu.synchronize().unwrap();
    }
    let memory = npu.memory();
    assert_eq!([memory.used, memory.peak, memory.allocations, memory.reused], [16, 48, 21, 18]);
    let fresh = npu.empty(x.desc().clone()).unwrap();
    assert!(npu.download::<f32>(&fresh).unwrap_err().to_string().contains("nothing has written"));
}

#[test]
fn a_long_queue_does_not_exhaust_memory() {
    let (echo, mut npu) = (start().0, Device::timing_only(Soc::named("910B2").unwrap()));
    let x = npu.empty(TensorDesc::new(DType::F32, [3 << 30])).unwrap();
    (0..10).for_each(|_| drop(echo.call(&mut npu, &[&x]).unwrap()));
    assert_eq!(npu.synchronize().unwrap().len(), 20);
}

#[test]
fn events_order_streams_and_a_missing_one_is_refused() {
    let (echo, mut npu, x) = start();
    let (first, second) = (npu.stream(), npu.create_stream());
    let y = echo.call(&mut npu, &[&x]).unwrap();
    let made = npu.record_event();
    echo.call(&mut npu, &[&x]).unwrap();

    npu.set_stream(second).unwrap();
    assert!(echo.call(&mut npu, &[&y]).unwrap_err().to_string().contains("no event orders them"));
    npu.wait_event(&made).unwrap();
    let z = echo.call(&mut npu, &[&y]).unwrap();
    let copied = npu.record_event();
    assert_eq!(made.time_us(), None);

    let reports = npu.synchronize_event(&copied).unwrap();
    let time = |count| Some(reports[..count].iter().map(|report| report.time_us).sum());
    assert_eq!((reports.len(), made.time_us(), copied.time_us()), (4, time(2), time(4)));
    assert_eq!(npu.synchronize().unwrap().len(), 2);
    assert_eq!(npu.download::<f32>(&z).unwrap(), [1.0, 2.0, 3.0, 4.0]);
    assert!(start().1.set_stream(first).is_err());
}

#[test]
fn a_failure_names_its_kernel_and_only_drops_what_was_to_follow_it() {
    let (echo, mut npu, x) = start();
    echo.clone().option("forget", true).call(&mut npu, &[&x]).unwrap();
    let dropped = echo.call(&mut npu, &[&x]).unwrap();
    let (other, never) = (npu.create_stream(), npu.record_event());
    npu.set_stream(other).unwrap();
    let kept = echo.call(&mut npu, &[&x]).unwrap();

    let error = npu.synchronize().unwrap_err();
    assert!(
        error.to_string().starts_with("Echo by echo (mine 1.0.0), at execute: copy has"),
        "{error}"
    );
    assert!(matches!(error.root(), Error::Hazards(_)));
    assert!(npu.wait_event(&never).is_err() && npu.synchronize_event(&never).is_err());
    assert!(npu.download::<f32>(&kept).is_ok() && npu.download::<f32>(&dropped).is_err());
}

#[test]
fn every_stage_is_timed_and_only_execution_takes_simulated_time() {
    let ((echo, mut npu, x), profiler) = (start(), StageProfiler::new());
    profiler.record(|| {
        let plan = echo.plan(&npu, &[&x]).unwrap();
        (0..3).for_each(|_| drop(plan.run(&mut npu, &[&x]).unwrap()));
        npu.synchronize().unwrap();
    });
    let times = profiler.times();
    let count = |stage| times.iter().filter(|it| it.stage == stage).map(|it| it.count).sum::<u64>();
    let stages = [
        Stage::Infer,
        Stage::Route,
        Stage::Tile,
        Stage::Allocate,
        Stage::Dispatch,
        Stage::Execute,
        Stage::Free,
    ];
    assert_eq!(stages.map(count), [4, 1, 1, 3, 3, 6, 6]);
    for time in &times {
        assert_eq!(
            time.simulated_us,
            if time.stage == Stage::Execute { npu.elapsed_us() } else { 0.0 }
        );
    }
    assert_eq!(profiler.to_string().lines().count(), times.len() + 1);
}

#[test]
fn threads_lose_no_update_of_shared_state_and_cannot_change_its_type() {
    let state = State::new();
    state.set("count", 0_u32).unwrap();
    std::thread::scope(|threads| {
        for _ in 0..4 {
            threads.spawn(|| {
                (0..1000).for_each(|_| drop(state.update("count", |count: &u32| count + 1)))
            });
        }
    });
    assert!(matches!(state.set("count", "many"), Err(Error::WrongType { .. })));
    assert_eq!(*state.get::<u32>("count").unwrap(), 4000);
    assert!(state.remove("count") && state.set("count", "many").is_ok());
}
