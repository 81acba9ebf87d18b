//! The client's groups in `my.cnf` and its kin.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use super::address::AddressError;

const SYSTEM_FILES: [&str; 2] = ["/etc/my.cnf", "/etc/mysql/my.cnf"];
const GROUPS: [&str; 4] = ["client", "client-server", "client-mariadb", "opengg"];
const INCLUDE_DEPTH_MAX: usize = 10;

type Settings = Vec<(String, String)>;

/// The settings in `only`, or else in the usual files. A later one overrides an earlier one.
pub fn read(only: Option<&Path>) -> Result<Settings, AddressError> {
    let mut settings = Vec::new();

    if let Some(path) = only {
        fs::File::open(path).map_err(|cause| unusable(path, cause))?;
        read_file(path, 0, &mut settings)?;
    } else {
        let own = env::home_dir().map(|home| home.join(".my.cnf"));
        for path in SYSTEM_FILES.into_iter().map(PathBuf::from).chain(own) {
            read_file(&path, 0, &mut settings)?;
        }
    }
    Ok(settings)
}

fn unusable(path: &Path, cause: impl ToString) -> AddressError {
    AddressError::OptionFile { path: path.display().to_string(), cause: cause.to_string() }
}

/// A file that cannot be read counts as empty, as it does for the `mysql` client.
fn read_file(path: &Path, depth: usize, settings: &mut Settings) -> Result<(), AddressError> {
    let Ok(bytes) = fs::read(path) else { return Ok(()) };

    if depth > INCLUDE_DEPTH_MAX {
        return Err(unusable(path, "it includes itself"));
    }
    if fs::metadata(path).is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o002 != 0) {
        return Err(unusable(path, "anyone can write it. Run chmod o-w on it"));
    }
    let mut applies = false;

    for line in String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').lines() {
        let line = line.trim();

        if let Some(folder) = line.strip_prefix("!includedir") {
            for file in files_in(folder.trim()).unwrap_or_default() {
                read_file(&file, depth + 1, settings)?;
            }
        } else if let Some(file) = line.strip_prefix("!include") {
            read_file(Path::new(file.trim()), depth + 1, settings)?;
        } else if let Some((group, _)) = line.strip_prefix('[').and_then(|it| it.split_once(']')) {
            applies = GROUPS.iter().any(|known| known.eq_ignore_ascii_case(group.trim()));
        } else if applies && !line.is_empty() && !line.starts_with(['#', ';']) {
            settings.extend(setting(line));
        }
    }
    Ok(())
}

fn files_in(folder: &str) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::from_iter(fs::read_dir(folder)?.flatten().map(|entry| entry.path()));
    files.retain(|file| file.extension().is_some_and(|extension| extension == "cnf"));
    files.sort();
    Ok(files)
}

fn setting(line: &str) -> Option<(String, String)> {
    let line = without_comment(line).trim_end();
    let line = line.strip_prefix("loose-").unwrap_or(line);

    let (option, value) = match (line.split_once('='), line.strip_prefix("skip-")) {
        (Some((option, value)), _) => (option.trim(), unescaped(value.trim())),
        (None, Some(option)) => (option, "0".to_owned()),
        // On its own it asks for a prompt.
        (None, None) if line == "password" => return None,
        (None, None) => (line, "1".to_owned()),
    };
    Some((option.to_owned(), value))
}

fn without_comment(line: &str) -> &str {
    let (mut quote, mut escaped) = (None, false);

    for (at, c) in line.char_indices() {
        match (c, quote) {
            ('#', None) => return &line[..at],
            ('"' | '\'', None) if !escaped => quote = Some(c),
            (_, Some(open)) if c == open && !escaped => quote = None,
            _ => {}
        }
        escaped = quote.is_some() && c == '\\' && !escaped;
    }
    line
}

fn unescaped(value: &str) -> String {
    let inside = |quote| value.strip_prefix(quote)?.strip_suffix(quote);
    let mut chars = inside('"').or_else(|| inside('\'')).unwrap_or(value).chars();
    let mut text = String::new();

    while let Some(c) = chars.next() {
        match (c, if c == '\\' { chars.next() } else { None }) {
            (_, None) => text.push(c),
            (_, Some('n')) => text.push('\n'),
            (_, Some('r')) => text.push('\r'),
            (_, Some('t')) => text.push('\t'),
            (_, Some('b')) => text.push('\u{8}'),
            (_, Some('s')) => text.push(' '),
            (_, Some(plain @ ('\\' | '"' | '\''))) => text.push(plain),
            (_, Some(other)) => text.extend([c, other]),
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_clients_groups_count() {
        let folder = tempfile::tempdir().unwrap();
        let (first, second) = (folder.path().join("my.cnf"), folder.path().join("more.cnf"));
        let text = "\u{feff}[Client]\r\npassword = \"a#b\\\\\" # c\r\nskip-ssl\n[mysqld]\nport=1\n";
        fs::write(&first, format!("{text}!include {}", second.display())).unwrap();
        fs::write(&second, "[opengg]\nuser=ogg").unwrap();

        let expected = [("password", "a#b\\"), ("ssl", "0"), ("user", "ogg")];
        assert_eq!(read(Some(&first)).unwrap(), expected.map(|(a, b)| (a.into(), b.into())));
    }
}
