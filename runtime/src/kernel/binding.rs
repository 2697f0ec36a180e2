//! The kernel API as data, for the generator's interpreter. Not public API.
//!
//! One line below binds a function, and the compiler checks that line against the function itself.
//! So the interpreter names no instruction, and cannot drift from the compiled API.

use std::fmt::Debug;
use std::hash::Hash;
use std::sync::{Arc, LazyLock};

use catlass_base::HazardKind;

pub use super::passage::{Passage, Recital, recite, remember};
use super::*;
use crate::sim::isa::Site;

/// A type that a register holds.
pub trait Word: Copy + 'static {
    /// Its name in kernel source.
    const TYPE: &'static str;
    /// Puts it in a register.
    fn wrap(self) -> Value;
    /// Takes it from a register that the type checker has shown to hold it.
    fn unwrap(value: &Value) -> Self;
}

macro_rules! words {
    ($($variant:ident($type:ty)),*) => {
        /// What one of the interpreter's registers holds.
        #[derive(Clone, Copy, Debug, PartialEq)]
        #[expect(missing_docs, reason = "each variant is its type")]
        pub enum Value { $($variant($type)),* }

        /// The names of all types that a register can hold.
        pub const TYPES: &[&str] = &[$(stringify!($type)),*];

        impl Value {
            /// The name of its type.
            pub fn type_name(&self) -> &'static str {
                match self { $(Self::$variant(_) => <$type>::TYPE),* }
            }

            /// What `{:?}` prints for it in compiled code.
            pub fn as_debug(&self) -> &dyn Debug {
                match self { $(Self::$variant(word) => word),* }
            }
        }

        $(impl Word for $type {
            const TYPE: &'static str = stringify!($type);

            #[inline(always)]
            fn wrap(self) -> Value {
                Value::$variant(self)
            }

            #[inline(always)]
            fn unwrap(value: &Value) -> Self {
                match value {
                    Value::$variant(word) => *word,
                    _ => unreachable!("a checked program keeps to its types"),
                }
            }
        })*
    };
}

words! {
    Unit(()), Usize(usize), Bool(bool), F32(f32), I32(i32), F64(f64),
    Global(Global), Local(Local), Slots(Slots), Ring(Ring), Flag(Flag),
    DType(DType), Space(Space), Layout(Layout), Pipe(Pipe), Peers(Peers),
    UnitFlag(UnitFlag), Activation(Activation), Atomic(Atomic), Order(Order), Indices(Indices), Window(Window)
}

/// Whether the type named `word` has a trait that a kernel's struct may derive.
pub fn implements(word: &str, name: &str) -> bool {
    macro_rules! traits {
        ($($trait:ident: $($type:ty),*;)*) => {
            match name {
                $(stringify!($trait) => {
                    fn name_of<T: Word + $trait>() -> &'static str { T::TYPE }
                    [$(name_of::<$type>()),*].contains(&word)
                })*
                // `Value` derives these.
                _ => ["Clone", "Copy", "Debug", "PartialEq"].contains(&name),
            }
        };
    }
    traits! {
        Default: (), usize, bool, f32;
        PartialOrd: (), usize, bool, f32, Flag, DType, Space, Pipe;
        Ord: (), usize, bool, Flag, DType, Space, Pipe;
        Hash: (), usize, bool, Flag, DType, Space, Pipe, Layout, Peers, Order;
        Eq: (), usize, bool, Flag, DType, Space, Pipe, Layout, Peers, Order, UnitFlag, Activation,
            Atomic, Indices, Window;
    }
}

/// How a function of the kernel API borrows the core.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Borrow {
    /// It is a `const fn` that takes no core.
    None,
    /// It is a method of [`Core`] that takes `&self`.
    Shared,
    /// It is a method of [`Core`] that takes `&mut self`.
    Mutable,
}

/// How to call a function, given the registers, and the indices of its arguments and its result.
#[derive(Clone, Copy)]
pub enum Body {
    /// A `const fn`.
    Pure(fn(&mut [Value], &[u32], u32)),
    /// A method of [`Core`].
    OnCore(fn(&mut Core, &mut [Value], &[u32], u32)),
}

/// One function of the kernel API.
pub struct Function {
    /// `Type::name`.
    pub path: &'static str,
    /// The parameters' types, starting with `self` unless that is the core.
    pub parameters: Vec<&'static str>,
    /// The result's type.
    pub result: &'static str,
    /// How it borrows the core.
    pub borrow: Borrow,
    /// The function itself.
    pub body: Body,
}

impl Function {
    /// Whether a [`Passage`] may call it: whatever it does shows in the core's own instructions and state.
    pub fn suits_passages(&self) -> bool {
        const KEEP_NUMBERS: [&str; 3] = ["Core::note", "Core::set_bookmark", "Core::await_signal"];
        match self.borrow {
            Borrow::None => true,
            Borrow::Shared => false,
            Borrow::Mutable => {
                [<()>::TYPE, Local::TYPE].contains(&self.result)
                    && !self.parameters.contains(&Global::TYPE)
                    && !KEEP_NUMBERS.contains(&self.path)
            }
        }
    }
}

macro_rules! returned {
    () => {
        ()
    };
    ($result:ty) => {
        $result
    };
}

/// Declares functions by their borrows, paths and parameters. The compiler checks each against the
/// real one.
macro_rules! functions {
    ($($borrow:ident $owner:ident { $($name:ident($($parameter:ty),*) $(-> $result:ty)?;)* })*) => {
        vec![$($(Function {
            path: concat!(stringify!($owner), "::", stringify!($name)),
            parameters: vec![$(<$parameter>::TYPE),*],
            result: <returned!($($result)?)>::TYPE,
            borrow: Borrow::$borrow,
            body: functions!(@body $borrow $owner $name($($parameter),*) -> returned!($($result)?)),
        }),*),*]
    };
    (@body None $owner:ident $name:ident($($parameter:ty),*) -> $result:ty) => {
        Body::Pure(|registers, arguments, to| {
            const fn _is_const() -> $result {
                $owner::$name($(_any::<$parameter>()),*)
            }
            let mut values = arguments.iter().map(|&index| &registers[index as usize]);
            let result: $result = $owner::$name($(next::<$parameter>(&mut values)),*);
            registers[to as usize] = result.wrap();
        })
    };
    (@body $borrow:ident Core $name:ident($($parameter:ty),*) -> $result:ty) => {
        Body::OnCore(|core, registers, arguments, to| {
            let method: fn(functions!(@self $borrow), $($parameter),*) -> $result = Core::$name;
            let mut _values = arguments.iter().map(|&index| &registers[index as usize]);
            registers[to as usize] = method(core, $(next::<$parameter>(&mut _values)),*).wrap();
        })
    };
    (@self Shared) => { &_ };
    (@self Mutable) => { &mut _ };
}

/// Stands for an argument in a call that is compiled and never made.
const fn _any<T>() -> T {
    unreachable!()
}

#[inline(always)]
fn next<'a, T: Word>(values: &mut impl Iterator<Item = &'a Value>) -> T {
    T::unwrap(values.next().unwrap_or(&Value::Unit(())))
}

/// Every function that a kernel may call.
pub static FUNCTIONS: LazyLock<Vec<Function>> = LazyLock::new(|| {
    functions! {
        Shared Core {
            block() -> usize;
            blocks() -> usize;
            lane() -> usize;
            lanes() -> usize;

            matrices(Global) -> usize;
            matrix(Global, usize) -> Global;
            as_columns(Global) -> Global;
            notes() -> usize;
            signals_taken(usize) -> usize;
        }
        Mutable Core {
            index(Indices, usize) -> usize;
            note(usize);
            recall(usize) -> usize;
            bookmark(usize) -> usize;
            set_bookmark(usize, usize);

            set_flag(Flag);
            wait_flag(Flag);
            barrier(Pipe);
            signal(Pipe, Peers, usize);
            await_signal(Pipe, usize);

            open(Ring);
            close(Ring);
            acquire(Ring, usize, usize) -> Local;
            publish(Local);
            take(Ring) -> Local;
            held(Ring) -> Local;
            release(Local);

            copy_in(Local, Global);
            copy_out(Global, Local);
            deliver(Local, Local);
            clear(Local);
            load(Local, Local);
            load_patches(Local, Local, Window, usize, usize);
            mmad(Local, Local, Local, bool, UnitFlag);
            mmad_onto(Local, Local, Local, Local, UnitFlag);
            fixpipe(Global, Local, Activation, UnitFlag);
            send(usize, Local, Local, Activation, UnitFlag);
            unload(Local, Local);
            copy_scales(Local, Global);
            load_scales(Local, Local);
            set_microscaling(bool);
            set_saturation(bool);
            set_atomic(Atomic);

            read(Local) -> f32;
            read_index(Local) -> usize;
            write(Local, f32);
            read_global(Global) -> f32;
            read_global_index(Global) -> usize;
            write_global(Global, f32);
            flush_scalar_cache();

            cast(Local, Local);
            abs(Local, Local);
            exp(Local, Local);
            ln(Local, Local);
            transpose(Local, Local);
            sqrt(Local, Local);
            add(Local, Local, Local);
            sub(Local, Local, Local);
            mul(Local, Local, Local);
            div(Local, Local, Local);
            max(Local, Local, Local);
            min(Local, Local, Local);
            add_scalar(Local, Local, f32);
            mul_scalar(Local, Local, f32);
            max_scalar(Local, Local, f32);
            min_scalar(Local, Local, f32);
            leaky_relu(Local, Local, f32);
            axpy(Local, Local, f32);
            fill(Local, f32);
            mask(Local, Local, f32);
            ramp(Local, f32);
            equal(Local, Local, Local);
            greater(Local, Local, Local);
            row_sum(Local, Local);
            row_max(Local, Local);

            gelu(Local, Local, Local, Local);
            gelu_tanh(Local, Local, Local);
            silu(Local, Local, Local);
            sigmoid(Local, Local, Local);
            tanh(Local, Local, Local, Local);
        }
        None Global {
            rows(Global) -> usize;
            cols(Global) -> usize;
            dtype(Global) -> DType;
            order(Global) -> Order;
            t(Global) -> Global;
            padded(Global) -> Global;
            pitch(Global) -> usize;
            lines(Global) -> usize;
            line(Global, usize) -> Global;
            block(Global, usize, usize, usize, usize) -> Global;
        }
        None Local {
            rows(Local) -> usize;
            cols(Local) -> usize;
            fractals(Local) -> usize;
            slot(Local) -> usize;
            holding(Local, DType) -> Local;
            padded(Local) -> Local;
            line(Local, usize) -> Local;
            block(Local, usize, usize, usize, usize) -> Local;
            part(Local, usize, usize, usize, usize) -> Local;
        }
        None Slots {
            new(Space, Layout, DType, usize, usize) -> Slots;
            at(Slots, usize) -> Slots;
            times(Slots, usize) -> Slots;
            end(Slots) -> usize;
            slot(Slots, usize, usize, usize) -> Local;
        }
        None Ring {
            new(Slots, Pipe, Pipe, usize) -> Ring;
            stages(Ring) -> usize;
            end(Ring) -> usize;
            slot(Ring, usize, usize, usize) -> Local;
        }
        None Window {
            height(Window) -> usize;
            width(Window) -> usize;
            output_width(Window) -> usize;
            filter_height(Window) -> usize;
            filter_width(Window) -> usize;
            stride_y(Window) -> usize;
            stride_x(Window) -> usize;
            dilation_y(Window) -> usize;
            dilation_x(Window) -> usize;
            pad_top(Window) -> usize;
            pad_left(Window) -> usize;
            pad_right(Window) -> usize;
            taps(Window) -> usize;
            groups(Window) -> usize;
            staged_from(Window, usize, usize) -> Window;
        }
        None Flag {
            new(Pipe, Pipe, usize) -> Flag;
        }
    }
});

macro_rules! constants {
    ($($path:path),* $(,)?) => { [$((stringify!($path), $path.wrap())),*] };
}

/// The value of a constant or variant that a kernel may name.
pub fn constant(path: &str) -> Option<Value> {
    if let Some(name) = path.strip_prefix("DType::") {
        return DType::COMPUTED
            .iter()
            .find(|dtype| format!("{dtype:?}") == name)
            .map(|dtype| dtype.wrap());
    }
    let all = constants![
        FRACTAL,
        MAX_PITCH,
        MX_BLOCK,
        MX_DEPTH,
        SCRATCH_BYTES,
        SHORT_MMAD,
        usize::MAX,
        f32::INFINITY,
        f32::NEG_INFINITY,
        Order::RowMajor,
        Order::ColMajor,
        Order::Zn,
        Order::Nz,
        Space::L1,
        Space::L0a,
        Space::L0b,
        Space::L0c,
        Space::BiasTable,
        Space::Ub,
        Layout::Rows,
        Layout::Zn,
        Layout::Nz,
        Layout::Zz,
        Pipe::Scalar,
        Pipe::Mte1,
        Pipe::Mte2,
        Pipe::Mte3,
        Pipe::Cube,
        Pipe::Vector,
        Pipe::Fixpipe,
        Peers::Partners,
        Peers::Siblings,
        Peers::All,
        UnitFlag::Off,
        UnitFlag::Hold,
        UnitFlag::Pass,
        Activation::Identity,
        Activation::Relu,
        Atomic::Off,
        Atomic::Add,
        Atomic::Max,
        Atomic::Min,
    ];
    all.into_iter().find(|(name, _)| *name == path).map(|(_, value)| value)
}

/// Gives a launch the files and lines that [`set_place`] refers to.
pub fn set_places(launch: &mut Launch, places: Arc<crate::sim::isa::Places>) {
    launch.places = places;
}

/// Says which place the instructions that follow come from.
#[inline(always)]
pub fn set_place(core: &mut Core, place: u32) {
    core.place = Some(place);
}

/// Ends the launch for a fault in the interpreted program.
pub fn abort(core: &mut Core, place: u32, message: String) -> ! {
    core.issuer.abort(HazardKind::Aborted, message, Site::Interpreted(place))
}
