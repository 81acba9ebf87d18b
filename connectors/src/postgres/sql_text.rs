//! Writing SQL, and reading the little of it that renaming and filtering a dump need.

/// `text` as a string constant, under the pinned `standard_conforming_strings`.
pub fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

/// Cuts SQL into words, quoted names, constants, comments, operators and single other characters.
/// Joined again, they are the same text.
pub fn tokens(mut sql: &str) -> Vec<&str> {
    let mut tokens = Vec::new();

    while !sql.is_empty() {
        let (token, rest) = sql.split_at(token_length(sql));
        tokens.push(token);
        sql = rest;
    }
    tokens
}

/// Each with its semicolon, and without the space around it.
pub fn statements(sql: &str) -> Vec<String> {
    let tokens = tokens(sql);
    let all = tokens.split_inclusive(|&token| token == ";").map(|it| it.concat().trim().to_owned());
    all.filter(|statement| !statement.is_empty()).collect()
}

pub fn is_blank(token: &str) -> bool {
    token.trim_ascii().is_empty() || token.starts_with("--") || token.starts_with("/*")
}

/// The name that a token stands for.
pub fn name_of(token: &str) -> String {
    inside(token, '"').unwrap_or_else(|| token.to_ascii_lowercase())
}

/// The text between two of `quote`, if the token is quoted so.
pub fn inside(token: &str, quote: char) -> Option<String> {
    let inner = token.strip_prefix(quote)?.strip_suffix(quote)?;
    Some(inner.replace(&format!("{quote}{quote}"), &quote.to_string()))
}

/// The `$tag$` that opens a dollar-quoted constant at the start of `sql`.
pub fn dollar_tag(sql: &str) -> Option<&str> {
    let name = sql.strip_prefix('$')?.bytes().take_while(|&c| is_word(c) && c != b'$').count();
    let is_parameter = sql[1..].starts_with(|c: char| c.is_ascii_digit());

    sql.get(..name + 2).filter(|tag| tag.ends_with('$') && !is_parameter)
}

fn token_length(sql: &str) -> usize {
    let through = |from: usize, end: &str| {
        sql[from..].find(end).map_or(sql.len(), |at| from + at + end.len())
    };
    let run = |more: fn(u8) -> bool| sql.bytes().take_while(|&c| more(c)).count();

    match (sql.as_bytes(), dollar_tag(sql)) {
        (_, Some(tag)) => through(tag.len(), tag),
        ([b'-', b'-', ..], _) => through(2, "\n"),
        ([b'/', b'*', ..], _) => through(2, "*/"),
        ([b'E' | b'e', b'\'', ..], _) => 1 + quoted_length(&sql.as_bytes()[1..], true),
        ([b'\'' | b'"', ..], _) => quoted_length(sql.as_bytes(), false),
        _ => run(is_word).max(run(|c| b"+<>=~!@#%^&|`?".contains(&c))).max(1),
    }
}

fn quoted_length(sql: &[u8], has_escapes: bool) -> usize {
    let (quote, mut at) = (sql[0], 1);

    while let Some(&byte) = sql.get(at) {
        let is_doubled = byte == quote && sql.get(at + 1) == Some(&quote);

        if is_doubled || (has_escapes && byte == b'\\') {
            at += 1;
        } else if byte == quote {
            return at + 1;
        }
        at += 1;
    }
    sql.len()
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_bare_semicolon_ends_a_statement() {
        let sql = r#"a ';''' "é;" $x$ ; $$ $x$ E'\';' /* ; */ $1; b"#;

        assert_eq!(tokens(sql).concat(), sql);
        assert_eq!(statements(sql), [&sql[..sql.len() - 2], "b"]);
    }
}
