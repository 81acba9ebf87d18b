//! A target that others write too: rows are locked by the same arrays that change them.

use std::time::Duration;

use ogg_core::origin::Node;
use ogg_core::row::{Image, ImageBuffer, ImageSpan};
use ogg_core::schema::{Column, DataType};

use super::PostgresApply;
use super::pipeline::Expected;
use super::plan::Plan;
use super::statement;
use crate::postgres::client::Fields;
use crate::postgres::origin;
use crate::postgres::query::push_row;
use crate::shared_target::{Lookup, place_rows};
use crate::{Apply, Result, Route, Row, SharedTarget};

/// Far below `deadlock_timeout`, after which a waiting application would look for a victim.
const LOCK_TIMEOUT: Duration = Duration::from_millis(20);

impl SharedTarget for PostgresApply {
    fn nodes(&mut self) -> Result<Vec<Node>> {
        self.flush()?;
        Ok(origin::nodes(&mut self.pipeline.client, None)?)
    }

    fn set_origin(&mut self, origin: Node) {
        self.origin = origin;
    }

    fn yield_on_locks(&mut self, patience: Duration) -> Result<()> {
        let sql = format!("SET LOCAL lock_timeout = {}", (LOCK_TIMEOUT + patience).as_millis());
        Ok(self.pipeline.run(&sql, Expected::Anything)?)
    }

    fn lock_rows(
        &mut self,
        route: &Route,
        read: &[usize],
        keys: &[Image<'_>],
        images: &mut ImageBuffer,
    ) -> Result<Vec<Option<ImageSpan>>> {
        if !self.plans.contains_key(&route.id) {
            let plan = Plan::new(route, self.describer.details_of(route)?);
            self.plans.insert(route.id, plan);
        }
        let (plan, mut columns) = (&self.plans[&route.id], Lookup { route, read }.columns());
        let statement = statement::lock(plan, &columns);

        if let Some(planner) = statement.planner.filter(|&wanted| self.planner != Some(wanted)) {
            self.pipeline.run(planner.settings(), Expected::Anything)?;
            self.planner = Some(planner);
        }
        let name = self.pipeline.prepare(&statement.sql)?;

        let rows = Vec::from_iter(keys.iter().map(|&old| Row { old, new: Image::EMPTY }));
        self.encoder.call(
            &mut self.pipeline.client.wire,
            &name,
            &statement,
            &plan.columns,
            &rows,
        )?;
        self.written.insert(route.id);
        self.pipeline.found.clear();
        self.pipeline.sent(Expected::Found)?;
        self.flush()?;

        columns.push(Column { data_type: DataType::Integer, ..columns[0].clone() });
        let (mut stored, mut places) = (Vec::new(), vec![None; keys.len()]);

        for row in self.pipeline.found.drain(..) {
            push_row(Fields(&row), &columns, images)?;
            stored.push(images.finish());
        }
        place_rows(&stored, images, &mut places);
        Ok(places)
    }
}
