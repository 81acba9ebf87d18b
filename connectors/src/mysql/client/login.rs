//! From a bare socket to a session that is ready for queries: greeting, TLS and authentication.

use std::io::ErrorKind;

use bytes::{BufMut, BytesMut};
use ring::digest::{self, Algorithm};

use super::address::Address;
use super::wire::{Fields, Wire, put_counted};
use super::{ERROR, OK};
use crate::mysql::error::{MyError, MyResult, ServerError, code};
use crate::net::{Link, SslMode, tls};

/// An update counts the rows that it finds, whether or not they change.
const FOUND_ROWS: u32 = 1 << 1;
const LONG_FLAGS: u32 = 1 << 2;
const WITH_DATABASE: u32 = 1 << 3;
const PROTOCOL_41: u32 = 1 << 9;
const TLS: u32 = 1 << 11;
const TRANSACTIONS: u32 = 1 << 13;
const SECURE_CONNECTION: u32 = 1 << 15;
const MANY_STATEMENTS: u32 = 1 << 16;
const MANY_RESULTS: u32 = 1 << 17;
const MANY_PREPARED_RESULTS: u32 = 1 << 18;
const PLUGINS: u32 = 1 << 19;
const COUNTED_PROOF: u32 = 1 << 21;
const CAPABILITIES: u32 = FOUND_ROWS
    | LONG_FLAGS
    | WITH_DATABASE
    | PROTOCOL_41
    | TRANSACTIONS
    | SECURE_CONNECTION
    | MANY_STATEMENTS
    | MANY_RESULTS
    | MANY_PREPARED_RESULTS
    | PLUGINS
    | COUNTED_PROOF;

/// Set by servers that lack MariaDB's further capabilities.
const PLAIN_MYSQL: u32 = 1;
/// One of those: a statement can be run for many rows of values at once.
const BULK: u32 = 1 << 2;

const PACKET_BYTES_MAX: u32 = 1 << 30;
const UTF8MB4: u8 = 45;
const NONCE_BYTES: usize = 20;

const MORE: u8 = 0x01;
const SWITCH_PLUGIN: u8 = 0xFE;
const PROOF_WAS_CACHED: u8 = 3;
const WANTS_PASSWORD: u8 = 4;

const NATIVE: &str = "mysql_native_password";
const CACHING_SHA2: &str = "caching_sha2_password";

struct Greeting {
    capabilities: u32,
    further_capabilities: u32,
    nonce: Vec<u8>,
    plugin: &'static str,
}

/// Gives the session, and whether its server takes statements in bulk.
pub fn log_in(address: &Address) -> MyResult<(Wire, bool)> {
    attempt(address).map_err(|error| match error {
        MyError::Lost(cause) => MyError::Unreachable { place: address.place(), cause },
        MyError::Server(refusal) => MyError::LoginRefused {
            place: address.place(),
            user: address.user.clone(),
            remedy: remedy(&refusal),
            refusal,
        },
        other => other,
    })
}

fn remedy(refusal: &ServerError) -> &'static str {
    match refusal.code {
        code::NO_SUCH_DATABASE => "Check the database's name, or create it.",
        code::NO_DATABASE_RIGHT => "Check the database's name, and the user's grants on it.",
        code::NEEDS_TLS => "Add ssl-mode=REQUIRED to the address.",
        code::ACCESS_DENIED => {
            "Check the user, and give its password with PASSWORD or USERIDALIAS, or in .my.cnf."
        }
        _ => "Check the user's account, and the server's log.",
    }
}

fn attempt(address: &Address) -> MyResult<(Wire, bool)> {
    let tls_failed =
        |cause: &dyn ToString| MyError::Tls { place: address.place(), cause: cause.to_string() };
    let mut wire = Wire::over(match &address.socket {
        Some(path) => Link::to_file(path)?,
        None => Link::to_host(&address.host, address.port, address.connect_timeout)?,
    });
    wire.set_timeout(Some(address.connect_timeout))?;

    let packet = wire.receive()?;
    let greeting = Greeting::parse(wire.body(packet))?;
    let further = greeting.further_capabilities & BULK;

    let try_tls = address.tls.mode != SslMode::Disable && address.socket.is_none();
    let tls_flag = if try_tls { greeting.capabilities & TLS } else { 0 };
    let put_head = |output: &mut BytesMut| {
        output.put_u32_le(CAPABILITIES | tls_flag | greeting.capabilities & PLAIN_MYSQL);
        output.put_u32_le(PACKET_BYTES_MAX);
        output.put_u8(UTF8MB4);
        output.put_bytes(0, 19);
        output.put_u32_le(further);
    };

    if tls_flag != 0 {
        let session = tls::session(&address.host, &address.tls).map_err(|it| tls_failed(&it))?;
        wire.answer(put_head);
        wire.flush()?;
        wire = wire.encrypt(session).map_err(|cause| match cause.kind() {
            ErrorKind::InvalidData => tls_failed(&cause),
            _ => cause.into(),
        })?;
    } else if try_tls && address.tls.mode >= SslMode::Require {
        return Err(tls_failed(&"the server does not offer it"));
    }

    let first_proof = proof(address, greeting.plugin, &greeting.nonce)?;
    wire.answer(|output| {
        put_head(output);
        put_text(output, &address.user);
        put_counted(output, &first_proof);
        put_text(output, &address.database);
        put_text(output, greeting.plugin);
    });
    authenticate(&mut wire, address)?;

    wire.set_timeout(None)?;
    Ok((wire, further != 0))
}

fn authenticate(wire: &mut Wire, address: &Address) -> MyResult<()> {
    loop {
        wire.flush()?;
        let packet = wire.receive()?;

        match wire.body(packet) {
            [OK, ..] => return Ok(()),
            body @ [ERROR, ..] => return Err(ServerError::parse(body).into()),
            [SWITCH_PLUGIN, rest @ ..] => {
                let mut fields = Fields(rest);
                let proof = proof(address, fields.text()?, fields.0)?;
                wire.answer(|output| output.put_slice(&proof));
            }
            [MORE, PROOF_WAS_CACHED] => {}
            [MORE, WANTS_PASSWORD] if wire.tls().is_some() || address.socket.is_some() => {
                wire.answer(|output| put_text(output, address.password.reveal()));
            }
            [MORE, WANTS_PASSWORD] => {
                let cause = "it wants the password itself, which is never sent unencrypted. \
                             Turn TLS on, or connect through its socket.";
                return Err(cannot_log_in(address, cause.to_owned()));
            }
            _ => return Err(MyError::Protocol("an unknown step of a login")),
        }
    }
}

/// What shows a plugin that we know the password.
fn proof(address: &Address, plugin: &str, nonce: &[u8]) -> MyResult<Vec<u8>> {
    let password = address.password.reveal().as_bytes();
    let nonce = nonce.get(..NONCE_BYTES).unwrap_or(nonce);
    let hash = |algorithm: &'static Algorithm, parts: &[&[u8]]| {
        digest::digest(algorithm, &parts.concat()).as_ref().to_vec()
    };
    let masked = |algorithm, nonce_first| {
        let once = hash(algorithm, &[password]);
        let twice = hash(algorithm, &[&once]);
        let parts: [&[u8]; 2] = if nonce_first { [nonce, &twice] } else { [&twice, nonce] };
        once.iter().zip(hash(algorithm, &parts)).map(|(byte, mask)| byte ^ mask).collect()
    };

    match plugin {
        NATIVE | CACHING_SHA2 | "auth_socket" if password.is_empty() => Ok(Vec::new()),
        NATIVE => Ok(masked(&digest::SHA1_FOR_LEGACY_USE_ONLY, true)),
        CACHING_SHA2 => Ok(masked(&digest::SHA256, false)),
        // Hosted services take their tokens this way. Only a verified server is given one.
        "mysql_clear_password" if address.tls.mode >= SslMode::VerifyCa => {
            Ok([password, &[0]].concat())
        }
        _ => Err(cannot_log_in(
            address,
            format!(
                "it asks for {}. Give the user {NATIVE} or {CACHING_SHA2}. \
                 mysql_clear_password works with ssl-mode=VERIFY_CA or VERIFY_IDENTITY.",
                plugin.escape_debug()
            ),
        )),
    }
}

fn cannot_log_in(address: &Address, cause: String) -> MyError {
    MyError::Authentication { place: address.place(), cause }
}

fn put_text(output: &mut BytesMut, text: &str) {
    output.put_slice(text.as_bytes());
    output.put_u8(0);
}

impl Greeting {
    fn parse(body: &[u8]) -> MyResult<Self> {
        let mut fields = Fields(body);

        match fields.u8()? {
            10 => {}
            ERROR => return Err(ServerError::parse(body).into()),
            _ => return Err(MyError::Protocol("an unknown greeting")),
        }
        let (_version, _connection) = (fields.text()?, fields.u32()?);
        let mut nonce = fields.bytes(9)?[..8].to_vec();
        let (low, _charset_and_status, high) = (fields.u16()?, fields.bytes(3)?, fields.u16()?);
        let (nonce_bytes, _reserved, further) = (fields.u8()?, fields.bytes(6)?, fields.u32()?);
        nonce.extend(fields.bytes(usize::from(nonce_bytes).saturating_sub(8).max(13))?);

        let capabilities = u32::from(high) << 16 | u32::from(low);
        Ok(Self {
            capabilities,
            further_capabilities: if capabilities & PLAIN_MYSQL == 0 { further } else { 0 },
            nonce,
            // The server asks again if the user has another one.
            plugin: if fields.text()? == CACHING_SHA2 { CACHING_SHA2 } else { NATIVE },
        })
    }
}
