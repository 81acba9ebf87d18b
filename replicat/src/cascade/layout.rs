//! The columns that a sweep reads from one target table, and the query for them.

use ogg_core::names::quoted;
use ogg_mapping::Mapping;

pub struct Layout<'a> {
    pub mapping: &'a Mapping,
    /// The target's columns that tell its rows apart. Without any, all are read.
    pub key: Option<&'a [usize]>,
    /// The target's columns, in order.
    pub read: Vec<usize>,
}

impl<'a> Layout<'a> {
    /// `needed` are columns of the source's table, which the mapping has been checked to copy.
    pub fn new(mapping: &'a Mapping, needed: impl Iterator<Item = usize>) -> Self {
        let target = &mapping.route.target;
        let is_stored = |&at: &usize| target.columns[at].column.derivation.is_none();
        let is_fit = |at: &usize| is_stored(at) && !target.columns[*at].nullable;

        let key = target.unique_keys.iter().find(|key| key.iter().all(is_fit)).map(Vec::as_slice);
        let mut read: Vec<_> = match key {
            Some(key) => key.to_vec(),
            None => (0..target.columns.len()).filter(is_stored).collect(),
        };
        read.extend(needed.filter_map(|column| mapping.target_of(column)));
        read.sort_unstable();
        read.dedup();

        Self { mapping, key, read }
    }

    /// Where a needed column is among those that are read.
    pub fn place_of(&self, column: usize) -> usize {
        self.read.partition_point(|&read| Some(read) < self.mapping.target_of(column))
    }

    /// Finds the rows whose columns `by` have one of `count` values, or, if there are several
    /// columns, one value for each.
    pub fn query(&self, by: &[usize], count: usize) -> String {
        let target = &self.mapping.route.target;
        let name = |at: usize| quoted(&target.columns[at].column.name);
        let read = Vec::from_iter(self.read.iter().map(|&at| name(at))).join(", ");

        let conditions = by.iter().enumerate().map(|(earlier, &column)| {
            let parameters =
                Vec::from_iter((1..=count).map(|number| format!("${}", earlier + number)));
            format!("{} IN ({})", name(self.read[self.place_of(column)]), parameters.join(", "))
        });
        let (schema, table) = (quoted(&target.name.schema), quoted(&target.name.table));

        format!(
            "SELECT {read} FROM {schema}.{table} WHERE {}",
            Vec::from_iter(conditions).join(" AND ")
        )
    }
}
