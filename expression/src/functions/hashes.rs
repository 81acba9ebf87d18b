//! The functions that hash. Targets keep their results, so none of these may ever change.

use ogg_core::schema::DataType;
use ogg_core::wallet::KeyName;
use ring::{digest, hmac};

use super::binary::hexadecimal;
use crate::compile::{Compiled, Compiler, Term, unknown};
use crate::syntax::Expression;
use crate::value::{State, Value};

/// HMAC-SHA-256 under a key from the wallet. It takes one fixed version of the master key, as a
/// renewal must not give equal values different hashes.
pub fn keyed(compiler: &mut Compiler<'_>, call: &Expression, all: &[Expression]) -> Compiled {
    let value = compiler.argument(&all[0])?;
    let name: KeyName = match all.get(1) {
        Some(name) => name.literal("the name of a key")?.parse().map_err(|bad| name.error(bad))?,
        None => KeyName::default(),
    };
    let version = all.get(2).map_or(Ok(1), |it| it.whole_number("the version of the key"))?;

    let Some(scope) = compiler.scope else { return Ok(unknown()) };
    let key = scope.environment.wallet.hashing_key(&name, version).map_err(|it| call.error(it))?;

    Ok(Term::new(DataType::TEXT, move |row| {
        Ok(Value::Text(hexadecimal(row, hmac::sign(&key, value.bytes(row)?).as_ref())?))
    }))
}

pub fn sha1(compiler: &mut Compiler<'_>, _: &Expression, all: &[Expression]) -> Compiled {
    let value = compiler.argument(&all[0])?;

    Ok(Term::new(DataType::Binary, move |row| {
        let hash = digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, value.bytes(row)?);
        row.join([hash.as_ref()]).map(Value::Binary)
    }))
}

/// Every row is in exactly one range, also if a column is NULL.
pub fn range(compiler: &mut Compiler<'_>, _: &Expression, all: &[Expression]) -> Compiled {
    let mut terms = compiler.arguments(&all[2..])?;
    let wanted = all[0].whole_number("the number of a range")?;
    let ranges = all[1].whole_number("the number of ranges")?;
    if !(1..=ranges).contains(&wanted) {
        return Err(all[0].error(format_args!("The ranges are numbered from 1 to {ranges}.")));
    }

    if let Some(scope) = compiler.scope.filter(|_| terms.is_empty()) {
        let table = scope.table;
        let is_logged = |column: &usize| table.columns[*column].derivation.is_none();
        let whole_row = (0..table.columns.len()).filter(is_logged).collect();

        let columns = if table.key.is_empty() { &whole_row } else { &table.key };
        terms.extend(columns.iter().map(|column| compiler.column_at(table, *column, None)));
    }

    Ok(Term::condition(move |row| {
        let mut checksum = 0;

        for term in &terms {
            let bytes = match term.value(row) {
                Err(State::Null) => b"",
                Ok(number @ (Value::Numeral(_) | Value::Small(_))) => shortest(number.bytes(row)),
                other => other?.bytes(row),
            };
            checksum = crc32c::crc32c_append(!checksum, bytes);
        }
        // A checksum is linear, so the multiplication spreads keys that follow a pattern.
        let hash = u64::from(checksum.wrapping_mul(0x9E37_79B1));
        Ok((hash * u64::from(ranges)) >> 32 == u64::from(wanted - 1))
    }))
}

/// 1.50 and 1.5 are the same key.
fn shortest(mut number: &[u8]) -> &[u8] {
    if number.contains(&b'.') && !number.contains(&b'e') {
        while let [rest @ .., b'0'] = number {
            number = rest;
        }
    }
    number.strip_suffix(b".").unwrap_or(number)
}
