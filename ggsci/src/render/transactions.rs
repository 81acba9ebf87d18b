//! SEND EXTRACT SHOWTRANS: the source's open transactions, oldest first.

use std::time::Duration;

use ogg_core::names::Group;
use ogg_core::process::OpenTransaction;
use ogg_core::time::Timestamp;
use ogg_manager::LiveStatus;

use super::View;
use super::page::Page;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct TransactionsView {
    pub xid: Option<u64>,
    pub count: Option<usize>,
    pub open_for: Duration,
    pub tabular: bool,
}

pub fn open_transactions(page: &mut Page, group: &Group, status: &LiveStatus, view: &View) {
    let TransactionsView { xid, count, open_for, tabular } = view.transactions;
    let is_wanted = |it: &&OpenTransaction| {
        xid.is_none_or(|xid| xid == it.xid)
            && it.began.is_none_or(|began| Timestamp::now().since(began) >= open_for)
    };
    let wanted = status.live.open_transactions.iter().filter(is_wanted);
    let wanted: Vec<_> = wanted.take(count.unwrap_or(usize::MAX)).collect();

    if wanted.is_empty() {
        return page.line("No transactions found");
    }
    if tabular {
        page.heading("XID          Items        Extract   Start Time           Status   Session");
    }

    for OpenTransaction { xid, began, owner, spooled_changes } in wanted {
        let began = began.map(|time| time.local().format("%Y-%m-%d:%H:%M:%S").to_string());
        let (began, name) = (began.as_deref().unwrap_or("Unknown"), &group.name);

        if tabular {
            page.line(format!(
                "{xid:<13}{spooled_changes:<13}{name:<10}{began:<21}Running  {owner}"
            ));
            continue;
        }
        page.gap();
        page.line("-".repeat(60));
        page.field("XID:", xid);
        page.field("Items:", spooled_changes);
        page.field("Extract:", name);
        page.field("Start Time:", began);
        page.field("Status:", "Running");
        page.field("Session:", owner);
    }
}
