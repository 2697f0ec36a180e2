//! The keys that say how a kernel works, and leave what it computes alone.

use std::path::Path;

use catlass_base::text;

use super::reader::{Field, Fields, Reader};
use super::yaml::{Kind, Node};
use super::{
    AXES, Along, Depth, Mainloop, OwnTemplate, PerStage, Policy, ROLES, Schedule, Sizes, Stage,
    Swizzle, is_path,
};
use crate::diagnostic::{Code, Diagnostic, Source};

pub(crate) const STAGE_WORDS: [(&str, usize); 3] = [("single", 1), ("double", 2), ("triple", 3)];
pub(crate) const PROLOGUES: [&str; 2] = ["prefetch", "pad"];

/// Far past any buffer, and small enough that no product of sizes overflows.
pub(crate) const MAX_SIZE: usize = 65536;
pub(crate) const MAX_STAGES: usize = 1024;

impl Reader {
    pub(super) fn sizes(&mut self, keys: &Fields) -> Sizes {
        let tiles =
            keys.get("tile").and_then(|field| self.map(field, &["l1", "l0", "ub", "l1_a_k"]));
        let tiles = tiles.unwrap_or_default();
        Sizes {
            l1: tiles.get("l1").and_then(|field| self.tile(field)),
            l0: tiles.get("l0").and_then(|field| self.tile(field)),
            ub: tiles.get("ub").and_then(|field| self.tile(field)),
            l1_a_k: tiles.get("l1_a_k").and_then(|field| self.depth(field)),
            stages: keys
                .get("buffering")
                .and_then(|field| self.buffering(field))
                .unwrap_or_default(),
            unit_flag: keys.get("unit_flag").and_then(|field| self.boolean(field)),
        }
    }

    pub(super) fn policy(&mut self, keys: &Fields, sizes: &Sizes, folder: &Path) -> Policy {
        // A's strip is only worth keeping if a core's next tile is beside its last.
        let keeps_a = sizes.l1_a_k == Some(Depth::Full);
        let usual_schedule = if keeps_a { Schedule::Static(None) } else { Schedule::RoundRobin };
        let mut policy = Policy {
            schedule: keys
                .get("schedule")
                .and_then(|field| self.schedule(field))
                .unwrap_or(usual_schedule),
            swizzle: keys
                .get("swizzle")
                .map_or((!keeps_a).then_some(Swizzle::DEFAULT), |field| self.swizzle(field)),
            shuffle_k: keys.get("shuffle_k").and_then(|field| self.boolean(field)).unwrap_or(false),
            ..Policy::default()
        };

        let names_file = |field: &Field| field.text().is_some_and(is_path);
        let mut own: Vec<(&'static str, Field)> = Vec::new();
        match keys.get("mainloop") {
            Some(field) if names_file(field) => own.push(("mainloop", field.clone())),
            Some(field) => {
                policy.mainloop = self.choice(field, &Mainloop::NAMED).unwrap_or_default()
            }
            None => {}
        }
        for item in keys.get("prologue").map(Field::items).unwrap_or_default() {
            if names_file(&item) {
                own.push(("prologue", item));
            } else if let Some(name) = self.choice(&item, &PROLOGUES.map(|name| (name, name))) {
                *if name == "pad" { &mut policy.pad } else { &mut policy.prefetch } = true;
            }
        }
        let by_role =
            keys.get("templates").and_then(|field| self.map(field, &ROLES)).unwrap_or_default();
        own.extend(ROLES.into_iter().filter_map(|role| Some((role, by_role.get(role)?.clone()))));
        for (role, field) in own {
            let template = self.own_template(role, &field, folder, &policy.templates);
            policy.templates.extend(template);
        }
        policy
    }

    fn own_template(
        &mut self,
        role: &'static str,
        field: &Field,
        folder: &Path,
        known: &[OwnTemplate],
    ) -> Option<OwnTemplate> {
        let written = field.text().or_else(|| self.expected(field, "the path of a template"))?;
        let path = folder.join(written);
        let diagnostic = match text::read(&path) {
            _ if known.iter().any(|template| template.role == role) => {
                Diagnostic::new(Code::RepeatedKey, format!("two templates are given as the {role}"))
            }
            Ok(text) => {
                let source = Source { path: path.display().to_string(), text }.into();
                self.files_read.push(path);
                return Some(OwnTemplate { role, written: written.to_owned(), source });
            }
            Err(cause) => Diagnostic::new(
                Code::Unreadable,
                format!("cannot read {}: {cause}", path.display()),
            ),
        };
        self.report(diagnostic.at(&field.node.span, ""));
        None
    }

    fn schedule(&mut self, field: &Field) -> Option<Schedule> {
        let Kind::Map(entries) = &field.node.kind else {
            return self.choice(field, &Schedule::NAMED);
        };
        let [(name, node)] = &entries[..] else {
            return self.expected(field, "a name, or a map of one key such as {split_k: 4}");
        };
        let schedule =
            self.choice(&Field { path: field.path.clone(), node: name }, &Schedule::NAMED)?;
        let option = Field { path: format!("schedule.{}", schedule.name()), node };
        match schedule {
            _ if matches!(node.kind, Kind::Null) => Some(schedule),
            Schedule::Static(_) => Some(Schedule::Static(Some(self.tile(&option)?))),
            Schedule::SplitK(_) => {
                Some(Schedule::SplitK(Some(self.integer(&option, 1..=MAX_STAGES)?)))
            }
            _ => self.expected(&option, "no option"),
        }
    }

    fn depth(&mut self, field: &Field) -> Option<Depth> {
        if field.text().is_some_and(|text| text.starts_with(char::is_alphabetic)) {
            self.choice(field, &[("full", Depth::Full)])
        } else {
            self.integer(field, 1..=MAX_SIZE).map(Depth::Of)
        }
    }

    /// `[128, 256, 64]`, `128x256x64` or `{m: 128, n: 256, k: 64}`.
    pub(super) fn tile<const AXIS_COUNT: usize>(
        &mut self,
        field: &Field,
    ) -> Option<[usize; AXIS_COUNT]> {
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
}
