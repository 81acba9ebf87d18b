//! Logging in to a database, and setting it up for replication.

use ogg_core::names::GroupName;
use ogg_core::pattern::TablePattern;
use ogg_manager::{AddTrandata, CheckpointTableAction, Request};
use ogg_params::{Cursor, login_clause};

use super::clauses::{Refusals, forced, option, table, tables_or_all};
use super::{Action, Command, Parsed, Question, Section, Step, is_url};

pub const SECTION: Section = Section {
    title: "Databases",
    commands: &[
        Command {
            name: "DBLOGIN",
            aliases: &[],
            syntax: "[SOURCEDB database]\n\
                     [, USERID user [, PASSWORD password] | USERIDALIAS alias [DOMAIN domain]]",
            about: "Logs in to a database, for the other commands of this section. The database is a \
                    URL such as postgres://user@host/name or sqlite:path, name@host:port, an alias \
                    in the credential store, or a service in pg_service.conf. A terminal asks for \
                    the password of a USERID that has none. A login that fails ends the one before.",
            example: "DBLOGIN SOURCEDB postgres://ogg@db1/shop",
            action: Action::ParseSecret(login),
        },
        Command {
            name: "LIST TABLES",
            aliases: &["LIST TABLE"],
            syntax: "[table]",
            about: "Lists the tables that a wildcard matches.",
            example: "LIST TABLES shop.*",
            action: Action::Parse(|cursor| Ok(Request::ListTables(tables_or_all(cursor)?).into())),
        },
        Command {
            name: "ADD TRANDATA",
            aliases: &[],
            syntax: "table [, ALLCOLS] [, COLS (columns)] [, NOKEY]",
            about: "Makes the source log enough to find each changed row on the target. That is the \
                    primary key, else a unique key over NOT NULL columns, else all columns. ALLCOLS \
                    logs the whole old row. COLS adds columns, and with NOKEY they take the key's \
                    place. It never lowers what is logged. A table is schema.table or \
                    database.schema.table, with * and ? as wildcards.",
            example: "ADD TRANDATA shop.*",
            action: Action::Parse(|cursor| add_trandata(table(cursor)?, false, cursor)),
        },
        Command {
            name: "INFO TRANDATA",
            aliases: &[],
            syntax: "table",
            about: "Shows what the source logs for each table.",
            example: "INFO TRANDATA shop.orders",
            action: Action::Parse(|cursor| Ok(Request::InfoTrandata(table(cursor)?).into())),
        },
        Command {
            name: "DELETE TRANDATA",
            aliases: &[],
            syntax: "table",
            about: "Stops logging the changes of tables for OpenGG.",
            example: "DELETE TRANDATA shop.scratch",
            action: Action::Parse(|cursor| Ok(Request::DeleteTrandata(table(cursor)?).into())),
        },
        Command {
            name: "ADD SCHEMATRANDATA",
            aliases: &[],
            syntax: "schema [, ALLCOLS]",
            about: "Does ADD TRANDATA for every table of a schema.",
            example: "ADD SCHEMATRANDATA shop",
            action: Action::Parse(|cursor| add_trandata(schema(cursor)?, true, cursor)),
        },
        Command {
            name: "INFO SCHEMATRANDATA",
            aliases: &[],
            syntax: "schema",
            about: "Does INFO TRANDATA for every table of a schema.",
            example: "INFO SCHEMATRANDATA shop",
            action: Action::Parse(|cursor| Ok(Request::InfoTrandata(schema(cursor)?).into())),
        },
        Command {
            name: "DELETE SCHEMATRANDATA",
            aliases: &[],
            syntax: "schema",
            about: "Does DELETE TRANDATA for every table of a schema.",
            example: "DELETE SCHEMATRANDATA shop",
            action: Action::Parse(|cursor| Ok(Request::DeleteTrandata(schema(cursor)?).into())),
        },
        Command {
            name: "REGISTER EXTRACT",
            aliases: &[],
            syntax: "group",
            about: "Makes the source keep its log for an Extract from now on. It comes before ADD \
                    EXTRACT. On PostgreSQL it creates a replication slot.",
            example: "REGISTER EXTRACT ext1",
            action: Action::Parse(|cursor| Ok(Request::Register(registered(cursor)?).into())),
        },
        Command {
            name: "UNREGISTER EXTRACT",
            aliases: &[],
            syntax: "group",
            about: "Lets the source drop the log that it keeps for an Extract.",
            example: "UNREGISTER EXTRACT ext1",
            action: Action::Parse(|cursor| Ok(Request::Unregister(registered(cursor)?).into())),
        },
        Command {
            name: "ADD CHECKPOINTTABLE",
            aliases: &[],
            syntax: "[table]",
            about: "Creates the table in which Replicats commit their position with their rows. \
                    Without a name it is the CHECKPOINTTABLE of GLOBALS, or else a default.",
            example: "ADD CHECKPOINTTABLE ggadmin.ckpt",
            action: Action::Parse(|cursor| checkpoint_table(CheckpointTableAction::Add, cursor)),
        },
        Command {
            name: "INFO CHECKPOINTTABLE",
            aliases: &[],
            syntax: "[table]",
            about: "Lists the Replicats that have a row in a checkpoint table.",
            example: "INFO CHECKPOINTTABLE ggadmin.ckpt",
            action: Action::Parse(|cursor| checkpoint_table(CheckpointTableAction::Info, cursor)),
        },
        Command {
            name: "CLEANUP CHECKPOINTTABLE",
            aliases: &[],
            syntax: "[table]",
            about: "Removes the rows of this home's deleted Replicats.",
            example: "CLEANUP CHECKPOINTTABLE ggadmin.ckpt",
            action: Action::Parse(|cursor| {
                checkpoint_table(CheckpointTableAction::Cleanup, cursor)
            }),
        },
        Command {
            name: "DELETE CHECKPOINTTABLE",
            aliases: &[],
            syntax: "[table] [!]",
            about: "Drops a checkpoint table that no Replicat uses. With ! it does not ask first, \
                    and the rows of other homes are no obstacle.",
            example: "DELETE CHECKPOINTTABLE ggadmin.ckpt",
            action: Action::Parse(delete_checkpoint_table),
        },
    ],
};

const TRANDATA_REFUSALS: Refusals = &[
    (&["PREPARECSN", "NOPREPARECSN"], "it prepares tables for Oracle Data Pump."),
    (&["LOBSNEVER", "LOBSALWAYS", "LOBSIFCHANGED"], "large values are logged like any other."),
];

const REGISTER_REFUSALS: Refusals = &[
    (&["CONTAINER", "SHARE", "OPTIMIZED"], "it is for Oracle. Log in to the database to capture."),
    (&["SCN"], "a source keeps its log from the moment of REGISTER, and cannot go further back."),
];

fn login(cursor: &mut Cursor) -> Parsed {
    let login = login_clause(cursor)?;

    if let Some(option) = cursor.accept_any(&["SYSDBA", "SQLID", "SESSIONCHARSET"]) {
        return Err(cursor.error(format_args!("{option} cannot be used: it is for other engines.")));
    }

    let bare_user = login.userid.as_ref().is_some_and(|userid| !is_url(userid.reveal()));
    Ok(match bare_user && login.password.is_none() {
        true => Step::RequestWithPassword(Request::DbLogin(login)).into(),
        false => Request::DbLogin(login).into(),
    })
}

/// All the tables of the schema that comes next.
fn schema(cursor: &mut Cursor) -> Parsed<TablePattern> {
    let schema = cursor.word("a schema")?;
    let tables = format!("{}.*", schema.strip_suffix(".*").unwrap_or(schema));

    tables.parse().map_err(|_| cursor.error("Expected a schema, such as shop or database.shop."))
}

fn add_trandata(tables: TablePattern, whole_schema: bool, cursor: &mut Cursor) -> Parsed {
    let mut add = AddTrandata {
        tables,
        whole_schema,
        all_columns: false,
        columns: Vec::new(),
        no_key: false,
    };
    let options = ["ALLCOLS", "SCHEDULINGCOLS", "NOSCHEDULINGCOLS", "COLS", "NOKEY"];
    let options = if whole_schema { &options[..3] } else { &options[..] };

    while let Some(option) = option(cursor, options, TRANDATA_REFUSALS)? {
        match option {
            "ALLCOLS" => add.all_columns = true,
            "COLS" => add.columns.extend(columns(cursor)?),
            "NOKEY" => add.no_key = true,
            // Replicat applies in commit order, and so needs no columns to schedule by.
            _ => {}
        }
    }
    Ok(Request::AddTrandata(add).into())
}

fn columns(cursor: &mut Cursor) -> Parsed<Vec<String>> {
    if !cursor.accept_symbol('(') {
        return Err(cursor.expected("columns in parentheses"));
    }

    let mut columns = vec![cursor.word("a column")?.to_owned()];
    while !cursor.accept_symbol(')') {
        columns.push(cursor.word("a column or )")?.to_owned());
    }
    Ok(columns)
}

fn registered(cursor: &mut Cursor) -> Parsed<GroupName> {
    let group = cursor.parse("a group name")?;

    // Oracle's scripts say which kind of registration they mean. There is only one here.
    while option(cursor, &["DATABASE", "LOGRETENTION"], REGISTER_REFUSALS)?.is_some() {}
    Ok(group)
}

fn checkpoint_table(action: CheckpointTableAction, cursor: &mut Cursor) -> Parsed {
    let table = (!cursor.is_done()).then(|| table(cursor)).transpose()?;
    Ok(Request::CheckpointTable { action, table }.into())
}

fn delete_checkpoint_table(cursor: &mut Cursor) -> Parsed {
    let force = forced(cursor);
    let plan = checkpoint_table(CheckpointTableAction::Delete { force }, cursor)?;

    Ok(plan.asking((!force).then(|| Question {
        text: "Are you sure you want to delete this checkpoint table".to_owned(),
        yes_unattended: true,
    })))
}
