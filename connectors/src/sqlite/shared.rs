//! A target that others write too. A transaction that writes has the only lock there is.

use std::time::Duration;

use ogg_core::origin::Node;
use ogg_core::row::{Image, ImageBuffer, ImageSpan};

use super::apply::SqliteApply;
use super::origin;
use crate::shared_target::Lookup;
use crate::{Queries, Result, Route, SharedTarget, has_room, too_much_read};

impl SharedTarget for SqliteApply {
    fn nodes(&mut self) -> Result<Vec<Node>> {
        Ok(Vec::from_iter(origin::node(&self.database)?))
    }

    fn set_origin(&mut self, origin: Node) {
        self.origin = origin;
    }

    fn yield_on_locks(&mut self, _patience: Duration) -> Result<()> {
        Ok(())
    }

    fn lock_rows(
        &mut self,
        route: &Route,
        read: &[usize],
        keys: &[Image<'_>],
        images: &mut ImageBuffer,
    ) -> Result<Vec<Option<ImageSpan>>> {
        let lookup = Lookup { route, read };
        let sql = format!("SELECT {} {}", lookup.selected(), lookup.finding(0));
        let (columns, mut places) = (lookup.columns(), Vec::with_capacity(keys.len()));

        for &key in keys {
            places
                .push(self.database.rows(&sql, &lookup.values(&[key]), &columns, 1, images)?.pop());

            if !has_room(keys.len(), images.size_bytes()) {
                return Err(too_much_read());
            }
        }
        Ok(places)
    }
}
