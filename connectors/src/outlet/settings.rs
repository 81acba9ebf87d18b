//! An outlet's address: where it is, and its settings, each of which somebody must take.

use std::path::{Path, PathBuf};

use ogg_core::login::Login;
use ogg_core::suggest::closest;
use percent_encoding::percent_decode_str;

use super::encoder::logical::{DecimalMode, Modes, TimeMode};
use super::encoder::{Format, Style};
use super::error::OutletError;
use super::properties;

type Result<T> = std::result::Result<T, OutletError>;

#[derive(Debug, PartialEq, Eq)]
pub enum Place {
    Folder(PathBuf),
    /// The settings name the brokers.
    Kafka,
}

/// Of two with one name, the later counts. It is not `Debug`, as it may hold passwords.
#[derive(Default)]
pub struct Settings {
    pub pairs: Vec<(String, String)>,
    /// The names that have been asked for.
    known: Vec<&'static str>,
}

impl Settings {
    pub fn of(login: &Login) -> Result<(Place, Self)> {
        let (scheme, rest) = login.address.reveal().split_once(':').unwrap_or_default();
        let mut settings = Self::default();

        let place = if scheme.eq_ignore_ascii_case("handler") {
            settings.pairs = properties::of_handler(Path::new(rest))?;
            Place::Kafka
        } else {
            let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
            settings.read_query(query)?;

            match scheme.eq_ignore_ascii_case("file") {
                true => folder(place)?,
                false => settings.read_brokers(place),
            }
        };
        if place == Place::Kafka {
            let password = login.password.as_ref().map(|it| it.reveal().to_owned());
            settings.pairs.extend(login.user.clone().map(|it| ("sasl.username".into(), it)));
            settings.pairs.extend(password.map(|it| ("sasl.password".into(), it)));
        }
        Ok((place, settings))
    }

    pub fn take(&mut self, name: &'static str) -> Option<String> {
        self.known.push(name);
        self.pairs.extract_if(.., |(given, _)| given == name).last().map(|(_, value)| value)
    }

    pub fn take_as<T>(
        &mut self,
        name: &'static str,
        expected: &'static str,
        read: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        let read = |value: String| read(&value.to_ascii_lowercase()).ok_or(bad(name, expected));
        self.take(name).map(read).transpose()
    }

    pub fn take_flag(&mut self, name: &'static str, default: bool) -> Result<bool> {
        Ok(self.take_as(name, "true or false", |it| it.parse().ok())?.unwrap_or(default))
    }

    pub fn take_style(&mut self) -> Result<Style> {
        let format =
            self.take_as("format", "debezium, goldengate, csv or parquet", |it| match it {
                "debezium" => Some(Format::Debezium),
                "goldengate" => Some(Format::GoldenGate),
                "csv" => Some(Format::Csv),
                "parquet" => Some(Format::Parquet),
                _ => None,
            })?;
        let style = Style {
            format: format.unwrap_or_default(),
            schema: self.take_flag("schema", false)?,
            all_text: self.take_as("types", "text", |it| (it == "text").then_some(()))?.is_some(),
            modes: self.take_modes()?,
            primary_keys: self.take_flag("primary_keys", false)?,
            tokens: self.take_flag("tokens", false)?,
        };

        match style.format {
            Format::Debezium | Format::Csv | Format::Parquet
                if style.primary_keys || style.tokens =>
            {
                Err(bad("format", "goldengate for primary_keys and tokens"))
            }
            Format::GoldenGate | Format::Csv | Format::Parquet if style.schema => {
                Err(bad("format", "debezium for schema=true"))
            }
            format
                if style.modes != Modes::default()
                    && (format != Format::Debezium || style.all_text) =>
            {
                Err(bad("format", "debezium, without types=text, for Debezium's own modes"))
            }
            _ => Ok(style),
        }
    }

    fn take_modes(&mut self) -> Result<Modes> {
        let decimal =
            self.take_as("decimal.handling.mode", "string, precise or double", |it| match it {
                "string" => Some(None),
                "precise" => Some(Some(DecimalMode::Precise)),
                "double" => Some(Some(DecimalMode::Double)),
                _ => None,
            })?;
        let expected = "adaptive, adaptive_time_microseconds or connect";

        let time = self.take_as("time.precision.mode", expected, |it| match it {
            "adaptive" => Some(TimeMode::Adaptive),
            "adaptive_time_microseconds" => Some(TimeMode::AdaptiveTimeMicroseconds),
            "connect" => Some(TimeMode::Connect),
            _ => None,
        })?;
        Ok(Modes { decimal: decimal.flatten(), time })
    }

    /// For a name that nobody has taken.
    pub fn unknown(&self, name: &str) -> OutletError {
        let near = closest(name, self.known.iter().copied());
        let hint = near.map(|it| format!(" Did you mean {it}?")).unwrap_or_default();

        OutletError::UnknownSetting { name: name.to_owned(), hint, known: self.known.join(", ") }
    }

    /// Those of a `properties` file give way to the query's own.
    fn read_query(&mut self, query: &str) -> Result<()> {
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (name, value) = pair.split_once('=').ok_or(bad("after each &", "name=value"))?;
            self.pairs.push((decoded(name), decoded(value)));
        }
        if let Some(path) = self.take("properties") {
            self.pairs.splice(..0, properties::read(Path::new(&path))?);
        }
        Ok(())
    }

    fn read_brokers(&mut self, place: &str) -> Place {
        let place = place.trim_matches('/');
        let (login, brokers) = place.rsplit_once('@').unwrap_or(("", place));
        let (user, password) = login.split_once(':').unwrap_or((login, ""));

        let given =
            [("bootstrap.servers", brokers), ("sasl.username", user), ("sasl.password", password)];
        let given = given.into_iter().filter(|(_, value)| !value.is_empty());

        self.pairs.extend(given.map(|(name, value)| (name.to_owned(), decoded(value))));
        Place::Kafka
    }
}

pub fn bad(name: &str, expected: &'static str) -> OutletError {
    OutletError::BadSetting { name: name.to_owned(), expected }
}

/// A number above zero, times what its unit stands for.
pub fn quantity(text: &str, units: &[(&str, u64)]) -> Option<u64> {
    let (digits, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit())?);
    let (_, factor) = units.iter().find(|(name, _)| *name == unit.trim())?;

    digits.parse::<u64>().ok()?.checked_mul(*factor).filter(|&it| it > 0)
}

fn folder(place: &str) -> Result<Place> {
    match place.strip_prefix("//").unwrap_or(place) {
        "" => Err(OutletError::NoPlace("folder")),
        path => Ok(Place::Folder(path.into())),
    }
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into()
}
