//! RMTHOST and its options, which hold for the RMTTRAIL statements below it.

use std::num::{NonZeroU16, NonZeroU32};
use std::time::Duration;

use ogg_core::remote::{DEFAULT_MANAGER_PORT, RemoteHost};

use crate::catalogue::usage;
use crate::cursor::Cursor;
use crate::error::SyntaxError;
use crate::file::{Settings, Statement};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

const OPTIONS: &[&str] = &[
    "MGRPORT",
    "COMPRESS",
    "TIMEOUT",
    "ENCRYPT",
    "KEYNAME",
    "COMPRESSTHRESHOLD",
    "TCPBUFSIZE",
    "TCPFLUSHBYTES",
    "STREAMING",
    "NOSTREAMING",
    "PORT",
    "PARAMS",
    "SOCKSPROXY",
    "USER",
    "CPU",
    "PRI",
    "HOMETERM",
    "PROCESSNAME",
];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RemoteParams {
    pub host: RemoteHost,
    pub compress: bool,
    /// How long the host may stay silent when an answer is due.
    pub timeout: Duration,
}

/// Takes `host [, MGRPORT n]`, as GGSCI's commands have it.
pub fn remote_host(cursor: &mut Cursor<'_>) -> Result<RemoteHost, SyntaxError> {
    let name = cursor.word("a host")?.parse().map_err(|error| cursor.error(error).unsupported())?;
    let port = if cursor.accept("MGRPORT") { port(cursor)? } else { DEFAULT_MANAGER_PORT };
    Ok(RemoteHost { name, port })
}

fn port(cursor: &mut Cursor<'_>) -> Result<u16, SyntaxError> {
    Ok(cursor.number::<NonZeroU16>("a port from 1 to 65535")?.get())
}

pub(crate) fn host(
    settings: &mut Settings,
    statement: &mut Statement<'_, '_>,
) -> Result<(), SyntaxError> {
    let host = remote_host(statement.cursor)?;
    settings.group.remote = Some(RemoteParams { host, compress: false, timeout: DEFAULT_TIMEOUT });
    options(settings, statement)
}

pub(crate) fn options(
    settings: &mut Settings,
    statement: &mut Statement<'_, '_>,
) -> Result<(), SyntaxError> {
    let remote = host_above(settings, statement)?;

    while let Some(option) = statement.cursor.option(OPTIONS)? {
        let cursor = &mut *statement.cursor;
        let mut no_effect = None;

        match option {
            "MGRPORT" => remote.host.port = port(cursor)?,
            "COMPRESS" => remote.compress = true,
            "TIMEOUT" => {
                let seconds: NonZeroU32 = cursor.number("a number of seconds above 0")?;
                remote.timeout = Duration::from_secs(seconds.get().into());
            }
            "PORT" | "PARAMS" | "SOCKSPROXY" | "USER" | "CPU" | "PRI" | "HOMETERM"
            | "PROCESSNAME" => {
                cursor.conceal();
                let problem = format!(
                    "RMTHOST {option} is not supported. A pump calls Manager's port directly, with \
                     the token from ADD RMTHOST. Remove it."
                );
                return Err(cursor.error(problem).unsupported());
            }
            "ENCRYPT" | "KEYNAME" => {
                if option == "KEYNAME" || cursor.clone().accept_any(OPTIONS).is_none() {
                    cursor.word(&format!("a name after {option}"))?;
                }
                no_effect = Some("The connection is always encrypted, with TLS.");
            }
            _ => {
                if !option.ends_with("STREAMING") {
                    usage::take("size", cursor)?;
                }
                no_effect = Some("OpenGG sizes its blocks by itself, and always streams them.");
            }
        }
        if let Some(reason) = no_effect {
            statement.ignored(&format!("{} {option}", statement.name), reason);
        }
    }
    Ok(())
}

/// A pump never maps or converts rows, so there is nothing to switch off.
pub(crate) fn pass_through(_: &mut Settings, _: &mut Statement<'_, '_>) -> Result<(), SyntaxError> {
    Ok(())
}

pub(crate) fn host_above<'a>(
    settings: &'a mut Settings,
    statement: &Statement<'_, '_>,
) -> Result<&'a mut RemoteParams, SyntaxError> {
    settings.group.remote.as_mut().ok_or_else(|| {
        statement
            .cursor
            .error(format_args!(
                "{} belongs to the RMTHOST above it, and this one has none. Put a line such as \
             RMTHOST dwhost, MGRPORT 7809 before it.",
                statement.name
            ))
            .unsupported()
    })
}
