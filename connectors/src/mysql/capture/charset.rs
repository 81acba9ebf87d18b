//! Text in a column's character set, turned into UTF-8 exactly as the server turns it.
//!
//! The server's tables differ in places from the standards that they are named after. So those of
//! all but the Unicode forms are asked of the server, 256 codes at a time, as they are needed.
//! Some have two codes for one character. Only one of them comes back from UTF-8, so the other stops.

use std::collections::HashMap;

use ogg_core::login::Login;

use super::error::{BinlogError, BinlogResult};
use crate::mysql::client::{Address, Client, Flavor};
use crate::mysql::error::MyResult;

pub const BINARY_COLLATION: u16 = 63;

/// Since 10.10, MariaDB's collations that serve several character sets have their numbers here.
const COLLATIONS: [&str; 2] = [
    "SELECT id, character_set_name, maxlen
     FROM information_schema.collations JOIN information_schema.character_sets
     USING (character_set_name)",
    "SELECT id, character_set_name, maxlen
     FROM information_schema.collation_character_set_applicability
     JOIN information_schema.character_sets USING (character_set_name)",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct CharsetId(usize);

/// What a byte means after those that lead to its page.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Code {
    Char(char),
    /// The server turns this character back into another code.
    Twin(char),
    Page(u32),
    /// No character ends with it, and its page has not been asked for.
    Unknown,
}

#[derive(Debug)]
struct Charset {
    name: String,
    char_bytes_max: usize,
    /// The first is that of first bytes.
    pages: Vec<[Code; 256]>,
}

#[derive(Default)]
pub struct Charsets {
    by_collation: HashMap<u16, CharsetId>,
    all: Vec<Charset>,
    login: Option<Login>,
    merges_twins: bool,
    /// Connected when a page is first needed.
    client: Option<Client>,
}

impl Charsets {
    pub fn of_server(client: &mut Client, login: &Login) -> MyResult<Self> {
        let is_shared = client.flavor == Flavor::MariaDb && client.version >= (10, 10, 0);
        let merges_twins = Address::of(login)?.merges_twin_codes;
        let mut charsets = Self { login: Some(login.clone()), merges_twins, ..Self::default() };

        for row in client.execute(COLLATIONS[usize::from(is_shared)])? {
            charsets.add(row.value(0)?, row.text(1), row.value(2)?);
        }
        Ok(charsets)
    }

    pub fn add(&mut self, collation: u16, name: &str, char_bytes_max: usize) {
        let index = self.all.iter().position(|known| known.name == name).unwrap_or_else(|| {
            self.all.push(Charset { name: name.to_owned(), char_bytes_max, pages: Vec::new() });
            self.all.len() - 1
        });
        self.by_collation.insert(collation, CharsetId(index));
    }

    pub fn of_collation(&self, collation: u16) -> BinlogResult<CharsetId> {
        self.by_collation.get(&collation).copied().ok_or(BinlogError::UnknownCollation(collation))
    }

    pub fn named(&self, name: &str) -> BinlogResult<CharsetId> {
        let index = self.all.iter().position(|known| known.name == name);
        index.map(CharsetId).ok_or_else(|| BinlogError::NotText(name.to_owned()))
    }

    pub fn char_bytes_max(&self, id: CharsetId) -> usize {
        self.all[id.0].char_bytes_max
    }

    /// `text` itself if it is UTF-8 already, or else the contents of `room`.
    #[inline]
    pub fn decode<'a>(
        &mut self,
        id: CharsetId,
        text: &'a [u8],
        room: &'a mut Vec<u8>,
    ) -> BinlogResult<&'a [u8]> {
        self.convert(id, text, room, self.merges_twins)
    }

    /// The same for a statement or a definition, of which only the characters count.
    pub fn decode_sql<'a>(
        &mut self,
        id: CharsetId,
        text: &'a [u8],
        room: &'a mut Vec<u8>,
    ) -> BinlogResult<&'a [u8]> {
        self.convert(id, text, room, true)
    }

    #[inline]
    fn convert<'a>(
        &mut self,
        id: CharsetId,
        text: &'a [u8],
        room: &'a mut Vec<u8>,
        merges_twins: bool,
    ) -> BinlogResult<&'a [u8]> {
        room.clear();

        let decoded = match self.all[id.0].name.as_str() {
            "utf8mb4" | "utf8mb3" | "utf8" | "binary" => {
                (text.is_ascii() || str::from_utf8(text).is_ok()).then_some(text)
            }
            "ucs2" => wide(text, room, |unit| u16::from_be_bytes(unit).into()),
            "utf32" => wide(text, room, u32::from_be_bytes),
            "utf16" => utf16(text, room, u16::from_be_bytes),
            "utf16le" => utf16(text, room, u16::from_le_bytes),
            _ => self.look_up(id, text, room, merges_twins)?.then_some(&room[..]),
        };
        decoded.ok_or_else(|| BinlogError::NotText(self.all[id.0].name.clone()))
    }

    fn look_up(
        &mut self,
        id: CharsetId,
        text: &[u8],
        out: &mut Vec<u8>,
        merges_twins: bool,
    ) -> BinlogResult<bool> {
        let (mut page, mut start) = (0, 0);

        if self.all[id.0].pages.is_empty() {
            self.fetch_page(id, &[])?;
        }
        for (at, &byte) in text.iter().enumerate() {
            let Charset { name, pages, char_bytes_max } = &self.all[id.0];

            page = match pages[page][usize::from(byte)] {
                Code::Twin(_) if !merges_twins => {
                    let code = hex::encode_upper(&text[start..=at]);
                    return Err(BinlogError::TwinCode { charset: name.clone(), code });
                }
                Code::Char(c) | Code::Twin(c) => {
                    put_char(c, out);
                    start = at + 1;
                    0
                }
                Code::Page(next) => next as usize,
                Code::Unknown if at + 1 - start >= *char_bytes_max => return Ok(false),
                Code::Unknown => {
                    let next = self.fetch_page(id, &text[start..=at])?;
                    self.all[id.0].pages[page][usize::from(byte)] = Code::Page(next as u32);
                    next
                }
            };
        }
        Ok(page == 0)
    }

    /// The server answers with `?`, or with NULL, for bytes that are no character.
    #[cold]
    fn fetch_page(&mut self, id: CharsetId, lead: &[u8]) -> BinlogResult<usize> {
        let Charset { name, pages, .. } = &mut self.all[id.0];
        let client = match (&mut self.client, &self.login) {
            (Some(client), _) => client,
            (client, Some(login)) => client.insert(Client::connect(login)?),
            (None, None) => return Err(BinlogError::NotText(name.clone())),
        };
        let lead = hex::encode_upper(lead);
        let conversions = (0..=u8::MAX).map(|byte| {
            let there = format!("CONVERT(CONVERT(x'{lead}{byte:02X}' USING {name}) USING utf8mb4)");
            format!("HEX({there}), HEX(CONVERT({there} USING {name}))")
        });
        let rows = client.execute(&format!("SELECT {}", Vec::from_iter(conversions).join(", ")))?;

        let code = |byte: usize| {
            let [there, back] = [rows.first()?.text(2 * byte), rows.first()?.text(2 * byte + 1)];
            let text = String::from_utf8(hex::decode(there).ok()?).ok()?;
            let is_question_mark = lead.is_empty() && byte == usize::from(b'?');
            let c = text.parse().ok().filter(|&c| c != '?' || is_question_mark)?;

            Some(if back == format!("{lead}{byte:02X}") { Code::Char(c) } else { Code::Twin(c) })
        };
        pages.push(std::array::from_fn(|byte| code(byte).unwrap_or(Code::Unknown)));
        Ok(pages.len() - 1)
    }
}

#[inline]
fn put_char(c: char, out: &mut Vec<u8>) {
    match u8::try_from(c) {
        Ok(ascii @ ..0x80) => out.push(ascii),
        _ => out.extend_from_slice(c.encode_utf8(&mut [0; 4]).as_bytes()),
    }
}

fn wide<'a, const N: usize>(
    text: &[u8],
    out: &'a mut Vec<u8>,
    number: fn([u8; N]) -> u32,
) -> Option<&'a [u8]> {
    let (units, []) = text.as_chunks() else { return None };

    for &unit in units {
        put_char(char::from_u32(number(unit))?, out);
    }
    Some(out)
}

fn utf16<'a>(text: &[u8], out: &'a mut Vec<u8>, number: fn([u8; 2]) -> u16) -> Option<&'a [u8]> {
    let (units, []) = text.as_chunks() else { return None };

    for c in char::decode_utf16(units.iter().copied().map(number)) {
        put_char(c.ok()?, out);
    }
    Some(out)
}
