//! The trails that Extracts write.

use ogg_core::checkpoint::TrailKind::{self, Local, Remote};
use ogg_core::names::GroupName;
use ogg_core::position::Seqno;
use ogg_manager::Request;
use ogg_params::Cursor;

use super::clauses::{once, seqno, trail};
use super::{Action, Command, Parsed, Section};

pub const SECTION: Section = Section {
    title: "Trails",
    commands: &[
        Command {
            name: "ADD EXTTRAIL",
            aliases: &[],
            syntax: "trail, EXTRACT group [, MEGABYTES n] [, SEQNO n]",
            about: "Gives an Extract a trail to write. The name is a path that ends in two \
                    characters. Its files are 10 MB unless MEGABYTES, from 1 to 2000, says \
                    otherwise, and are numbered from SEQNO.",
            example: "ADD EXTTRAIL ./dirdat/aa, EXTRACT ext1, MEGABYTES 100",
            action: Action::Parse(|cursor| add(Local, cursor)),
        },
        Command {
            name: "ALTER EXTTRAIL",
            aliases: &[],
            syntax: "trail [, EXTRACT group], MEGABYTES n",
            about: "Changes the size of a trail's files.",
            example: "ALTER EXTTRAIL ./dirdat/aa, EXTRACT ext1, MEGABYTES 500",
            action: Action::Parse(|cursor| alter(Local, cursor)),
        },
        Command {
            name: "INFO EXTTRAIL",
            aliases: &["INFO RMTTRAIL"],
            syntax: "[trail]",
            about: "Shows who writes each trail, local or remote, and how far it has come. The \
                    name may hold * and ?.",
            example: "INFO EXTTRAIL *",
            action: Action::Parse(info),
        },
        Command {
            name: "DELETE EXTTRAIL",
            aliases: &[],
            syntax: "trail [, EXTRACT group]",
            about: "Takes a trail from its Extract. The files stay.",
            example: "DELETE EXTTRAIL ./dirdat/aa",
            action: Action::Parse(|cursor| delete(Local, cursor)),
        },
        Command {
            name: "ADD RMTTRAIL",
            aliases: &[],
            syntax: "trail, EXTRACT group [, MEGABYTES n] [, SEQNO n]",
            about: "Gives an Extract a trail to write on another host, which its parameter file \
                    names with RMTHOST. The path is one in that host's home.",
            example: "ADD RMTTRAIL ./dirdat/rt, EXTRACT pmp1, MEGABYTES 100",
            action: Action::Parse(|cursor| add(Remote, cursor)),
        },
        Command {
            name: "ALTER RMTTRAIL",
            aliases: &[],
            syntax: "trail [, EXTRACT group], MEGABYTES n",
            about: "Changes the size of a remote trail's files.",
            example: "ALTER RMTTRAIL ./dirdat/rt, EXTRACT pmp1, MEGABYTES 500",
            action: Action::Parse(|cursor| alter(Remote, cursor)),
        },
        Command {
            name: "DELETE RMTTRAIL",
            aliases: &[],
            syntax: "trail [, EXTRACT group]",
            about: "Takes a remote trail from its Extract. The files stay on their host.",
            example: "DELETE RMTTRAIL ./dirdat/rt",
            action: Action::Parse(|cursor| delete(Remote, cursor)),
        },
    ],
};

const OPTIONS: [&str; 4] = ["EXTRACT", "EXT", "MEGABYTES", "SEQNO"];

#[derive(Default)]
struct Options {
    extract: Option<GroupName>,
    megabytes: Option<u32>,
    seqno: Option<Seqno>,
}

impl Options {
    fn read(cursor: &mut Cursor, allowed: &[&str]) -> Parsed<Self> {
        let mut all = Self::default();

        while let Some(option) = cursor.option(allowed)? {
            match option {
                "MEGABYTES" => {
                    let megabytes = cursor.number("a number of megabytes")?;
                    once(cursor, &mut all.megabytes, megabytes, option)?;
                }
                "SEQNO" => {
                    let seqno = seqno(cursor)?;
                    once(cursor, &mut all.seqno, seqno, option)?;
                }
                _ => {
                    let extract = cursor.parse("a group name")?;
                    once(cursor, &mut all.extract, extract, option)?;
                }
            }
        }
        Ok(all)
    }
}

fn add(kind: TrailKind, cursor: &mut Cursor) -> Parsed {
    let trail = trail(cursor, &OPTIONS)?;
    let Options { extract, megabytes, seqno } = Options::read(cursor, &OPTIONS)?;
    let extract = extract.ok_or_else(|| cursor.expected("EXTRACT and the group that writes it"))?;

    Ok(Request::AddTrail { kind, trail, extract, megabytes, seqno }.into())
}

fn alter(kind: TrailKind, cursor: &mut Cursor) -> Parsed {
    let trail = trail(cursor, &OPTIONS)?;
    let Options { extract, megabytes, .. } = Options::read(cursor, &OPTIONS[..3])?;
    let megabytes = megabytes.ok_or_else(|| cursor.expected("MEGABYTES"))?;

    Ok(Request::AlterTrail { kind, trail, extract, megabytes }.into())
}

fn info(cursor: &mut Cursor) -> Parsed {
    let pattern = if cursor.is_done() { "*".to_owned() } else { cursor.value("a trail", &[])? };
    Ok(Request::InfoTrails(pattern).into())
}

fn delete(kind: TrailKind, cursor: &mut Cursor) -> Parsed {
    let pattern = cursor.value("a trail", &OPTIONS)?;
    let Options { extract, .. } = Options::read(cursor, &OPTIONS[..2])?;

    Ok(Request::DeleteTrails { kind, pattern, extract }.into())
}
