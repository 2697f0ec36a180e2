//! A tree as serde's types. What is asked for decides what a scalar is, and letter case never matters in
//! a key or a variant.

use std::collections::BTreeSet;

use serde::de::value::{Error, MapDeserializer, SeqDeserializer};
use serde::de::{DeserializeOwned, Deserializer, Error as _, IntoDeserializer, Visitor};

use super::{Kind, Node};
use crate::text;

/// An error starts with the path of its key.
pub fn typed<T: DeserializeOwned>(node: &Node) -> Result<T, String> {
    serde_path_to_error::deserialize(Typed(node)).map_err(|error| {
        match &*error.path().to_string() {
            "." => error.inner().to_string(),
            path => format!("`{path}`: {}", error.inner()),
        }
    })
}

#[derive(Clone, Copy)]
struct Typed<'a>(&'a Node);

impl<'a> Typed<'a> {
    fn expected(self, what: &str) -> Error {
        Error::custom(format!("expected {what}, found {}", self.0.describe()))
    }

    fn scalar<T>(self, what: &str, parse: impl Fn(&'a str) -> Option<T>) -> Result<T, Error> {
        self.0.text().and_then(parse).ok_or_else(|| self.expected(what))
    }

    /// Under the names that `name` makes of their keys.
    fn entries(
        self,
        name: impl Fn(&'a str) -> Result<&'a str, Error>,
    ) -> Result<Vec<(&'a str, Self)>, Error> {
        let Kind::Map(entries) = &self.0.kind else { return Err(self.expected("a map")) };
        let mut seen = BTreeSet::new();
        let entry = |(key, value): &'a (Node, Node)| {
            let key = name(Self(key).scalar("a key", Some)?)?;
            let repeated = || Error::custom(format!("the key `{key}` is repeated"));
            seen.insert(text::fold(key)).then_some((key, Self(value))).ok_or_else(repeated)
        };
        entries.iter().map(entry).collect()
    }
}

fn known(what: &'static str, typed: &str, names: &[&'static str]) -> Result<&'static str, Error> {
    let found = names.iter().copied().find(|name| text::fold(name) == text::fold(typed));
    found.ok_or_else(|| Error::custom(crate::Error::unknown(what, typed, names)))
}

impl<'de> IntoDeserializer<'de> for Typed<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'de> Deserializer<'de> for Typed<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match &self.0.kind {
            Kind::Null => visitor.visit_unit(),
            Kind::Text(text) => visitor.visit_str(text),
            Kind::List(items) => {
                SeqDeserializer::new(items.iter().map(Typed)).deserialize_any(visitor)
            }
            Kind::Map(_) => visitor.visit_map(MapDeserializer::new(self.entries(Ok)?.into_iter())),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_bool(self.scalar("true or false", |text| match &*text::fold(text) {
            "true" | "yes" | "on" => Some(true),
            "false" | "no" | "off" => Some(false),
            _ => None,
        })?)
    }

    fn deserialize_u32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_u64(visitor)
    }

    fn deserialize_u64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let is_whole = |it: &f64| it.fract() == 0.0 && (0.0..=(1_u64 << 53) as f64).contains(it);
        let parse = |text: &str| text.replace('_', "").parse().ok().filter(is_whole);
        visitor.visit_u64(self.scalar("a whole number from 0", parse)? as u64)
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let parse =
            |text: &str| text.replace('_', "").parse().ok().filter(|it: &f64| it.is_finite());
        visitor.visit_f64(self.scalar("a number", parse)?)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if matches!(self.0.kind, Kind::Null) {
            visitor.visit_none()
        } else {
            visitor.visit_some(self)
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let entries = self.entries(|key| known("key", key, fields))?;
        visitor.visit_map(MapDeserializer::new(entries.into_iter()))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor
            .visit_enum(known("value", self.scalar("a word", Some)?, variants)?.into_deserializer())
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i32 i64 i128 u8 u16 u128 f32 char str string bytes byte_buf unit unit_struct newtype_struct
        seq tuple tuple_struct map identifier ignored_any
    }
}
