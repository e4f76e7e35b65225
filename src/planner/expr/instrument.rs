//! Rewrites an expression so that the values in it pass through the filters of `meter`.
//!
//! The template engine has no hook for its operators, and computes constants while it compiles, without any limit. So
//! `a * b ~ c | f(1)` is compiled as `((a * b)|weighed) ~ ((c | metered("f", 1))|weighed)`. This follows the
//! engine's grammar just far enough to find the operands, and leaves syntax errors to the engine.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

/// The engine refuses less nesting than this, so deeper text is never evaluated.
const MAX_DEPTH: usize = 200;

static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let string = r#""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"#;
    let float = r"[0-9][0-9_]*(?:(?:\.[0-9_]*)?[eE][+-]?[0-9_]+|\.[ \t\r\n])";
    let end_of_tag = r"[-+]?%\}|[-+]\}\}";
    let pattern = format!(r"(?s){string}|{float}|[A-Za-z0-9_]+|{end_of_tag}|\*\*|//|[=!<>]=|[^ \t\r\n]");
    Regex::new(&pattern).expect("the pattern is valid")
});
static END_OF_RAW: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{%[-+]?[ \t\r\n]*endraw[ \t\r\n]*[-+]?%\}").expect("the pattern is valid"));

/// A rewritten text, which has the same lines as the original.
pub struct Instrumented {
    pub text: String,
    /// The replaced ranges of the original, in order, each with its new text.
    edits: Vec<(Range<usize>, String)>,
}

impl Instrumented {
    pub fn expression(text: &str) -> Self {
        let mut scanner = Scanner::new(text);
        scanner.expression(Place::Result);
        scanner.finish()
    }

    /// Rewrites the expressions in every tag of a whole template.
    pub fn template(text: &str) -> Self {
        let mut scanner = Scanner::new(text);
        while let Some(brace) = text[scanner.end..].find('{') {
            scanner.seek(scanner.end + brace + 1);
            scanner.tag();
        }
        scanner.finish()
    }

    /// Returns the offset in the original that corresponds to `offset` in the rewritten text.
    pub fn original_offset(&self, mut offset: usize) -> usize {
        let mut original = 0;
        for (range, new) in &self.edits {
            let unchanged = range.start - original;
            if offset < unchanged + new.len() {
                return original + offset.min(unchanged);
            }
            (original, offset) = (range.end, offset - unchanged - new.len());
        }
        original + offset
    }
}

/// Where an expression stands, which decides how a term that is all of it is weighed.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    /// It is not: its reader limits it, and an axis may be a longer `range` than any value.
    Result,
    /// A `range` in parentheses is weighed by whatever uses it.
    Group,
    Operand,
}

struct Scanner<'a> {
    text: &'a str,
    /// Where the last token that was taken ends.
    end: usize,
    /// The next token. It is empty at the end of the text.
    next: Range<usize>,
    depth: usize,
    edits: Vec<(Range<usize>, String)>,
}

fn is_word(token: &str) -> bool {
    token.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
}

fn is_string(token: &str) -> bool {
    token.starts_with(['"', '\''])
}

impl<'a> Scanner<'a> {
    fn new(text: &'a str) -> Self {
        let mut scanner = Self { text, end: 0, next: 0..0, depth: 0, edits: Vec::new() };
        scanner.seek(0);
        scanner
    }

    fn finish(mut self) -> Instrumented {
        self.edits.sort_by_key(|(range, _)| range.start);
        let (mut text, mut copied) = (String::new(), 0);
        for (range, new) in &self.edits {
            text.extend([&self.text[copied..range.start], new]);
            copied = range.end;
        }
        Instrumented { text: text + &self.text[copied..], edits: self.edits }
    }

    fn seek(&mut self, offset: usize) {
        let length = self.text.len();
        (self.end, self.next) =
            (offset, TOKEN.find_at(self.text, offset).map_or(length..length, |token| token.range()));
    }

    fn peek(&self) -> &'a str {
        &self.text[self.next.clone()]
    }

    fn take(&mut self) -> &'a str {
        let token = self.peek();
        self.seek(self.next.end);
        token
    }

    fn skip(&mut self, tokens: &[&str]) -> bool {
        let is_next = tokens.contains(&self.peek());
        if is_next {
            self.take();
        }
        is_next
    }

    /// Has the value of this range weighed. The result is in parentheses, so it can stand wherever the range did.
    fn weigh(&mut self, range: Range<usize>, filter: &str) {
        self.edits.extend([(range.start..range.start, "((".into()), (range.end..range.end, format!(")|{filter})"))]);
    }

    /// Scans the rest of a tag, if the `{` that was just passed starts one.
    fn tag(&mut self) {
        let rest = &self.text[self.end..];
        if rest.starts_with('#') {
            return self.seek(self.end + rest.find("#}").unwrap_or(rest.len()));
        }
        let Some(inside) = rest.strip_prefix(['{', '%']) else { return };
        self.seek(self.end + 1 + usize::from(inside.starts_with(['-', '+'])));
        let statement = if rest.starts_with('%') { self.take() } else { "" };
        match statement {
            "raw" => return self.seek(END_OF_RAW.find_at(self.text, self.end).map_or(self.end, |end| end.end())),
            // The parameters of the block's body are names, not values.
            "call" if self.peek() == "(" => while ![")", ""].contains(&self.take()) {},
            "for" => while !["in", ""].contains(&self.take()) {},
            "set" | "with" | "macro" | "block" => self.skip_to_value(),
            _ => {}
        }
        let mut is_stored = false;
        while !self.is_at_end_of_tag() {
            // A loop could nest a stored value ever deeper. After its `=`, a `set` may list several.
            is_stored = statement == "set" && is_stored
                || ["set", "with"].contains(&statement) && self.text[..self.end].ends_with('=');
            self.expression(if is_stored { Place::Operand } else { Place::Result });
            self.skip_to_value();
        }
    }

    fn is_at_end_of_tag(&self) -> bool {
        self.peek().is_empty() || self.peek().ends_with('}')
    }

    /// Skips the names that a statement declares, and what separates them from its next expression.
    fn skip_to_value(&mut self) {
        while !self.is_at_end_of_tag() && !["=", "in", "|", ","].contains(&self.take()) {}
    }

    /// Weighs each operand of the operators that bind less tightly than `*`.
    fn expression(&mut self, place: Place) {
        let mut previous = "else";
        loop {
            while self.skip(&["not"]) {}
            let (first, start) = (self.next.clone(), self.next.start);
            let products = self.term();
            if self.end <= start {
                return;
            }
            let range = start..self.end;
            let is_literal = self.end == first.end && self.text[first].starts_with(|c: char| c.is_ascii_digit());
            let is_negated = self.skip(&["not"]);
            let operator = self.peek();
            let operators = ["+", "-", "~", "==", "!=", "<", "<=", ">", ">=", "in", "and", "or", "if", "else"];
            let goes_on = self.skip(&operators);
            let is_whole = previous == "else" && !is_negated && (!goes_on || operator == "if");
            let is_searched = previous == "in" && (!goes_on || ["and", "or", "if", "else"].contains(&operator));
            if products > 1 {
                self.weigh(range, &format!("repeated({products})"));
            } else if is_searched || is_whole && place == Place::Group {
                self.weigh(range, "weighed_unless_generated");
            } else if !(is_literal || is_whole && place == Place::Result) {
                self.weigh(range, "weighed");
            }
            if !goes_on {
                return;
            }
            previous = operator;
        }
    }

    /// Scans a product, and counts its `*`. Repeating a list is lazy, so only the whole product has to be weighed.
    fn term(&mut self) -> usize {
        self.operand();
        let mut products = 0;
        loop {
            let end = self.end;
            products += usize::from(self.peek() == "*");
            if self.skip(&["*", "/", "//", "%", "**"]) {
                self.operand();
            } else if self.skip(&["|"]) {
                self.filter();
            } else if self.skip(&["is"]) {
                self.edits.push((end..end, "|weighed ".into()));
                self.test();
            } else {
                return products;
            }
        }
    }

    fn filter(&mut self) {
        if !is_word(self.peek()) {
            return;
        }
        let (range, name) = (self.next.clone(), self.take());
        if self.peek() != "(" {
            return self.edits.push((range, format!("metered(\"{name}\")")));
        }
        self.edits.extend([(range, "metered".into()), (self.next.clone(), format!("(\"{name}\", "))]);
        self.brackets(Place::Operand);
    }

    fn test(&mut self) {
        self.skip(&["not"]);
        if is_word(self.peek()) {
            self.take();
        }
        let (next, start) = (self.peek(), self.next.start);
        let is_value = is_word(next) || is_string(next) || ["-", "[", "{"].contains(&next);
        if next == "(" {
            self.brackets(Place::Operand);
        } else if is_value && !["and", "or", "else", "is"].contains(&next) {
            self.operand();
            self.weigh(start..self.end, "weighed");
        }
    }

    /// Scans a name, a literal or brackets, with its signs, attributes, subscripts and calls.
    fn operand(&mut self) {
        while self.skip(&["-"]) {}
        let start = self.next.start;
        match self.peek() {
            "(" => _ = self.brackets(Place::Group),
            "[" | "{" => _ = self.brackets(Place::Operand),
            token if is_word(token) => _ = self.take(),
            token if is_string(token) => {
                while is_string(self.peek()) {
                    self.take();
                }
            }
            _ => return,
        }
        loop {
            let (end, token) = (self.end, self.peek());
            if self.skip(&["."]) {
                if is_word(self.peek()) {
                    self.take();
                }
            } else if token != "(" && token != "[" {
                return;
            } else if self.brackets(Place::Operand) && token == "[" {
                // A slice is lazy, and walks through every item that it skips each time that it is read.
                self.weigh(start..end, "weighed");
                self.weigh(start..self.end, "weighed");
            }
        }
    }

    /// Scans from an opening bracket to its closing one. Returns whether there is a colon between them.
    fn brackets(&mut self, place: Place) -> bool {
        self.take();
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            self.seek(self.text.len());
        }
        let mut has_colon = false;
        while !self.peek().is_empty() && !self.skip(&[")", "]", "}"]) {
            let (start, following) = (self.next.start, TOKEN.find_at(self.text, self.next.end));
            has_colon |= self.peek() == ":";
            let names_an_argument = following.is_some_and(|token| token.as_str() == "=");
            if !names_an_argument && !["*", "**"].contains(&self.peek()) {
                self.expression(place);
            }
            if self.next.start == start {
                self.take();
            }
        }
        self.depth -= 1;
        has_colon
    }
}
