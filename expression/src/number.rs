//! Exact decimal arithmetic. Numbers of up to 18 digits take a machine word and allocate nothing.
//!
//! Only a quotient that does not end within `QUOTIENT_DIGITS` is ever rounded.

use std::cmp::Ordering;
use std::str::FromStr;

use bigdecimal::num_bigint::BigInt;
use bigdecimal::{BigDecimal, RoundingMode, ToPrimitive, Zero};

use crate::row::Row;
use crate::syntax::Operator;
use crate::value::{Outcome, State, Value};

const SMALL_DIGITS_MAX: u32 = 18;
const QUOTIENT_DIGITS: i64 = 38;

/// Before the point, and after it.
const DIGITS_MAX: i64 = 2000;
const TOO_MANY_DIGITS: State =
    State::TooLarge(&"a number has more than 2,000 digits before or after its point");

const NOT_A_NUMBER: State = State::Invalid(&"a value that is not a number was used as one");

/// `digits` divided by ten to the power of `places`, which is at most `SMALL_DIGITS_MAX`.
#[derive(Debug, Clone, Copy)]
pub struct Small {
    digits: i64,
    places: u32,
}

#[derive(Debug, Clone)]
pub enum Number {
    Small(Small),
    Big(Box<BigDecimal>),
}

impl Small {
    pub const fn whole(digits: i64) -> Self {
        Self { digits, places: 0 }
    }

    pub fn written<'a>(self, row: &Row<'a>) -> &'a [u8] {
        let mut buffer = itoa::Buffer::new();
        let digits = buffer.format(self.digits.unsigned_abs()).as_bytes();
        let (sign, places) = (usize::from(self.digits < 0), self.places as usize);
        let (whole, fraction) = digits.split_at(digits.len().saturating_sub(places));

        let point = sign + whole.len().max(1);
        let length = if places == 0 { point } else { point + 1 + places };
        let text = row.arena().alloc_slice_fill_copy(length, b'0');

        text[..sign].fill(b'-');
        text[point - whole.len()..point].copy_from_slice(whole);
        if places > 0 {
            text[point] = b'.';
            text[length - fraction.len()..].copy_from_slice(fraction);
        }
        text
    }

    #[inline]
    fn parse(text: &[u8]) -> Option<Self> {
        let unsigned = text.strip_prefix(b"-").unwrap_or(text);
        let (mut digits, mut point) = (0, None);

        if unsigned.len() > SMALL_DIGITS_MAX as usize || matches!(unsigned, b"" | b".") {
            return None;
        }
        for (at, byte) in unsigned.iter().enumerate() {
            match byte {
                b'0'..=b'9' => digits = digits * 10 + i64::from(byte - b'0'),
                b'.' if point.is_none() => point = Some(at),
                _ => return None,
            }
        }
        let places = point.map_or(0, |at| unsigned.len() - at - 1) as u32;
        Some(Self { digits: if unsigned.len() < text.len() { -digits } else { digits }, places })
    }

    /// Both numbers' digits at the same number of places, and that number.
    #[inline]
    fn aligned(self, other: Self) -> (i128, i128, u32) {
        let places = self.places.max(other.places);
        let scaled = |it: Self| i128::from(it.digits) * i128::from(10_i64.pow(places - it.places));
        (scaled(self), scaled(other), places)
    }

    /// `None` if the result needs more room.
    #[inline]
    fn apply(self, operator: Operator, other: Self) -> Option<Self> {
        let (left, right, places) = self.aligned(other);

        let (digits, places) = match operator {
            Operator::Add => (left + right, places),
            Operator::Subtract => (left - right, places),
            Operator::Remainder => (left % right, places),
            Operator::Multiply => {
                (i128::from(self.digits) * i128::from(other.digits), self.places + other.places)
            }
            _ => (0..=SMALL_DIGITS_MAX).find_map(|places| {
                let scaled = left.checked_mul(10_i128.pow(places))?;
                (scaled % right == 0).then(|| (scaled / right, places))
            })?,
        };
        (places <= SMALL_DIGITS_MAX).then_some(Self { digits: digits.try_into().ok()?, places })
    }
}

impl Number {
    #[inline]
    pub fn parse(text: &[u8]) -> Outcome<Self> {
        Small::parse(text).map_or_else(|| Self::parse_big(text), |small| Ok(Self::Small(small)))
    }

    fn parse_big(text: &[u8]) -> Outcome<Self> {
        let unsigned = text.strip_prefix(b"-").or(text.strip_prefix(b"+")).unwrap_or(text);
        let mantissa = unsigned.split(|byte| matches!(byte, b'e' | b'E')).next().unwrap_or(b"");

        if !mantissa.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'.')) {
            return Err(NOT_A_NUMBER);
        }
        if text.len() as i64 > 2 * DIGITS_MAX + 2 {
            return Err(TOO_MANY_DIGITS);
        }
        let parsed = str::from_utf8(text).ok().and_then(|text| BigDecimal::from_str(text).ok());
        Self::bounded(parsed.ok_or(NOT_A_NUMBER)?)
    }

    fn bounded(big: BigDecimal) -> Outcome<Self> {
        let places = big.fractional_digit_count();

        if places > DIGITS_MAX || (big.digits() as i64).saturating_sub(places) > DIGITS_MAX {
            return Err(TOO_MANY_DIGITS);
        }
        Ok(Self::Big(big.with_scale(places.max(0)).into()))
    }

    #[inline]
    pub fn value<'a>(self, row: &Row<'a>) -> Outcome<Value<'a>> {
        match self {
            Self::Small(small) => Ok(Value::Small(small)),
            Self::Big(big) => row.join([big.to_plain_string().as_bytes()]).map(Value::Numeral),
        }
    }

    #[inline]
    pub fn is_zero(&self) -> bool {
        match self {
            Self::Small(small) => small.digits == 0,
            Self::Big(big) => big.is_zero(),
        }
    }

    #[inline]
    pub fn whole(self) -> Outcome<i64> {
        match self {
            Self::Small(Small { digits, places: 0 }) => Some(digits),
            other => Some(other.big()).filter(BigDecimal::is_integer).and_then(|big| big.to_i64()),
        }
        .ok_or(State::Invalid(&"a position, length or count is not a whole number"))
    }

    #[inline]
    pub fn compare(self, other: Self) -> Ordering {
        match (self, other) {
            (Self::Small(left), Self::Small(right)) => {
                let (left, right, _) = left.aligned(right);
                left.cmp(&right)
            }
            (left, right) => left.big().cmp(&right.big()),
        }
    }

    /// `operator` is one of the five of arithmetic.
    #[inline]
    pub fn apply(self, operator: Operator, other: Self) -> Outcome<Self> {
        if matches!(operator, Operator::Divide | Operator::Remainder) && other.is_zero() {
            return Err(State::Invalid(&"a number was divided by zero"));
        }
        if let (Self::Small(left), Self::Small(right)) = (&self, &other)
            && let Some(small) = left.apply(operator, *right)
        {
            return Ok(Self::Small(small));
        }
        let (left, right) = (self.big(), other.big());
        let places = [&left, &right].map(BigDecimal::fractional_digit_count);
        let most = places[0].max(places[1]);

        Self::bounded(match operator {
            Operator::Add => (left + right).with_scale(most),
            Operator::Subtract => (left - right).with_scale(most),
            Operator::Multiply => (left * right).with_scale(places[0] + places[1]),
            Operator::Remainder => (left % right).with_scale(most),
            _ => quotient(&left, &right),
        })
    }

    /// To exactly `places` decimal places, or to tens, hundreds and so on if that is negative.
    pub fn rounded(self, places: i64, mode: RoundingMode) -> Outcome<Self> {
        if !(-DIGITS_MAX..=DIGITS_MAX).contains(&places) {
            return Err(TOO_MANY_DIGITS);
        }
        Self::bounded(self.big().with_scale_round(places, mode))
    }

    fn big(self) -> BigDecimal {
        match self {
            Self::Small(small) => BigDecimal::new(small.digits.into(), small.places.into()),
            Self::Big(big) => *big,
        }
    }
}

/// It keeps every whole digit, and at least `QUOTIENT_DIGITS` in all.
fn quotient(left: &BigDecimal, right: &BigDecimal) -> BigDecimal {
    let magnitude = |it: &BigDecimal| it.digits() as i64 - it.fractional_digit_count();
    let places =
        (QUOTIENT_DIGITS - magnitude(left) + magnitude(right)).max(left.fractional_digit_count());

    // One digit more decides the rounding.
    let (divisor, divisor_places) = right.as_bigint_and_exponent();
    let dividend: BigInt =
        left.with_scale(places + 1 + divisor_places).into_bigint_and_exponent().0;

    BigDecimal::new(dividend / divisor, places + 1)
        .with_scale_round(places, RoundingMode::HalfUp)
        .normalized()
}
