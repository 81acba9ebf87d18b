//! Which columns can hold a value that their target column cannot take unchanged.
//!
//! Replicat judges each value by itself, so this only warns. It says nothing where the source's type
//! does not tell, as in SQLite.

use ogg_connectors::Route;
use ogg_core::schema::DataType::{self, *};
use ogg_mapping::COMPUTED;

/// A sentence for each such column of the route.
pub fn narrowings(route: &Route) -> impl Iterator<Item = String> {
    route.source.columns.iter().zip(&route.columns).filter_map(|(from, target)| {
        let to = &route.target.columns[(*target)?].column;
        let is_same = route.same_engine && from.native == to.native;

        (!is_same && may_not_fit(from.data_type, to.data_type)).then(|| {
            let (values, remedy) = match from.native.as_str() {
                COMPUTED => ("an expression's results".to_owned(), "use @ROUND, @STREXT or @DATE"),
                native => (format!("values of type {native}"), "convert the values with COLMAP"),
            };
            format!(
                "Column {} of {} is {}, and gets {values}. Replicat stops at one that does not fit \
                 exactly. Widen the column, or {remedy}.",
                to.name, route.target.name, to.native
            )
        })
    })
}

fn may_not_fit(from: DataType, to: DataType) -> bool {
    fn is_tighter<T: Ord>(from: Option<T>, to: Option<T>) -> bool {
        to.is_some_and(|to| from.is_none_or(|from| to < from))
    }

    match (from, to) {
        (Any | Other, _) | (_, Any | Other) | (Text { .. } | Binary, Binary) => false,
        (Binary, _) | (_, Binary) => true,
        (Text { chars_max: from, .. }, Text { chars_max: to, .. }) => is_tighter(from, to),
        (Decimal { scale: from }, Decimal { scale: to }) => is_tighter(from, to),
        (Time { precision: from }, Time { precision: to })
        | (Timestamp { precision: from }, Timestamp { precision: to })
        | (TimestampTz { precision: from }, TimestampTz { precision: to }) => to < from,
        (_, Text { .. })
        | (Boolean | Integer, Integer | Decimal { .. })
        | (Decimal { scale: Some(0) }, Integer)
        | (Float32, Float64)
        | (Date, Timestamp { .. }) => false,
        _ => from != to,
    }
}
