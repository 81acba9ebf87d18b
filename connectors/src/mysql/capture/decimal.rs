//! DECIMAL, which is stored as groups of nine digits on each side of the point.

use super::error::BinlogResult;
use super::fields::{EventFields, Fields, malformed};

const GROUP_DIGITS: usize = 9;
const BYTES_FOR_DIGITS: [usize; GROUP_DIGITS + 1] = [0, 1, 1, 2, 2, 3, 3, 4, 4, 4];

/// With exactly `scale` decimal places.
pub fn decode(
    fields: &mut Fields<'_>,
    precision: u8,
    scale: u8,
    out: &mut Vec<u8>,
) -> BinlogResult<()> {
    let (Some(whole), Some(first)) = (precision.checked_sub(scale), fields.0.first()) else {
        return malformed("a DECIMAL has no digits");
    };
    // The top bit is set unless the number is negative, and then all other bits are inverted too.
    let is_negative = first & 0x80 == 0;
    let mut is_first = true;

    let mut put_group = |digits: usize, out: &mut Vec<u8>| {
        let bits = 8 * BYTES_FOR_DIGITS[digits];
        let mut group = fields.big_endian(bits / 8)?;

        if bits > 0 && std::mem::take(&mut is_first) {
            group ^= 1 << (bits - 1);
        }
        if is_negative {
            group ^= (1 << bits) - 1;
        }
        put_digits(group, digits, out);
        BinlogResult::Ok(())
    };
    let (whole, scale) = (usize::from(whole), usize::from(scale));

    if is_negative {
        out.push(b'-');
    }
    let start = out.len();
    out.push(b'0');
    put_group(whole % GROUP_DIGITS, out)?;
    (0..whole / GROUP_DIGITS).try_for_each(|_| put_group(GROUP_DIGITS, out))?;

    let zeros = out[start..out.len() - 1].iter().take_while(|&&digit| digit == b'0').count();
    out.drain(start..start + zeros);

    if scale > 0 {
        out.push(b'.');
        (0..scale / GROUP_DIGITS).try_for_each(|_| put_group(GROUP_DIGITS, out))?;
        put_group(scale % GROUP_DIGITS, out)?;
    }
    Ok(())
}

/// The last `digits` digits of `number`.
#[inline]
fn put_digits(mut number: u64, digits: usize, out: &mut Vec<u8>) {
    let start = out.len();
    out.resize(start + digits, b'0');

    for digit in out[start..].iter_mut().rev() {
        *digit += (number % 10) as u8;
        number /= 10;
    }
}
