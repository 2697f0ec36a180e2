//! Rust's names as C++ takes them.

use std::collections::{HashMap, HashSet};
use std::fmt::Write;

use super::Frame;
use crate::Struct;
use crate::tree::{Item, Program};

/// The keywords of C++ that are names in Rust, and macros of the C library and of Ascend C.
const TAKEN: &str = "alignas alignof and and_eq asm auto bitand bitor bool case catch char char16_t \
    char32_t char8_t class co_await co_return co_yield compl concept const_cast consteval constexpr \
    constinit decltype default delete double dynamic_cast explicit export float friend goto inline int \
    long mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected public \
    register reinterpret_cast requires short signed sizeof static_assert static_cast switch template \
    this thread_local throw typedef typeid typename union unsigned using void volatile wchar_t xor \
    xor_eq break const continue do else enum extern false for if return static struct true try typeof \
    virtual while \
    assert errno linux unix stdin stdout stderr offsetof alloca likely unlikely block_idx block_num \
    g_coreType NULL SIZE_MAX GM_ADDR ASCEND_IS_AIC ASCEND_IS_AIV CK_ASSERT CK_DEVICE CK_HOST_DEVICE \
    size_t int32_t uint8_t uint32_t Array OneOf Fixed Unit TypeId SpaceId LayoutId PipeId PeersId";

/// What the translation calls by name. A field may have such a name, and so may a variable where it is
/// not called.
const CALLED: &str = "min max min_i32 max_i32 div_ceil next_multiple_of saturating_sub is_multiple_of steps steps_through Steps \
    to_float to_size repeated widen make_slots make_ring make_flag Core Global Local Slots Ring Flag \
    DType Space Layout Pipe Peers Order Indices Window UnitFlag Activation Atomic";

/// A name that C++ gives no other meaning. Different names may become the same.
fn identifier(name: &str) -> String {
    let mut spelt = String::new();
    for letter in name.chars() {
        match letter.is_ascii_alphanumeric() || letter == '_' {
            true => spelt.push(letter),
            false => _ = write!(spelt, "u{:x}", u32::from(letter)),
        }
    }
    // Names that start like this are the compiler's.
    let is_reserved = |it: &str| it.starts_with(|next: char| next == '_' || next.is_uppercase());
    if spelt.strip_prefix('_').is_some_and(is_reserved) {
        spelt.insert(0, 'x');
    }
    if TAKEN.split_whitespace().any(|word| word == spelt) {
        spelt.push('_');
    }
    spelt
}

/// The first of `name`, `name_2` and so on that is free.
pub(super) fn first_free(name: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let name = identifier(name);
    let numbered = (2..).map(|number| format!("{}_{number}", name.trim_end_matches('_')));
    let mut candidates = std::iter::once(name.clone()).chain(numbered);
    candidates.find(|it| !is_taken(it)).expect("there are always more numbers")
}

/// The names of a program's items, which all share one namespace.
pub(super) struct Names {
    taken: HashSet<String>,
    constants: HashMap<usize, String>,
    functions: HashMap<usize, String>,
    /// Each struct's own name, and those of its fields.
    structs: HashMap<*const Struct, (String, Vec<String>)>,
}

impl Names {
    pub fn of(program: &Program, frame: &Frame) -> Self {
        let taken = CALLED.split_whitespace().chain(frame.names.iter().copied());
        let mut names = Self {
            taken: taken.map(str::to_owned).collect(),
            constants: HashMap::new(),
            functions: HashMap::new(),
            structs: HashMap::new(),
        };
        let items = || program.modules.iter().flat_map(|module| &module.items);
        for item in items() {
            match *item {
                Item::Constant(index) => {
                    let name = names.claim(&program.constants[index].name);
                    names.constants.insert(index, name);
                }
                Item::Function(index) => {
                    let name = names.claim(&program.functions[index].name);
                    names.functions.insert(index, name);
                }
                Item::Struct(ref definition) => {
                    let name = names.claim(&definition.name);
                    names.structs.insert(&**definition, (name, Vec::new()));
                }
            }
        }
        // A field must not hide a type that another field has.
        let types = HashSet::<String>::from_iter(names.structs.values().map(|it| it.0.clone()));
        for item in items() {
            let Item::Struct(definition) = item else { continue };
            let mut fields: Vec<String> = Vec::new();
            for field in &definition.fields {
                let is_type = |it: &str| it.starts_with(char::is_uppercase) && names.is_item(it);
                let is_taken = |it: &str| {
                    types.contains(it) || is_type(it) || fields.iter().any(|known| known == it)
                };
                fields.push(first_free(&field.name, is_taken));
            }
            names.structs.entry(&**definition).and_modify(|known| known.1 = fields);
        }
        names
    }

    fn claim(&mut self, name: &str) -> String {
        let name = first_free(name, |it| self.taken.contains(it));
        self.taken.insert(name.clone());
        name
    }

    /// Whether an item or the headers have this name.
    pub fn is_item(&self, name: &str) -> bool {
        self.taken.contains(name)
    }

    pub fn constant(&self, index: usize) -> &str {
        &self.constants[&index]
    }

    pub fn function(&self, index: usize) -> &str {
        &self.functions[&index]
    }

    pub fn of_struct(&self, definition: &Struct) -> &str {
        &self.structs[&std::ptr::from_ref(definition)].0
    }

    pub fn field(&self, definition: &Struct, index: usize) -> &str {
        &self.structs[&std::ptr::from_ref(definition)].1[index]
    }
}
