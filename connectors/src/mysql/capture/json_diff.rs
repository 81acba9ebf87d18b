//! PARTIAL_JSON: an update that logs its edits of a document in place of the result.
//!
//! Only the containers on an edit's path are taken apart. An edit that does not fit is an error.

use std::borrow::Cow;

use super::error::BinlogResult;
use super::fields::{EventFields, Fields, malformed, utf8};
use super::json::{self, Stored};

const REPLACE: u8 = 0;
const INSERT: u8 = 1;
const REMOVE: u8 = 2;

const DOES_NOT_FIT: &str = "an edit does not fit its JSON document";

enum Node<'a> {
    Stored(Stored<'a>),
    /// An array's keys are empty. An object's are in order of length, then of bytes.
    Open {
        is_object: bool,
        members: Vec<(Cow<'a, [u8]>, Node<'a>)>,
    },
}

enum Leg {
    Key(String),
    Index(usize),
    FromLast(usize),
}

/// Prints `document` as `edits` leave it.
pub fn apply(document: &[u8], edits: &[u8], out: &mut Vec<u8>) -> BinlogResult<()> {
    let (mut root, mut edits) = (Node::Stored(Stored::document(document)), Fields(edits));

    while !edits.is_empty() {
        let (operation, path) = (edits.u8()?, utf8(edits.counted()?)?);
        let value = match operation {
            REPLACE | INSERT => Some(Node::Stored(Stored::document(edits.counted()?))),
            REMOVE => None,
            _ => return malformed("an edit of JSON is of an unknown kind"),
        };
        match parse_path(path) {
            Some(path) => root.edit(&path, operation, value)?,
            None => return malformed("a JSON path is not understood"),
        }
    }
    root.print(out)
}

impl<'a> Node<'a> {
    fn edit(&mut self, path: &[Leg], operation: u8, value: Option<Self>) -> BinlogResult<()> {
        let Some((leg, rest)) = path.split_first() else {
            *self = value.map_or_else(|| malformed(DOES_NOT_FIT), Ok)?;
            return Ok(());
        };
        self.open()?;
        let Self::Open { is_object, members } = self else { return malformed(DOES_NOT_FIT) };
        let count = members.len();

        let (key, place) = match (leg, *is_object) {
            (Leg::Key(key), true) => {
                let wanted = (key.len(), key.as_bytes());
                (wanted.1, members.binary_search_by(|(it, _)| (it.len(), &**it).cmp(&wanted)))
            }
            (&Leg::Index(at), false) => (&[][..], if at < count { Ok(at) } else { Err(count) }),
            (&Leg::FromLast(back), false) if back < count => (&[][..], Ok(count - 1 - back)),
            (Leg::FromLast(_), false) => (&[][..], Err(0)),
            _ => return malformed(DOES_NOT_FIT),
        };
        match (place, rest, value) {
            (Ok(at), [], None) => _ = members.remove(at),
            (Ok(at) | Err(at), [], Some(value))
                if operation == INSERT && (place.is_err() || !*is_object) =>
            {
                members.insert(at, (key.to_vec().into(), value));
            }
            (Ok(at), _, value) => members[at].1.edit(rest, operation, value)?,
            _ => return malformed(DOES_NOT_FIT),
        }
        Ok(())
    }

    fn open(&mut self) -> BinlogResult<()> {
        if let Self::Stored(stored) = self
            && let Some(container) = stored.container()?
        {
            let is_object = container.is_object;
            let member = |index| {
                let key = if is_object { container.key(index)? } else { &[] };
                Ok((key.into(), Self::Stored(container.value(index)?)))
            };
            let members = (0..container.count).map(member).collect::<BinlogResult<_>>()?;
            *self = Self::Open { is_object, members };
        }
        Ok(())
    }

    fn print(&self, out: &mut Vec<u8>) -> BinlogResult<()> {
        match self {
            Self::Stored(stored) => stored.print(out),
            Self::Open { is_object, members } => {
                json::print_members(*is_object, members.len(), out, |index, out| {
                    if *is_object {
                        json::put_key(&members[index].0, out)?;
                    }
                    members[index].1.print(out)
                })
            }
        }
    }
}

/// `$.name."other name"[3][last-1]`
fn parse_path(path: &str) -> Option<Vec<Leg>> {
    let (mut rest, mut legs) = (path.strip_prefix('$')?, Vec::new());

    while !rest.is_empty() && legs.len() <= json::DEPTH_MAX {
        let (leg, after) = if let Some(inside) = rest.strip_prefix('[') {
            let (index, after) = inside.split_once(']')?;

            match index.strip_prefix("last") {
                Some("") => (Leg::FromLast(0), after),
                Some(back) => (Leg::FromLast(back.strip_prefix('-')?.parse().ok()?), after),
                None => (Leg::Index(index.parse().ok()?), after),
            }
        } else {
            parse_key(rest.strip_prefix('.')?)?
        };
        legs.push(leg);
        rest = after;
    }
    rest.is_empty().then_some(legs)
}

fn parse_key(text: &str) -> Option<(Leg, &str)> {
    if text.starts_with('"') {
        let mut strings = serde_json::Deserializer::from_str(text).into_iter();
        return Some((Leg::Key(strings.next()?.ok()?), &text[strings.byte_offset()..]));
    }
    let (key, rest) = text.split_at(text.find(['.', '[']).unwrap_or(text.len()));
    Some((Leg::Key(key.to_owned()), rest))
}
