//! The queries that read a set of rows by their keys, and say which key has found which.
//!
//! Where keys are equal only if their bytes are, one list finds them all, and each row shows its key.
//! Otherwise only the table's collation can tell, so each key gets a query of its own in a union,
//! which costs the server several times as much.

use foldhash::HashMap;
use ogg_core::names::quoted;
use ogg_core::row::{Image, ImageBuffer, ImageSpan};

use super::sifting::has_exact_keys;
use crate::checkpoint_table::qualified;
use crate::mysql::catalog::{Index, Table};
use crate::shared_target::{Lookup, place_rows};

pub struct Search<'a> {
    pub lookup: Lookup<'a>,
    /// The index that a list is held to. A scan would meet the locks on other rows.
    index: Option<String>,
}

impl<'a> Search<'a> {
    pub fn new(lookup: Lookup<'a>, table: &Table) -> Self {
        let key = lookup.key();
        let is_of_key = |index: &&Index| {
            index.unique
                && index.method == "BTREE"
                && !(index.has_prefix || index.has_expression)
                && index.columns.len() == key.len()
                && index.columns.iter().all(|&at| key.contains(&quoted(&table.columns[at].name)))
        };
        let index = table.indexes.iter().find(is_of_key);
        let index = index.filter(|_| has_exact_keys(lookup.route, table));

        Self { index: index.map(|it| quoted(&it.name)), lookup }
    }

    /// Takes the values of `count` keys. `lock` ends each query.
    pub fn sql(&self, count: usize, lock: &str) -> String {
        let (lookup, selected) = (&self.lookup, self.lookup.selected());

        let Some(index) = &self.index else {
            let arm =
                |place| format!("(SELECT {selected}, {place} {} {lock})", lookup.finding(place));
            return Vec::from_iter((0..count).map(arm)).join(" UNION ALL ");
        };
        let (key, width) = (lookup.key().join(", "), lookup.route.matched.len());
        let tuple = |place: usize| {
            let numbers = (1..=width).map(|number| format!("${}", place * width + number));
            format!("({})", Vec::from_iter(numbers).join(", "))
        };
        format!(
            "SELECT {selected}, {key} FROM {} FORCE INDEX ({index}) WHERE ({key}) IN ({}) {lock}",
            qualified(&lookup.route.target.name),
            Vec::from_iter((0..count).map(tuple)).join(", ")
        )
    }

    /// Puts each of `rows` at the place of its key, of which no two are alike. False if a row has
    /// come back in a spelling that no key has. Then the keys must be asked for again, with new `sql`.
    pub fn place(
        &mut self,
        (rows, images): (&[ImageSpan], &ImageBuffer),
        keys: &[Image<'_>],
        places: &mut [Option<ImageSpan>],
    ) -> bool {
        if self.index.is_none() {
            place_rows(rows, images, places);
            return true;
        }
        let Lookup { route, read } = self.lookup;
        let key_of = |row| Vec::from_iter(images.get(row).cells().skip(read.len()));
        let mut found = HashMap::from_iter(rows.iter().map(|&row| (key_of(row), Some(row))));
        let mut sought = Vec::new();

        for (key, place) in keys.iter().zip(places) {
            sought.clear();
            sought.extend(route.matched.iter().map(|&at| key.cell(at)));
            *place = found.get_mut(&sought).and_then(Option::take);
        }
        self.index.take_if(|_| found.values().any(Option::is_some));
        self.index.is_some()
    }
}
