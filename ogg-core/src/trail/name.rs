//! The name of a trail, and the names of its files.

use std::collections::BTreeMap;
use std::fmt;
use std::fs;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::files::{self, FileError, OnFile};
use crate::position::Seqno;

const SEQNO_DIGITS: usize = 9;

/// A path that ends in two characters, such as `./dirdat/aa`, spelled as the operator spelled it.
/// The files of a load may have a longer name. A relative one starts at the working directory, which is the home.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct TrailName(String);

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error(
    "{0} is not a trail name. End the path with two letters or digits, the first not a digit, \
     as in ./dirdat/aa."
)]
pub struct BadTrailName(String);

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0} cannot name the files of a load. End the path with a name, as in ./dirdat/shopload.")]
pub struct BadLoadName(String);

impl TrailName {
    /// A name of any length, as EXTFILE takes it. No purge rule matches a longer one.
    pub fn of_load(text: &str) -> Result<Self, BadLoadName> {
        let name = Self(text.to_owned());
        let allowed = |c: char| c.is_ascii_alphanumeric() || "_-.$".contains(c);

        match name.prefix() {
            last if last.is_empty() || last.starts_with('.') || !last.chars().all(allowed) => {
                Err(BadLoadName(name.0))
            }
            _ => Ok(name),
        }
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn folder(&self) -> &Path {
        files::folder_of(Path::new(&self.0))
    }

    pub fn prefix(&self) -> &str {
        self.0.rsplit('/').next().unwrap_or_default()
    }

    pub fn file(&self, seqno: Seqno) -> PathBuf {
        PathBuf::from(format!("{}{seqno:0SEQNO_DIGITS$}", self.0))
    }

    /// The hidden file in which the writer holds its lock and publishes its synced point.
    pub fn head_file(&self) -> PathBuf {
        self.folder().join(format!(".{}.head", self.prefix()))
    }

    /// The hidden file that says which peer sends the trail, if one does.
    pub fn owner_file(&self) -> PathBuf {
        self.folder().join(format!(".{}.owner", self.prefix()))
    }

    /// A path that is equal for every spelling of one trail, if its folder exists.
    pub fn resolved(&self) -> PathBuf {
        let folder = self.folder();
        fs::canonicalize(folder).unwrap_or_else(|_| folder.to_owned()).join(self.prefix())
    }

    pub fn is_same_trail(&self, other: &Self) -> bool {
        self == other || self.resolved() == other.resolved()
    }

    /// The trail or load that the file at `path` belongs to, and its number there.
    pub fn of_file(path: &Path) -> Option<(Self, Seqno)> {
        let text = path.to_str()?;
        let (name, digits) = text.split_at_checked(text.len().checked_sub(SEQNO_DIGITS)?)?;
        Some((Self::of_load(name).ok()?, parse_seqno(digits)?))
    }

    /// The numbers of the files that exist, oldest first.
    pub fn seqnos(&self) -> Result<Vec<Seqno>, FileError> {
        let own =
            |name: &str| Some((String::new(), parse_seqno(name.strip_prefix(self.prefix())?)?));
        Ok(Self::list_by(self.folder(), own)?.into_values().next().unwrap_or_default())
    }

    /// The numbers of the files of trails and loads in `folder`, oldest first, by the name before them.
    pub fn list(folder: &Path) -> Result<BTreeMap<String, Vec<Seqno>>, FileError> {
        Self::list_by(folder, |name| {
            Self::of_file(Path::new(name)).map(|(trail, seqno)| (trail.0, seqno))
        })
    }

    fn list_by(
        folder: &Path,
        place: impl Fn(&str) -> Option<(String, Seqno)>,
    ) -> Result<BTreeMap<String, Vec<Seqno>>, FileError> {
        let entries = files::if_present(fs::read_dir(folder).on_file("list", folder))?;
        let mut trails = BTreeMap::<_, Vec<_>>::new();

        for entry in entries.into_iter().flatten() {
            let file_name = entry.on_file("list", folder)?.file_name();

            if let Some((prefix, seqno)) = file_name.to_str().and_then(&place) {
                trails.entry(prefix).or_default().push(seqno);
            }
        }

        for seqnos in trails.values_mut() {
            // After a wrap, the oldest file is the one that follows the jump in numbers.
            seqnos.sort_unstable_by_key(|seqno| seqno.get());
            let jump = seqnos.windows(2).position(|pair| pair[1] < pair[0]);
            seqnos.rotate_left(jump.map_or(0, |at| at + 1));
        }
        Ok(trails)
    }
}

fn parse_seqno(digits: &str) -> Option<Seqno> {
    let well_formed = digits.len() == SEQNO_DIGITS && digits.bytes().all(|c| c.is_ascii_digit());
    digits.parse::<u64>().ok().filter(|_| well_formed)?.try_into().ok()
}

impl FromStr for TrailName {
    type Err = BadTrailName;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let allowed = |c: &u8| c.is_ascii_alphanumeric() || *c == b'_';

        match text.rsplit('/').next().unwrap_or_default().as_bytes() {
            [first, second] if allowed(first) && allowed(second) && !first.is_ascii_digit() => {
                Ok(Self(text.to_owned()))
            }
            _ => Err(BadTrailName(text.to_owned())),
        }
    }
}

impl TryFrom<String> for TrailName {
    type Error = BadLoadName;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::of_load(&text)
    }
}

impl fmt::Display for TrailName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
