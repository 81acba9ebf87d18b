//! How a macro is defined and called. Bodies and arguments stay ranges of their files, so whatever
//! they expand to knows where it was written.

use std::collections::HashMap;
use std::ops::Range;

use super::scan::{Kind, Scanner, Token};

pub(super) struct Macro {
    /// The place of each among the arguments, by its name in upper case.
    pub parameters: HashMap<String, usize>,
    pub file: usize,
    pub body: Range<usize>,
}

/// An offset in the file, and what is wrong there.
pub(super) type Fault = (usize, String);

/// Reads what follows MACRO, and returns the macro with its name in upper case.
pub(super) fn definition(
    scanner: &mut Scanner<'_>,
    file: usize,
    mark: char,
) -> Result<(String, Macro), Fault> {
    let start = scanner.at;
    let expected = |scanner: &Scanner<'_>, what: &str| {
        let text = format!(
            "Expected {what}. Write: MACRO {mark}name [PARAMS ({mark}a, {mark}b)] BEGIN text END;"
        );
        (scanner.clone().next_across_lines().map_or(start, |token| token.start), text)
    };
    let marked_name = |scanner: &mut Scanner<'_>| {
        let fault = expected(scanner, &format!("a name that starts with {mark}"));
        let name = scanner.accept(&mark.to_string()).then(|| scanner.attached_word());
        name.flatten().map(str::to_uppercase).ok_or(fault)
    };
    let name = marked_name(scanner)?;
    let mut parameters = HashMap::new();

    if scanner.accept("PARAMS") {
        if !scanner.accept("(") {
            return Err(expected(scanner, "a parenthesis after PARAMS"));
        }
        while !scanner.accept(")") {
            if parameters.insert(marked_name(scanner)?, parameters.len()).is_some() {
                let text = "The macro has this parameter twice. Rename one.";
                return Err((scanner.at, text.to_owned()));
            }
            scanner.accept(",");
        }
    }
    if !scanner.accept("BEGIN") {
        return Err(expected(scanner, "BEGIN"));
    }
    let unended = "The macro has no end. Put END; on a line after its text.";
    let body = body(scanner).ok_or_else(|| (start, unended.to_owned()))?;

    Ok((name, Macro { parameters, file, body }))
}

/// From the first token to the last, so that a body can stand in the middle of a line.
pub(super) fn body(scanner: &mut Scanner<'_>) -> Option<Range<usize>> {
    let mut body = Extent::default();

    loop {
        let token = scanner.next_across_lines()?;
        let next = scanner.clone().next().map(|next| next.kind);

        if scanner.text_of(token).eq_ignore_ascii_case("END")
            && scanner.follows_gap(token)
            && matches!(next, Some(Kind::Symbol(';') | Kind::LineEnd))
        {
            scanner.accept(";");
            return Some(body.range());
        }
        body.extend(token);
    }
}

/// Reads the arguments of a call, if a parenthesis is next on the line. Commas divide them, except
/// in quotes, parentheses or braces. The braces around an argument are not part of it.
pub(super) fn arguments(scanner: &mut Scanner<'_>) -> Result<Vec<Range<usize>>, Fault> {
    let Some(open) = scanner.clone().next().filter(|token| token.kind == Kind::Symbol('(')) else {
        return Ok(Vec::new());
    };
    let (mut arguments, mut argument, mut depth) = (Vec::new(), Extent::default(), 0_usize);
    scanner.at = open.end;

    while let Some(token) = scanner.next_across_lines() {
        match (token.kind, depth) {
            (Kind::Symbol(')'), 0) => {
                if argument.0.is_some() || !arguments.is_empty() {
                    arguments.push(argument.range());
                }
                return Ok(arguments);
            }
            (Kind::Symbol(','), 0) => arguments.push(std::mem::take(&mut argument).range()),
            (Kind::Symbol('{'), 0) | (Kind::Symbol('}'), 1) => {}
            _ => argument.extend(token),
        }
        match token.kind {
            Kind::Symbol('(' | '{') => depth += 1,
            Kind::Symbol(')' | '}') => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    Err((open.start, "The parenthesis of this call is never closed. Close it.".to_owned()))
}

#[derive(Default)]
struct Extent(Option<Range<usize>>);

impl Extent {
    fn extend(&mut self, token: Token) {
        self.0.get_or_insert(token.start..token.end).end = token.end;
    }

    fn range(self) -> Range<usize> {
        self.0.unwrap_or_default()
    }
}
