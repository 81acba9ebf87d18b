//! The string functions. Positions and lengths count characters from 1, or bytes in binary values.

use memchr::memmem;
use ogg_core::schema::DataType;

use crate::compile::{Compiled, Compiler, Term};
use crate::row::Row;
use crate::syntax::Expression;
use crate::value::{Outcome, State, Value, without_trailing_spaces};

#[derive(Clone, Copy, PartialEq)]
enum Unit {
    Character,
    Byte,
}

impl Unit {
    fn of<'t>(terms: impl IntoIterator<Item = &'t Term>) -> Self {
        let is_binary = terms.into_iter().any(|term| term.data_type == Some(DataType::Binary));
        if is_binary { Self::Byte } else { Self::Character }
    }

    #[inline]
    fn starts_at(self, byte: u8) -> bool {
        self == Self::Byte || byte & 0xC0 != 0x80
    }

    fn count(self, text: &[u8]) -> usize {
        text.iter().filter(|byte| self.starts_at(**byte)).count()
    }

    /// The first `count` units, and the rest.
    #[inline]
    fn split(self, text: &[u8], count: usize) -> (&[u8], &[u8]) {
        let mut starts = text.iter().enumerate().filter(|(_, byte)| self.starts_at(**byte));
        text.split_at(starts.nth(count).map_or(text.len(), |(at, _)| at))
    }

    /// A term that gives text or bytes, as its arguments were.
    fn term(
        self,
        code: impl for<'a> Fn(&Row<'a>) -> Outcome<&'a [u8]> + Send + Sync + 'static,
    ) -> Term {
        match self {
            Self::Character => Term::new(DataType::TEXT, move |row| code(row).map(Value::Text)),
            Self::Byte => Term::new(DataType::Binary, move |row| code(row).map(Value::Binary)),
        }
    }
}

pub fn concatenate(compiler: &mut Compiler<'_>, _: &Expression, all: &[Expression]) -> Compiled {
    Ok(joined(compiler.arguments(all)?))
}

pub fn concatenate_starts(
    compiler: &mut Compiler<'_>,
    _: &Expression,
    all: &[Expression],
) -> Compiled {
    let starts = all.as_chunks().0.iter().map(|[text, length]| {
        let (text, length) = (compiler.argument(text)?, compiler.argument(length)?);
        let unit = Unit::of([&text]);
        Ok(unit.term(move |row| Ok(unit.split(text.bytes(row)?, length.count(row)?).0)))
    });
    Ok(joined(starts.collect::<Compiled<_>>()?))
}

fn joined(terms: Vec<Term>) -> Term {
    Unit::of(&terms).term(move |row| {
        let parts = row.arena().alloc_slice_fill_copy(terms.len(), &[][..]);

        for (part, term) in parts.iter_mut().zip(&terms) {
            *part = term.bytes(row)?;
        }
        row.join(parts.iter().copied())
    })
}

pub fn equal(compiler: &mut Compiler<'_>, _: &Expression, all: &[Expression]) -> Compiled {
    let (left, right) = (compiler.argument(&all[0])?, compiler.argument(&all[1])?);
    Ok(Term::condition(move |row| Ok(left.bytes(row)? == right.bytes(row)?)))
}

/// @STRCMP and @STRNCMP.
pub fn compare(compiler: &mut Compiler<'_>, _: &Expression, all: &[Expression]) -> Compiled {
    let (left, right) = (compiler.argument(&all[0])?, compiler.argument(&all[1])?);
    let (length, unit) = (compiler.optional(all.get(2))?, Unit::of([&left, &right]));

    Ok(Term::new(DataType::Integer, move |row| {
        let (mut left, mut right) = (left.bytes(row)?, right.bytes(row)?);

        if let Some(length) = &length {
            let length = length.count(row)?;
            (left, right) = (unit.split(left, length).0, unit.split(right, length).0);
        }
        Ok(Value::integer(left.cmp(right) as i8))
    }))
}

pub fn extract(compiler: &mut Compiler<'_>, _: &Expression, all: &[Expression]) -> Compiled {
    let (text, bounds) = (compiler.argument(&all[0])?, compiler.arguments(&all[1..])?);
    let unit = Unit::of([&text]);

    Ok(unit.term(move |row| {
        let (text, first, last) = (text.bytes(row)?, bounds[0].count(row)?, bounds[1].count(row)?);
        Ok(unit.split(unit.split(text, last).0, first.saturating_sub(1)).1)
    }))
}

pub fn find(compiler: &mut Compiler<'_>, _: &Expression, all: &[Expression]) -> Compiled {
    let (text, sought) = (compiler.argument(&all[0])?, compiler.argument(&all[1])?);
    let (first, unit) = (compiler.optional(all.get(2))?, Unit::of([&text]));

    Ok(Term::new(DataType::Integer, move |row| {
        let (text, sought) = (text.bytes(row)?, sought.bytes(row)?);
        let first = first.as_ref().map_or(Ok(1), |first| first.count(row))?;
        let (passed, rest) = unit.split(text, first.saturating_sub(1));

        let found = memmem::find(rest, sought).map(|at| unit.count(&text[..passed.len() + at]));
        Ok(Value::integer(found.map_or(0, |before| before as i64 + 1)))
    }))
}

pub fn length(compiler: &mut Compiler<'_>, _: &Expression, all: &[Expression]) -> Compiled {
    let text = compiler.argument(&all[0])?;

    Ok(Term::new(DataType::Integer, move |row| {
        Ok(Value::integer(match text.value(row)? {
            Value::Binary(bytes) => bytes.len(),
            other => Unit::Character.count(other.bytes(row)),
        } as i64))
    }))
}

pub fn trim<const LEFT: bool, const RIGHT: bool>(
    compiler: &mut Compiler<'_>,
    _: &Expression,
    all: &[Expression],
) -> Compiled {
    let text = compiler.argument(&all[0])?;

    Ok(Unit::of([&text]).term(move |row| {
        let text = text.bytes(row)?;
        let text = &text[text.iter().take_while(|byte| LEFT && **byte == b' ').count()..];
        Ok(if RIGHT { without_trailing_spaces(text) } else { text })
    }))
}

pub fn change_case<const UPPER: bool>(
    compiler: &mut Compiler<'_>,
    _: &Expression,
    all: &[Expression],
) -> Compiled {
    let text = compiler.argument(&all[0])?;

    Ok(Unit::Character.term(move |row| {
        let text = text.bytes(row)?;

        if text.is_ascii() {
            let changed = row.build(text.len(), 0)?;
            changed.copy_from_slice(text);
            if UPPER {
                changed.make_ascii_uppercase()
            } else {
                changed.make_ascii_lowercase()
            }
            return Ok(changed);
        }
        let text = str::from_utf8(text).or(Err(State::Invalid(&"some text is not UTF-8")))?;
        row.join([if UPPER { text.to_uppercase() } else { text.to_lowercase() }.as_bytes()])
    }))
}

/// Each pair works on what the pair before it has left.
pub fn substitute(compiler: &mut Compiler<'_>, _: &Expression, all: &[Expression]) -> Compiled {
    let terms = compiler.arguments(all)?;

    Ok(Unit::of(&terms).term(move |row| {
        let mut pairs = terms[1..].as_chunks().0.iter();

        pairs.try_fold(terms[0].bytes(row)?, |text, [sought, replacement]| {
            replace(row, text, sought.bytes(row)?, replacement.bytes(row)?)
        })
    }))
}

fn replace<'a>(row: &Row<'a>, text: &'a [u8], sought: &[u8], new: &[u8]) -> Outcome<&'a [u8]> {
    let finder = memmem::Finder::new(sought);
    let count = if sought.is_empty() { 0 } else { finder.find_iter(text).count() };
    if count == 0 {
        return Ok(text);
    }

    let kept = text.len() - count * sought.len();
    let replaced = row.build(kept.saturating_add(count.saturating_mul(new.len())), 0)?;
    let (mut read, mut written) = (0, 0);

    for found in finder.find_iter(text) {
        for part in [&text[read..found], new] {
            replaced[written..written + part.len()].copy_from_slice(part);
            written += part.len();
        }
        read = found + sought.len();
    }
    replaced[written..].copy_from_slice(&text[read..]);
    Ok(replaced)
}
