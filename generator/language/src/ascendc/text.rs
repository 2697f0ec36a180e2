//! Comments, string literals and the layout of lines.

use std::fmt::Write;

const COLUMNS: usize = 120;
const INDENT: &str = "    ";

/// One of Rust's comment lines, or a blank line. Nothing in it can end it early, or continue it.
pub fn comment(line: &str) -> String {
    let Some(text) = line.trim().strip_prefix("//") else { return String::new() };
    let text = text.trim_start_matches(['/', '!']).replace(char::is_control, " ");
    let text = text.trim_end();
    let joins_next_line = text.ends_with('\\') || text.ends_with("??/");
    format!("//{text}{}", if joins_next_line { "." } else { "" })
}

/// Any text as a C++ string. Octal escapes end by themselves, which hexadecimal ones do not.
pub fn literal(text: &str) -> String {
    let mut escaped = String::new();
    for byte in text.bytes() {
        match byte.is_ascii_alphanumeric() || b" _-.,:+[]".contains(&byte) {
            true => escaped.push(byte.into()),
            false => _ = write!(escaped, "\\{byte:03o}"),
        }
    }
    format!("\"{escaped}\"")
}

pub(super) fn indented(lines: Vec<String>) -> impl Iterator<Item = String> {
    lines.into_iter().map(|line| if line.is_empty() { line } else { format!("{INDENT}{line}") })
}

/// Breaks a long line of code after a comma or an operator, in as few brackets as it can.
pub(super) fn wrapped(line: &str) -> String {
    let code = line.trim_start();
    let hanging = format!("\n{}{INDENT}", &line[..line.len() - code.len()]);
    let (mut done, mut rest, mut room) = (String::new(), line, COLUMNS);
    while rest.len() > room && !code.starts_with("//") {
        let Some(at) = best_break(rest, room) else { break };
        done += &rest[..at];
        done += &hanging;
        (rest, room) = (&rest[at + 1..], COLUMNS.saturating_sub(hanging.len() - 1));
    }
    done + rest
}

/// The index of a space.
fn best_break(code: &str, room: usize) -> Option<usize> {
    let (mut depth, mut is_quoted, mut breaks) = (0_i32, false, Vec::new());
    for (at, byte) in code.bytes().enumerate().take(room) {
        let follows = |marks: &[&str]| marks.iter().any(|mark| code[..at].ends_with(mark));
        match byte {
            b'"' => is_quoted = !is_quoted,
            _ if is_quoted => {}
            b'<' | b'>' if follows(&[" "]) => {}
            b'(' | b'{' | b'[' | b'<' => depth += 1,
            b')' | b'}' | b']' | b'>' => depth -= 1,
            b' ' if follows(&[",", ";", " &&", " ||", " ?", " :", " +"])
                || (depth == 0 && follows(&[" ="])) =>
            {
                breaks.push((at >= room / 2, -depth, at));
            }
            _ => {}
        }
    }
    breaks.into_iter().max().map(|(.., at)| at)
}
