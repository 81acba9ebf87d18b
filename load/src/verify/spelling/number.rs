//! Numbers, as their significant digits and an exponent. Nothing is rounded.

use std::io::{Cursor, Write};

use ogg_core::schema::DataType;

use super::NUMBER;

/// A floating-point number stands for the shortest decimal that reads back as it.
pub fn write(data_type: DataType, text: &str, out: &mut Vec<u8>) -> Option<()> {
    let mut shortest = Cursor::new([0; 32]);
    out.push(NUMBER);

    match (text, data_type) {
        ("NaN" | "Infinity" | "-Infinity", _) => return out.write_all(text.as_bytes()).ok(),
        (_, DataType::Float32) => write!(shortest, "{:e}", text.parse::<f32>().ok()?).ok()?,
        (_, DataType::Float64) => write!(shortest, "{:e}", text.parse::<f64>().ok()?).ok()?,
        _ => return write_decimal(text, out),
    }
    write_decimal(str::from_utf8(&shortest.get_ref()[..shortest.position() as usize]).ok()?, out)
}

/// `007` and `+44` are codes, not numbers.
pub fn write_decimal(text: &str, out: &mut Vec<u8>) -> Option<()> {
    let (mantissa, exponent) = match text.split_once(['e', 'E']) {
        Some((mantissa, exponent)) => (mantissa, i64::from(exponent.parse::<i32>().ok()?)),
        None => (text, 0),
    };
    let unsigned = mantissa.strip_prefix('-').unwrap_or(mantissa);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let digits = || whole.bytes().chain(fraction.bytes());

    if digits().next().is_none()
        || !digits().all(|digit| digit.is_ascii_digit())
        || (whole.len() > 1 && whole.starts_with('0'))
    {
        return None;
    }
    let Some(leading) = digits().position(|digit| digit != b'0') else {
        return out.write_all(b"0").ok();
    };
    let trailing = digits().rev().take_while(|&digit| digit == b'0').count();
    let significant = whole.len() + fraction.len() - leading - trailing;

    out.extend((unsigned != mantissa).then_some(b'-'));
    out.extend(digits().skip(leading).take(significant));
    out.push(b'e');

    let exponent = exponent + trailing as i64 - fraction.len() as i64;
    out.write_all(itoa::Buffer::new().format(exponent).as_bytes()).ok()
}
