//! The switches that say how much of a record is shown.

use ogg_params::Cursor;
use ogg_prompt::Failure;

const RECLEN_DEFAULT: usize = 140;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Off,
    On,
    /// DATA or DETAIL.
    Full,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Switch {
    Ghdr,
    Detail,
    FileHeader,
    UserToken,
    GgsToken,
    HeaderToken,
    Hex,
    Ascii,
}

impl Switch {
    pub const ALL: [Self; 8] = [
        Self::Ghdr,
        Self::Detail,
        Self::FileHeader,
        Self::UserToken,
        Self::GgsToken,
        Self::HeaderToken,
        Self::Hex,
        Self::Ascii,
    ];

    pub fn name(self) -> String {
        format!("{self:?}").to_uppercase()
    }

    /// The words for its levels, lowest first.
    fn words(self) -> &'static [&'static str] {
        match self {
            Self::Ghdr | Self::Hex | Self::Ascii => &["OFF", "ON"],
            Self::Detail => &["OFF", "ON", "DATA"],
            _ => &["OFF", "ON", "DETAIL"],
        }
    }
}

pub struct View {
    levels: [Level; Switch::ALL.len()],
    /// The most bytes that a dump shows.
    pub reclen: usize,
}

impl Default for View {
    fn default() -> Self {
        let is_dump = |switch| matches!(switch, Switch::Hex | Switch::Ascii);
        let levels = Switch::ALL.map(|it| if is_dump(it) { Level::On } else { Level::Off });
        Self { levels, reclen: RECLEN_DEFAULT }
    }
}

impl View {
    pub fn level(&self, switch: Switch) -> Level {
        self.levels[switch as usize]
    }

    pub fn is_on(&self, switch: Switch) -> bool {
        self.level(switch) > Level::Off
    }

    pub fn setting(&self, switch: Switch) -> &'static str {
        switch.words()[self.level(switch) as usize]
    }

    /// With no word, the switch goes on.
    pub fn set(&mut self, switch: Switch, cursor: &mut Cursor<'_>) -> Result<(), Failure> {
        let level = match cursor.option(switch.words())? {
            Some("OFF") => Level::Off,
            Some("ON") | None => Level::On,
            Some(_) => Level::Full,
        };
        cursor.finish()?;
        self.levels[switch as usize] = level;
        Ok(())
    }
}
