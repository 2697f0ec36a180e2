//! Reads a batch of instructions, as `ascendc/include` writes them.
//!
//! An instruction is its number, the number of its line, and its fields, each seven bits to a byte.

use catlass_base::{DType, HazardKind, Pipe};

use super::heap::Map;
use crate::sim::isa::{
    Accumulate, Activation, Address, Atomic, Blocks, Choice, DataCopy, DataCopyPad, DataOp, Dn2Nz,
    Fill, Fixpipe, Flag, Fold, Group, Load3d, LoadData, LoadDataMx, LoadDataV2,
    LoadDataWithTranspose, Mask, Math, Memory, Mmad, Nd2Nz, Number, Op, Operation, Output, Padding,
    Pattern, Peers, Relation, Results, Rounding, Run, Scalar, Scale, Site, Start, Sweep, Transpose,
    UnitFlag, Vector, first_lanes, narrow_id,
};

/// What a core does next.
pub(super) enum Step {
    Order(Op),
    Data(DataOp),
    /// Ends the launch.
    Refuse(HazardKind, String),
}

type Decoded<T> = Result<T, (HazardKind, String)>;

/// The steps of a batch, up to the first refusal.
pub(super) struct Steps<'a> {
    pub bytes: &'a [u8],
    pub map: &'a Map,
}

impl Iterator for Steps<'_> {
    type Item = (Step, Site);

    fn next(&mut self) -> Option<Self::Item> {
        self.bytes.first()?;
        let (number, site) = (self.word(), Site::Interpreted(self.field()));
        let step = self.step(number).unwrap_or_else(|(kind, message)| {
            self.bytes = &[];
            Step::Refuse(kind, message)
        });
        Some((step, site))
    }
}

impl Steps<'_> {
    fn word(&mut self) -> u64 {
        let mut word = 0;
        for shift in (0..u64::BITS).step_by(7) {
            let byte = self.bytes.split_off_first().copied().unwrap_or(0);
            word |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                break;
            }
        }
        word
    }

    /// A number that is too large for any field stays too large.
    fn field(&mut self) -> u32 {
        self.word().try_into().unwrap_or(u32::MAX)
    }

    fn switch(&mut self) -> bool {
        self.word() != 0
    }

    fn id(&mut self) -> u8 {
        narrow_id(self.field() as usize)
    }

    fn one_of<T: Copy>(&mut self, name: &str, all: &[T]) -> Decoded<T> {
        pick(name, all, self.word())
    }

    fn pipe(&mut self) -> Decoded<Pipe> {
        use Pipe::{Cube, Fixpipe, Mte1, Mte2, Mte3, Scalar, Vector};
        self.one_of("the pipe", &[Scalar, Mte1, Mte2, Mte3, Cube, Vector, Fixpipe])
    }

    fn flag(&mut self) -> Decoded<Flag> {
        Ok(Flag { from: self.pipe()?, to: self.pipe()?, id: self.id() })
    }

    fn number(&mut self) -> Decoded<Number> {
        self.one_of("the type", Number::ALL)
    }

    fn address(&mut self) -> Decoded<Address> {
        match self.one_of("the memory", Memory::ALL)? {
            Memory::Global => {
                let pointer = self.word() as usize;
                self.map.resolve(pointer).ok_or_else(|| {
                    let what = if pointer == 0 { "null" } else { "not in memory from aclrtMalloc" };
                    (
                        HazardKind::OutOfBounds,
                        format!("a tensor's address in global memory is {what}"),
                    )
                })
            }
            memory => Ok(Address::new(memory, self.field() as usize)),
        }
    }

    fn atomic(&mut self) -> Decoded<Accumulate> {
        let modes = [Atomic::Off, Atomic::Add, Atomic::Max, Atomic::Min];
        Ok(Accumulate(self.one_of("the atomic mode", &modes)?, self.number()?))
    }

    fn unit_flag(&mut self) -> Decoded<UnitFlag> {
        self.one_of("unitFlag", &[UnitFlag::Off, UnitFlag::Off, UnitFlag::Hold, UnitFlag::Pass])
    }

    /// The numbers are those of `Op` in `interface.h`.
    fn step(&mut self, number: u64) -> Decoded<Step> {
        Ok(Step::Order(match number {
            0 => Op::Set(self.flag()?),
            1 => Op::Wait(self.flag()?),
            2 => Op::Barrier(self.pipe()?),
            3 => Op::Signal {
                after: self.pipe()?,
                peers: self.one_of("modeId", &[Peers::All, Peers::Siblings, Peers::Partners])?,
                id: self.id(),
            },
            4 => Op::Await { before: self.pipe()?, id: self.id() },
            _ => return self.data(number).map(Step::Data),
        }))
    }

    fn data(&mut self, number: u64) -> Decoded<DataOp> {
        Ok(match number {
            5 => self.data_copy()?.into(),
            6 => self.data_copy_pad()?.into(),
            7 => self.nd2nz()?.into(),
            8 => DataOp::Fill(Fill {
                to: self.address()?,
                repeat_times: self.field(),
                block_num: self.field(),
                dst_gap: self.field(),
                value: self.field(),
            }),
            9 => self.load()?.into(),
            10 => self.load_v2()?.into(),
            11 => self.load_with_transpose()?.into(),
            12 => self.load_3d()?.into(),
            13 => self.mmad()?.into(),
            14 => self.fixpipe()?.into(),
            15 => self.vector()?.into(),
            16 => self.transpose()?.into(),
            17 => Scalar::Read { from: self.address()?, bytes: self.id() }.into(),
            18 => {
                Scalar::Write { to: self.address()?, bytes: self.id(), value: self.word() }.into()
            }
            19 => Scalar::Flush(if self.switch() { Some(self.address()?) } else { None }).into(),
            20 => Scalar::GatheredCount.into(),
            21 => self.dn2nz()?.into(),
            22 => self.load_mx()?.into(),
            _ => return Err(self.refusal()?),
        })
    }

    fn refusal(&mut self) -> Decoded<(HazardKind, String)> {
        use HazardKind::{Aborted, Deadlock, IllegalField, IllegalPath, OutOfBounds};
        let kind =
            self.one_of("the fault", &[OutOfBounds, IllegalPath, IllegalField, Deadlock, Aborted])?;
        let length = (self.word() as usize).min(self.bytes.len());
        let text = Vec::from_iter((0..length).map(|_| self.word() as u8));
        Ok((kind, String::from_utf8_lossy(&text).into_owned()))
    }

    fn data_copy(&mut self) -> Decoded<DataCopy> {
        let (to, from) = (self.address()?, self.address()?);
        let is_delivery = (from.memory, to.memory) == (Memory::Ub, Memory::L1);
        Ok(DataCopy {
            to: if is_delivery { Address::in_cube(to.offset) } else { to },
            from,
            atomic: self.atomic()?,
            block_count: self.field(),
            block_len: self.field(),
            src_gap: self.field(),
            dst_gap: self.field(),
            widens: dtype(self.number()?).ok().filter(|dtype| dtype.bits() == 16),
            run: Run::ONCE,
        })
    }

    fn data_copy_pad(&mut self) -> Decoded<DataCopyPad> {
        Ok(DataCopyPad {
            to: self.address()?,
            from: self.address()?,
            atomic: self.atomic()?,
            block_count: self.field(),
            block_len: self.field(),
            src_stride: self.field(),
            dst_stride: self.field(),
            padding: Padding {
                left: self.field(),
                right: self.field(),
                value: self.switch().then_some(self.word()),
            },
            run: Run::ONCE,
        })
    }

    fn dn2nz(&mut self) -> Decoded<Dn2Nz> {
        Ok(Dn2Nz {
            to: self.address()?,
            from: self.address()?,
            number: self.number()?,
            dn_num: self.field(),
            n_value: self.field(),
            d_value: self.field(),
            src_dn_matrix_stride: self.field(),
            src_d_value: self.field(),
            dst_nz_c0_stride: self.field(),
            dst_nz_n_stride: self.field(),
            dst_nz_matrix_stride: self.field(),
        })
    }

    fn load_mx(&mut self) -> Decoded<LoadDataMx> {
        Ok(LoadDataMx {
            to: self.address()?,
            from: self.address()?,
            x_start_position: self.field(),
            y_start_position: self.field(),
            x_step: self.field(),
            y_step: self.field(),
            src_stride: self.field(),
            dst_stride: self.field(),
        })
    }

    fn nd2nz(&mut self) -> Decoded<Nd2Nz> {
        Ok(Nd2Nz {
            to: self.address()?,
            from: self.address()?,
            number: self.number()?,
            nd_num: self.field(),
            n_value: self.field(),
            d_value: self.field(),
            src_nd_matrix_stride: self.field(),
            src_d_value: self.field(),
            dst_nz_c0_stride: self.field(),
            dst_nz_n_stride: self.field(),
            dst_nz_matrix_stride: self.field(),
        })
    }

    fn load(&mut self) -> Decoded<LoadData> {
        Ok(LoadData {
            to: self.address()?,
            from: self.address()?,
            number: self.number()?,
            start_index: self.field(),
            repeat_times: self.field(),
            src_stride: self.field(),
            dst_gap: self.field(),
            if_transpose: self.switch(),
            descends: self.switch(),
            run: Run::ONCE,
        })
    }

    fn load_v2(&mut self) -> Decoded<LoadDataV2> {
        Ok(LoadDataV2 {
            to: self.address()?,
            from: self.address()?,
            number: self.number()?,
            m_start_position: self.field(),
            k_start_position: self.field(),
            m_step: self.field(),
            k_step: self.field(),
            src_stride: self.field(),
            dst_stride: self.field(),
            if_transpose: self.switch(),
        })
    }

    fn load_with_transpose(&mut self) -> Decoded<LoadDataWithTranspose> {
        Ok(LoadDataWithTranspose {
            to: self.address()?,
            from: self.address()?,
            number: self.number()?,
            start_index: self.field(),
            repeat_times: self.field(),
            src_stride: self.field(),
            dst_gap: self.field(),
            dst_frac_gap: self.field(),
            descends: self.switch(),
            run: Run::ONCE,
        })
    }

    fn sweep(&mut self) -> Sweep {
        Sweep {
            size: self.field(),
            padding: [self.field(), self.field()],
            filter: self.field(),
            stride: self.field(),
            dilation: self.field(),
        }
    }

    fn load_3d(&mut self) -> Decoded<Load3d> {
        Ok(Load3d {
            to: self.address()?,
            from: self.address()?,
            number: self.number()?,
            down: self.sweep(),
            across: self.sweep(),
            channel_size: self.field(),
            m_start: self.field(),
            k_start: self.field(),
            m_extension: self.field(),
            k_extension: self.field(),
            en_transpose: self.switch(),
            pad_value: self.field(),
            count: 1,
            step: 0,
        })
    }

    fn mmad(&mut self) -> Decoded<Mmad> {
        let [to, a, b] = [(); 3].map(|()| self.field());
        let (dtypes, is_hf32) = ([dtype(self.number()?)?, dtype(self.number()?)?], self.switch());
        Ok(Mmad {
            to,
            a,
            b,
            dtypes: dtypes.map(|it| if it == DType::F32 && is_hf32 { DType::Hf32 } else { it }),
            m: self.field(),
            n: self.field(),
            k: self.field(),
            start: match (self.switch(), self.switch(), self.field()) {
                (true, ..) => Start::Zero,
                (false, true, bias) => Start::Bias(bias),
                (false, false, _) => Start::Sums,
            },
            unit: self.unit_flag()?,
            k_direction_align: self.switch(),
            disable_gemv: self.switch(),
            is_microscaled: self.switch(),
        })
    }

    fn fixpipe(&mut self) -> Decoded<Fixpipe> {
        let fixpipe = Fixpipe {
            to: self.address()?,
            from: self.address()?.offset as u32,
            atomic: self.atomic()?,
            sums: self.number()?,
            number: self.number()?,
            m_size: self.field(),
            n_size: self.field(),
            src_stride: self.field(),
            dst_stride: self.field(),
            output: {
                let (layout, strips) =
                    (self.word(), if self.switch() { Output::NzSplit } else { Output::Nz });
                let [nd_num, src_nd_stride, dst_nd_stride] = [(); 3].map(|()| self.field());
                pick(
                    "the layout",
                    &[strips, Output::Nd { nd_num, src_nd_stride, dst_nd_stride }, Output::Dn],
                    layout,
                )?
            },
            scale: match (self.switch(), self.switch(), self.word()) {
                (false, ..) => Scale::None,
                (true, false, scale) => Scale::Scalar(scale),
                (true, true, scales) => Scale::Columns(scales as u32),
            },
            activation: self.one_of("reluPre", &[Activation::Identity, Activation::Relu])?,
            unit: self.unit_flag()?,
            saturates: self.switch(),
        };
        let (Fixpipe { to, .. }, lane) = (fixpipe, self.id());
        let to = if to.memory == Memory::Ub { Address::in_partner(lane, to.offset) } else { to };
        Ok(Fixpipe { to, ..fixpipe })
    }

    /// The numbers are those of `Family` in `interface.h`.
    fn operation(&mut self) -> Decoded<Operation> {
        use Relation::{Eq, Ge, Gt, Le, Lt, Ne};
        use Results::{Index, IndexValue, Running, Value, ValueIndex};
        use Rounding::{Ceil, Floor, Odd, Rint, Round, Trunc};
        let [family, a, b, c] = [(); 4].map(|()| self.word());
        let relation = || pick("cmpMode", &[Lt, Gt, Eq, Le, Ge, Ne], a);
        Ok(match family {
            0 => Operation::Math(pick("the operation", Math::ALL, a)?),
            1 => Operation::Cast(
                pick("the type", Number::ALL, a)?,
                pick("roundMode", &[Rounding::None, Rint, Floor, Ceil, Round, Trunc, Odd], b)?,
            ),
            2 => Operation::Compare(relation()?),
            3 => Operation::CompareScalar(relation()?),
            4 => {
                let choice = pick("selMode", &[Choice::SameBits, Choice::Scalar, Choice::Each], a)?;
                Operation::Select { choice, bits: b as u32, step: 0 }
            }
            5 => {
                let results =
                    pick("the order", &[ValueIndex, IndexValue, Value, Index, Running], c)?;
                let group =
                    pick("the group", &[Group::Pair, Group::Block, Group::Repeat(results)], b)?;
                Operation::Reduce(
                    pick("the reduction", &[Fold::Sum, Fold::Max, Fold::Min], a)?,
                    group,
                )
            }
            6 => Operation::Brcb,
            7 => Operation::Gather { table: a as u32, bytes: b as u32 },
            8 => Operation::Gatherb { table: a as u32, bytes: b as u32 },
            _ => Operation::GatherMask(if a == 0 {
                Pattern::Bits
            } else {
                Pattern::Fixed(narrow_id(a as usize))
            }),
        })
    }

    fn blocks(&mut self) -> Blocks {
        Blocks {
            offset: self.field(),
            block_stride: self.field(),
            repeat_stride: self.field(),
            step: 0,
        }
    }

    fn vector(&mut self) -> Decoded<Vector> {
        let vector = Vector {
            operation: self.operation()?,
            number: self.number()?,
            to: self.blocks(),
            x: self.blocks(),
            y: self.blocks(),
            scalar: self.field(),
            mask: match (self.switch(), self.word(), self.word()) {
                (true, count, _) => Mask::Count(count.try_into().unwrap_or(u32::MAX)),
                (false, low, high) => Mask::Bits([low, high]),
            },
            repeat_times: self.field(),
            count: 1,
            saturates: self.switch(),
        };
        // The mask register has 128 bits whatever the type, and some instructions do not look at it.
        let all = first_lanes(vector.lanes().min(128));
        let mask = match vector.mask {
            _ if matches!(vector.operation, Operation::Brcb | Operation::Gatherb { .. }) => {
                Mask::of(all)
            }
            Mask::Bits([low, high]) => Mask::of((u128::from(high) << 64 | u128::from(low)) & all),
            counted @ Mask::Count(_) => counted,
        };
        Ok(Vector { mask, ..vector })
    }

    fn transpose(&mut self) -> Decoded<Transpose> {
        Ok(Transpose {
            number: self.number()?,
            dst_high_half: self.switch(),
            src_high_half: self.switch(),
            repeat_times: self.field(),
            dst_rep_stride: self.field(),
            src_rep_stride: self.field(),
            to: std::array::from_fn(|_| self.field()),
            from: std::array::from_fn(|_| self.field()),
            count: 1,
            steps: [0; 2],
        })
    }
}

fn pick<T: Copy>(name: &str, all: &[T], index: u64) -> Decoded<T> {
    let found = all.get(index as usize).copied();
    found.ok_or_else(|| (HazardKind::IllegalField, format!("{name} cannot be {index}")))
}

fn dtype(number: Number) -> Decoded<DType> {
    let found = DType::COMPUTED.iter().find(|&&it| it != DType::Hf32 && Number::of(it) == number);
    found
        .copied()
        .ok_or_else(|| (HazardKind::IllegalField, format!("the cube does not multiply {number}")))
}
