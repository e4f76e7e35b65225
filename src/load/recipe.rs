//! A loaded sweep as one text, from which the same runs can be planned again without its files.

use super::Loaded;
use crate::value::text::{self, Spelling};
use crate::value::{Table, Value};

const YAML: Spelling = Spelling { infinity: ".inf", minus_infinity: "-.inf", nan: ".nan", ..text::PLAIN };

impl Loaded {
    /// The merged layers and the template, as one line of YAML.
    pub fn recipe(&self) -> String {
        // Profiles that were not chosen are no part of the launch, and the schema has done its work.
        let table = self.root.to_table();
        let sweep: Table = table
            .iter()
            .filter(|(key, _)| !["profiles", "schema"].contains(key))
            .map(|(key, value)| (key, value.clone()))
            .collect();
        let template = self.template.as_ref().map_or(Value::Null, |source| source.text.as_str().into());
        let mut out = String::new();
        text::write_table_literal(
            &mut out,
            &Table::from_iter([("sweep", sweep.into()), ("template", template)]),
            &YAML,
        );
        out
    }
}
