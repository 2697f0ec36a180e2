//! What each key of a recipe accepts.

use std::collections::BTreeMap;
use std::path::Path;

use catlass_runtime::{DType, Order, Soc, Step, text};

use super::epilogue::STEPS;
use super::reader::{Field, Fields, Reader};
use super::yaml::{Kind, Node};
use super::{
    AXES, Along, DEFAULT_SOC, FORMAT, Mainloop, PerStage, Preferred, Recipe, Registration, Sizes,
    Stage, Swizzle, find_soc, is_path,
};
use crate::diagnostic::{Code, Diagnostic};

pub(super) const KEYS: &[&str] = &[
    "format",
    "name",
    "op",
    "soc",
    "dtype",
    "layout",
    "tile",
    "buffering",
    "prologue",
    "mainloop",
    "unit_flag",
    "shuffle_k",
    "schedule",
    "swizzle",
    "epilogue",
    "register",
];

/// Parts of the format that are reserved and refused.
const LATER_KEYS: &[&str] = &["preset", "inputs", "quant", "groups"];
const LATER_OPS: &[&str] = &["grouped_gemm", "conv2d"];
const LATER_SOCS: &[&str] = &["Ascend910A", "Ascend950", "Ascend950PR", "Ascend950DT"];
const LATER_TYPES: &[&str] = &[
    "hf32", "i8", "int8", "i4", "int4", "i32", "int32", "f8e4m3", "fp8e4m3", "f8e5m2", "fp8e5m2",
    "fp8",
];
const LATER_LAYOUTS: &[&str] = &["zn", "nchw", "nhwc", "nc1hwc0"];
const LATER_SCHEDULES: &[&str] = &["static", "greedy", "split_k", "stream_k", "split_tail"];

pub(super) const OPERANDS: [&str; 3] = ["a", "b", "c"];
pub(super) const STAGE_WORDS: [(&str, usize); 3] = [("single", 1), ("double", 2), ("triple", 3)];

/// Far past any buffer, and small enough that no product of sizes overflows.
pub(super) const MAX_SIZE: usize = 65536;
pub(super) const MAX_STAGES: usize = 1024;

impl Reader {
    /// The recipe's name, and the recipe unless its chip or types are unknown.
    pub(super) fn recipe(
        &mut self,
        root: &Node,
        stem: String,
        folder: &Path,
        soc: Option<&Soc>,
    ) -> (String, Option<Recipe>) {
        let Some(keys) = self.top_level(root) else { return (stem, None) };
        self.refuse_later_parts(&keys);
        let name = keys.get("name").and_then(|field| self.label(field)).unwrap_or(stem);
        let soc = soc.cloned().or_else(|| match keys.get("soc") {
            Some(field) => self.soc(field, folder),
            None => Soc::named(DEFAULT_SOC).ok(),
        });
        let epilogue = keys.get("epilogue").map_or(Some(Vec::new()), |field| self.epilogue(field));
        let types = self.types(keys.get("dtype"), epilogue.as_deref());
        let orders =
            keys.get("layout").and_then(|field| self.orders(field)).unwrap_or([Order::RowMajor; 3]);

        let mut sizes = keys.get("tile").and_then(|field| self.tiles(field)).unwrap_or_default();
        sizes.stages =
            keys.get("buffering").and_then(|field| self.buffering(field)).unwrap_or_default();
        sizes.unit_flag = keys.get("unit_flag").and_then(|field| self.boolean(field));
        let mainloop =
            keys.get("mainloop").and_then(|field| self.mainloop(field)).unwrap_or_default();
        let swizzle =
            keys.get("swizzle").map_or(Some(Swizzle::DEFAULT), |field| self.swizzle(field));
        let registration = self.registration(keys.get("register"));

        let recipe = soc.zip(types).map(|(soc, (dtypes, input_dtypes))| Recipe {
            name: name.clone(),
            soc,
            dtypes,
            input_dtypes,
            orders,
            sizes,
            mainloop,
            swizzle,
            epilogue: epilogue.unwrap_or_default(),
            registration,
        });
        (name, recipe)
    }

    fn top_level<'a>(&mut self, root: &'a Node) -> Option<Fields<'a>> {
        let entries = match &root.kind {
            Kind::Null => return Some(Fields::default()),
            Kind::Map(entries) => entries,
            _ => {
                let message = format!("a recipe is a map of keys, not {}", root.describe());
                let help = "write `key: value`, with an ASCII colon and a space after it";
                self.report(Diagnostic::new(Code::Syntax, message).at(&root.span, "").help(help));
                return None;
            }
        };
        // Another format's keys would only give misleading errors.
        if let Some((_, node)) = entries.iter().find(|(key, _)| key.text() == Some("format"))
            && node
                .text()
                .is_some_and(|text| text.parse().is_ok_and(|format: usize| format > FORMAT))
        {
            let message =
                format!("this release reads recipe format {FORMAT}, not {}", node.describe());
            self.report(
                Diagnostic::new(Code::NotBuilt, message)
                    .at(&node.span, "")
                    .help("upgrade catlass-gen"),
            );
            return None;
        }
        self.map(&Field { path: String::new(), node: root }, &[KEYS, LATER_KEYS].concat())
    }

    /// The keys that so far have only their default.
    fn refuse_later_parts(&mut self, keys: &Fields) {
        for field in LATER_KEYS.iter().filter_map(|key| keys.get(key)) {
            self.not_built::<()>(field, format!("`{}`", field.path), "remove the key");
        }
        if let Some(field) = keys.get("format") {
            self.integer(field, FORMAT..=FORMAT);
        }
        for (key, only, later) in
            [("op", "gemm", LATER_OPS), ("schedule", "round_robin", LATER_SCHEDULES)]
        {
            let Some(field) = keys.get(key) else { continue };
            if field.is_one_of(later) || (key == "schedule" && field.is_map()) {
                self.not_built::<()>(field, format!("this `{key}`"), format!("use `{only}`"));
            } else {
                self.choice(field, &[(only, ())]);
            }
        }
        for item in keys.get("prologue").map(Field::items).unwrap_or_default() {
            if self.choice(&item, &[("prefetch", ()), ("pad", ())]).is_some() {
                self.not_built::<()>(
                    &item,
                    format!("the prologue {}", item.node.describe()),
                    "use `prologue: []`",
                );
            }
        }
        if let Some(field) = keys.get("shuffle_k")
            && self.boolean(field) == Some(true)
        {
            self.not_built::<()>(field, "`shuffle_k`", "use `shuffle_k: false`");
        }
    }

    fn soc(&mut self, field: &Field, folder: &Path) -> Option<Soc> {
        let known: Vec<&str> = Soc::names().collect();
        let [field] = &field.items()[..] else {
            return self.not_built(
                field,
                "a list of chips",
                "name one; the kernel runs on all of its architecture",
            );
        };
        if field.is_one_of(LATER_SOCS) {
            return self.not_built(
                field,
                field.node.describe(),
                format!("use one of: {}", text::list(known)),
            );
        }
        let name = field
            .text()
            .or_else(|| self.expected(field, "a chip's name or the path of a SoC file"))?;
        self.files_read.extend(is_path(name).then(|| folder.join(name)));
        match find_soc(name, folder) {
            Ok(soc) => Some(soc),
            Err(error) if is_path(name) => {
                self.report(
                    Diagnostic::new(Code::BadValue, error.to_string())
                        .at(&field.node.span, "this SoC file"),
                );
                None
            }
            Err(_) => self.unknown(Code::BadValue, "a known chip", field.node, &known),
        }
    }

    /// The types of A, B and C, and of the inputs that are given one.
    fn types(
        &mut self,
        field: Option<&Field>,
        epilogue: Option<&[Step]>,
    ) -> Option<([DType; 3], BTreeMap<&'static str, DType>)> {
        let missing = |what| {
            Diagnostic::new(Code::MissingKey, format!("{what} is missing"))
                .help("`dtype: f16` alone is a whole recipe")
        };
        let Some(field) = field else {
            self.report(missing("`dtype`"));
            return None;
        };
        if !field.is_map() {
            return Some(([self.dtype(field)?; 3], BTreeMap::new()));
        }

        let inputs: Vec<_> = STEPS.iter().filter_map(Step::input).map(|(name, _)| name).collect();
        let fields = self.map(field, &[&OPERANDS[..], &inputs].concat())?;
        let mut input_dtypes = BTreeMap::new();
        for (name, field) in inputs.iter().filter_map(|&name| Some((name, fields.get(name)?))) {
            input_dtypes.extend(self.dtype(field).map(|dtype| (name, dtype)));
            let is_read = |steps: &[Step]| {
                steps.iter().filter_map(Step::input).any(|(input, _)| input == name)
            };
            if !epilogue.is_none_or(is_read) {
                let unused = Diagnostic::new(
                    Code::BadValue,
                    format!("no step of the epilogue reads `{name}`"),
                );
                self.report(
                    unused
                        .at(&field.node.span, "")
                        .help("add the step to `epilogue`, or remove this type"),
                );
            }
        }
        let [a, b, c] = OPERANDS.map(|name| fields.get(name).map(|field| self.dtype(field)));
        let Some(input) = a.or(b) else {
            self.report(missing("the type of `a` or `b`").at(&field.node.span, ""));
            return None;
        };
        Some(([input?, b.unwrap_or(input)?, c.unwrap_or(input)?], input_dtypes))
    }

    fn dtype(&mut self, field: &Field) -> Option<DType> {
        if field.is_one_of(LATER_TYPES) {
            let help = format!("use one of: {}", text::list(DType::ALL));
            return self.not_built(field, format!("the type {}", field.node.describe()), help);
        }
        field.text().and_then(|name| name.parse().ok()).or_else(|| {
            let names: Vec<&str> =
                DType::ALL.iter().flat_map(|dtype| dtype.names()).copied().collect();
            self.unknown(Code::BadValue, "a type", field.node, &names)
        })
    }

    /// One layout is that of all three operands.
    fn orders(&mut self, field: &Field) -> Option<[Order; 3]> {
        let fields = if field.is_map() {
            let fields = self.map(field, &OPERANDS)?;
            OPERANDS.map(|name| fields.get(name).cloned())
        } else {
            self.order(field)?;
            OPERANDS.map(|_| Some(field.clone()))
        };
        let orders =
            fields.each_ref().map(|field| field.as_ref().and_then(|field| self.order(field)));
        if let (Some(Order::ColMajor), Some(field)) = (orders[2], &fields[2]) {
            let help = "keep C row-major, as in `layout: {a: col_major, b: col_major}`";
            self.not_built::<()>(field, "a column-major C", help);
        }
        Some([orders[0], orders[1], None].map(|order| order.unwrap_or(Order::RowMajor)))
    }

    fn order(&mut self, field: &Field) -> Option<Order> {
        if field.is_one_of(LATER_LAYOUTS) {
            let what = format!("the layout {}", field.node.describe());
            return self.not_built(field, what, "use `row_major` or `col_major`");
        }
        if field.is_one_of(&["column_major"]) {
            return Some(Order::ColMajor);
        }
        self.choice(field, &[("row_major", Order::RowMajor), ("col_major", Order::ColMajor)])
    }

    fn tiles(&mut self, field: &Field) -> Option<Sizes> {
        let fields = self.map(field, &["l1", "l0", "ub", "l1_a_k"])?;
        if let Some(field) = fields.get("l1_a_k") {
            self.not_built::<()>(field, "`tile.l1_a_k`", "remove the key");
        }
        Some(Sizes {
            l1: fields.get("l1").and_then(|field| self.tile(field)),
            l0: fields.get("l0").and_then(|field| self.tile(field)),
            ub: fields.get("ub").and_then(|field| self.tile(field)),
            ..Sizes::default()
        })
    }

    /// `[128, 256, 64]`, `128x256x64` or `{m: 128, n: 256, k: 64}`.
    fn tile<const AXIS_COUNT: usize>(&mut self, field: &Field) -> Option<[usize; AXIS_COUNT]> {
        let axes = &AXES[..AXIS_COUNT];
        let nodes: Vec<Node> = match &field.node.kind {
            Kind::Text(text) => {
                let piece = |size: &str| Node {
                    span: field.node.span.clone(),
                    kind: Kind::Text(size.trim().to_owned()),
                };
                text.split(['x', 'X', '×', '*', ',']).map(piece).collect()
            }
            Kind::Map(_) => {
                let fields = self.map(field, axes)?;
                axes.iter()
                    .filter_map(|axis| fields.get(axis))
                    .map(|field| field.node.clone())
                    .collect()
            }
            _ => field.items().into_iter().map(|item| item.node.clone()).collect(),
        };
        if nodes.len() != AXIS_COUNT {
            let example = text::list(&[128, 256, 64][..AXIS_COUNT]);
            return self.expected(
                field,
                format!("{AXIS_COUNT} sizes ({}), as in [{example}]", text::list(axes)),
            );
        }
        let sizes: [_; AXIS_COUNT] = std::array::from_fn(|axis| {
            let size = Field { path: format!("{}.{}", field.path, AXES[axis]), node: &nodes[axis] };
            self.remember(&size.path, &size.node.span);
            self.integer(&size, 1..=MAX_SIZE)
        });
        sizes.into_iter().collect::<Option<Vec<_>>>()?.try_into().ok()
    }

    fn buffering(&mut self, field: &Field) -> Option<PerStage<Option<usize>>> {
        use Stage::*;
        let mut settings: Vec<(Field, &[Stage])> = Vec::new();
        if field.is_map() {
            let fields =
                self.map(field, &[&["l1", "l0"][..], &Stage::ALL.map(Stage::name)].concat())?;
            let both = [("l1", &[L1a, L1b][..]), ("l0", &[L0a, L0b])];
            let single = Stage::ALL.iter().map(|stage| (stage.name(), std::slice::from_ref(stage)));
            let given = |(key, stages)| Some((fields.get(key)?.clone(), stages));
            settings.extend(both.into_iter().chain(single).filter_map(given));
        } else {
            settings.push((field.clone(), &[L1a, L1b, L0a, L0b]));
        }

        let mut counts = PerStage::default();
        for (field, stages) in settings {
            let count = if field.text().is_some_and(|text| text.starts_with(char::is_alphabetic)) {
                self.choice(&field, &STAGE_WORDS)
            } else {
                self.integer(&field, 1..=MAX_STAGES)
            };
            for &stage in stages {
                counts[stage] = count;
                self.remember(stage.path(), &field.node.span);
            }
        }
        Some(counts)
    }

    fn mainloop(&mut self, field: &Field) -> Option<Mainloop> {
        if field.text().is_some_and(is_path) {
            return self.not_built(field, "a mainloop of your own", "use `simple` or `pipelined`");
        }
        self.choice(field, &Mainloop::NAMED)
    }

    fn swizzle(&mut self, field: &Field) -> Option<Swizzle> {
        if field.is_one_of(&["none"]) {
            return None;
        }
        if !field.is_map() {
            return self.expected(field, "`none` or a map such as {offset: 3, along: m}");
        }
        let fields = self.map(field, &["offset", "along"])?;
        let offset = fields.get("offset").and_then(|field| self.integer(field, 1..=MAX_SIZE));
        let along = fields.get("along").and_then(|field| self.choice(field, &Along::NAMED));
        Some(Swizzle {
            offset: offset.unwrap_or(Swizzle::DEFAULT.offset),
            along: along.unwrap_or(Swizzle::DEFAULT.along),
        })
    }

    fn registration(&mut self, field: Option<&Field>) -> Registration {
        let keys = ["library", "version", "priority", "prefer"];
        let fields = field.and_then(|field| self.map(field, &keys)).unwrap_or_default();
        let library = fields.get("library").and_then(|field| match self.label(field)? {
            name if name == "auto" => {
                self.expected(field, "a name that can be forced as a backend")
            }
            name => Some(name),
        });
        let version = fields.get("version").and_then(|field| {
            let version = field.text().filter(|text| semver::Version::parse(text).is_ok());
            version.or_else(|| {
                self.expected(field, "a semantic version of three parts, such as 1.2.0")
            })
        });
        let priority =
            fields.get("priority").and_then(|field| self.integer(field, -1_000_000..=1_000_000));
        let prefer = fields.get("prefer").map(Field::items).unwrap_or_default();
        Registration {
            library: library.unwrap_or_else(|| "catlass".to_owned()),
            version: version.unwrap_or("1.0.0").to_owned(),
            priority: priority.unwrap_or(100),
            prefer: prefer.iter().filter_map(|entry| self.preferred(entry)).collect(),
        }
    }

    fn preferred(&mut self, entry: &Field) -> Option<Preferred> {
        let fields = self.map(entry, &AXES)?;
        Some(AXES.map(|axis| {
            let field = fields.get(axis)?;
            let (low, high) = match &field.items()[..] {
                [only] if field.text().is_some() => {
                    self.integer(only, 0..=usize::MAX).map(|size| (size, size))?
                }
                [low, high] => {
                    self.integer(low, 0..=usize::MAX).zip(self.integer(high, 0..=usize::MAX))?
                }
                _ => {
                    return self.expected(field, "an inclusive range such as [1, 64], or one size");
                }
            };
            if low > high {
                let empty = Diagnostic::new(
                    Code::BadValue,
                    format!("the range from {low} to {high} is empty"),
                );
                self.report(empty.at(&field.node.span, "").help(format!("write [{high}, {low}]")));
            }
            Some(low..=high)
        }))
    }
}
