//! Writers of canonical forms. Capture and snapshots both use them, and so agree to the byte.

use std::fmt::{Display, LowerExp};
use std::io::Write;

/// What follows the clock of a TIMESTAMP.
pub const UTC: &[u8] = b"+00";

/// The shortest text that reads back as the same `f32` or `f64`.
pub fn put_float(output: &mut Vec<u8>, value: impl Into<f64> + Display + LowerExp + Copy) {
    let size = value.into().abs();

    _ = match size == 0.0 || (1e-4..1e15).contains(&size) {
        true => write!(output, "{value}"),
        false => write!(output, "{value:e}"),
    };
}

/// Any part may be zero.
#[inline]
pub fn put_date(output: &mut Vec<u8>, year: u32, month: u32, day: u32) {
    let ([a, b], [c, d], [e, f], [g, h]) = (pair(year / 100), pair(year), pair(month), pair(day));
    output.extend_from_slice(&[a, b, c, d, b'-', e, f, b'-', g, h]);
}

/// The hours of a TIME may have three digits. Its sign is the caller's to write.
#[inline]
pub fn put_clock(output: &mut Vec<u8>, hours: u32, minutes: u32, seconds: u32, micros: u32) {
    if hours >= 100 {
        output.push(pair(hours / 100)[1]);
    }
    let ([a, b], [c, d], [e, f]) = (pair(hours), pair(minutes), pair(seconds));
    output.extend_from_slice(&[a, b, b':', c, d, b':', e, f]);

    if micros != 0 {
        let ([a, b], [c, d], [e, f]) = (pair(micros / 10_000), pair(micros / 100), pair(micros));
        let fraction = [b'.', a, b, c, d, e, f];
        let zeros = fraction.iter().rev().take_while(|&&digit| digit == b'0').count();
        output.extend_from_slice(&fraction[..fraction.len() - zeros]);
    }
}

/// The last two digits.
#[inline]
fn pair(number: u32) -> [u8; 2] {
    [b'0' + (number / 10 % 10) as u8, b'0' + (number % 10) as u8]
}
