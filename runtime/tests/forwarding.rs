//! Copies and loads wait until their bytes are needed. Whatever a program does to L1 and L0 meanwhile, its sums are
//! those of doing each call at once.

use catlass_runtime::kernel::*;
use catlass_runtime::{Device, TensorDesc};
use fastrand::Rng;

const SIDE: usize = 256;

/// The largest matrix in L1, and in L0.
const STAGED: usize = 96;
const FED: usize = 64;

#[derive(Clone, Copy, Debug)]
enum Call {
    /// From a row and a column of A or B to a slot of L1, with some rows and columns of a full slot.
    Stage {
        side: usize,
        slot: usize,
        from: [usize; 2],
        shape: [usize; 2],
    },
    Clear {
        side: usize,
        slot: usize,
    },
    /// From a row and a column of a slot of L1 to one of L0.
    Load {
        side: usize,
        slot: usize,
        from: [usize; 2],
        to: usize,
    },
    Mmad {
        slots: [usize; 2],
    },
}

fn calls(random: &mut Rng) -> Vec<Call> {
    let places = [[0, 0], [0, 1], [1, 0], [1, 1]];
    let mut all = Vec::from(places.map(|[side, slot]| Call::Clear { side, slot }));
    all.extend(places.map(|[side, slot]| Call::Load { side, slot, from: [0, 0], to: slot }));
    for _ in 0..60 {
        let [side, slot, to] = [(); 3].map(|()| random.usize(..2));
        all.push(match random.u8(..12) {
            0 => Call::Clear { side, slot },
            1..4 => {
                let shape = [(); 2]
                    .map(|()| if random.u8(..4) == 0 { 16 * random.usize(1..=6) } else { STAGED });
                Call::Stage {
                    side,
                    slot,
                    from: [(); 2].map(|()| random.usize(..SIDE - STAGED)),
                    shape,
                }
            }
            4..9 => Call::Load { side, slot, from: [(); 2].map(|()| 16 * random.usize(..3)), to },
            _ => Call::Mmad { slots: [slot, to] },
        });
    }
    all.push(Call::Mmad { slots: [0, 1] });
    all
}

fn reference(calls: &[Call], inputs: &[Vec<f32>; 2]) -> Vec<f32> {
    let (mut l1, mut l0) = (vec![[[0.0; STAGED]; STAGED]; 4], vec![[[0.0; FED]; FED]; 4]);
    let mut sums = vec![0.0; FED * FED];
    let places = |[rows, cols]: [usize; 2]| {
        (0..rows).flat_map(move |row| (0..cols).map(move |col| (row, col)))
    };
    for &call in calls {
        match call {
            Call::Stage { side, slot, from, shape } => places(shape).for_each(|(row, col)| {
                l1[2 * side + slot][row][col] =
                    inputs[side][(from[0] + row) * SIDE + from[1] + col];
            }),
            Call::Clear { side, slot } => l1[2 * side + slot] = [[0.0; _]; _],
            Call::Load { side, slot, from, to } => places([FED; 2]).for_each(|(row, col)| {
                l0[2 * side + to][row][col] = l1[2 * side + slot][from[0] + row][from[1] + col];
            }),
            Call::Mmad { slots: [a, b] } => places([FED; 2]).for_each(|(row, col)| {
                sums[row * FED + col] +=
                    (0..FED).map(|k| l0[a][row][k] * l0[2 + b][k][col]).sum::<f32>();
            }),
        }
    }
    sums
}

fn simulated(
    npu: &mut Device,
    calls: Vec<Call>,
    inputs: &[Vec<f32>; 2],
    dtype: DType,
    orders: [Order; 2],
) -> Vec<f32> {
    let mut launch = Launch::new("calls", 1);
    let globals = [0, 1].map(|side| {
        let desc = TensorDesc::matrix(dtype, [SIDE; 2], orders[side], None).unwrap();
        let tensor = match dtype {
            DType::F32 => npu.upload_as(&inputs[side], desc),
            _ => npu.upload_as(
                &Vec::from_iter(inputs[side].iter().map(|&it| half::f16::from_f32(it))),
                desc,
            ),
        };
        launch.input("operand", &tensor.unwrap(), orders[side]).unwrap()
    });
    let output = npu.empty(TensorDesc::new(DType::F32, [FED; 2])).unwrap();
    let (c, l0a) = (launch.output("c", &output, Order::RowMajor).unwrap(), npu.soc().l0a_layout());
    launch.on_cube(move |core| {
        let l1 = |side: usize, slot| {
            let layout = if orders[side] == Order::RowMajor { Layout::Zn } else { Layout::Nz };
            Slots::new(Space::L1, layout, dtype, STAGED, STAGED).times(4).slot(
                2 * side + slot,
                STAGED,
                STAGED,
            )
        };
        let l0 = |side: usize, slot| {
            let (space, layout) = [(Space::L0a, l0a), (Space::L0b, Layout::Nz)][side];
            Slots::new(space, layout, dtype, FED, FED).times(2).slot(slot, FED, FED)
        };
        let (sums, mut accumulates) =
            (Slots::new(Space::L0c, Layout::Zn, DType::F32, FED, FED).slot(0, FED, FED), false);
        for &call in &calls {
            match call {
                Call::Stage { side, slot, from: [row, col], shape: [rows, cols] } => {
                    core.copy_in(
                        l1(side, slot).block(0, 0, rows, cols),
                        globals[side].block(row, col, rows, cols),
                    );
                }
                Call::Clear { side, slot } => core.clear(l1(side, slot)),
                Call::Load { side, slot, from: [row, col], to } => {
                    core.load(l0(side, to), l1(side, slot).block(row, col, FED, FED))
                }
                Call::Mmad { slots: [a, b] } => {
                    core.mmad(
                        sums,
                        l0(0, a),
                        l0(1, b),
                        std::mem::replace(&mut accumulates, true),
                        UnitFlag::Off,
                    );
                }
            }
            core.barrier(Pipe::Scalar);
        }
        core.fixpipe(c, sums, Activation::Identity, UnitFlag::Off);
    });
    npu.launch(launch).unwrap();
    npu.download(&output).unwrap()
}

#[test]
fn random_copies_loads_and_multiplications_give_the_sums_of_plain_loops() {
    let mut devices = ["Ascend910B2", "Ascend950PR"].map(|soc| Device::new(soc).unwrap());
    for seed in 0..64 {
        let mut random = Rng::with_seed(seed);
        let inputs = [(); 2]
            .map(|()| Vec::from_iter((0..SIDE * SIDE).map(|_| f32::from(random.i8(-3..=3)))));
        let dtype = if random.bool() { DType::F16 } else { DType::F32 };
        let orders = [4, 2]
            .map(|odds| if random.u8(..odds) == 0 { Order::ColMajor } else { Order::RowMajor });
        let calls = calls(&mut random);
        let wanted = reference(&calls, &inputs);
        assert!(
            simulated(&mut devices[seed as usize % 2], calls, &inputs, dtype, orders) == wanted,
            "seed {seed}"
        );
    }
}
