//! What parsing JSON can lose besides its layout: values of a repeated key, and digits of a number.

use std::collections::HashSet;
use std::fmt;

use serde::de::{Deserialize, Deserializer, Error, MapAccess, SeqAccess, Visitor};

/// False also for text that is not JSON, which the target refuses by itself.
pub fn repeats_a_key(text: &[u8]) -> bool {
    serde_json::from_slice::<DistinctKeys>(text).is_err_and(|error| error.is_data())
}

/// Whether each number is a 64-bit integer, or reads back the same from a double.
pub fn has_only_doubles(text: &[u8]) -> bool {
    let mut rest = text;

    while let Some(&first) = rest.first() {
        let is_numeric = |byte: &&u8| byte.is_ascii_digit() || b"+-.eE".contains(byte);
        let length = match first {
            b'"' => quoted_length(rest),
            b'-' | b'0'..=b'9' => rest.iter().take_while(is_numeric).count(),
            _ => 1,
        };
        let token;
        (token, rest) = rest.split_at(length);

        if let (b'-' | b'0'..=b'9', Ok(number)) = (first, str::from_utf8(token))
            && number.parse::<i64>().is_err()
            && number.parse::<u64>().is_err()
            && super::exact_as::<f64>(number).is_err()
        {
            return false;
        }
    }
    true
}

/// Of the string that `text` begins with, and its quotes.
fn quoted_length(text: &[u8]) -> usize {
    let mut at = 1;

    while let Some(&byte) = text.get(at) {
        at += if byte == b'\\' { 2 } else { 1 };
        if byte == b'"' {
            break;
        }
    }
    at.min(text.len())
}

/// Any JSON value in which no object has a key twice.
struct DistinctKeys;

impl<'de> Deserialize<'de> for DistinctKeys {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        json.deserialize_any(Self)
    }
}

macro_rules! accept {
    ($($visit:ident($($scalar:ty)?)),*) => {
        $(fn $visit<E>(self $(, _: $scalar)?) -> Result<Self, E> {
            Ok(self)
        })*
    };
}

impl<'de> Visitor<'de> for DistinctKeys {
    type Value = Self;

    accept!(
        visit_unit(),
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str)
    );

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        while items.next_element::<Self>()?.is_some() {}
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self, A::Error> {
        let mut keys = HashSet::new();

        while let Some((key, Self)) = entries.next_entry::<String, Self>()? {
            if !keys.insert(key) {
                return Err(A::Error::custom("a repeated key"));
            }
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_outside_a_string_must_survive_a_double() {
        assert!(has_only_doubles(br#"[18446744073709551615, -0.10, "\"0.12345678901234567890"]"#));
        assert!(!has_only_doubles(br#"{"a": 0.12345678901234567890}"#));
    }

    #[test]
    fn only_a_key_that_one_object_has_twice_counts() {
        assert!(repeats_a_key(br#"[1, {"x": {"a": null, "\u0061": 2}}]"#));
        assert!(!repeats_a_key(br#"[{"a": true}, {"a": {"a": -1.5}}, "a"]"#));
        assert!(!repeats_a_key(b"not JSON"));
    }
}
