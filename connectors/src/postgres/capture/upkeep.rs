//! Keeps the selected tables capturable as the application changes its schema.
//!
//! A table that loses its key would refuse updates, so it is given FULL identity. A new partition
//! of a captured table is taken on if it has never held a row, and otherwise stops capture.

use std::collections::BTreeMap;
use std::time::Duration;

use ogg_core::names::TableName;

use crate::checkpoint_table::qualified;
use crate::postgres::admin::trandata;
use crate::postgres::catalog::{self, Listing};
use crate::postgres::client::Client;
use crate::postgres::error::{PgError, PgResult};
use crate::{CaptureState, Fault, ListedTable, Selection, TrandataRequest};

#[derive(Default)]
pub struct Upkeep {
    /// The selected partitions that the last look found, each with its parent.
    partitions: BTreeMap<TableName, TableName>,
}

impl Upkeep {
    /// Returns every table, and what the operator should be told.
    pub fn look(
        &mut self,
        client: &mut Client,
        selection: &Selection,
    ) -> PgResult<(Vec<ListedTable>, Vec<String>)> {
        let mut listings = catalog::list(client)?;
        let database = client.database.clone();
        let is_selected = |listing: &Listing| selection.includes(&database, listing.table.names());

        let captured = listings
            .iter()
            .filter(|it| it.table.capture == CaptureState::Captured && is_selected(it));
        let captured_roots: Vec<TableName> =
            captured.filter_map(|it| it.table.ancestors.last().cloned()).collect();
        let mut notices = Vec::new();
        let mut partitions = BTreeMap::new();

        for listing in listings.iter_mut().filter(|listing| is_selected(listing)) {
            let table = &mut listing.table;
            let root = table.ancestors.last().filter(|root| captured_roots.contains(root)).cloned();

            match (&table.capture, &root) {
                (CaptureState::Captured, _) if !listing.has_identity => {
                    notices.push(mend_identity(client, &table.name)?)
                }
                (CaptureState::NotEnabled, Some(root)) => {
                    notices.push(adopt_partition(client, table, root)?)
                }
                _ => {}
            }
            partitions.extend(root.map(|root| (table.name.clone(), root)));
        }

        for (partition, root) in
            self.partitions.iter().filter(|(name, _)| !partitions.contains_key(name))
        {
            notices.push(format!(
                "Partition {partition} has left {root}. PostgreSQL logs no deletes for that, so its rows \
                 stay on the target until you drop or detach it there too."
            ));
        }
        self.partitions = partitions;
        Ok((listings.into_iter().map(|listing| listing.table).collect(), notices))
    }
}

fn mend_identity(client: &mut Client, table: &TableName) -> PgResult<String> {
    match trandata::add(client, table, &TrandataRequest::default(), Duration::ZERO, |_| Ok(())) {
        Ok(change) => Ok(format!(
            "Table {table} lost its key, so its REPLICA IDENTITY is now {}, to keep its updates working.",
            change.logging.value
        )),
        Err(error) if error.fault() == Fault::Passing => Err(error),
        Err(error) => Ok(format!(
            "Table {table} lost its key, and refuses updates and deletes until you run ADD TRANDATA {table}. {error}"
        )),
    }
}

fn adopt_partition(
    client: &mut Client,
    table: &mut ListedTable,
    root: &TableName,
) -> PgResult<String> {
    let name = &table.name;
    let missed = |why: String| PgError::PartitionMissed {
        partition: name.clone(),
        parent: root.clone(),
        why,
    };

    let never_written = |client: &mut Client| {
        let size =
            client.query_one("SELECT pg_relation_size($1::text::regclass)", &[&qualified(name)])?;
        if size.text(0) == "0" {
            Ok(())
        } else {
            Err(missed("it was written before Extract found it".to_owned()))
        }
    };
    match trandata::add(client, name, &TrandataRequest::default(), Duration::ZERO, never_written) {
        Ok(_) => {
            table.capture = CaptureState::Captured;
            Ok(format!("The new partition {name} of {root} is now captured."))
        }
        Err(PgError::Blocked { .. }) => {
            Ok(format!("The new partition {name} of {root} is locked, and not yet captured."))
        }
        Err(error @ PgError::PartitionMissed { .. }) => Err(error),
        Err(error) if error.fault() == Fault::Passing => Err(error),
        Err(error) => Err(missed(error.to_string().trim_end_matches(['.', ';']).to_owned())),
    }
}
