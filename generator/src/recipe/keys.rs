//! The top level of a recipe.

use std::path::Path;

use catlass_base::Soc;

use super::reader::{Field, Fields, Reader};
use super::yaml::{Kind, Node};
use super::{DEFAULT_SOC, FORMAT, Groups, Op, Preset, Recipe, Schedule, find_soc, is_path};
use crate::diagnostic::{Code, Diagnostic};

pub(crate) const KEYS: &[&str] = &[
    "format",
    "name",
    "op",
    "attention",
    "soc",
    "preset",
    "dtype",
    "layout",
    "quant",
    "groups",
    "overflow",
    "tile",
    "buffering",
    "prologue",
    "mainloop",
    "unit_flag",
    "shuffle_k",
    "schedule",
    "swizzle",
    "epilogue",
    "inputs",
    "templates",
    "reference",
    "register",
];

pub(crate) const OVERFLOWS: [(&str, bool); 2] = [("ieee", false), ("saturate", true)];

/// The value of `groups` for a convolution.
pub(crate) const CHANNEL_GROUPS: &str = "channels";

const MAX_CHIPS: usize = 16;

/// Room for a template that computes in f32, but not by the formula's own operations.
const DEFAULT_TOLERANCE: f32 = 1e-5;

impl Reader {
    /// The recipe's name, and the recipe unless its operator, chips or types are unknown.
    pub(super) fn recipe(
        &mut self,
        root: Node,
        stem: String,
        folder: &Path,
        soc: Option<&Soc>,
    ) -> (String, Option<Recipe>) {
        let Some(root) = self.with_presets(root, folder) else { return (stem, None) };
        let Some(keys) = self.top_level(&root) else { return (stem, None) };
        if let Some(field) = keys.get("format") {
            self.integer(field, FORMAT..=FORMAT);
        }
        let name = keys.get("name").and_then(|field| self.label(field)).unwrap_or(stem);
        let chips = match (soc, keys.get("soc")) {
            (Some(soc), _) => Some(vec![soc.clone()]),
            (None, Some(field)) => self.chips(field, folder),
            (None, None) => Soc::named(DEFAULT_SOC).ok().map(|soc| vec![soc]),
        };
        let op = self.op(&keys);
        let preset = keys.get("preset").and_then(|field| self.choice(field, &Preset::NAMED));
        let declared =
            keys.get("inputs").map(|field| self.declared_inputs(field)).unwrap_or_default();
        let (reference, tolerance) =
            keys.get("reference").map(|field| self.reference(field)).unwrap_or_default();
        let epilogue = self.epilogue(keys.get("epilogue"), reference.as_ref(), &declared);
        let quant = keys.get("quant").map(|field| self.quant(field));
        let types = self.types(keys.get("dtype"), epilogue.as_deref(), &declared, quant, op);
        let orders = op.map(|op| self.orders(keys.get("layout"), op));
        let saturates = keys.get("overflow").and_then(|field| self.choice(field, &OVERFLOWS));
        let sizes = self.sizes(&keys);
        let mut policy = self.policy(&keys, &sizes, folder);
        if op.and_then(Op::attention).is_some() && keys.get("schedule").is_none() {
            policy.schedule = Schedule::SplitK(None);
        }
        let registration = self.registration(keys.get("register"));

        let recipe = (|| {
            let (chips, (dtypes, input_dtypes)) = (chips?, types?);
            Some(Recipe {
                name: name.clone(),
                op: op?,
                soc: chips.first()?.clone(),
                other_socs: chips[1..].to_vec(),
                preset: preset.unwrap_or_default(),
                dtypes,
                input_dtypes,
                orders: orders?,
                quant: quant.flatten(),
                has_channel_groups: op == Some(Op::Conv2d) && keys.get("groups").is_some(),
                saturates: saturates.unwrap_or(false),
                sizes,
                policy,
                epilogue: epilogue.unwrap_or_default().into(),
                tolerance: tolerance.unwrap_or(DEFAULT_TOLERANCE),
                registration,
            })
        })();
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
                Diagnostic::new(Code::LaterFormat, message)
                    .at(&node.span, "")
                    .help("upgrade catlass-gen"),
            );
            return None;
        }
        self.map(&Field { path: String::new(), node: root }, KEYS)
    }

    fn op(&mut self, keys: &Fields) -> Option<Op> {
        let op = keys.get("op").map_or(Some(Op::Gemm), |field| self.choice(field, &Op::NAMED))?;
        if op.attention().is_some() {
            return self.attention(keys).map(Op::Attention);
        } else if let Some(field) = keys.get("attention") {
            let stray =
                Diagnostic::new(Code::Combination, "only `op: attention` has the key `attention`");
            self.report(stray.at(&field.node.span, "").help("add that key, or remove this one"));
        }
        let Some(field) = keys.get("groups") else { return Some(op) };
        if op == Op::Conv2d {
            self.choice(field, &[(CHANNEL_GROUPS, ())]);
            return Some(op);
        }
        if !matches!(op, Op::Grouped(_)) {
            let stray = Diagnostic::new(
                Code::Combination,
                "only `op: grouped_gemm` and `op: conv2d` have groups",
            );
            self.report(stray.at(&field.node.span, "").help("add that key, or remove this one"));
            return Some(op);
        }
        let fields = self.map(field, &["along", "list"]).unwrap_or_default();
        let mut pick = |key, named| {
            fields.get(key).and_then(|field| self.choice(field, named)).unwrap_or(false)
        };
        Some(Op::Grouped(Groups {
            along_k: pick("along", &Groups::AXES),
            has_counts: pick("list", &Groups::LISTS),
        }))
    }

    fn chips(&mut self, field: &Field, folder: &Path) -> Option<Vec<Soc>> {
        let items = field.items();
        if !(1..=MAX_CHIPS).contains(&items.len()) {
            return self.expected(field, format!("1 to {MAX_CHIPS} chips"));
        }
        let chips: Vec<Option<Soc>> = items.iter().map(|item| self.chip(item, folder)).collect();
        chips.into_iter().collect()
    }

    fn chip(&mut self, field: &Field, folder: &Path) -> Option<Soc> {
        let known: Vec<&str> = Soc::names().collect();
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
}
