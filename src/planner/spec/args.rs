//! `args`: the style in which a config becomes command-line words, and that style's options.

use std::fmt::Display;

use indexmap::IndexMap;
use itertools::Itertools;

use super::read::{At, Many, Named, Reader, Setting, choice, schema, section};
use crate::model::error::{Diagnostic, Diagnostics};
use crate::model::value::KeyGlobs;
use crate::planner::document::Node;

section! {
    /// How the config reaches the program.
    pub struct ArgsTable {
        /// Default: flags.
        style: At<Style>,
        /// Pass only the keys that are set, swept or derived.
        only_overrides: bool,
        /// Keys that count in the id and the results, but are not passed.
        omit: Patterns,
        /// Pass a key first and under another name.
        rename: Renames,
        /// Keys whose strings are passed unquoted.
        raw: Patterns,
        /// A boolean as --k=true, as --k=True, as --k or nothing, or as --k or --no-k.
        boolean as "bool": At<BoolForm>,
        /// A list as --k 1 2, --k=1 --k=2, --k=1,2, JSON, a Python literal, or --k[0]=1 --k[1]=2.
        list: At<ListForm>,
        /// A null is an error, is left out, or is passed as None or as null.
        null: At<NullForm>,
        /// Write `-` for `_` in names.
        dashes: At<bool>,
        /// Text between the dashes and each key, such as "config.".
        prefix: At<String>,
        /// flags: "=" for one word, " " for two.
        separator: At<Separator>,
        /// pairs: write every value as a Python literal, as Sacred reads them.
        literals: At<bool>,
        /// hydra: keys that the program's config may lack, which get `++`.
        add: At<Patterns>,
        /// yaml: the library that reads the file. Default: pyyaml.
        reader: At<YamlReader>,
    }
}

choice! {
    #[derive(Default)]
    pub enum Style {
        #[default]
        Flags = "flags",
        Pairs = "pairs",
        Hydra = "hydra",
        Farconf = "farconf",
        Absl = "absl",
        Tyro = "tyro",
        Json = "json",
        Yaml = "yaml",
        None = "none",
    }
}

choice! {
    pub enum BoolForm {
        Lower = "lower",
        Python = "python",
        Flag = "flag",
        NoFlag = "no-flag",
    }
}

choice! {
    pub enum ListForm {
        Words = "words",
        Repeat = "repeat",
        Comma = "comma",
        Json = "json",
        Python = "python",
        Items = "items",
    }
}

choice! {
    pub enum NullForm {
        Refuse = "refuse",
        Omit = "omit",
        Python = "python",
        Lower = "lower",
    }
}

choice! {
    pub enum Separator {
        Equals = "=",
        Space = " ",
    }
}

choice! {
    pub enum YamlReader {
        PyYaml = "pyyaml",
        OmegaConf = "omegaconf",
    }
}

/// Key globs. Each is also kept by itself, so that a warning can point at one that matches nothing.
#[derive(Clone, Debug)]
pub struct Patterns {
    pub all: KeyGlobs,
    pub each: Vec<(At<String>, KeyGlobs)>,
}

schema!(Patterns, { "type": ["array", "string"], "items": { "type": "string" } });

impl Setting for Patterns {
    fn read(node: &Node, reader: &mut Reader<'_>) -> Result<Self, Diagnostic> {
        let all = KeyGlobs::read(node, reader)?;
        let written = Many::<At<String>>::read(node, reader)?.0.into_iter();
        let each = written.filter_map(|pattern| KeyGlobs::new([pattern.as_str()]).ok().map(|glob| (pattern, glob)));
        Ok(Self { all, each: each.collect() })
    }
}

/// Dotted config keys and their new names. `a.b = …` and `"a.b" = …` are the same key.
#[derive(Clone, Debug, Default)]
pub struct Renames(pub IndexMap<String, At<String>>);

schema!(Renames, { "type": "object", "additionalProperties": { "type": ["string", "object"] } });

impl Setting for Renames {
    fn read(node: &Node, reader: &mut Reader<'_>) -> Result<Self, Diagnostic> {
        let mut renames = IndexMap::new();
        for (key, node) in Named::<Node>::read(node, reader)?.0 {
            let found: Vec<(String, At<String>)> = if node.entries().is_some() {
                Self::read(&node, reader)?.0.into_iter().map(|(rest, name)| (format!("{key}.{rest}"), name)).collect()
            } else {
                reader.read(&node).map(|name| (key, name)).into_iter().collect()
            };
            for (key, name) in found {
                if name.split('.').any(str::is_empty) {
                    let error = Diagnostic::error("this name is empty, or has an empty part").at(&name.span);
                    reader.diagnostics.push(error.hint("give a dotted key; `omit` leaves a key out"));
                } else if let Some(first) = renames.insert(key.clone(), name) {
                    let error = Diagnostic::error(format!("`{key}` is renamed twice")).at(&renames[&key].key);
                    reader.diagnostics.push(error.label(&first.key, "and here").hint("keep one of them"));
                }
            }
        }
        Ok(Self(renames))
    }
}

impl Style {
    /// Returns the options that this style has beyond those of every style.
    fn options(self) -> &'static [&'static str] {
        match self {
            Self::Flags => &["bool", "list", "null", "dashes", "prefix", "separator"],
            Self::Pairs => &["bool", "list", "null", "dashes", "prefix", "literals"],
            Self::Absl | Self::Tyro => &["bool", "list", "null", "dashes", "prefix"],
            Self::Hydra => &["add"],
            Self::Yaml => &["reader"],
            Self::Farconf | Self::Json | Self::None => &[],
        }
    }
}

/// The forms that a style can write. The first of each kind is its default.
pub struct Forms {
    pub bools: &'static [BoolForm],
    pub lists: &'static [ListForm],
    pub nulls: &'static [NullForm],
}

impl ArgsTable {
    pub fn style(&self) -> Style {
        self.style.as_ref().map(|style| style.value).unwrap_or_default()
    }

    pub fn has_literals(&self) -> bool {
        self.literals.as_ref().is_some_and(|literals| literals.value)
    }

    pub fn forms(&self) -> Forms {
        use BoolForm::{self as B};
        use ListForm::{self as L};
        use NullForm::{self as N};
        let flags = Forms {
            bools: &[B::Lower, B::Python, B::Flag, B::NoFlag],
            lists: &[L::Words, L::Repeat, L::Comma, L::Json, L::Python, L::Items],
            nulls: &[N::Refuse, N::Omit, N::Python, N::Lower],
        };
        let nulls = &[N::Python, N::Omit, N::Refuse];
        match self.style() {
            Style::Pairs if self.has_literals() => Forms { bools: &[B::Python], lists: &[L::Python], nulls },
            Style::Pairs => Forms { bools: &[B::Lower, B::Python], lists: &[L::Json, L::Python, L::Comma], ..flags },
            // A prefix means ml_collections, which would take `a,b` for one string.
            Style::Absl if self.prefix.as_ref().is_some_and(|prefix| prefix.ends_with('.')) => {
                Forms { lists: &[L::Python, L::Items, L::Comma, L::Repeat, L::Json], ..flags }
            }
            Style::Absl => Forms { lists: &[L::Comma, L::Repeat, L::Json, L::Python, L::Items], ..flags },
            Style::Tyro => {
                Forms { bools: &[B::NoFlag, B::Python, B::Flag], lists: &[L::Words, L::Repeat, L::Python], nulls }
            }
            _ => flags,
        }
    }

    /// Refuses the options, and the values of options, that the style does not have.
    pub fn check(&self, diagnostics: &mut Diagnostics) {
        let style = self.style();
        let given = [
            ("bool", self.boolean.as_ref().map(|option| &option.key)),
            ("list", self.list.as_ref().map(|option| &option.key)),
            ("null", self.null.as_ref().map(|option| &option.key)),
            ("dashes", self.dashes.as_ref().map(|option| &option.key)),
            ("prefix", self.prefix.as_ref().map(|option| &option.key)),
            ("separator", self.separator.as_ref().map(|option| &option.key)),
            ("literals", self.literals.as_ref().map(|option| &option.key)),
            ("add", self.add.as_ref().map(|option| &option.key)),
            ("reader", self.reader.as_ref().map(|option| &option.key)),
        ];
        for (name, key) in given.into_iter().filter(|(name, key)| key.is_some() && !style.options().contains(name)) {
            let styles = Style::WORDS.iter().filter_map(|word| Style::from_word(word));
            let owners = styles.filter(|style| style.options().contains(&name)).join(", ");
            let error = Diagnostic::error(format!("the `{style}` style has no option `{name}`")).at(key);
            diagnostics.push(error.hint(format!("remove it, or set `style` to one that has it: {owners}")));
        }
        let forms = self.forms();
        diagnostics.keep(self.check_form("bool", &self.boolean, forms.bools));
        diagnostics.keep(self.check_form("list", &self.list, forms.lists));
        diagnostics.keep(self.check_form("null", &self.null, forms.nulls));
        if let Some(prefix) = &self.prefix
            && (prefix.contains(['=', '\0']) || prefix.contains(char::is_whitespace) || prefix.starts_with('-'))
        {
            let error = Diagnostic::error("a prefix cannot start with `-`, or hold `=` or a space").at(&prefix.span);
            diagnostics.push(error.hint("it stands between the dashes and the key, as in prefix = \"config.\""));
        }
    }

    fn check_form<T: Display + PartialEq>(
        &self,
        name: &str,
        given: &Option<At<T>>,
        known: &[T],
    ) -> Result<(), Diagnostic> {
        let Some(given) = given.as_ref().filter(|given| !known.contains(given)) else { return Ok(()) };
        let mode = if self.has_literals() { " with `literals`" } else { "" };
        Err(Diagnostic::error(format!("the `{}` style{mode} has no {name} = \"{}\"", self.style(), given.value))
            .at(&given.span)
            .hint(format!("choose from: {}", known.iter().join(", "))))
    }
}
