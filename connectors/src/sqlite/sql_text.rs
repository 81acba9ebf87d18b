//! The little reading of SQL that the catalog needs, and helpers to write SQL.
//!
//! SQLite tells nothing about an index's expressions and condition, or about a generated column's
//! expression, except in the text that created them. That text is known to be valid.

/// Joins pieces of SQL.
pub(super) fn joined(pieces: impl IntoIterator<Item = impl AsRef<str>>, between: &str) -> String {
    let mut text = String::new();

    for (index, piece) in pieces.into_iter().enumerate() {
        if index > 0 {
            text.push_str(between);
        }
        text.push_str(piece.as_ref());
    }
    text
}

pub(super) fn listed(pieces: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    joined(pieces, ", ")
}

/// True if any of the conditions is. A chain of ORs would pass SQLite's limit on nesting.
pub(super) fn any_of(conditions: impl IntoIterator<Item = String>) -> String {
    let branches = conditions.into_iter().map(|condition| format!("WHEN {condition} THEN 1"));
    format!("CASE {} END", joined(branches, " "))
}

/// An expression, or any other run of tokens. A comment is held as a space.
#[derive(Debug, Clone, Default)]
pub(super) struct Fragment<'a>(Vec<&'a str>);

impl<'a> Fragment<'a> {
    pub fn new(mut sql: &'a str) -> Self {
        let mut tokens = Vec::new();

        while !sql.is_empty() {
            let (token, rest) = sql.split_at(token_length(sql));
            let blank =
                token.starts_with("--") || token.starts_with("/*") || token.trim_ascii().is_empty();

            tokens.push(if blank { " " } else { token });
            sql = rest;
        }
        Self(tokens)
    }

    fn words(&self) -> impl DoubleEndedIterator<Item = &'a str> {
        self.0.iter().copied().filter(|&token| token != " ")
    }

    /// The items of the first list in parentheses, and what follows that list.
    pub fn list(&self) -> (Vec<Self>, Self) {
        let mut tokens = self.0.iter().copied().skip_while(|&token| token != "(").skip(1);
        let (mut items, mut item, mut depth) = (Vec::new(), Vec::new(), 0);

        for token in tokens.by_ref() {
            match token {
                ")" if depth == 0 => break,
                "," if depth == 0 => items.push(Self(std::mem::take(&mut item))),
                _ => {
                    depth += i32::from(token == "(") - i32::from(token == ")");
                    item.push(token);
                }
            }
        }
        items.push(Self(item));
        (items, Self(tokens.collect()))
    }

    /// What follows the first use of `keyword` outside parentheses.
    pub fn after(&self, keyword: &str) -> Option<Self> {
        let mut depth = 0;
        let at = self.0.iter().position(|&token| {
            depth += i32::from(token == "(") - i32::from(token == ")");
            depth == 0 && token.eq_ignore_ascii_case(keyword)
        })?;
        Some(Self(self.0[at + 1..].to_vec()))
    }

    /// Without its first word, such as a column's name.
    pub fn after_first(&self) -> Self {
        Self(self.0.iter().copied().skip_while(|&token| token == " ").skip(1).collect())
    }

    /// From the first parenthesis on.
    pub fn list_onward(&self) -> Self {
        Self(self.0.iter().copied().skip_while(|&token| token != "(").collect())
    }

    /// Without two words where they stand together outside parentheses, and their ON CONFLICT.
    pub fn without(mut self, [first, second]: [&str; 2]) -> Self {
        let (mut depth, mut words) = (0, Vec::new());

        for (at, &token) in self.0.iter().enumerate().filter(|(_, token)| **token != " ") {
            depth += i32::from(token == "(") - i32::from(token == ")");
            words.push((at, if depth == 0 { token } else { "" }));
        }
        let is = |number: usize, word: &str| {
            words.get(number).is_some_and(|it| it.1.eq_ignore_ascii_case(word))
        };

        if let Some(start) = (0..words.len()).find(|&it| is(it, first) && is(it + 1, second)) {
            let last = if is(start + 2, "ON") && is(start + 3, "CONFLICT") {
                start + 4
            } else {
                start + 1
            };
            self.0.drain(words[start].0..=words[last.min(words.len() - 1)].0);
        }
        self
    }

    pub fn text(&self) -> String {
        self.0.concat().trim().to_owned()
    }

    /// The same for texts that differ only in layout, in letter case and in the quotes around names.
    pub fn plain(&self) -> String {
        let plain = |word: &str| match word.starts_with('\'') {
            true => word.to_owned(),
            false => word.trim_matches(['"', '`', '[', ']']).to_ascii_lowercase(),
        };
        joined(self.words().map(plain), " ")
    }

    /// An index's term without its ASC or DESC.
    pub fn unordered(mut self) -> Self {
        let is_order = |word: &str| ["ASC", "DESC"].iter().any(|o| word.eq_ignore_ascii_case(o));

        if self.words().next_back().is_some_and(is_order) {
            while self.0.pop() == Some(" ") {}
        }
        self
    }

    /// Whether it has this word, outside quotes.
    pub fn has_keyword(&self, keyword: &str) -> bool {
        self.words().any(|word| word.eq_ignore_ascii_case(keyword))
    }

    /// Whether any token could stand for `name`.
    pub fn mentions(&self, name: &str) -> bool {
        self.words().any(|word| unquoted(word).eq_ignore_ascii_case(name))
    }

    /// The text, with no table's name before that of a column.
    pub fn unqualified(&self) -> String {
        let mut kept = Vec::new();

        for &token in &self.0 {
            match token {
                "." => while kept.pop() == Some(" ") {},
                _ => kept.push(token),
            }
        }
        kept.concat()
    }
}

/// A column's DEFAULT as an expression. There, a lone name stands for text.
pub(super) fn default_expression(default: &str) -> String {
    const KEYWORDS: [&str; 6] =
        ["NULL", "TRUE", "FALSE", "CURRENT_TIME", "CURRENT_DATE", "CURRENT_TIMESTAMP"];

    let fragment = Fragment::new(default);
    let is_name = |word: &str| {
        !word.starts_with(|c: char| c.is_ascii_digit() || c == '.')
            && !KEYWORDS.iter().any(|keyword| word.eq_ignore_ascii_case(keyword))
    };
    match fragment.words().collect::<Vec<_>>()[..] {
        [word] if is_name(word) => format!("'{}'", unquoted(word).replace('\'', "''")),
        _ => format!("({})", fragment.0.concat()),
    }
}

fn token_length(sql: &str) -> usize {
    let through = |from: usize, end: &str| {
        sql[from..].find(end).map_or(sql.len(), |at| from + at + end.len())
    };
    let run = |more: fn(u8) -> bool| sql.bytes().take_while(|&c| more(c)).count();

    match sql.as_bytes() {
        [b'-', b'-', ..] => through(2, "\n"),
        [b'/', b'*', ..] => through(2, "*/"),
        [b'[', ..] => through(1, "]"),
        [b'\'' | b'"' | b'`', ..] => {
            let quote = &sql[..1];
            let mut end = through(1, quote);

            while sql[end..].starts_with(quote) {
                end = through(end + 1, quote);
            }
            end
        }
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => run(|c| is_word(c) || c == b'.'),
        _ => run(is_word).max(1),
    }
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
}

fn unquoted(token: &str) -> String {
    let inner = token.get(1..token.len().saturating_sub(1)).unwrap_or_default();

    match token.get(..1) {
        Some("[") => inner.to_owned(),
        Some(quote @ ("'" | "\"" | "`")) => inner.replace(&quote.repeat(2), quote),
        _ => token.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_index_is_split_where_sqlite_splits_it() {
        let index = Fragment::new(
            "CREATE UNIQUE INDEX \"i(\" ON [t,] (substr(é, 1, ')') DESC, /* , */ \"a\"\"b\") -- (
             where main.t . x > 1.5",
        );
        let (terms, rest) = index.list();

        assert_eq!(terms.len(), 2);
        assert_eq!(terms[0].clone().unordered().unqualified().trim(), "substr(é, 1, ')')");
        assert!(terms[1].mentions("A\"B") && !terms[1].mentions("a"));
        assert_eq!(rest.after("WHERE").unwrap().unqualified().trim(), "x > 1.5");
    }

    #[test]
    fn a_name_as_a_default_is_text() {
        assert_eq!(default_expression("\"it's\""), "'it''s'");
        assert_eq!(default_expression("x'00'"), "(x'00')");
        assert_eq!(default_expression("current_date"), "(current_date)");
    }
}
