//! Finds every path that a Rust file names, in imports, in code and inside macros.
//!
//! It reads tokens, so comments and strings never count, and it spells out groups such as `a::{b::{c, d}, e}`.

use proc_macro2::{Delimiter, TokenStream, TokenTree};

pub type Path = Vec<String>;

/// One path as it is written, and the module in which it is written.
pub struct Mention {
    pub module: Path,
    pub path: Path,
}

/// `module` is the file's own. A macro call is given with its `!`, and a method call as `.name`.
pub fn mentions(text: &str, module: &[String]) -> Vec<Mention> {
    let mut found = Vec::new();
    scan(text.parse().expect("the file is Rust"), module, &[], &mut found);
    found
}

/// `prefix` is what stands before the braces, if these tokens are the inside of an import's group.
fn scan(tokens: TokenStream, module: &[String], prefix: &[String], found: &mut Vec<Mention>) {
    let tokens: Vec<TokenTree> = tokens.into_iter().collect();
    let is_sign =
        |at: usize, sign: char| matches!(tokens.get(at), Some(TokenTree::Punct(own)) if own.as_char() == sign);
    let mut at = 0;
    while at < tokens.len() {
        match &tokens[at..] {
            [TokenTree::Ident(word), TokenTree::Ident(name), rest @ ..] if word == "mod" => {
                if let Some(TokenTree::Group(body)) = rest.first() {
                    scan(body.stream(), &[module, &[name.to_string()]].concat(), &[], found);
                }
                at += 3;
            }
            // A visibility such as `pub(super)` imports nothing.
            [TokenTree::Ident(word), TokenTree::Group(_), ..] if word == "pub" => at += 2,
            [TokenTree::Punct(dot), TokenTree::Ident(name), TokenTree::Group(arguments), ..]
                if dot.as_char() == '.' && arguments.delimiter() == Delimiter::Parenthesis =>
            {
                found.push(Mention { module: module.to_vec(), path: vec![format!(".{name}")] });
                at += 2;
            }
            [TokenTree::Ident(first), ..] => {
                let mut path = [prefix, &[first.to_string()]].concat();
                at += 1;
                let mut group = None;
                while is_sign(at, ':') && is_sign(at + 1, ':') {
                    at += 2;
                    match tokens.get(at) {
                        Some(TokenTree::Ident(next)) => path.push(next.to_string()),
                        Some(TokenTree::Punct(star)) if star.as_char() == '*' => path.push("*".to_owned()),
                        Some(TokenTree::Group(inside)) => group = Some(inside.stream()),
                        _ => break,
                    }
                    at += 1;
                }
                if is_sign(at, '!') && matches!(tokens.get(at + 1), Some(TokenTree::Group(_))) {
                    path.last_mut().unwrap().push('!');
                }
                match group {
                    Some(group) => scan(group, module, &path, found),
                    None => found.push(Mention { module: module.to_vec(), path }),
                }
            }
            [TokenTree::Group(inside), ..] => {
                scan(inside.stream(), module, prefix, found);
                at += 1;
            }
            _ => at += 1,
        }
    }
}

impl Mention {
    /// The path from the crate's root, unless it leads to another crate or is a single word.
    pub fn within_crate(&self, is_module: impl Fn(&[String]) -> bool) -> Option<Path> {
        let (first, rest) = self.path.split_first().filter(|(_, rest)| !rest.is_empty())?;
        if first == "crate" {
            return Some(rest.to_vec());
        }
        let is_child = is_module(&[&self.module[..], std::slice::from_ref(first)].concat());
        if !is_child && first != "super" && first != "self" {
            return None;
        }
        let mut whole = self.module.clone();
        for word in &self.path {
            match word.as_str() {
                "super" => _ = whole.pop(),
                "self" => {}
                _ => whole.push(word.clone()),
            }
        }
        Some(whole)
    }
}
