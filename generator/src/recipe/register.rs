//! The `register` key.

use super::reader::{Field, Reader};
use super::{AXES, Preferred, Registration};
use crate::diagnostic::{Code, Diagnostic};

impl Reader {
    pub(super) fn registration(&mut self, field: Option<&Field>) -> Registration {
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
