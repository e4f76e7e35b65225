//! Values that parsers get wrong: some picked, and more drawn with a fixed seed.

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};
use serde_json::{Value, json};

#[rustfmt::skip]
const PICKED: &[&str] = &[
    "", " ", "plain", "a/b.c-d", "1", "1.0", "010", "1_000", "1:30", "1e-5", "3e563", "0x1f", "2020-01-01", "true",
    "False", "yes", "on", "null", "NULL", "None", "~", "inf", "-inf", ".inf", "NaN", "=", "<<", "-", "--", "-x", "--help",
    "-1", "#", "???", "a,b", "a b", " padded ", "epoch=9-step=87.ckpt", "[1]", "{a: 1}", "range(3)", "@file", "*", "!tag",
    "${x}", "\\${x}", "\\\\${x}", "a${", "${a:${b}}", "$HOME", "a$$b $(SWEEP_NAME)", "`id`", "{{ x }}", "%s", "a\\b", "a\\",
    "\\n", "q\"", "\\\"", "it's", "'both\"", "one\ntwo", "end\n", "\r\n", "\t", "\u{1}", "\u{1b}[0m", "\u{7f}", "\u{85}",
    "\u{a0}", "\u{2028}", "\u{feff}", "\u{ffff}", "é", "日本語", "🧪",
];

#[rustfmt::skip]
const PIECES: &[&str] = &[
    "\\", "\\", "\\", "\"", "'", "${", "$", "{", "}", "[", "]", "(", ",", ":", "=", " ", "\n", "-", "#", "?", ".", "a", "e",
    "1", "null", "é", "🧪",
];

pub struct Draws(ChaCha8Rng);

impl Draws {
    pub fn new() -> Self {
        Self(ChaCha8Rng::seed_from_u64(7))
    }

    fn below(&mut self, limit: usize) -> usize {
        self.0.next_u32() as usize % limit
    }

    /// All but those that the style is known to refuse.
    pub fn strings(&mut self, is_refused: impl Fn(&str) -> bool) -> Vec<Value> {
        let drawn = (0..150).map(|_| (0..=self.below(7)).map(|_| PIECES[self.below(PIECES.len())]).collect());
        let all = PICKED.iter().map(|&text| text.to_owned()).chain(drawn);
        all.filter(|text| !is_refused(text)).map(Value::from).collect()
    }

    pub fn integers(&mut self) -> Vec<Value> {
        let drawn = (0..10).map(|shift| self.0.next_u64() as i64 >> (6 * shift));
        [0, 1, -1, i64::MAX, i64::MIN].into_iter().chain(drawn).map(Value::from).collect()
    }

    pub fn finite_floats(&mut self) -> Vec<Value> {
        let picked = [0.0, -0.0, 1.0, -2.0, 0.1 + 0.2, 1e-5, -1e-5, 1e16, -1e16, 5e-324, f64::MAX, f64::MIN];
        let drawn = (0..20).map(|_| f64::from_bits(self.0.next_u64())).filter(|number| number.is_finite());
        picked.into_iter().chain(drawn).map(Value::from).collect()
    }

    /// Lists and tables of `leaves`, within each other.
    pub fn tree(&mut self, leaves: &[Value], depth: usize) -> Value {
        match self.below(3) {
            _ if depth == 0 => leaves[self.below(leaves.len())].clone(),
            0 => (0..self.below(4)).map(|at| (format!("k{at}"), self.tree(leaves, depth - 1))).collect(),
            1 => (0..self.below(4)).map(|_| self.tree(leaves, depth - 1)).collect(),
            _ => self.tree(leaves, 0),
        }
    }
}

/// A float that JSON has no word for, as the programs report it.
pub fn float(word: &str) -> Value {
    json!({ "$float": word })
}

/// A table with a key for each value.
pub fn keyed(values: impl IntoIterator<Item = Value>) -> Value {
    values.into_iter().enumerate().map(|(index, value)| (format!("v_{index}"), value)).collect()
}

/// Scalars of every type but null, each under its own key.
pub fn scalars(is_refused: impl Fn(&str) -> bool) -> Value {
    let mut draws = Draws::new();
    json!({
        "text": keyed(draws.strings(is_refused)),
        "whole": keyed(draws.integers()),
        "real": keyed(draws.finite_floats()),
        "up": float("inf"),
        "down": float("-inf"),
        "undefined": float("nan"),
        "use_amp": true,
        "deep": { "use_ema": false, "er": { "is_on": true } },
    })
}

/// Flat lists of one type each.
pub fn lists(is_refused: impl Fn(&str) -> bool) -> Value {
    let mut draws = Draws::new();
    json!({ "texts": draws.strings(is_refused), "wholes": draws.integers(), "reals": draws.finite_floats(), "one": ["x"] })
}

/// Lists of mixed types and any depth.
pub fn trees(is_refused: impl Fn(&str) -> bool) -> Value {
    let mut draws = Draws::new();
    let others = [json!(null), json!(true), json!(false), float("inf"), float("-inf")];
    let mut leaves = [draws.strings(is_refused), draws.integers(), draws.finite_floats()].concat();
    leaves.extend(others.clone());
    let drawn = (0..40).map(|_| json!([draws.tree(&leaves, 3), draws.tree(&leaves, 3)]));
    keyed([json!([]), json!([[], {}]), json!(others)].into_iter().chain(drawn))
}

/// All of the above, for the styles in which the text fixes the type.
pub fn everything(is_refused: impl Fn(&str) -> bool + Copy) -> Value {
    json!({ "scalars": scalars(is_refused), "lists": lists(is_refused), "trees": trees(is_refused), "nothing": null, "empty": {} })
}

/// `table` with one more entry.
pub fn with(mut table: Value, key: &str, value: Value) -> Value {
    table[key] = value;
    table
}
