//! The form in which rows are compared, whichever side they come from.
//!
//! It has the columns that the mapping determines, in the target's order, each in one spelling. Two
//! rows are equal exactly if their forms are. It is an `Image`, so lengths and NULL are kept apart
//! from values.

use ogg_connectors::{Route, TargetTable};
use ogg_core::row::{Cell, Image, ImageBuffer, ImageSpan};
use ogg_core::schema::{DataType, TableDef};

use super::outcome::ColumnDifference;
use super::plan::Feed;
use super::spelling::Spelling;

/// A row without a key is named by this many of its columns.
const SHOWN_COLUMNS_MAX: usize = 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    /// A row that has been carried from the feed with this index.
    Feed(usize),
    Target,
}

#[derive(Debug)]
pub struct Layout {
    columns: Vec<Compared>,
    /// Indexes into `columns` of those that pair a source's row with the target's. May be empty.
    key: Vec<usize>,
    /// Whether that is also the key by which every feed finds its rows.
    pub is_feeds_key: bool,
}

#[derive(Debug)]
struct Compared {
    name: String,
    spelling: Spelling,
    in_target: Slot,
    /// `None` for a feed that leaves the column to the target's default.
    in_feeds: Vec<Option<Slot>>,
}

/// A column's index in a side's rows, and its type there.
type Slot = (usize, DataType);

impl Compared {
    #[inline]
    fn slot(&self, side: Side) -> Option<Slot> {
        match side {
            Side::Feed(feed) => self.in_feeds[feed],
            Side::Target => Some(self.in_target),
        }
    }
}

/// Room for one thread to build forms in.
#[derive(Default)]
pub struct Former {
    pub images: ImageBuffer,
    spelled: Vec<u8>,
}

impl Layout {
    /// `None` if `target` lacks a column that a feed writes.
    pub fn new(target: &TableDef, feeds: &[Feed]) -> Option<Self> {
        let mut sources = vec![vec![None; feeds.len()]; target.columns.len()];
        let mut varying = vec![false; target.columns.len()];
        let mut keys = Vec::new();

        for (at, feed) in feeds.iter().enumerate() {
            let (route, varies) = (feed.passage.route(), feed.passage.varying_columns());
            let mut key = Vec::new();

            for column in (0..route.columns.len()).filter(|&it| route.columns[it].is_some()) {
                let to = written_to(route, column, target)?;
                sources[to][at] = Some(column);
                varying[to] |= varies.contains(&column);
                key.extend(route.source.key.contains(&column).then_some(to));
            }
            key.sort_unstable();
            keys.push(Some(key).filter(|key| key.len() == route.source.key.len()));
        }
        let is_shared = keys.iter().all(|key| *key == keys[0]);
        let key = keys.swap_remove(0).filter(|key| is_shared && key.iter().all(|&it| !varying[it]));
        let key = key.unwrap_or_default();

        // Without a key, a row that leaves a column out could be paired with none.
        let is_compared = |&to: &usize| match key.is_empty() {
            true => !varying[to] && sources[to].iter().all(Option::is_some),
            false => !varying[to] && sources[to].iter().any(Option::is_some),
        };
        let compared: Vec<_> = (0..target.columns.len()).filter(is_compared).collect();

        let columns = compared.iter().map(|&to| {
            let column = &target.columns[to];
            let from = feeds.iter().zip(&sources[to]).map(|(feed, at)| {
                let route = feed.passage.route();
                at.map(|at| (at, &route.source.columns[at], route.same_engine))
            });
            let spellings = from
                .clone()
                .flatten()
                .map(|(_, from, alike)| Spelling::between(from, column, alike));

            Compared {
                name: column.name.clone(),
                spelling: spellings.max().unwrap_or(Spelling::Exact),
                in_target: (to, column.data_type),
                in_feeds: from.map(|it| it.map(|(at, from, _)| (at, from.data_type))).collect(),
            }
        });
        let among_compared = |to: &usize| compared.iter().position(|it| it == to);
        let is_feeds_key = !key.is_empty();

        // A unique key that only the target has, or that allows NULL, still names rows well.
        let TargetTable { unique_keys, columns: named, .. } = feeds[0].target();
        let by_name =
            |&at: &usize| target.columns.iter().position(|it| it.name == named[at].column.name);
        let others = unique_keys.iter().filter_map(|key| key.iter().map(by_name).collect());

        let mut candidates = is_feeds_key.then_some(key).into_iter().chain(others);
        let key = candidates.find_map(|key| key.iter().map(among_compared).collect());
        Some(Self { columns: columns.collect(), key: key.unwrap_or_default(), is_feeds_key })
    }

    pub fn has_key(&self) -> bool {
        !self.key.is_empty()
    }

    #[inline]
    pub fn form(&self, side: Side, row: Image<'_>, former: &mut Former) -> ImageSpan {
        // Columns mostly come in the same order on both sides, so one walk along the row does.
        let (mut cells, mut next) = (row.padded(), 0);

        for column in &self.columns {
            let Some((at, data_type)) = column.slot(side) else {
                former.images.push(Cell::Absent);
                continue;
            };
            if at < next {
                (cells, next) = (row.padded(), 0);
            }
            let cell = cells.nth(at - next).unwrap_or(Cell::Absent);
            next = at + 1;

            former.images.push(match cell {
                Cell::Value(value) if column.spelling != Spelling::Exact => {
                    former.spelled.clear();
                    column.spelling.respell(data_type, value, &mut former.spelled);
                    Cell::Value(&former.spelled)
                }
                _ => cell,
            });
        }
        former.images.finish()
    }

    /// The cells of a form that are its key.
    pub fn key_of<'a>(&self, form: Image<'a>) -> impl Iterator<Item = Cell<'a>> {
        form.cells().enumerate().filter(|(at, _)| self.key.contains(at)).map(|(_, cell)| cell)
    }

    /// `id = 4711`
    pub fn show_key(&self, side: Side, row: Image<'_>) -> String {
        let is_shown = |at| self.key.contains(&at) || (!self.has_key() && at < SHOWN_COLUMNS_MAX);
        let columns = self.columns.iter().enumerate().filter(|(at, _)| is_shown(*at));

        Vec::from_iter(columns.map(|(_, it)| format!("{} = {}", it.name, show(it, side, row))))
            .join(", ")
    }

    /// Those that the source's row leaves to the target are not among them.
    pub fn differing_columns(
        &self,
        (side, source): (Side, Image<'_>),
        target: Image<'_>,
        former: &mut Former,
    ) -> Vec<ColumnDifference> {
        former.images.clear();
        let forms = [self.form(side, source, former), self.form(Side::Target, target, former)];
        let [wanted, found] = forms.map(|span| former.images.get(span).cells());

        let differing = self.columns.iter().zip(wanted.zip(found));
        differing
            .filter(|(_, (wanted, found))| wanted != found && *wanted != Cell::Absent)
            .map(|(column, _)| ColumnDifference {
                name: column.name.clone(),
                source: show(column, side, source),
                target: show(column, Side::Target, target),
            })
            .collect()
    }
}

/// The index in `target`, which may be a partitioned table above the route's, of a carried column.
pub fn written_to(route: &Route, column: usize, target: &TableDef) -> Option<usize> {
    let name = &route.target.columns[route.columns[column]?].column.name;
    target.columns.iter().position(|it| it.name == *name)
}

fn show(column: &Compared, side: Side, row: Image<'_>) -> String {
    let (at, data_type) = column.slot(side).unwrap_or((usize::MAX, DataType::TEXT));
    row.cell(at).shown(data_type).to_string()
}
