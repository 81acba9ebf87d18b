//! The name of a trail, and the names of its files.

use std::collections::BTreeMap;
use std::fmt;
use std::fs;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::files::{self, FileError, OnFile};
use crate::position::Seqno;

const PREFIX_CHARS: usize = 2;
const SEQNO_DIGITS: usize = 9;

/// A path that ends in two characters, such as `./dirdat/aa`, spelled as the operator spelled it.
/// A relative one starts at the working directory, which is the home.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct TrailName(String);

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error(
    "{0} is not a trail name. End the path with two letters or digits, the first not a digit, \
     as in ./dirdat/aa."
)]
pub struct BadTrailName(String);

impl TrailName {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn folder(&self) -> &Path {
        files::folder_of(Path::new(&self.0))
    }

    pub fn prefix(&self) -> &str {
        &self.0[self.0.len() - PREFIX_CHARS..]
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

    /// The trail that the file at `path` belongs to, and its number there.
    pub fn of_file(path: &Path) -> Option<(Self, Seqno)> {
        let text = path.to_str()?;
        let (name, digits) = text.split_at_checked(text.len().checked_sub(SEQNO_DIGITS)?)?;
        Some((name.parse().ok()?, parse_seqno(digits)?))
    }

    /// The numbers of the files that exist, oldest first.
    pub fn seqnos(&self) -> Result<Vec<Seqno>, FileError> {
        Ok(Self::list(self.folder())?.remove(self.prefix()).unwrap_or_default())
    }

    /// The numbers of the trail files in `folder`, oldest first, by the two characters before them.
    pub fn list(folder: &Path) -> Result<BTreeMap<String, Vec<Seqno>>, FileError> {
        let entries = files::if_present(fs::read_dir(folder).on_file("list", folder))?;
        let mut trails = BTreeMap::<_, Vec<_>>::new();

        for entry in entries.into_iter().flatten() {
            let file_name = entry.on_file("list", folder)?.file_name();

            if let Some((Self(prefix), seqno)) = Self::of_file(Path::new(&file_name)) {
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
    type Error = BadTrailName;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl fmt::Display for TrailName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
