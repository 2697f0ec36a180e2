//! Runs a few instructions on one core, between copies that fill its buffers and read them back.

use std::sync::Arc;

use catlass_runtime::kernel::isa::*;
use catlass_runtime::kernel::{Core, DType, Global, Launch, Order, Pipe};
use catlass_runtime::{Device, Error, Hazard, HazardKind};
use fastrand::Rng;

pub const A2: &str = "Ascend910B2";
pub const A5: &str = "Ascend950PR";
pub const FIRST: &str = "Ascend910A";

/// The bytes of a buffer that a test works in.
pub const WINDOW: usize = 16 << 10;

/// Runs `case` with each seed, and names the one that fails.
pub fn for_seeds(count: u64, case: impl Fn(&mut Rng)) {
    struct Named(u64);
    impl Drop for Named {
        fn drop(&mut self) {
            if std::thread::panicking() {
                eprintln!("the seed is {}", self.0);
            }
        }
    }
    for seed in 0..count {
        let _named = Named(seed);
        case(&mut Rng::with_seed(seed));
    }
}

pub fn pick<T: Copy>(rng: &mut Rng, all: &[T]) -> T {
    all[rng.usize(..all.len())]
}

pub fn random_bytes(rng: &mut Rng, count: usize) -> Vec<u8> {
    (0..count).map(|_| rng.u8(..)).collect()
}

pub fn at(memory: Memory, offset: usize) -> Address {
    Address::new(memory, offset)
}

pub fn settle(core: &mut Core) {
    core.barrier(Pipe::Scalar);
}

/// One burst.
pub fn plain_copy(to: Address, from: Address, bytes: usize) -> DataCopy {
    DataCopy {
        to,
        from,
        block_count: 1,
        block_len: bytes as u32 / 32,
        src_gap: 0,
        dst_gap: 0,
        widens: None,
        atomic: Accumulate::OFF,
        run: Run::ONCE,
    }
}

pub fn copy(core: &mut Core, to: Address, from: Address, bytes: usize) {
    core.issue(plain_copy(to, from, bytes));
    settle(core);
}

/// Contiguous fractals from L1, with whichever load the chip has.
pub fn to_l0(core: &mut Core, soc: &str, to: Address, from: usize, bytes: usize) {
    let (from, count) = (at(Memory::L1, from), bytes as u32 / 512);
    if soc == A5 {
        core.issue(LoadDataV2 { m_step: count, ..plain_v2(to, from) });
    } else {
        core.issue(LoadData { repeat_times: count, ..plain_load(to, from) });
    }
    settle(core);
}

pub fn plain_load(to: Address, from: Address) -> LoadData {
    LoadData {
        to,
        from,
        number: Number::F16,
        start_index: 0,
        repeat_times: 1,
        src_stride: 1,
        dst_gap: 0,
        if_transpose: false,
        descends: false,
        run: Run::ONCE,
    }
}

pub fn plain_v2(to: Address, from: Address) -> LoadDataV2 {
    LoadDataV2 {
        to,
        from,
        number: Number::F16,
        m_start_position: 0,
        k_start_position: 0,
        m_step: 1,
        k_step: 1,
        src_stride: 0,
        dst_stride: 0,
        if_transpose: false,
    }
}

pub fn plain_mmad(dtype: DType, [m, n, k]: [usize; 3]) -> Mmad {
    Mmad {
        to: 0,
        a: 0,
        b: 0,
        dtypes: [dtype; 2],
        m: m as u32,
        n: n as u32,
        k: k as u32,
        start: Start::Zero,
        unit: UnitFlag::Off,
        k_direction_align: false,
        disable_gemv: false,
        is_microscaled: false,
    }
}

/// The `m` × `n` sums at the start of L0C, to dense rows of their own type.
pub fn plain_fixpipe(to: Address, sums: Number, [m, n]: [usize; 2]) -> Fixpipe {
    Fixpipe {
        to,
        from: 0,
        sums,
        number: sums,
        m_size: m as u32,
        n_size: n as u32,
        src_stride: m.next_multiple_of(16) as u32,
        dst_stride: n as u32,
        output: Output::ROWS,
        scale: Scale::None,
        activation: Activation::Identity,
        unit: UnitFlag::Off,
        saturates: false,
        atomic: Accumulate::OFF,
    }
}

/// One whole repeat, from the blocks at 0 and at 256 to those at 512.
pub fn plain_vector(operation: Operation, number: Number) -> Vector {
    let blocks = |offset| Blocks { offset, block_stride: 1, repeat_stride: 8, step: 0 };
    Vector {
        operation,
        number,
        to: blocks(512),
        x: blocks(0),
        y: blocks(256),
        scalar: 0,
        mask: Mask::of(u128::MAX),
        repeat_times: 1,
        count: 1,
        saturates: false,
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum On {
    Cube,
    Vector,
    Both,
}

/// The tensors of a launch, each one row of i8.
#[derive(Clone, Copy)]
pub struct Tensors {
    pub input: Global,
    pub output: Global,
}

/// Runs a program on the first cube core, on its first vector core, or on all three. The output
/// starts as `output`, or as 4096 bytes that nothing has written if that is empty.
pub fn run(
    soc: &str,
    on: On,
    [input, output]: [&[u8]; 2],
    program: impl Fn(&mut Core, On, Tensors) + Send + Sync + 'static,
) -> Result<Vec<u8>, Vec<Hazard>> {
    let mut npu = Device::new(soc).unwrap();
    let mut upload = |bytes: &[u8]| match bytes.len() {
        0 => npu.empty(catlass_runtime::TensorDesc::new(DType::I8, [1, 4096])).unwrap(),
        count => npu.upload(bytemuck::cast_slice::<u8, i8>(bytes), [1, count]).unwrap(),
    };
    let (x, y) = (upload(input), upload(output));
    let mut launch = Launch::new("case", 1);
    let input = launch.input("input", &x, Order::RowMajor).unwrap();
    let tensors = Tensors { input, output: launch.output("output", &y, Order::RowMajor).unwrap() };
    let program = Arc::new(program);
    if on != On::Vector {
        let program = program.clone();
        launch.on_cube(move |core| program(core, On::Cube, tensors));
    }
    if on != On::Cube {
        launch.on_vector(move |core| {
            if core.lane() == 0 || on == On::Both {
                program(core, On::Vector, tensors);
            }
        });
    }
    npu.launch(launch).unwrap();
    match npu.synchronize() {
        Ok(_) if output.is_empty() => Ok(Vec::new()),
        Ok(_) => Ok(npu.download::<i8>(&y).unwrap().into_iter().map(i8::cast_unsigned).collect()),
        Err(Error::Hazards(report)) => Err(report.hazards),
        Err(error) => panic!("{error}"),
    }
}

#[track_caller]
pub fn passed(outcome: Result<Vec<u8>, Vec<Hazard>>) -> Vec<u8> {
    outcome.unwrap_or_else(|hazards| panic!("{}", hazards[0]))
}

#[track_caller]
pub fn only(outcome: Result<Vec<u8>, Vec<Hazard>>, kind: HazardKind, says: &str) -> Hazard {
    let mut hazards = outcome.expect_err("there is no hazard");
    assert_eq!(hazards.len(), 1, "{hazards:#?}");
    assert!(hazards[0].kind == kind && hazards[0].to_string().contains(says), "{}", hazards[0]);
    hazards.remove(0)
}

/// What the start of UB holds after a program, if it held `before`.
pub fn in_ub(
    soc: &str,
    before: &[u8],
    program: impl Fn(&mut Core) + Send + Sync + 'static,
) -> Vec<u8> {
    let bytes = before.len();
    passed(run(soc, On::Vector, [before, before], move |core, _, Tensors { input, output }| {
        copy(core, at(Memory::Ub, 0), input.address(), bytes);
        program(core);
        settle(core);
        copy(core, output.address(), at(Memory::Ub, 0), bytes);
    }))
}

/// The windows of a cube core's memories, and of global memory.
#[derive(Clone)]
pub struct Windows {
    pub global: Vec<u8>,
    pub l1: Vec<u8>,
    /// What L0A and L0B both start with.
    pub l0: Vec<u8>,
}

impl Windows {
    pub fn random(rng: &mut Rng) -> Self {
        let [global, l1, l0] = [0; 3].map(|_| random_bytes(rng, WINDOW));
        Self { global, l1, l0 }
    }

    pub fn of(&self, memory: Memory) -> &[u8] {
        match memory {
            Memory::Global => &self.global,
            Memory::L1 => &self.l1,
            _ => &self.l0,
        }
    }

    /// What the window of `target` holds after a program, which gets the address of the global window.
    ///
    /// Nothing copies out of L0A or L0B, so their bytes are multiplied by an identity, as i8.
    pub fn after(
        &self,
        soc: &'static str,
        target: Memory,
        program: impl Fn(&mut Core, Address) + Send + Sync + 'static,
    ) -> Vec<u8> {
        let identity: Vec<u8> =
            (0..32 * 32).map(|index| u8::from(index / 32 == index % 32)).collect();
        let input = [&self.global[..], &self.l1, &self.l0, &identity].concat();
        let lines = WINDOW / 32;
        let output =
            passed(run(soc, On::Cube, [&input, &vec![0; 4 * WINDOW]], move |core, _, tensors| {
                let (input, output) = (tensors.input.address(), tensors.output.address());
                copy(core, at(Memory::L1, 0), input.plus(WINDOW), 2 * WINDOW + 1024);
                for memory in [Memory::L0a, Memory::L0b] {
                    to_l0(core, soc, at(memory, 0), WINDOW, WINDOW);
                }
                program(core, input);
                settle(core);
                let (other, [m, n]) = match target {
                    Memory::L0a => (Memory::L0b, [lines, 32]),
                    Memory::L0b => (Memory::L0a, [32, lines]),
                    _ => return copy(core, output, at(target, 0), WINDOW),
                };
                to_l0(core, soc, at(other, 0), 2 * WINDOW, 1024);
                core.issue(plain_mmad(DType::I8, [m, n, 32]));
                settle(core);
                core.issue(plain_fixpipe(output, Number::I32, [m, n]));
            }));
        let byte = |index: usize| match target {
            Memory::L0a => output[4 * index],
            Memory::L0b => output[4 * (index % 32 * lines + index / 32)],
            _ => output[index],
        };
        (0..WINDOW).map(byte).collect()
    }
}

/// Element `index` of those that start at byte `start`, bit by bit.
pub fn get(bytes: &[u8], start: usize, bits: usize, index: usize) -> u64 {
    let bit = |at: usize| u64::from(bytes[start + at / 8] >> (at % 8) & 1);
    (0..bits).map(|place| bit(index * bits + place) << place).sum()
}

pub fn set(bytes: &mut [u8], start: usize, bits: usize, index: usize, value: u64) {
    for place in 0..bits {
        let (at, bit) = (index * bits + place, (value >> place & 1) as u8);
        bytes[start + at / 8] = bytes[start + at / 8] & !(1 << (at % 8)) | bit << (at % 8);
    }
}

/// The value of an element, by IEEE 754 and two's complement.
pub fn value(number: Number, raw: u64) -> f64 {
    let (exponent_bits, mantissa_bits) = match number {
        Number::F32 => (8, 23),
        Number::F16 => (5, 10),
        Number::Bf16 => (8, 7),
        Number::F8e4m3 => (4, 3),
        Number::F8e5m2 => (5, 2),
        Number::F4e2m1 => (2, 1),
        _ => return whole(number, raw) as f64,
    };
    let (top, mantissa) = ((1 << exponent_bits) - 1, raw & ((1 << mantissa_bits) - 1));
    let (exponent, fraction) =
        ((raw >> mantissa_bits) as i32 & top, mantissa as f64 / f64::from(1 << mantissa_bits));
    let size = match exponent {
        _ if number == Number::F8e4m3 && raw & 0x7f == 0x7f => f64::NAN,
        _ if !matches!(number, Number::F8e4m3 | Number::F4e2m1) && exponent == top => {
            if mantissa == 0 { f64::INFINITY } else { f64::NAN }
        }
        0 => fraction * 2_f64.powi(1 - top / 2),
        _ => (1.0 + fraction) * 2_f64.powi(exponent - top / 2),
    };
    if raw >> (number.bits() - 1) & 1 == 1 { -size } else { size }
}

pub fn whole(number: Number, raw: u64) -> i128 {
    let is_signed = !matches!(number, Number::U8 | Number::U16 | Number::U32);
    i128::from(raw)
        - if is_signed && raw >> (number.bits() - 1) == 1 { 1 << number.bits() } else { 0 }
}

/// The bits of the float that a value rounds to, found by bisection over the type's magnitudes.
pub fn rounded(number: Number, exact: f64, rounding: Rounding) -> u64 {
    let sign = 1 << (number.bits() - 1);
    let (mut low, mut high) = (0, sign - 1);
    if exact.is_nan() {
        return high;
    }
    // `low` becomes the last finite magnitude that is not greater.
    while low < high {
        let middle = (low + high).div_ceil(2);
        let size = value(number, middle);
        if size.is_finite() && size <= exact.abs() { low = middle } else { high = middle - 1 }
    }
    let (below, is_negative) = (value(number, low), exact.is_sign_negative());
    let above = Some(value(number, low + 1)).filter(|it| it.is_finite());
    let above = above.unwrap_or_else(|| 2.0 * below - value(number, low - 1));
    let side = (2.0 * exact.abs()).total_cmp(&(below + above));
    let is_away = match rounding {
        _ if exact.is_infinite() => true,
        _ if below == exact.abs() => false,
        Rounding::None | Rounding::Rint => side.is_gt() || (side.is_eq() && low % 2 == 1),
        Rounding::Round => side.is_ge(),
        Rounding::Floor => is_negative,
        Rounding::Ceil => !is_negative,
        Rounding::Trunc => false,
        Rounding::Odd => low % 2 == 0,
    };
    (low + u64::from(is_away)) | if is_negative { sign } else { 0 }
}

pub fn nearest(number: Number, exact: f64) -> u64 {
    rounded(number, exact, Rounding::Rint)
}

/// Checks that two memories hold the same elements. Floats may be `ulps` apart, and any NaN will do.
#[track_caller]
pub fn assert_same(
    got: &[u8],
    wanted: &[u8],
    number: Number,
    ulps: u64,
    case: &dyn std::fmt::Debug,
) {
    let (bits, size) = (number.bits(), number.bits().div_ceil(8));
    for (index, _) in
        got.chunks(size).zip(wanted.chunks(size)).enumerate().filter(|(_, (a, b))| a != b)
    {
        let [ours, theirs] = [got, wanted].map(|bytes| get(bytes, index * size, bits.max(8), 0));
        let [a, b] = [ours, theirs].map(|raw| value(number, raw));
        let is_near = number.range().is_none()
            && (a == b || (a.is_nan() && b.is_nan()) || ours.abs_diff(theirs) <= ulps);
        assert!(
            is_near,
            "byte {}: {a} ({ours:#x}), not {b} ({theirs:#x}), in {case:#?}",
            index * size
        );
    }
}
