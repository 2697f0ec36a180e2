//! Mistakes across devices get an error, and the machine works afterwards.

use catlass_ops_base::{Op, same_shape};
use catlass_runtime::boost_comm::{OpType, Operands, Request, Signature, Tiling};
use catlass_runtime::{DType, Device, Error, HazardKind, Machine, Registry, Result, TensorDesc};

use crate::{by, mesh, on_all, registry, soc};

#[test]
fn ranks_that_differ_are_named() {
    let (registry, mut machine) = (registry(), Machine::new(&soc(), &mesh(3, 19.0)));
    let mut run = |last: Option<(&str, usize)>| {
        let part = |rank, npu: &mut Device| {
            let (operator, rows) =
                if rank < 2 { Some(("ReduceScatter", 6)) } else { last }.unwrap_or(("", 1));
            let x = npu.upload(&vec![1.0_f32; rows], [rows])?;
            if operator.is_empty() {
                Ok(x)
            } else {
                registry.get_operation(operator)?.call(npu, &[&x])
            }
        };
        let outputs = on_all(&mut machine, part).map_err(|error| error.to_string())?;
        Ok::<_, String>(machine.devices_mut()[0].download::<f32>(&outputs[0]).unwrap())
    };
    let cases = [
        (
            None,
            "rank 0 waits in ReduceScatter → f32[2], ranks = 3, by direct, which rank 2 never joins",
        ),
        (Some(("ReduceScatter", 9)), "the ranks disagree: rank 0 is in ReduceScatter → f32[2]"),
        (Some(("AllReduce", 2)), "and rank 2 in AllReduce → f32[2]"),
        (Some(("ReduceScatter", 5)), "the devices disagree on a shape or a type"),
    ];
    for (last, expected) in cases {
        let refusal = run(last).unwrap_err();
        assert!(refusal.contains(expected), "{refusal}");
        assert_eq!(run(Some(("ReduceScatter", 6))).unwrap(), [3.0, 3.0]);
    }
}

#[test]
fn one_device_cannot_wait_for_a_collective_alone() {
    let mut machine = Machine::new(&soc(), &mesh(2, 19.0));
    let outputs = Vec::from_iter(machine.devices_mut().iter_mut().map(|npu| {
        let x = npu.upload(&[2.0_f32], [1]).unwrap();
        let y = by("ring", "AllReduce").call(npu, &[&x]).unwrap();
        assert!(
            npu.download::<f32>(&y).unwrap_err().to_string().contains("synchronize the machine")
        );
        y
    }));
    let reports = machine.synchronize().unwrap();
    let npu = &mut machine.devices_mut()[1];
    assert_eq!(npu.download::<f32>(&outputs[1]).unwrap(), [4.0]);
    assert_eq!((reports[1][0].traffic.sent, reports[1][0].time_us), (4, npu.communication_us()));
    assert!(npu.download::<f32>(&outputs[0]).unwrap_err().to_string().contains("another device"));
}

type Tile = fn(&Request, &Operands, &mut Tiling) -> Result<()>;

/// Runs a user's own collective on two devices.
fn run(tile: Tile) -> Result<Vec<f32>> {
    let (registry, mut machine) = (Registry::new(), Machine::new(&soc(), &mesh(2, 19.0)));
    let signature = Signature::new("Swap", OpType::Collective, &["x"], same_shape);
    registry.register_op_library_variants("mine", "0.1.0", [Op::new("swap", signature, tile)])?;
    let outputs = on_all(&mut machine, |rank, npu| {
        let x = npu.upload(&[rank as f32 + 1.0; 4], [4])?;
        registry.get_operation("Swap")?.call(npu, &[&x])
    })?;
    machine.devices_mut()[0].download(&outputs[0])
}

#[test]
fn hazards_reach_across_devices() {
    let sound: Tile = |request, it, tiling| {
        let peer = 1 - request.rank.index();
        tiling.send(peer, &it.inputs[0])?;
        tiling.receive(peer, &it.output)?;
        tiling.add(&it.output, &it.inputs[0])
    };
    assert_eq!(run(sound).unwrap(), [3.0; 4]);

    // The launch is over long before the bytes land, so only the order of steps shows the fault.
    let racy: Tile = |request, it, tiling| {
        let peer = 1 - request.rank.index();
        catlass_ops_base::copy(tiling, &it.output, &it.inputs[0])?;
        tiling.send(peer, &it.inputs[0])?;
        tiling.receive(peer, &it.output)
    };
    let stuck: Tile = |request, it, tiling| {
        tiling.receive(1 - request.rank.index(), &it.output)?;
        tiling.send(1 - request.rank.index(), &it.inputs[0])
    };
    let blank: Tile = |request, it, tiling| {
        let unwritten = tiling.scratch(TensorDesc::new(DType::F32, [4]));
        tiling.send(1 - request.rank.index(), &unwritten)?;
        tiling.receive(1 - request.rank.index(), &it.output)
    };
    let unheard: Tile = |request, it, tiling| tiling.send(1 - request.rank.index(), &it.inputs[0]);
    let unsent: Tile = |request, it, tiling| tiling.receive(1 - request.rank.index(), &it.output);
    let cases = [
        (
            racy,
            HazardKind::Race,
            &["device 1: launches copy", "device 0: sends f32[4] to device 1", "bytes 0..16"][..],
        ),
        (
            stuck,
            HazardKind::Deadlock,
            &["device 0: receives f32[4] from device 1", "device 1: receives"],
        ),
        (blank, HazardKind::Uninitialised, &["a tensor of device 0"]),
        (unheard, HazardKind::UnpairedFlag, &["never received"]),
        (unsent, HazardKind::Deadlock, &["nothing is sent"]),
    ];
    for (tile, kind, words) in cases {
        let error = run(tile).unwrap_err();
        let Error::Hazards(report) = error.root() else { panic!("{error}") };
        let said = error.to_string();
        assert!(report.hazards[0].kind == kind && said.contains("faults.rs:"), "{said}");
        assert!(words.iter().all(|words| said.contains(words)), "{said}");
    }
}
