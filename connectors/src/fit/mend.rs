//! What BADVALUES stores in place of a value that its target column cannot hold.

use std::borrow::Cow;
use std::str::FromStr;

use bigdecimal::{BigDecimal, RoundingMode};
use ogg_core::schema::{Column, DataType, DatabaseDef};

use super::{Conversion, Misfit, within_digits};
use crate::TargetColumn;

/// The way from one source column to one target column.
#[derive(Debug, Clone)]
pub struct Mend {
    conversion: Conversion,
    from: DataType,
    to: DataType,
    /// Of a decimal column that limits them.
    whole_digits: Option<u8>,
    /// The target has neither NaN, nor infinity, nor years outside 0 to 9999.
    is_finite: bool,
    is_nullable: bool,
    takes_nearest: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Mended {
    /// It fits, or nothing can stand for it and the target will refuse it.
    Unchanged,
    Null,
    /// In the form of the source's type.
    Value(Vec<u8>),
}

impl Mend {
    /// `None` if the target column holds whatever the source's can.
    pub fn new(
        (source, from): (&DatabaseDef, &Column),
        (target, to): (&DatabaseDef, &TargetColumn),
        takes_nearest: bool,
    ) -> Option<Self> {
        let is_same = source.engine == target.engine && from.native == to.column.native;
        let (is_nullable, native) = (to.nullable, &to.column.native);
        let (from, to) = (from.data_type, to.column.data_type);
        let is_finite = crate::mysql::is_engine_of(target);

        let whole_digits = || {
            let DataType::Decimal { scale: Some(scale) } = to else { return None };
            let digits: i16 = native.split(['(', ',', ')']).nth(1)?.parse().ok()?;
            u8::try_from(digits - scale).ok()
        };
        (!is_same && !matches!(to, DataType::Any | DataType::Other)).then(|| Self {
            conversion: match is_finite {
                true => Conversion::Lenient { from, to },
                false => Conversion::Checked { from, to },
            },
            from,
            to,
            whole_digits: whole_digits(),
            is_finite,
            is_nullable,
            takes_nearest,
        })
    }

    #[inline]
    pub fn apply(&self, value: &[u8]) -> Mended {
        let Err(mut misfit) = self.check(value) else { return Mended::Unchanged };
        let (_, bare) = self.from.resolve(value);
        let (tag, mut text) =
            (&value[..value.len() - bare.len()], str::from_utf8(bare).ok().map(Cow::from));

        // A text can be both too long and have a NUL in it.
        for _ in 0..if self.takes_nearest { 2 } else { 0 } {
            text = text.and_then(|text| self.nearest(&text, misfit)).map(Cow::from);
            let Some(nearest) = text.as_ref().map(|text| [tag, text.as_bytes()].concat()) else {
                break;
            };

            match self.check(&nearest) {
                Ok(()) => return Mended::Value(nearest),
                Err(next) => misfit = next,
            }
        }
        // A column of the wrong type altogether is a mistake of set-up, not a bad value.
        if self.is_nullable && misfit != Misfit::OtherType {
            Mended::Null
        } else {
            Mended::Unchanged
        }
    }

    #[inline]
    fn check(&self, value: &[u8]) -> Result<(), Misfit> {
        use DataType::*;

        let fitted = self.conversion.apply(value)?;
        let text = || str::from_utf8(&fitted).unwrap_or_default();
        let is_endless = || ["NaN", "Infinity", "-Infinity"].contains(&text());

        match (self.to, self.whole_digits) {
            (Decimal { .. } | Float32 | Float64, _) if self.is_finite && is_endless() => {
                Err(Misfit::BeyondLimits)
            }
            (Decimal { .. }, Some(digits)) if text() != "NaN" => {
                within_digits(text(), digits).map(drop)
            }
            (Date | Timestamp { .. } | TimestampTz { .. }, _)
                if self.is_finite && !super::has_plain_year(text()) =>
            {
                Err(Misfit::BeyondLimits)
            }
            _ => Ok(()),
        }
    }

    fn nearest(&self, text: &str, misfit: Misfit) -> Option<String> {
        use DataType::*;

        match (misfit, self.to) {
            (Misfit::Nul, _) => Some(text.replace('\0', "")),
            (Misfit::TooLong(chars), _) => Some(text.chars().take(chars as usize).collect()),
            (Misfit::Rounded, Decimal { scale: Some(scale) }) => Some(
                BigDecimal::from_str(text)
                    .ok()?
                    .with_scale_round(scale.into(), RoundingMode::HalfUp)
                    .to_plain_string(),
            ),
            (Misfit::Rounded, Float32) => {
                Some(format!("{:e}", text.parse::<f32>().ok().filter(|it| it.is_finite())?))
            }
            (Misfit::Rounded, Float64) => {
                Some(format!("{:e}", text.parse::<f64>().ok().filter(|it| it.is_finite())?))
            }
            (
                Misfit::Rounded,
                Time { precision } | Timestamp { precision } | TimestampTz { precision },
            ) => {
                let (seconds, rest) = text.split_once('.')?;
                let zone = rest.trim_start_matches(|c: char| c.is_ascii_digit());
                let kept = format!(".{}", rest.get(..precision.into())?);

                Some(format!("{seconds}{}{zone}", kept.trim_end_matches('0').trim_end_matches('.')))
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use DataType::*;
    use ogg_core::names::NameCase;

    use super::*;

    fn mend(
        engine: &str,
        from: DataType,
        to: DataType,
        nullable: bool,
        takes_nearest: bool,
    ) -> Mend {
        let database = |engine: &str| DatabaseDef {
            engine: engine.to_owned(),
            version: String::new(),
            name: String::new(),
            name_case: NameCase::Kept,
        };
        let column = |data_type| Column {
            name: String::new(),
            data_type,
            native: "numeric(4,2)".to_owned(),
            derivation: Default::default(),
        };
        let target = TargetColumn { column: column(to), nullable, insert_only: false };

        Mend::new((&database("SQLite"), &column(from)), (&database(engine), &target), takes_nearest)
            .unwrap()
    }

    #[test]
    fn a_bad_value_becomes_the_nearest_or_null_and_a_good_one_stays() {
        let (number, money) = (Decimal { scale: None }, Decimal { scale: Some(2) });
        let (short, zoned) =
            (Text { chars_max: Some(3), padded: false }, TimestampTz { precision: 6 });

        for (engine, from, to, value, nearest) in [
            ("PostgreSQL", number, money, "-1.005", Some("-1.01")),
            ("PostgreSQL", number, money, "99.995", None),
            ("PostgreSQL", Any, short, "té\0abc", Some("téa")),
            ("PostgreSQL", Date, Date, "0000-00-00", None),
            (
                "MySQL",
                zoned,
                Timestamp { precision: 0 },
                "2026-01-01 00:00:10.9+00",
                Some("2026-01-01 00:00:10+00"),
            ),
            ("MySQL", Date, Date, "infinity", None),
            ("MariaDB", Float64, Float64, "NaN", None),
        ] {
            let with = |nullable, nearest| {
                mend(engine, from, to, nullable, nearest).apply(value.as_bytes())
            };

            assert_eq!(
                with(true, true),
                nearest.map_or(Mended::Null, |it| Mended::Value(it.into()))
            );
            assert_eq!((with(true, false), with(false, false)), (Mended::Null, Mended::Unchanged));
        }
        assert_eq!(mend("MySQL", Date, Date, true, true).apply(b"0000-00-00"), Mended::Unchanged);
        assert_eq!(mend("PostgreSQL", number, money, true, true).apply(b"0.50"), Mended::Unchanged);
    }
}
