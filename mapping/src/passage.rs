//! The whole way of a stored row, through Extract's TABLE and Replicat's MAP, for load and VERIFY.
//!
//! A row arrives as it would if it had just been inserted.

use std::sync::Arc;

use ogg_connectors::{Apply, Route, Selection};
use ogg_core::home::Home;
use ogg_core::row::Image;
use ogg_core::schema::{DatabaseDef, TableDef};
use ogg_params::{ExtractParams, ReplicatParams};

use crate::{Mapping, Result, Router};

pub struct Passages<'a> {
    extract: &'a ExtractParams,
    router: Router<'a>,
}

impl<'a> Passages<'a> {
    pub fn new(_: &Home, extract: &'a ExtractParams, replicat: &'a ReplicatParams) -> Result<Self> {
        Ok(Self { extract, router: Router::new(replicat) })
    }

    /// One for each target table that the rows of `table` reach.
    pub fn resolve(
        &mut self,
        source: &DatabaseDef,
        table: &Arc<TableDef>,
        target: &mut dyn Apply,
    ) -> Result<Vec<Passage>> {
        let specs = self.extract.trails.iter().flat_map(|trail| &trail.tables);
        let included = specs.map(|spec| spec.pattern.clone()).collect();
        let captured = Selection { included, excluded: self.extract.excluded.clone() };

        if !captured.includes(source, table.names()) {
            return Ok(Vec::new());
        }
        let mappings = self.router.resolve(source, table, target)?;
        Ok(mappings.into_iter().map(|mapping| Passage { mapping }).collect())
    }
}

/// Room for one thread to carry rows in.
#[derive(Default)]
pub struct Workspace {}

#[derive(Debug, Clone)]
pub struct Passage {
    pub mapping: Arc<Mapping>,
}

impl Passage {
    /// Its `source` describes the images that `carry` gives.
    pub fn route(&self) -> &Route {
        &self.mapping.route
    }

    /// Whether every row arrives, and as it is.
    pub fn is_plain(&self) -> bool {
        true
    }

    /// Whether the target is meant to equal the carried rows. A history table is not.
    pub fn mirrors(&self) -> bool {
        true
    }

    /// The columns of the route's source that do not follow from the row alone.
    pub fn varying_columns(&self) -> Vec<usize> {
        Vec::new()
    }

    /// `None` if a filter keeps the row out.
    pub fn carry<'w>(&self, row: Image<'w>, _: &'w mut Workspace) -> Result<Option<Image<'w>>> {
        Ok(Some(row))
    }

    /// The route to insert a carried row by, if that is not `route()` because the row leaves some
    /// columns to the target's defaults.
    pub fn narrower_route(&self, _carried: Image<'_>) -> Option<Arc<Route>> {
        None
    }

    /// Whether the route's matched columns follow from the source's key alone.
    pub fn carries_keys(&self) -> bool {
        !self.route().source.key.is_empty()
    }

    /// Carries an image that has only the source's key, whatever the filters say.
    pub fn carry_key<'w>(&self, key: Image<'w>, _: &'w mut Workspace) -> Result<Image<'w>> {
        Ok(key)
    }
}
