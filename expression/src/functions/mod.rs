//! The table of column functions. Each compiles its own arguments, whose count is checked here.

mod binary;
mod choice;
mod date_format;
mod dates;
mod environment;
mod hashes;
mod images;
mod numbers;
mod text;

use ogg_core::suggest::closest;

use crate::compile::{Compiled, Compiler};
use crate::syntax::{Expression, Presence, meaning};

use Count::*;

/// It takes the call, and the call's arguments.
type Compile = fn(&mut Compiler<'_>, &Expression, &[Expression]) -> Compiled;

pub struct Function {
    pub name: &'static str,
    parameters: &'static str,
    count: Count,
    pub compile: Compile,
}

/// Mappings are told apart by this form, so it must not have the address of `compile`, which differs
/// from run to run.
impl std::fmt::Debug for Function {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name)
    }
}

#[derive(Debug, Clone, Copy)]
enum Count {
    Between(usize, usize),
    AtLeast(usize),
    /// This many, and any number of pairs more.
    ThenPairs(usize),
}

const ONE: Count = Between(1, 1);

const fn entry(
    name: &'static str,
    parameters: &'static str,
    count: Count,
    compile: Compile,
) -> Function {
    Function { name, parameters, count, compile }
}

static FUNCTIONS: &[Function] = &[
    entry("AFTER", "column", ONE, images::after),
    entry("BASE64TOBIN", "text", ONE, binary::from_base64),
    entry("BEFORE", "column", ONE, images::before),
    entry("BEFOREAFTER", "column", ONE, images::before_or_after),
    entry("BINARY", "value", ONE, binary::binary),
    entry("BINTOBASE64", "value", ONE, binary::to_base64),
    entry("BINTOHEX", "value", ONE, binary::to_hex),
    entry("CASE", "value, test, result, ... [, default]", AtLeast(3), choice::case),
    entry("COLSTAT", "NULL | MISSING | INVALID", ONE, choice::state),
    entry("COLTEST", "column, state, ...", AtLeast(2), choice::test),
    entry("COMPUTE", "expression", ONE, numbers::compute),
    entry("DATE", "'output format', 'input format', value, ...", ThenPairs(3), dates::date),
    entry("DATEDIFF", "'DD' | 'SS', date, date", Between(3, 3), dates::difference),
    entry("DATENOW", "", Between(0, 0), dates::now),
    entry("DBFUNCTION", "'sql'", ONE, images::database_function),
    entry("DDL", "property", ONE, images::ddl),
    entry("EVAL", "condition, result, ... [, default]", AtLeast(2), choice::first_true),
    entry("GETENV", "'group' [, 'key']", Between(1, 6), environment::get),
    entry("GETVAL", "id.column", ONE, images::looked_up),
    entry("HASH", "value [, 'key name' [, version]]", Between(1, 3), hashes::keyed),
    entry("HEXTOBIN", "text", ONE, binary::from_hex),
    entry("HIGHVAL", "[length]", Between(0, 1), binary::filled::<0xFF>),
    entry("IF", "condition, result, otherwise", Between(3, 3), choice::first_true),
    entry("LOWVAL", "[length]", Between(0, 1), binary::filled::<0>),
    entry("NUMBIN", "value", ONE, binary::to_number),
    entry("NUMSTR", "text", ONE, numbers::from_text),
    entry("OGG_SHA1", "value", ONE, hashes::sha1),
    entry("RANGE", "range, ranges [, column, ...]", AtLeast(2), hashes::range),
    entry("ROUND", "number [, places]", Between(1, 2), numbers::round::<true>),
    entry("STRCAT", "text, ...", AtLeast(1), text::concatenate),
    entry("STRCMP", "text, text", Between(2, 2), text::compare),
    entry("STRCMPNULL", "text, text", Between(2, 2), images::null_comparison),
    entry("STREQ", "text, text", Between(2, 2), text::equal),
    entry("STREQNULL", "text, text", Between(2, 2), images::null_comparison),
    entry("STREXT", "text, first, last", Between(3, 3), text::extract),
    entry("STRFIND", "text, sought [, first]", Between(2, 3), text::find),
    entry("STRLEN", "text", ONE, text::length),
    entry("STRLOW", "text", ONE, text::change_case::<false>),
    entry("STRLTRIM", "text", ONE, text::trim::<true, false>),
    entry("STRNCAT", "text, length, ...", ThenPairs(2), text::concatenate_starts),
    entry("STRNCMP", "text, text, length", Between(3, 3), text::compare),
    entry("STRNUM", "number, justification [, length]", Between(2, 3), numbers::to_text),
    entry("STRRTRIM", "text", ONE, text::trim::<false, true>),
    entry("STRSUB", "text, sought, replacement, ...", ThenPairs(3), text::substitute),
    entry("STRTRIM", "text", ONE, text::trim::<true, true>),
    entry("STRUP", "text", ONE, text::change_case::<true>),
    entry("TOKEN", "'name'", ONE, images::token),
    entry("TRUNC", "number [, places]", Between(1, 2), numbers::round::<false>),
    entry("VALONEOF", "value, candidate, ...", AtLeast(2), choice::one_of),
];

/// Without their `@`.
pub fn function_names() -> impl Iterator<Item = &'static str> {
    FUNCTIONS.iter().map(|function| function.name)
}

impl Function {
    pub fn named(name: &str) -> Result<&'static Self, String> {
        let found = FUNCTIONS.iter().find(|function| function.name.eq_ignore_ascii_case(name));

        found.ok_or_else(|| {
            let name: String = name.to_uppercase().chars().take(40).collect();

            match closest(&name, function_names()) {
                _ if meaning(&Presence::SPELLINGS, &name).is_some() => {
                    format!("@{name} can only follow = or <>. For a value, use @COLSTAT.")
                }
                Some(meant) => format!("There is no function @{name}. Did you mean @{meant}?"),
                None => format!("There is no function @{name}."),
            }
        })
    }

    pub fn check_count(&self, given: usize) -> Result<(), String> {
        let fits = match self.count {
            Between(least, most) => (least..=most).contains(&given),
            AtLeast(least) => given >= least,
            ThenPairs(least) => given >= least && (given - least).is_multiple_of(2),
        };
        let (Self { name, parameters, .. }, plural) = (self, if given == 1 { "" } else { "s" });

        fits.then_some(()).ok_or_else(|| {
            format!("@{name} cannot take {given} argument{plural}. Write @{name} ({parameters}).")
        })
    }
}

impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Function {}
