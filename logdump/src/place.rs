//! The open file, and the place in it from which reading goes on.

use std::fmt;
use std::path::{self, Path, PathBuf};

use ogg_core::files::OnFile;
use ogg_core::position::{Rba, Seqno};
use ogg_core::trail::TrailName;
use ogg_prompt::Failure;

use crate::item::Item;
use crate::output::Output;
use crate::view::View;
use crate::walker::{Step, Walker};

/// The record shown last lies between `back` and `ahead`, so neither direction shows it again.
pub struct Place {
    pub walker: Walker,
    back: Rba,
    pub ahead: Rba,
    pub reverse: bool,
}

impl Place {
    pub fn open(name: &Path) -> Result<Self, Failure> {
        let path = file_named(name)?;
        let path = path::absolute(&path).on_file("find", &path)?;

        if path.exists() && !path.is_file() {
            let problem = "is not a file. Name a trail file, as in ./dirdat/aa000000000";
            return Err(Failure::new(format!("{} {problem}", path.display())));
        }
        Ok(Self { walker: Walker::open(&path)?, back: Rba(0), ahead: Rba(0), reverse: false })
    }

    /// The walker, at the record that reading forward would give next.
    pub fn forward(&mut self) -> Result<&mut Walker, Failure> {
        self.walker.seek(self.ahead)?;

        if self.walker.rba() > self.ahead {
            return Err(Failure::new(format!(
                "No record starts at RBA {}. SCANFORHEADER finds the next one.",
                self.ahead
            )));
        }
        Ok(&mut self.walker)
    }

    /// Moves to the next record in the current direction that is `wanted`, and shows it if there is
    /// a `view`. Damage on the way is reported. False at the end of the file.
    pub fn advance(
        &mut self,
        wanted: impl Fn(&Item<'_>) -> bool,
        view: Option<&View>,
        output: &mut Output<'_>,
    ) -> Result<bool, Failure> {
        loop {
            output.check_attention()?;

            if self.reverse {
                let stops = |step: &Step<'_>| !matches!(step, Step::Record(item) if !wanted(item));
                let Some(start) = self.walker.find_back(self.back, stops)? else {
                    return Ok(false);
                };
                self.ahead = start;
            }
            match self.step(&wanted, view, output)? {
                Some(false) => {}
                found => return Ok(found.is_some()),
            }
        }
    }

    /// Reads one record or gap forward, and says whether it was `wanted`. `None` at the end.
    pub fn step(
        &mut self,
        wanted: impl Fn(&Item<'_>) -> bool,
        view: Option<&View>,
        output: &mut Output<'_>,
    ) -> Result<Option<bool>, Failure> {
        let found = match self.forward()?.step()? {
            Step::End => return Ok(None),
            Step::Gap(gap) => output.gap(self.walker.path(), gap).map(|()| false)?,
            Step::Record(item) if !wanted(&item) => false,
            Step::Record(item) => {
                view.map(|view| output.record(&item, view)).transpose()?;
                true
            }
        };
        (self.back, self.ahead) = (self.ahead, self.walker.rba());
        Ok(Some(found))
    }

    /// Says that there are no more records in the current direction.
    pub fn report_end(&self, output: &mut Output<'_>) -> Result<(), Failure> {
        if self.reverse {
            return output.say("\nStart of file");
        }
        let end = self.walker.rba();

        match self.walker.size().0.saturating_sub(end.0) {
            0 => output.say(format_args!("\nEnd of file at RBA {end}")),
            bytes => output.say(format_args!(
                "\nEnd of file at RBA {end}. The {bytes} bytes after it are an unfinished write, \
                 not damage."
            )),
        }
    }

    pub fn go_to(&mut self, rba: Rba) {
        (self.back, self.ahead) = (rba, rba);
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.reverse {
            write!(f, "Reading in reverse from RBA {}", self.back)
        } else {
            write!(f, "Reading forward from RBA {}", self.ahead)
        }
    }
}

/// A name as it was typed, split before the digits that end it.
fn split_number(path: &Path) -> Option<(&str, &str)> {
    let text = path.to_str()?;
    let file_name = path.file_name()?.to_str()?;
    let digits = file_name.get(2..).filter(|it| it.bytes().all(|byte| byte.is_ascii_digit()))?;
    Some((text.strip_suffix(digits)?, digits))
}

/// The file itself if it exists. Otherwise a trail stands for its oldest file, and a number with
/// fewer than nine digits for the file that has it.
fn file_named(name: &Path) -> Result<PathBuf, Failure> {
    let parts = split_number(name).filter(|_| !name.exists());
    let Some((trail, digits)) =
        parts.and_then(|(trail, digits)| Some((trail.parse::<TrailName>().ok()?, digits)))
    else {
        return Ok(name.to_owned());
    };
    let seqno = match digits.parse::<u64>() {
        Ok(number) => Seqno::try_from(number)?,
        Err(_) => trail.seqnos()?.first().copied().unwrap_or_default(),
    };
    Ok(trail.file(seqno))
}

pub fn file_after(path: &Path) -> Result<PathBuf, Failure> {
    if let Some((trail, seqno)) = TrailName::of_file(path) {
        return Ok(trail.file(seqno.next()));
    }
    let numbered = split_number(path).and_then(|(trail, digits)| {
        let number = digits.parse::<u64>().ok()?.checked_add(1)?;
        Some(format!("{trail}{number:00$}", digits.len()).into())
    });
    numbered.ok_or_else(|| not_in_a_trail(path))
}

pub fn not_in_a_trail(path: &Path) -> Failure {
    let problem = "is not named like a file of a trail, such as aa000000007. OPEN one that is.";
    Failure::new(format!("{} {problem}", path.display()))
}
