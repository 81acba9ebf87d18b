//! Adding, altering and deleting groups.

use ogg_core::names::{Group, GroupKind};
use ogg_core::position::{BinlogPosition, Csn, Rba};
use ogg_core::trail::TrailName;
use ogg_manager::{
    AddExtract, AddPump, AddReplicat, AddTask, Alter, Begin, CheckpointChoice, GroupSettings,
    Request,
};
use ogg_params::Cursor;

use super::clauses::{Refusals, forced, groups, once, option, seqno, table, trail};
use super::{Action, Command, Parsed, Plan, Question, Section};

pub const SECTION: Section = Section {
    title: "Defining groups",
    commands: &[
        Command {
            name: "ADD EXTRACT",
            aliases: &[],
            syntax: "name, {TRANLOG | EXTTRAILSOURCE trail | SOURCEISTABLE}\n\
                     [, BEGIN {NOW | time} | LSN lsn | CSN csn | EXTSEQNO n, EXTRBA n]\n\
                     [, LOGNUM n, LOGPOS n | GTIDSET 'set']\n\
                     [, PARAMS file] [, REPORT file] [, DESC 'text']",
            about: "Adds a group that captures a database's log into trails. BEGIN NOW is the \
                    source's position as this command runs, not when the group first starts. A time \
                    is yyyy-mm-dd [hh:mi[:ss]] in the host's zone. LOGNUM and LOGPOS are a binlog's \
                    number and offset; GTIDSET, or GTID, begins after the transactions that it \
                    names. A position that the source no longer keeps is \
                    refused. With EXTTRAILSOURCE the group is a pump, which reads a \
                    trail, from its first file unless told otherwise. With SOURCEISTABLE it is a task \
                    that loads whole tables.",
            example: "ADD EXTRACT ext1, TRANLOG, BEGIN NOW",
            action: Action::Parse(add_extract),
        },
        Command {
            name: "ADD REPLICAT",
            aliases: &[],
            syntax: "name, {EXTTRAIL trail | EXTFILE file | SPECIALRUN} [, CHECKPOINTTABLE table]\n\
                     [, BEGIN {NOW | time} | EXTSEQNO n, EXTRBA n]\n\
                     [, PARAMS file] [, REPORT file] [, DESC 'text']",
            about: "Adds a group that applies a trail to a database. It begins at the trail's first \
                    file unless told otherwise. Without CHECKPOINTTABLE it takes that of GLOBALS, or \
                    else creates a default one. With SPECIALRUN it is a task that applies a load and stops.",
            example: "ADD REPLICAT rep1, EXTTRAIL ./dirdat/aa, CHECKPOINTTABLE ggadmin.ckpt",
            action: Action::Parse(add_replicat),
        },
        Command {
            name: "ALTER",
            aliases: &[],
            syntax: "[EXTRACT | REPLICAT] group\n\
                     [, BEGIN {NOW | time} | LSN lsn | CSN csn | EXTSEQNO n, EXTRBA n]\n\
                     [, LOGNUM n, LOGPOS n | GTIDSET 'set']\n\
                     [, ETROLLOVER] [, {EXTTRAIL | EXTTRAILSOURCE} trail]\n\
                     [, PARAMS file] [, REPORT file] [, DESC 'text']",
            about: "Moves a stopped group to another position, or changes its settings. A Replicat \
                    that is moved back still skips what it has applied, unless it is started with \
                    NOFILTERDUPTRANSACTIONS. ETROLLOVER, or ROLLOVER, makes an Extract begin a new \
                    trail file when it starts; readers follow by themselves.",
            example: "ALTER REPLICAT rep1, EXTSEQNO 4, EXTRBA 0",
            action: Action::Parse(alter),
        },
        Command {
            name: "DELETE",
            aliases: &[],
            syntax: "[EXTRACT | REPLICAT | ER] group [!]",
            about: "Deletes stopped groups with their checkpoints. Parameter files and trail files \
                    stay. A wildcard asks first, and in a script needs the !.",
            example: "DELETE REPLICAT rep1",
            action: Action::Parse(delete),
        },
        Command {
            name: "CLEANUP",
            aliases: &[],
            syntax: "[EXTRACT | REPLICAT | ER] group [, SAVE n]",
            about: "Trims the run history that INFO DETAIL shows. SAVE keeps the last n runs.",
            example: "CLEANUP EXTRACT ext1, SAVE 5",
            action: Action::Parse(cleanup),
        },
    ],
};

const COMMON: [&str; 13] = [
    "BEGIN", "EOF", "LSN", "CSN", "EXTSEQNO", "EXTRBA", "LOGNUM", "LOGPOS", "GTIDSET", "GTID",
    "PARAMS", "REPORT", "DESC",
];

const REFUSALS: Refusals = &[
    (&["EXTFILESOURCE"], "a load is not pumped. Have its task write an RMTFILE."),
    (&["INTEGRATED", "THREADS", "THREAD"], "it is for Oracle. Leave it out."),
    (&["SCN"], "it is Oracle's kind of position. Give an LSN or a CSN."),
    (
        &["PARALLEL", "COORDINATED", "MAXTHREADS"],
        "every Replicat applies in batches, in commit order. Leave it out.",
    ),
];

/// The options of ADD and ALTER.
#[derive(Default)]
struct Options {
    reads_log: bool,
    is_task: bool,
    begin: Option<Begin>,
    roll_over: bool,
    trail: Option<TrailName>,
    source_trail: Option<TrailName>,
    checkpoint: Option<CheckpointChoice>,
    settings: GroupSettings,
}

impl Options {
    fn read(cursor: &mut Cursor, own: &[&'static str]) -> Parsed<Self> {
        let allowed = [own, &COMMON].concat();
        let mut all = Self::default();
        let (mut file, mut rba) = (None, None);
        let (mut log_number, mut log_offset) = (None, None);

        while let Some(option) = option(cursor, &allowed, REFUSALS)? {
            match option {
                "TRANLOG" | "VAM" => all.reads_log = true,
                "SOURCEISTABLE" | "SPECIALRUN" => all.is_task = true,
                "EXTFILE" => {
                    let file = TrailName::of_load(&cursor.value("a file", &allowed)?);
                    let file = file.map_err(|error| cursor.error(error))?;
                    once(cursor, &mut all.trail, file, "The trail")?;
                }
                "ETROLLOVER" | "ROLLOVER" => all.roll_over = true,
                "EXTTRAIL" => {
                    let trail = trail(cursor, &allowed)?;
                    once(cursor, &mut all.trail, trail, option)?;
                }
                "EXTTRAILSOURCE" => {
                    let trail = trail(cursor, &allowed)?;
                    once(cursor, &mut all.source_trail, trail, option)?;
                }
                "CHECKPOINTTABLE" | "NODBCHECKPOINT" => {
                    let choice = checkpoint_choice(option, cursor)?;
                    once(cursor, &mut all.checkpoint, choice, "The checkpoint table")?;
                }
                "EXTSEQNO" => {
                    let seqno = seqno(cursor)?;
                    once(cursor, &mut file, seqno, option)?;
                }
                "EXTRBA" => {
                    let offset = Rba(cursor.number("a byte address")?);
                    once(cursor, &mut rba, offset, option)?;
                }
                "LOGNUM" => {
                    let number = cursor.number("a binlog's number")?;
                    once(cursor, &mut log_number, number, option)?;
                }
                "LOGPOS" => {
                    let offset = cursor.number("an offset in the binlog")?;
                    once(cursor, &mut log_offset, offset, option)?;
                }
                "GTIDSET" | "GTID" => {
                    let set = cursor.value("a GTID set in quotes", &allowed)?;
                    once(cursor, &mut all.begin, Begin::AfterGtids(set), "The position")?;
                }
                "PARAMS" => {
                    all.settings.parameter_file = Some(cursor.value("a file", &allowed)?.into())
                }
                "REPORT" => {
                    all.settings.report_file = Some(cursor.value("a file", &allowed)?.into())
                }
                "DESC" => {
                    all.settings.description = Some(cursor.value("a text in quotes", &allowed)?)
                }
                _ => {
                    let begin = begin(option, cursor)?;
                    once(cursor, &mut all.begin, begin, "The position")?;
                }
            }
        }

        if file.is_some() || rba.is_some() {
            once(cursor, &mut all.begin, Begin::Trail { seqno: file, rba }, "The position")?;
        }
        if log_number.is_some() || log_offset.is_some() {
            let (number, offset) = log_number
                .zip(log_offset)
                .ok_or_else(|| cursor.error("LOGNUM and LOGPOS go together. Give both."))?;
            let position = BinlogPosition::new(number, offset)
                .ok_or_else(|| cursor.error("No binlog has so large a LOGNUM or LOGPOS."))?;
            once(cursor, &mut all.begin, Begin::Csn(Csn::Binlog(position)), "The position")?;
        }
        Ok(all)
    }
}

fn checkpoint_choice(option: &str, cursor: &mut Cursor) -> Parsed<CheckpointChoice> {
    Ok(match option {
        "NODBCHECKPOINT" => CheckpointChoice::FileOnly,
        _ => CheckpointChoice::Table(table(cursor)?),
    })
}

fn begin(option: &str, cursor: &mut Cursor) -> Parsed<Begin> {
    if option == "LSN" || option == "CSN" {
        return cursor.parse("a position such as 16/B374D848").map(Begin::Csn);
    }
    if option == "EOF" || cursor.accept("NOW") {
        return Ok(Begin::Now);
    }

    let mut time = cursor.word("NOW or a time")?.trim_matches(['\'', '"']).to_owned();
    if cursor.rest().starts_with(|c: char| c.is_ascii_digit()) {
        time = format!("{time} {}", cursor.word("a time of day")?);
    }
    time.parse().map(Begin::Time).map_err(|error| cursor.error(error))
}

fn add_extract(cursor: &mut Cursor) -> Parsed {
    let group = cursor.parse("a group name")?;
    let options = Options::read(cursor, &["TRANLOG", "VAM", "EXTTRAILSOURCE", "SOURCEISTABLE"])?;
    if options.is_task {
        return add_task(cursor, Group { kind: GroupKind::Extract, name: group }, options);
    }
    let Options { reads_log, source_trail, begin, settings, .. } = options;

    if let Some(trail) = source_trail {
        return match reads_log {
            true => Err(cursor.error("An Extract has one source. Give TRANLOG or EXTTRAILSOURCE.")),
            false => Ok(Request::AddPump(AddPump { group, trail, begin, settings }).into()),
        };
    }
    match begin {
        _ if !reads_log => {
            Err(cursor.error("An Extract needs a source. Add TRANLOG or EXTTRAILSOURCE."))
        }
        None => Err(cursor.error("An Extract needs a position to begin at. Add BEGIN NOW.")),
        Some(begin) => Ok(Request::AddExtract(AddExtract { group, begin, settings }).into()),
    }
}

fn add_replicat(cursor: &mut Cursor) -> Parsed {
    let group = cursor.parse("a group name")?;
    let options = Options::read(
        cursor,
        &["EXTTRAIL", "EXTFILE", "SPECIALRUN", "CHECKPOINTTABLE", "NODBCHECKPOINT"],
    )?;
    if options.is_task {
        return add_task(cursor, Group { kind: GroupKind::Replicat, name: group }, options);
    }
    let Options { trail, begin, checkpoint, settings, .. } = options;

    let trail = trail.ok_or_else(|| cursor.error("A Replicat needs a trail. Add EXTTRAIL."))?;
    let checkpoint = checkpoint.unwrap_or_default();
    Ok(Request::AddReplicat(AddReplicat { group, trail, begin, checkpoint, settings }).into())
}

/// NODBCHECKPOINT is passed over, as GoldenGate's tasks keep no checkpoints to begin with.
fn add_task(cursor: &Cursor, group: Group, options: Options) -> Parsed {
    let Options { reads_log, source_trail, begin, trail: file, checkpoint, settings, .. } = options;

    if reads_log || source_trail.is_some() || begin.is_some() {
        return Err(
            cursor.error("A task reads a whole load. Give it no other source, and no position.")
        );
    }
    let checkpoint_table = match checkpoint {
        Some(CheckpointChoice::Table(table)) => Some(table),
        _ => None,
    };
    Ok(Request::AddTask(AddTask { group, file, checkpoint_table, settings }).into())
}

fn alter(cursor: &mut Cursor) -> Parsed {
    const OWN: [&str; 6] =
        ["ETROLLOVER", "ROLLOVER", "EXTTRAIL", "EXTTRAILSOURCE", "TRANLOG", "VAM"];

    let groups = groups(cursor, &[&OWN[..], &COMMON].concat())?;
    if cursor.is_done() {
        return Err(cursor.expected("what to change"));
    }
    if cursor.accept("CHECKPOINTTABLE") {
        return Err(cursor.error(
            "A Replicat keeps its checkpoint table. To change it, see that the group is STOPPED \
             and not ABENDED, delete it, and add it again with the EXTSEQNO and EXTRBA that INFO \
             showed.",
        ));
    }

    let Options { begin, roll_over, trail, source_trail, settings, .. } =
        Options::read(cursor, &OWN)?;
    Ok(Request::Alter(Alter { groups, begin, roll_over, trail, source_trail, settings }).into())
}

fn delete(cursor: &mut Cursor) -> Parsed {
    let force = forced(cursor);
    let groups = groups(cursor, &[])?;

    let question = (!force && groups.pattern.contains(['*', '?'])).then(|| Question {
        text: format!(
            "Are you sure you want to delete all {} that match {}",
            groups.kind.map_or("groups".to_owned(), |kind| format!("{kind} groups")),
            groups.pattern
        ),
        yes_unattended: false,
    });
    Ok(Plan::from(Request::Delete(groups)).asking(question))
}

fn cleanup(cursor: &mut Cursor) -> Parsed {
    let groups = groups(cursor, &["SAVE"])?;
    let save = cursor.option(&["SAVE"])?.map(|_| cursor.number("a number of runs")).transpose()?;

    Ok(Request::Cleanup { groups, save }.into())
}
