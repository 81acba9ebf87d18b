//! Notices a new partition before any transaction that may have written to it is passed on.
//!
//! Rows of a partition that is not yet published are simply missing from the stream, so such a
//! transaction would arrive in part. One look covers everything that had committed before it.

use ogg_core::position::Csn;

use crate::postgres::PUBLICATION;
use crate::postgres::client::Client;
use crate::postgres::error::PgResult;

/// It takes no lock on any of them.
const UNPUBLISHED_PARTITIONS: &str = "
    SELECT pg_current_wal_flush_lsn(), array_agg(c.oid ORDER BY c.oid)
    FROM pg_inherits i JOIN pg_class c ON c.oid = i.inhrelid
    WHERE c.relkind = 'r' AND c.relispartition
      AND c.oid NOT IN (SELECT r.prrelid FROM pg_publication_rel r JOIN pg_publication p ON p.oid = r.prpubid
                        WHERE p.pubname = $1)";

#[derive(Default)]
pub struct PartitionWatch {
    /// Whether any partition is captured.
    pub is_on: bool,
    /// Transactions that commit up to here need no look.
    cleared: Option<Csn>,
    /// The end of the log during the last look, which only the next one is sure to cover.
    seen: Option<Csn>,
    /// The unpublished partitions, when they were last found to be none of our business.
    harmless: String,
}

impl PartitionWatch {
    /// Calls `settle` if there are new ones. That returns false if one is still to be taken on.
    #[inline]
    pub fn clear(
        &mut self,
        client: &mut Client,
        commit: Csn,
        settle: impl FnOnce(&mut Client) -> PgResult<bool>,
    ) -> PgResult<()> {
        if !self.is_on || Some(commit) <= self.cleared {
            return Ok(());
        }
        let found = client.query_one(UNPUBLISHED_PARTITIONS, &[PUBLICATION])?;

        if found.text(1) != self.harmless && settle(client)? {
            self.harmless = found.text(1).to_owned();
        }
        self.cleared = self.seen.replace(found.value(0)?);
        Ok(())
    }
}
