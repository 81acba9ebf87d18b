//! Files that hold state: one line with the format version and a checksum, then JSON.
//!
//! They are replaced atomically. One that is damaged is an error, never an empty state.

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::files::{self, FileError, OnFile};

const FORMAT: u32 = 1;
const MARK: &str = "OpenGG";

#[derive(Debug, thiserror::Error)]
pub enum StateError {
    #[error(transparent)]
    File(#[from] FileError),
    #[error(
        "{} is damaged: {cause}. Restore it from a backup, or delete what it belongs to and add that again.",
        path.display()
    )]
    Damaged { path: PathBuf, cause: &'static str },
    #[error(
        "{} has format {found}, and this release reads up to format {FORMAT}. Upgrade OpenGG.",
        path.display()
    )]
    TooNew { path: PathBuf, found: u32 },
}

pub fn save<T: Serialize>(path: &Path, state: &T) -> Result<(), FileError> {
    let body = serde_json::to_string(state).on_file("encode", path)? + "\n";
    let checksum = crc32c::crc32c(body.as_bytes());

    files::replace(path, format!("{MARK} {FORMAT} {checksum:08x}\n{body}").as_bytes())
}

/// `None` if there is no such file.
pub fn load<T: DeserializeOwned>(path: &Path) -> Result<Option<T>, StateError> {
    let Some(content) = files::read(path)? else {
        return Ok(None);
    };
    let damaged = |cause| StateError::Damaged { path: path.to_owned(), cause };
    let (format, checksum, body) =
        split(&content).ok_or_else(|| damaged("it does not begin as OpenGG's files do"))?;

    if format > FORMAT {
        return Err(StateError::TooNew { path: path.to_owned(), found: format });
    }
    if crc32c::crc32c(body.as_bytes()) != checksum {
        return Err(damaged("its checksum is wrong"));
    }
    // The parser's message is left out, as it may quote a secret.
    serde_json::from_str(body).map(Some).map_err(|_| damaged("it holds something else"))
}

fn split(content: &[u8]) -> Option<(u32, u32, &str)> {
    let (first_line, body) = str::from_utf8(content).ok()?.split_once('\n')?;
    let (format, checksum) = first_line.strip_prefix(MARK)?.strip_prefix(' ')?.split_once(' ')?;

    Some((format.parse().ok()?, u32::from_str_radix(checksum, 16).ok()?, body))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn any_cut_or_changed_byte_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("state");
        save(&path, &[10, 20]).unwrap();
        assert_eq!(load(&path).unwrap(), Some([10, 20]));
        let whole = fs::read(&path).unwrap();

        for at in 0..whole.len() {
            let mut changed = whole.clone();
            changed[at] ^= 2;

            for content in [&whole[..at], &changed] {
                fs::write(&path, content).unwrap();
                assert!(load::<[u32; 2]>(&path).is_err(), "byte {at}");
            }
        }
    }
}
