//! START, STOP and INFO CONSOLE, and its users. The port is a line of `mgr.prm`, so that it opens
//! again with Manager.

use ogg_core::files;
use ogg_core::home::Home;
use ogg_params::Cursor;

use super::manager;
use crate::error::{Error, Result};
use crate::home_lock::HomeLock;
use crate::link::{self, ManagerRequest};
use crate::{ConsoleReply, ConsoleRequest, Effect, Outcome, console_users};

const DEFAULT_PORT: u16 = 9011;

pub fn carry_out(home: &Home, request: ConsoleRequest) -> Result<ConsoleReply> {
    match request {
        ConsoleRequest::Start { port } => start(home, port),
        ConsoleRequest::Stop => stop(home).map(ConsoleReply::Stopped),
        ConsoleRequest::Info => {
            Ok(ConsoleReply::Info { link: ask(home, false)?, users: console_users::list(home)? })
        }
        ConsoleRequest::AddUser { name, role } => console_users::add(home, &name, role)
            .map(|(user, token)| ConsoleReply::UserAdded { user, token }),
        ConsoleRequest::DeleteUser(name) => {
            console_users::delete(home, &name).map(|()| ConsoleReply::UserDeleted(name))
        }
    }
}

fn start(home: &Home, port: Option<u16>) -> Result<ConsoleReply> {
    manager::start(home)?;
    let token = console_users::owners_token(home)?;
    let _lock = HomeLock::take(home)?;
    let (path, before) = (home.manager_parameters(), read(home)?);

    if port.is_none()
        && path.exists()
        && let Some(link) = ask(home, true)?
    {
        return Ok(ConsoleReply::Started { link, token });
    }
    let mut content = without_port(&before);

    if !content.is_empty() && !content.ends_with(b"\n") {
        content.push(b'\n');
    }
    content.extend(format!("HTTPPORT {}\n", port.unwrap_or(DEFAULT_PORT)).bytes());
    files::replace_behind_links(&path, &content)?;

    match ask(home, true).and_then(|link| link.ok_or(Error::ConsolePortElsewhere)) {
        Ok(link) => Ok(ConsoleReply::Started { link, token }),
        Err(error) => {
            files::replace_behind_links(&path, &before)?;
            _ = ask(home, true);
            Err(error)
        }
    }
}

fn stop(home: &Home) -> Result<Effect> {
    let _lock = HomeLock::take(home)?;
    let before = read(home)?;
    let content = without_port(&before);

    if content == before && ask(home, false)?.is_none() {
        return Ok(Effect::Unchanged);
    }
    files::replace_behind_links(&home.manager_parameters(), &content)?;
    ask(home, true)?.map_or(Ok(Effect::Changed), |_| Err(Error::ConsolePortElsewhere))
}

/// The console's link, if it is open.
fn ask(home: &Home, reload: bool) -> Result<Option<String>> {
    match link::ask(home, &ManagerRequest::Console { reload }) {
        Ok(Outcome::Ok(link)) => Ok(link),
        Ok(Outcome::Error(cause)) => Err(Error::Step(cause)),
        Err(Error::ManagerDown) => Ok(None),
        Err(error) => Err(error),
    }
}

fn read(home: &Home) -> Result<Vec<u8>> {
    Ok(files::read(&home.manager_parameters())?.unwrap_or_default())
}

fn without_port(content: &[u8]) -> Vec<u8> {
    let sets_port = |line: &[u8]| Cursor::new(&String::from_utf8_lossy(line)).accept("HTTPPORT");
    let lines = content.split_inclusive(|&byte| byte == b'\n');

    lines.filter(|line| !sets_port(line)).flatten().copied().collect()
}
