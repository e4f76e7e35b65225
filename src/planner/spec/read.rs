//! Reading typed settings from a tree. Unlike serde, this goes on after a mistake, to report them all.

use std::borrow::Cow;
use std::ops::Deref;

use indexmap::IndexMap;
use schemars::{JsonSchema, Schema, SchemaGenerator};

use crate::model::error::{Diagnostic, Diagnostics, Level, Span, did_you_mean, nearest};
use crate::planner::document::{Content, Node};
use crate::planner::expr::Scope;

pub struct Reader<'a> {
    /// What `{{ … }}` in a plain setting can see.
    pub scope: &'a Scope,
    /// The keys of the file's top level, to recognise one that was typed below a table's header.
    pub top_level_keys: &'static [&'static str],
    pub diagnostics: &'a mut Diagnostics,
}

/// Reads one setting ahead of the rest of the file. Its mistakes are reported when the whole file is read.
pub fn peek<T: Setting>(node: &Node, scope: &Scope) -> Option<T> {
    Reader { scope, top_level_keys: &[], diagnostics: &mut Diagnostics::default() }.read(node)
}

/// Returns the remedy for a top-level key that landed in a table because it was typed below a header.
pub fn move_to_top(key: &str) -> String {
    format!("`{key}` is a top-level key: move it above the first [table] header")
}

impl Reader<'_> {
    pub fn read<T: Setting>(&mut self, node: &Node) -> Option<T> {
        let result = T::read(node, self);
        self.diagnostics.keep(result)
    }

    /// Reads a table that means nothing with a key left out, so that a mistake in any key fails the whole table.
    pub fn read_whole<T: Setting>(&mut self, node: &Node) -> Result<T, Diagnostic> {
        let diagnostics = &mut Diagnostics::default();
        let table = T::read(node, &mut Reader { diagnostics, ..*self });
        let mut found = diagnostics.take();
        let last_error = found.iter().rposition(|said| said.level == Level::Error).map(|at| found.remove(at));
        found.into_iter().for_each(|said| self.diagnostics.push(said));
        last_error.map_or(table, Err)
    }

    /// Reports `key`, which is not among the `known` keys of its table.
    pub fn refuse_unknown_key(&mut self, key: &str, node: &Node, known: &[&str]) {
        let is_typo = nearest(key, known.iter().copied()).is_some();
        let hint = if self.top_level_keys.contains(&key) {
            move_to_top(key)
        } else if !is_typo && known.contains(&"set") {
            format!("a key of the config goes under `set`: set.{key}")
        } else if !is_typo && known == self.top_level_keys && node.key.source().name == "--set" {
            format!("a key of the config is under `base`: --set base.{}", node.key.source().text)
        } else {
            did_you_mean(key, known.iter().copied())
        };
        self.diagnostics.push(Diagnostic::error(format!("unknown key `{key}`")).at(&node.key).hint(hint));
    }
}

pub trait Setting: JsonSchema + Sized {
    fn read(node: &Node, reader: &mut Reader<'_>) -> Result<Self, Diagnostic>;
}

pub fn expected(what: &str, node: &Node) -> Diagnostic {
    Diagnostic::error(format!("expected {what}, found {}", node.kind())).at(&node.span)
}

/// Declares a table of the sweep file: the struct, its reader and its JSON Schema. Every key is optional.
macro_rules! section {
    ($(#[$meta:meta])* pub struct $name:ident { $($(#[$field_meta:meta])* $field:ident $(as $key:literal)?: $type:ty,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Debug, Default, schemars::JsonSchema)]
        #[schemars(deny_unknown_fields)]
        pub struct $name {
            $($(#[$field_meta])* $(#[schemars(rename = $key)])? pub $field: Option<$type>,)*
        }

        impl $name {
            pub const KEYS: &[&str] = &[$(section!(@key $field $($key)?)),*];

            pub fn read_key(
                &mut self,
                key: &str,
                value: &$crate::planner::document::Node,
                reader: &mut $crate::planner::spec::read::Reader<'_>,
            ) {
                match key {
                    $(key if key == section!(@key $field $($key)?) => self.$field = reader.read(value),)*
                    _ => reader.refuse_unknown_key(key, value, Self::KEYS),
                }
            }
        }

        impl $crate::planner::spec::read::Setting for $name {
            fn read(
                node: &$crate::planner::document::Node,
                reader: &mut $crate::planner::spec::read::Reader<'_>,
            ) -> Result<Self, $crate::model::error::Diagnostic> {
                let entries = node.entries().ok_or_else(|| {
                    $crate::planner::spec::read::expected("a table", node).hint(format!("its keys are: {}", Self::KEYS.join(", ")))
                })?;
                let mut section = Self::default();
                entries.iter().for_each(|(key, value)| section.read_key(key, value, reader));
                Ok(section)
            }
        }
    };
    (@key $field:ident) => { stringify!($field) };
    (@key $field:ident $key:literal) => { $key };
}

/// Declares a setting that is one of a few words.
macro_rules! choice {
    ($(#[$meta:meta])* pub enum $name:ident { $($(#[$variant_meta:meta])* $variant:ident = $word:literal,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name { $($(#[$variant_meta])* $variant,)* }

        impl $name {
            pub const WORDS: &[&str] = &[$($word),*];

            pub fn from_word(word: &str) -> Option<Self> {
                match word { $($word => Some(Self::$variant),)* _ => None }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(match self { $(Self::$variant => $word,)* })
            }
        }

        $crate::planner::spec::read::schema!($name, { "enum": ($name::WORDS) });

        impl $crate::planner::spec::read::Setting for $name {
            fn read(
                node: &$crate::planner::document::Node,
                _: &mut $crate::planner::spec::read::Reader<'_>,
            ) -> Result<Self, $crate::model::error::Diagnostic> {
                let word = node.as_str().unwrap_or(node.span.text());
                node.as_str().and_then(Self::from_word).ok_or_else(|| {
                    $crate::model::error::Diagnostic::error(format!("`{word}` is not one of this key's values"))
                        .at(&node.span)
                        .hint($crate::model::error::did_you_mean(word, Self::WORDS.iter().copied()))
                })
            }
        }
    };
}

/// Gives a hand-written setting its JSON Schema.
macro_rules! schema {
    ($name:ty, $schema:tt) => {
        impl schemars::JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!($schema)
            }
        }
    };
}

/// Gives a wrapper of one other setting `T` its JSON Schema, built from that of `T`.
macro_rules! wrapper_schema {
    ($name:ident, |$inner:ident| $schema:expr) => {
        impl<T: JsonSchema> JsonSchema for $name<T> {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                format!("{}_{}", stringify!($name), T::schema_name()).into()
            }

            fn json_schema(generator: &mut SchemaGenerator) -> Schema {
                let $inner = generator.subschema_for::<T>();
                $schema
            }
        }
    };
}

pub(super) use {choice, schema, section};

/// A setting with its spans, for reporting mistakes that show only later.
#[derive(Clone, Debug)]
pub struct At<T> {
    pub value: T,
    pub span: Span,
    pub key: Span,
}

impl<T> At<T> {
    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> At<U> {
        At { value: change(self.value), span: self.span, key: self.key }
    }
}

impl<T> Deref for At<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

wrapper_schema!(At, |inner| inner);

impl<T: Setting> Setting for At<T> {
    fn read(node: &Node, reader: &mut Reader<'_>) -> Result<Self, Diagnostic> {
        Ok(Self { value: T::read(node, reader)?, span: node.span.clone(), key: node.key.clone() })
    }
}

/// A list, or one item without brackets.
#[derive(Clone, Debug)]
pub struct Many<T>(pub Vec<T>);

impl<T> Many<T> {
    pub fn or_none(list: Option<Self>) -> Vec<T> {
        list.map_or_else(Vec::new, |list| list.0)
    }
}

wrapper_schema!(Many, |item| schemars::json_schema!({ "anyOf": [item.clone(), { "type": "array", "items": item }] }));

impl<T: Setting> Setting for Many<T> {
    fn read(node: &Node, reader: &mut Reader<'_>) -> Result<Self, Diagnostic> {
        Ok(Self(node.one_or_many().iter().filter_map(|item| reader.read(item)).collect()))
    }
}

/// A table whose keys the user chooses.
#[derive(Clone, Debug)]
pub struct Named<T>(pub IndexMap<String, T>);

impl<T> Named<T> {
    pub fn or_none(table: Option<Self>) -> IndexMap<String, T> {
        table.map_or_else(IndexMap::new, |table| table.0)
    }
}

// To an editor, a dotted key is a nested table.
wrapper_schema!(Named, |value| {
    schemars::json_schema!({ "type": "object", "additionalProperties": { "anyOf": [value, { "type": "object" }] } })
});

impl<T: Setting> Setting for Named<T> {
    fn read(node: &Node, reader: &mut Reader<'_>) -> Result<Self, Diagnostic> {
        let Content::Table(entries) = &node.content else {
            return Err(expected("a table", node)
                .hint(format!("write [{}] with `key = value` lines below it", node.key.text())));
        };
        Ok(Self(entries.iter().filter_map(|(key, value)| Some((key.clone(), reader.read(value)?))).collect()))
    }
}

/// A table whose keys the user chooses and whose values are sections.
#[derive(Clone, Debug)]
pub struct Sections<T>(pub IndexMap<String, T>);

wrapper_schema!(Sections, |section| schemars::json_schema!({ "type": "object", "additionalProperties": section }));

impl<T: Setting> Setting for Sections<T> {
    fn read(node: &Node, reader: &mut Reader<'_>) -> Result<Self, Diagnostic> {
        Named::read(node, reader).map(|named| Self(named.0))
    }
}
