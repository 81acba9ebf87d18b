//! Commands for groups' processes. All the groups that a command matches are served at once.

use std::time::Duration;

use ogg_core::control::{self, ControlError};
use ogg_core::message::{Code, Message};
use ogg_core::names::{Group, GroupKind, NameCase, TableName};
use ogg_core::pattern::TablePattern;
use ogg_core::process::{Activity, CollisionSwitch, GroupReply, GroupRequest, StartOptions};

use super::Context;
use crate::error::{Error, Result};
use crate::link::{self, ManagerRequest, REPLY_WAIT};
use crate::stop::{self, Means};
use crate::wait::all_at_once;
use crate::{Asked, Child, Delivery, Effect, Groups, Lag, LiveStatus, PerGroup, Reply};
use crate::{group, hold, home_lock};

const STOP_WAIT: Duration = Duration::from_secs(120);

pub fn start(context: &Context, selector: &Groups, options: StartOptions) -> Result<Reply> {
    let groups = selector.select(&context.home)?;

    if options.skip_transaction && selector.has_wildcard() {
        return Err(Error::NeedsOneGroup { option: "SKIPTRANSACTION", groups: selector.clone() });
    }
    let for_replicat = [
        ("SKIPTRANSACTION", options.skip_transaction),
        ("NOFILTERDUPTRANSACTIONS", options.apply_duplicates),
    ];
    if let Some((option, _)) = for_replicat.into_iter().find(|(_, given)| *given)
        && let Some(extract) = groups.iter().find(|group| group.kind == GroupKind::Extract)
    {
        return Err(Error::WrongKind {
            option,
            group: extract.clone(),
            remedy: "It is for a Replicat.",
        });
    }
    link::ask(&context.home, &ManagerRequest::Start { groups, options }).map(Reply::Started)
}

pub fn end(context: &Context, selector: &Groups, means: Means) -> Result<PerGroup<Effect>> {
    let home = &context.home;
    let groups = selector.select(home)?;

    // A full disk must not keep a group from being stopped.
    let held = home_lock::complete_home(home)
        .and_then(|()| groups.iter().try_for_each(|group| Ok(hold::place(home, &group.name)?)));
    if let Err(error) = held {
        let text = format!("{error} AUTORESTART may restart a group that is ABENDED.");
        context.tell(Message::warning(Code::FILE_FAILED, text));
    }

    // From now on Manager restarts none of them, and this shows what it has launched until now.
    let children: Vec<Child> = link::ask(home, &ManagerRequest::Children).unwrap_or_default();
    Ok(all_at_once(groups, |group| stop::end(home, group, means, &children, STOP_WAIT)))
}

pub fn live_status(context: &Context, selector: &Groups) -> Result<Reply> {
    ask_all(context, selector, &GroupRequest::Status, read_status).map(Reply::Live)
}

pub fn open_transactions(context: &Context, selector: Groups) -> Result<Reply> {
    let extracts = extracts_only(context, selector, "SHOWTRANS")?;
    let request = GroupRequest::OpenTransactions;
    ask_all(context, &extracts, &request, read_status).map(Reply::OpenTransactions)
}

fn read_status(pid: u32, reply: GroupReply) -> Option<LiveStatus> {
    match reply {
        GroupReply::Status(live) => Some(LiveStatus { pid, live }),
        _ => None,
    }
}

pub fn lag(context: &Context, selector: &Groups) -> Result<PerGroup<Asked<Lag>>> {
    ask_all(context, selector, &GroupRequest::Status, |_, reply| match reply {
        GroupReply::Status(live) => Some(Lag {
            last_record: live.last_lag,
            at_eof: live.activity == Activity::AtEof,
            heartbeat: None,
        }),
        _ => None,
    })
}

pub fn stats(
    context: &Context,
    selector: &Groups,
    tables: Option<&TablePattern>,
    reset: bool,
) -> Result<Reply> {
    // A flow does not say which databases it joins, nor how they treat letter case.
    let is_wanted = |name: &TableName| {
        tables.is_none_or(|pattern| {
            pattern.schema.matches(&name.schema, NameCase::Ignored)
                && pattern.table.matches(&name.table, NameCase::Ignored)
        })
    };
    let request = GroupRequest::Stats { reset_latest: reset };

    let stats = ask_all(context, selector, &request, |_, reply| {
        let GroupReply::Stats(mut stats) = reply else { return None };
        stats.flows.retain(|(flow, _)| is_wanted(&flow.source) || is_wanted(&flow.target));
        Some(stats)
    });
    stats.map(Reply::Stats)
}

pub fn roll_over(context: &Context, selector: Groups) -> Result<Reply> {
    send(context, &extracts_only(context, selector, "ROLLOVER")?, &GroupRequest::Rollover)
}

pub fn handle_collisions(
    context: &Context,
    selector: Groups,
    handle: bool,
    tables: Option<TablePattern>,
) -> Result<Reply> {
    // Replicats come last, so if the last is an Extract, all are.
    let last = selector.select(&context.home)?.pop();

    if let Some(group) = last.filter(|group| group.kind == GroupKind::Extract) {
        let remedy = "Send it to the Replicat that applies the trail.";
        return Err(Error::WrongKind { option: "HANDLECOLLISIONS", group, remedy });
    }
    let request = GroupRequest::Collisions(CollisionSwitch { handle, tables });
    send(context, &Groups { kind: Some(GroupKind::Replicat), ..selector }, &request)
}

fn extracts_only(context: &Context, selector: Groups, option: &'static str) -> Result<Groups> {
    let groups = selector.select(&context.home)?;

    // Extracts come first, so if the first is a Replicat, all are.
    if let Some(group) = groups.into_iter().next().filter(|group| group.kind == GroupKind::Replicat)
    {
        let remedy = "Send it to the Extract that writes the trail.";
        return Err(Error::WrongKind { option, group, remedy });
    }
    Ok(Groups { kind: Some(GroupKind::Extract), ..selector })
}

pub fn send(context: &Context, selector: &Groups, request: &GroupRequest) -> Result<Reply> {
    let sent = ask_all(context, selector, request, |_, reply| match reply {
        GroupReply::Done => Some(Delivery::Done),
        GroupReply::Pending => Some(Delivery::Pending),
        _ => None,
    });
    sent.map(Reply::Sent)
}

/// `read` takes the process id and its reply, and gives `None` for a reply of the wrong kind.
fn ask_all<T: Send>(
    context: &Context,
    selector: &Groups,
    request: &GroupRequest,
    read: impl Fn(u32, GroupReply) -> Option<T> + Sync,
) -> Result<PerGroup<Asked<T>>> {
    let home = &context.home;
    let not_running = |group: &Group| match selector.has_wildcard() {
        true => Ok(Asked::NotRunning),
        false => Err(Error::NotRunning(group.clone())),
    };

    Ok(all_at_once(selector.select(home)?, |group| {
        let Some(pid) = group::running_process(home, group)? else { return not_running(group) };

        let socket = home.socket(&group.name);

        match control::ask(&socket, request, Some(REPLY_WAIT)) {
            Ok(GroupReply::Pending) if *request == GroupRequest::OpenTransactions => {
                Err(ControlError::TimedOut(socket).into())
            }
            Ok(reply) => {
                read(pid, reply).map(Asked::Answer).ok_or_else(|| Error::OddReply(group.clone()))
            }
            Err(ControlError::NotListening(_)) => not_running(group),
            Err(error) => Err(error.into()),
        }
    }))
}
