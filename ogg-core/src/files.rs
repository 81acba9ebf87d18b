//! File operations that name the file when they fail, and that survive a power cut when they say so.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
#[error("Cannot {action} {}: {source}.{}", path.display(), remedy(source))]
pub struct FileError {
    pub action: &'static str,
    pub path: PathBuf,
    pub source: io::Error,
}

impl FileError {
    pub fn is_not_found(&self) -> bool {
        self.source.kind() == io::ErrorKind::NotFound
    }
}

fn remedy(cause: &io::Error) -> &'static str {
    match cause.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
            " Free some space on that disk, then try again."
        }
        io::ErrorKind::PermissionDenied => " Run OpenGG as the user who owns the home.",
        _ => "",
    }
}

/// Says what was being done to which file.
pub trait OnFile<T> {
    fn on_file(self, action: &'static str, path: &Path) -> Result<T, FileError>;
}

impl<T, E: Into<io::Error>> OnFile<T> for Result<T, E> {
    #[inline]
    fn on_file(self, action: &'static str, path: &Path) -> Result<T, FileError> {
        self.map_err(|cause| FileError { action, path: path.to_owned(), source: cause.into() })
    }
}

/// Turns "no such file" into `None`.
pub fn if_present<T>(result: Result<T, FileError>) -> Result<Option<T>, FileError> {
    match result {
        Err(error) if error.is_not_found() => Ok(None),
        other => other.map(Some),
    }
}

/// `None` if there is no such file.
pub fn read(path: &Path) -> Result<Option<Vec<u8>>, FileError> {
    if_present(fs::read(path).on_file("read", path))
}

/// False if there was no such file.
pub fn remove(path: &Path) -> Result<bool, FileError> {
    if_present(fs::remove_file(path).on_file("remove", path)).map(|removed| removed.is_some())
}

/// Options for a file that may hold row data or secrets: only its owner can read it.
pub fn private() -> OpenOptions {
    let mut options = File::options();
    options.mode(0o600);
    options
}

/// The folder that holds `path`.
pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Makes the creation, renaming or removal of `path` durable.
pub fn sync_folder_of(path: &Path) -> Result<(), FileError> {
    let folder = folder_of(path);
    File::open(folder).and_then(|folder| folder.sync_all()).on_file("sync", folder)
}

/// Replaces `path` so that, whenever the power fails, it has either its old or its new content.
/// Two callers must not replace one path at once.
pub fn replace(path: &Path, content: &[u8]) -> Result<(), FileError> {
    let draft = path.with_added_extension("new");

    private()
        .write(true)
        .create(true)
        .truncate(true)
        .open(&draft)
        .and_then(|mut file| file.write_all(content).and_then(|()| file.sync_data()))
        .on_file("write", &draft)?;

    fs::rename(&draft, path).on_file("replace", path)?;
    sync_folder_of(path)
}

/// For a file of the operator's, which may be a link to where they keep it.
pub fn replace_behind_links(path: &Path, content: &[u8]) -> Result<(), FileError> {
    replace(path.canonicalize().as_deref().unwrap_or(path), content)
}
