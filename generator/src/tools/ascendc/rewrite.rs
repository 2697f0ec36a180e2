//! Turns what Ascend C adds to the syntax of C++ into plain C++, after preprocessing. No line moves.

use std::ops::Range;

/// Which cores run a kernel. The names are those of `Kind` in `interface.h`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Unstated,
    Vector,
    Cube,
    MixedOne,
    MixedTwo,
}

pub(super) struct Rewritten {
    pub text: String,
    /// Of each kernel that it defines.
    pub kinds: Vec<Kind>,
}

/// `source` numbers the file among the program's.
pub(super) fn rewrite(text: &str, source: usize, for_cube: bool) -> Rewritten {
    let mut code = Code { text, tokens: tokens(text), edits: Vec::new() };
    let mut kinds = Vec::new();
    for at in 0..code.tokens.len() {
        match code.word(at) {
            "__global__" => kinds.extend(code.kernel(at)),
            "__vector__" | "__cube__" => code.erase(at..at + 1),
            "__mix__" | "KERNEL_TASK_TYPE_DEFAULT" => code.erase(at..code.closing(at + 1) + 1),
            "[" if code.reads(at, &["[", "host", ",", "aicore", "]"]) => code.erase(at..at + 5),
            "[" if code.reads(at, &["[", "aicore", "]"]) => code.erase(at..at + 3),
            "<" if code.starts(at, "<<<") && code.word(at.wrapping_sub(1)) != "operator" => {
                code.launch(at, &format!("{for_cube}, {source}, __LINE__"));
            }
            _ => {}
        }
    }
    code.edits.sort_by_key(|(range, _)| (range.start, range.end));
    let (mut result, mut done) = (String::with_capacity(text.len()), 0);
    for (range, replacement) in &code.edits {
        result.extend([&text[done..range.start.max(done)], replacement]);
        done = done.max(range.end);
    }
    Rewritten { text: result + &text[done..], kinds }
}

struct Code<'a> {
    text: &'a str,
    tokens: Vec<Range<usize>>,
    edits: Vec<(Range<usize>, String)>,
}

impl<'a> Code<'a> {
    /// Empty past either end.
    fn word(&self, at: usize) -> &'a str {
        self.tokens.get(at).map_or("", |token| &self.text[token.clone()])
    }

    fn reads(&self, at: usize, words: &[&str]) -> bool {
        words.iter().zip(at..).all(|(word, at)| self.word(at) == *word)
    }

    fn starts(&self, at: usize, marks: &str) -> bool {
        self.text[self.tokens[at].start..].starts_with(marks)
    }

    fn erase(&mut self, tokens: Range<usize>) {
        let erased = tokens.filter_map(|at| self.tokens.get(at).cloned());
        self.edits.extend(erased.map(|token| (token, " ".to_owned())));
    }

    fn insert(&mut self, offset: usize, text: String) {
        self.edits.push((offset..offset, text));
    }

    /// The bracket that closes the one at `open`.
    fn closing(&self, open: usize) -> usize {
        self.find_outside_brackets(open + 1, |at| matches!(self.word(at), ")" | "]" | "}"))
    }

    /// The first token from `first` on that is wanted and in no bracket opened since, or else the end.
    fn find_outside_brackets(&self, first: usize, is_wanted: impl Fn(usize) -> bool) -> usize {
        let mut depth = 0_usize;
        let found = (first..self.tokens.len()).find(|&at| {
            let is_found = depth == 0 && is_wanted(at);
            match self.word(at) {
                "(" | "[" | "{" => depth += 1,
                ")" | "]" | "}" => depth = depth.saturating_sub(1),
                _ => {}
            }
            is_found
        });
        found.unwrap_or(self.tokens.len())
    }

    /// Makes a kernel introduce itself, and gives its kind. A mere declaration has none.
    fn kernel(&mut self, global: usize) -> Option<Kind> {
        self.erase(global..global + 1);
        let start = (0..global)
            .rfind(|&at| matches!(self.word(at), ";" | "{" | "}"))
            .map_or(0, |at| at + 1);
        let body = self.find_outside_brackets(global, |at| matches!(self.word(at), "{" | ";"));
        if self.word(body) != "{" {
            return None;
        }
        let kind = (start..self.closing(body))
            .find_map(|at| self.stated_kind(at))
            .unwrap_or(Kind::Unstated);
        let introduction =
            format!("catlass_sim_introduce(::catlass_sim::Kind::{kind:?}, __func__)");
        self.insert(
            self.tokens[body].end,
            format!("::catlass_sim::Site().Mark(); if ({introduction}) return;"),
        );
        Some(kind)
    }

    fn stated_kind(&self, at: usize) -> Option<Kind> {
        Some(match self.word(at) {
            "__vector__" | "KERNEL_TYPE_AIV_ONLY" | "KERNEL_TYPE_MIX_AIV_1_0" => Kind::Vector,
            "__cube__" | "KERNEL_TYPE_AIC_ONLY" | "KERNEL_TYPE_MIX_AIC_1_0" => Kind::Cube,
            "KERNEL_TYPE_MIX_AIC_1_1" => Kind::MixedOne,
            "KERNEL_TYPE_MIX_AIC_1_2" => Kind::MixedTwo,
            "__mix__" => match [self.word(at + 2), self.word(at + 4)] {
                ["0", _] => Kind::Vector,
                [_, "0"] => Kind::Cube,
                [_, "1"] => Kind::MixedOne,
                _ => Kind::MixedTwo,
            },
            _ => return None,
        })
    }

    /// `kernel<<<blocks, …>>>` becomes `Launcher<key>([=](auto&... all) { kernel(all...); }, blocks, …)`.
    fn launch(&mut self, open: usize, key: &str) {
        let close = self
            .find_outside_brackets(open, |at| self.starts(at, ">>>") && self.word(at + 3) == "(");
        if close == self.tokens.len() {
            return;
        }
        let start = self.tokens[self.start_of_name(open)].start;
        self.insert(
            start,
            format!("::catlass_sim::Launcher<{key}>([=](auto&... catlass_sim_all) {{ "),
        );
        let marks = |at: usize| self.tokens[at].start..self.tokens[at].start + 3;
        self.edits.extend([
            (marks(open), "(catlass_sim_all...); }, ".into()),
            (marks(close), ")".into()),
        ]);
    }

    /// The first token of the qualified name, with its template arguments, that ends before `end`.
    fn start_of_name(&self, end: usize) -> usize {
        let (mut angles, mut brackets) = (0, 0);
        for at in (0..end).rev() {
            match self.word(at) {
                ")" => brackets += 1,
                "(" => brackets -= 1,
                ">" if brackets == 0 => angles += 1,
                "<" if brackets == 0 => angles -= 1,
                "::" if angles == 0 && self.joins_name(at) => {}
                _ if angles > 0 || brackets > 0 => {}
                _ if matches!(self.word(at.wrapping_sub(1)), "::" | "template") => {}
                _ => return at,
            }
        }
        0
    }

    /// Whether a `::` follows a namespace or a class, and is not the global one.
    fn joins_name(&self, at: usize) -> bool {
        let before = self.word(at.wrapping_sub(1));
        before == ">"
            || (before.starts_with(is_in_word) && !matches!(before, "else" | "do" | "return"))
    }
}

fn is_in_word(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

/// The words, `::` and single marks of preprocessed C++. A literal is one token, and a directive none.
fn tokens(text: &str) -> Vec<Range<usize>> {
    let (mut tokens, mut at): (Vec<Range<usize>>, _) = (Vec::new(), 0);
    while let Some(first) = text[at..].chars().next() {
        let rest = &text[at..];
        let until = |end: Option<usize>| end.unwrap_or(rest.len());
        let length = match first {
            '#' => until(rest.find('\n')),
            '"' if tokens
                .last()
                .is_some_and(|last| last.end == at && text[..at].ends_with('R')) =>
            {
                let closing = format!("){}\"", &rest[1..until(rest.find('('))]);
                until(rest.find(&closing).map(|end| end + closing.len()))
            }
            '"' | '\'' => {
                let mut is_escaped = true;
                let mut ends = |letter| {
                    let ends = (letter == first && !is_escaped) || letter == '\n';
                    is_escaped = letter == '\\' && !is_escaped;
                    ends
                };
                until(rest.find(&mut ends).map(|end| end + 1))
            }
            '0'..='9' => until(rest.find(|letter| !is_in_word(letter) && letter != '\'')),
            _ if is_in_word(first) => until(rest.find(|letter| !is_in_word(letter))),
            _ if rest.starts_with("::") => 2,
            _ => first.len_utf8(),
        };
        tokens.extend((first != '#' && !first.is_whitespace()).then_some(at..at + length));
        at += length;
    }
    tokens
}
