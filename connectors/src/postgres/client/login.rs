//! From a bare socket to a session that is ready for queries: TLS, start-up and authentication.

use std::io::{self, ErrorKind};

use ogg_core::login::Secret;
use ogg_core::names::quoted_if_needed;
use postgres_protocol::authentication::{md5_hash, sasl};
use postgres_protocol::message::frontend;

use super::address::{Address, ChannelBinding};
use super::wire::{Fields, Wire};
use super::{Purpose, tls};
use crate::net::{self, SslMode};
use crate::postgres::error::{PgError, PgResult, ServerError, sqlstate};

const LOGGED_IN: u32 = 0;
const WANTS_PLAIN_PASSWORD: u32 = 3;
const WANTS_MD5_PASSWORD: u32 = 5;
const WANTS_SASL: u32 = 10;
const SASL_CONTINUES: u32 = 11;
const SASL_ENDS: u32 = 12;

pub fn log_in(address: &Address, purpose: Purpose) -> PgResult<Wire> {
    let try_tls = address.tls.mode != SslMode::Disable && address.unix_socket().is_none();
    let mut used_tls = false;

    match attempt(address, purpose, try_tls, &mut used_tls) {
        // As libpq does: `prefer` settles for plain text where TLS, or a rule against it, is in the way.
        Err(error)
            if used_tls
                && address.tls.mode == SslMode::Prefer
                && (matches!(error, PgError::Tls { .. }) || error.is(sqlstate::NOT_AUTHORIZED)) =>
        {
            attempt(address, purpose, false, &mut used_tls).map_err(|second| match error {
                PgError::Tls { .. } => second,
                first => first,
            })
        }
        Err(PgError::Lost(cause)) => Err(PgError::Unreachable { place: address.place(), cause }),
        outcome => outcome,
    }
}

fn attempt(
    address: &Address,
    purpose: Purpose,
    try_tls: bool,
    used_tls: &mut bool,
) -> PgResult<Wire> {
    let tls_failed =
        |cause: &dyn ToString| PgError::Tls { place: address.place(), cause: cause.to_string() };
    let mut wire = Wire::connect(address)?;
    wire.set_timeout(Some(address.connect_timeout))?;

    if try_tls && wire.server_offers_tls()? {
        *used_tls = true;
        let session =
            net::tls::session(&address.host, &address.tls).map_err(|cause| tls_failed(&cause))?;
        wire = wire.encrypt(session).map_err(|cause: io::Error| match cause.kind() {
            ErrorKind::InvalidData => tls_failed(&cause),
            _ => cause.into(),
        })?;
    } else if try_tls && address.tls.mode >= SslMode::Require {
        return Err(tls_failed(&"the server does not offer it"));
    }

    let parameters = [
        ("user", Some(address.user.as_str())),
        ("database", Some(&address.database)),
        ("application_name", Some(&address.application_name)),
        ("client_encoding", Some("UTF8")),
        ("options", address.options.as_deref()),
        ("replication", (purpose == Purpose::Replication).then_some("database")),
    ];
    let parameters = parameters.into_iter().filter_map(|(name, value)| Some((name, value?)));
    frontend::startup_message(parameters, &mut wire.output)?;

    let mut login = Login { wire, address, purpose };
    login.authenticate()?;
    while login.next_message()?.0 != b'Z' {}

    login.wire.set_timeout(None)?;
    Ok(login.wire)
}

struct Login<'a> {
    wire: Wire,
    address: &'a Address,
    purpose: Purpose,
}

impl Login<'_> {
    fn authenticate(&mut self) -> PgResult<()> {
        let (request, data) = self.next_request()?;

        if request != WANTS_SASL && self.address.channel_binding == ChannelBinding::Require {
            return Err(
                self.failed("channel_binding is require, but the server does not ask for SCRAM.")
            );
        }
        match (request, data.first_chunk()) {
            (LOGGED_IN, _) => return Ok(()),
            (WANTS_PLAIN_PASSWORD, _) => {
                frontend::password_message(
                    self.password()?.reveal().as_bytes(),
                    &mut self.wire.output,
                )?;
            }
            (WANTS_MD5_PASSWORD, Some(salt)) => {
                let hash = md5_hash(
                    self.address.user.as_bytes(),
                    self.password()?.reveal().as_bytes(),
                    *salt,
                );
                frontend::password_message(hash.as_bytes(), &mut self.wire.output)?;
            }
            (WANTS_SASL, _) => self.scram(&data)?,
            _ => {
                return Err(self.failed(
                    "it asks for a method that OpenGG lacks. Allow scram-sha-256 or cert for this login in pg_hba.conf.",
                ));
            }
        }
        self.expect(LOGGED_IN).map(drop)
    }

    fn scram(&mut self, mechanisms: &[u8]) -> PgResult<()> {
        let wish = self.address.channel_binding;
        let offered =
            mechanisms.split(|&byte| byte == 0).any(|it| it == sasl::SCRAM_SHA_256_PLUS.as_bytes());
        let end_point = self
            .wire
            .tls()
            .filter(|_| wish != ChannelBinding::Disable)
            .and_then(tls::end_point_hash);

        let (mechanism, binding) = match end_point {
            Some(hash) if offered => {
                (sasl::SCRAM_SHA_256_PLUS, sasl::ChannelBinding::tls_server_end_point(hash))
            }
            _ if wish == ChannelBinding::Require => {
                return Err(
                    self.failed("channel_binding is require, but this connection cannot have it.")
                );
            }
            Some(_) => (sasl::SCRAM_SHA_256, sasl::ChannelBinding::unrequested()),
            None => (sasl::SCRAM_SHA_256, sasl::ChannelBinding::unsupported()),
        };
        let impostor =
            |login: &Self| login.failed("the server could not prove that it knows the password.");
        let mut scram = sasl::ScramSha256::new(self.password()?.reveal().as_bytes(), binding);

        frontend::sasl_initial_response(mechanism, scram.message(), &mut self.wire.output)?;
        scram.update(&self.expect(SASL_CONTINUES)?).map_err(|_| impostor(self))?;
        frontend::sasl_response(scram.message(), &mut self.wire.output)?;
        scram.finish(&self.expect(SASL_ENDS)?).map_err(|_| impostor(self))
    }

    fn expect(&mut self, wanted: u32) -> PgResult<Vec<u8>> {
        match self.next_request()? {
            (request, data) if request == wanted => Ok(data),
            _ => Err(PgError::Protocol("a login step out of order")),
        }
    }

    fn next_request(&mut self) -> PgResult<(u32, Vec<u8>)> {
        match self.next_message()? {
            (b'R', mut body) => Ok((body.u32()?, body.0.to_vec())),
            _ => Err(PgError::Protocol("something other than a request to log in")),
        }
    }

    fn next_message(&mut self) -> PgResult<(u8, Fields<'_>)> {
        self.wire.flush()?;
        let message = self.wire.receive()?;

        match message.tag {
            b'E' => Err(self.refused(ServerError::parse(self.wire.body(message)))),
            tag => Ok((tag, Fields(self.wire.body(message)))),
        }
    }

    fn password(&self) -> PgResult<Secret> {
        let Address { user, .. } = self.address;
        self.address
            .password()?
            .ok_or_else(|| PgError::NoPassword { place: self.address.place(), user: user.clone() })
    }

    fn failed(&self, cause: &'static str) -> PgError {
        PgError::Authentication { place: self.address.place(), cause }
    }

    fn refused(&self, refusal: ServerError) -> PgError {
        let role = quoted_if_needed(&self.address.user);
        let remedy = match refusal.sqlstate.as_str() {
            sqlstate::WRONG_PASSWORD => "Check the user name and the password.".to_owned(),
            sqlstate::NOT_AUTHORIZED => {
                "Check the user name, and the server's pg_hba.conf.".to_owned()
            }
            sqlstate::NO_SUCH_DATABASE => {
                "Check the name of the database, or create it.".to_owned()
            }
            sqlstate::NO_PRIVILEGE if self.purpose == Purpose::Replication => format!(
                "Have an administrator run: ALTER ROLE {role} REPLICATION; or, on Amazon RDS, GRANT rds_replication TO {role};"
            ),
            sqlstate::NO_PRIVILEGE => format!(
                "Have an administrator run: GRANT CONNECT ON DATABASE {} TO {role};",
                quoted_if_needed(&self.address.database)
            ),
            _ => String::new(),
        };
        let (place, user) = (self.address.place(), self.address.user.clone());
        PgError::LoginRefused { place, user, refusal: Box::new(refusal), remedy }
    }
}
