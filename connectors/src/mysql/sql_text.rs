//! SQL text cut into tokens, so that a change to it never reaches into a string or a comment.

/// Words, quoted texts and names, comments, and single characters. Joined, they are `sql` again.
pub fn tokens(mut sql: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let up_to = |end: &str| sql[1..].find(end).map_or(sql.len(), |at| 1 + at + end.len());
        let is_word = |c: char| c.is_alphanumeric() || c == '_' || c == '$';

        let length = match sql.as_bytes() {
            [] => return None,
            [b'\'' | b'"' | b'`', ..] => quoted_length(sql.as_bytes()),
            [b'/', b'*', ..] => up_to("*/"),
            [b'#', ..] | [b'-', b'-', b' ' | b'\t', ..] => up_to("\n"),
            _ => match sql.find(|c| !is_word(c)).unwrap_or(sql.len()) {
                0 => sql.ceil_char_boundary(1),
                word => word,
            },
        };
        let token;
        (token, sql) = sql.split_at(length);
        Some(token)
    })
}

fn quoted_length(sql: &[u8]) -> usize {
    let mut at = 1;

    while at < sql.len() {
        at += match sql[at..] {
            [b'\\', ..] if sql[0] == b'\'' => 2,
            [first, second, ..] if first == sql[0] && second == first => 2,
            [first, ..] if first == sql[0] => return at + 1,
            _ => 1,
        };
    }
    sql.len()
}

/// The name that a token stands for, in backticks or bare.
pub fn name_of(token: &str) -> String {
    let inside = token.strip_prefix('`').and_then(|it| it.strip_suffix('`'));
    inside.map_or_else(|| token.to_owned(), |name| name.replace("``", "`"))
}

/// A name that every `sql_mode` reads the same.
pub fn backticked(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strings_and_comments_stay_whole() {
        let expected = ["`a``b`", ".", "é$1", "'it''s \\' #'", "/* ' */", "-- x\n", "$1", "'open"];
        assert_eq!(Vec::from_iter(tokens(&expected.concat())), expected);
    }
}
