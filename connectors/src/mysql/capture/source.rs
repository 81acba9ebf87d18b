//! The connection on which capture asks about what it reads, since a stream takes no queries.

use ogg_core::login::Login;
use ogg_core::names::NameCase;

use super::charset::Charsets;
use super::error::{BinlogError, BinlogResult};
use super::event::Query;
use super::numbering::Numbering;
use super::value::Decoder;
use crate::mysql::client::{Client, Flavor};
use crate::mysql::ddl::Dialect;
use crate::mysql::sql_text::Tokens;

pub struct Source {
    pub login: Login,
    pub client: Client,
    pub decoder: Decoder,
    pub numbering: Numbering,
}

/// A logged statement in UTF-8.
pub struct Text {
    pub sql: String,
    schema: String,
    pub dialect: Dialect,
    /// It may still fail, and is logged again if it does not.
    pub is_tentative: bool,
    lowers_names: bool,
}

impl Text {
    pub fn tokens(&self) -> Tokens<'_> {
        Tokens::new(&self.sql, &self.schema, self.dialect.sql_mode, self.lowers_names)
    }
}

impl Source {
    pub fn connect(login: &Login) -> BinlogResult<Self> {
        let mut client = Client::connect(login)?;
        let decoder = Decoder::new(Charsets::of_server(&mut client, login)?);
        let numbering = Numbering::of(&mut client)?;

        Ok(Self { login: login.clone(), client, decoder, numbering })
    }

    /// Its literals may hold bytes of any kind, which are then lost. Names cannot.
    pub fn text_of(&mut self, query: &Query<'_>) -> BinlogResult<Text> {
        let (session, charsets) = (query.session()?, &mut self.decoder.charsets);
        let mut room = Vec::new();

        let decoded = match session.client_collation.filter(|_| !query.text.is_ascii()) {
            Some(collation) => {
                charsets.decode_sql(charsets.of_collation(collation)?, query.text, &mut room)
            }
            None => Ok(query.text),
        };
        let sql = match decoded {
            Err(BinlogError::NotText(_)) => query.text,
            decoded => decoded?,
        };
        let (sql, flavor) = (String::from_utf8_lossy(sql).into_owned(), self.client.flavor);

        let dialect = Dialect {
            flavor,
            major: self.client.version.0,
            sql_mode: session.sql_mode,
            has_plain_timestamps: session.has_plain_timestamps
                [usize::from(flavor == Flavor::MySql)],
            is_recoded: sql.as_bytes() != query.text,
        };
        Ok(Text {
            sql,
            schema: String::from_utf8_lossy(query.schema).into_owned(),
            dialect,
            is_tentative: session.is_tentative,
            lowers_names: self.client.database.name_case == NameCase::Ignored,
        })
    }
}
