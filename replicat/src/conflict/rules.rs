//! COMPARECOLS and RESOLVECONFLICT: a change conflicts if the target's row is not as it found it.

use ogg_connectors::{Apply, Route};
use ogg_core::origin::Conflict;
use ogg_core::row::{Cell, Operation};
use ogg_core::schema::DataType;
use ogg_expression::{Name, add_difference};
use ogg_mapping::{Mapping, MappingError, Result};
use ogg_params::{ColumnSet, Located, Method, Resolution};

use super::lane::{Event, Lane, whole};
use super::unfit;
use super::values::{self, Stored, are_equal, of_source};
use crate::fold::Unlogged;
use crate::mapped::is_covered;
use crate::writes::{Failure, Images, unlogged};

const NO_RULE: &str =
    "Give the MAP a RESOLVECONFLICT for it, or make the target's row as the source's was.";
const NO_NUMBER: &str =
    "a value that its resolution needs is NULL, or cannot be compared or added.";

/// All columns are those of the route's source.
pub struct Rules {
    /// Those that are read from the target, in order.
    read: Vec<usize>,
    on_update: Compared,
    on_delete: Compared,
    /// By conflict. The first group of each is DEFAULT.
    groups: [Vec<Group>; 5],
}

#[derive(Default)]
struct Compared {
    always: Vec<usize>,
    if_modified: Vec<usize>,
}

struct Group {
    method: Method<usize>,
    columns: Vec<usize>,
}

/// The columns `read` of a row. `None` if there is no row.
type Row<'a> = Option<Vec<Stored<'a>>>;

/// Why a change is not applied.
enum Refusal {
    Uncovered(Conflict, &'static str),
    Failed(Failure),
}

impl Rules {
    pub fn compile(mapping: &Mapping) -> Result<Self> {
        let (route, stated) = (&mapping.route, &mapping.spec.clauses.conflicts);

        if !route.unique {
            return Err(unfit(
                mapping,
                "conflict rules need a key that the target enforces. Add one.",
            ));
        }
        let mut groups: [Vec<Group>; 5] = Default::default();

        for (conflict, resolutions) in &stated.resolutions {
            groups[*conflict as usize] = compile_groups(mapping, resolutions)?;
        }
        let compared = |set: &Option<ColumnSet>, conflict: Conflict| {
            let all = ColumnSet::AllExcluding(Vec::new());
            let implied = Some(&all).filter(|_| !groups[conflict as usize].is_empty());
            set.as_ref().or(implied).map_or(Ok(Compared::default()), |it| Compared::of(mapping, it))
        };
        let mut on_update = compared(&stated.on_update, Conflict::UpdateRowExists)?;
        let on_delete = compared(&stated.on_delete, Conflict::DeleteRowExists)?;
        let mut read = route.matched[..1].to_vec();

        // A sum is right only if every change to it is noticed.
        for Group { method, columns } in groups.iter().flatten() {
            match method {
                Method::Delta => on_update.always.extend(columns),
                Method::Extreme { column, .. } => read.push(*column),
                _ => {}
            }
        }
        let needed = [&on_update, &on_delete].map(|it| [&it.always[..], &it.if_modified].concat());

        if let Some(&column) = needed.concat().first().filter(|_| !route.source.full_before) {
            let (at, table) = (mapping.spec.at.clone(), mapping.flow.source.clone());
            let column = route.source.columns[column].name.clone();
            return Err(MappingError::NeedsLogging { at, column, table }.into());
        }
        read.extend(needed.concat());
        read.sort_unstable();
        read.dedup();
        Ok(Self { read, on_update, on_delete, groups })
    }

    pub fn judge(
        &self,
        lane: &mut Lane<'_, '_>,
        events: &[Event<'_>],
        target: &mut dyn Apply,
    ) -> std::result::Result<(), Failure> {
        let (mapping, mut changes) = (lane.mapping, Vec::with_capacity(events.len()));

        for event in events {
            if let Event::Change(at, change) = *event {
                changes.push((at, change, lane.slots(at, change)?));
            }
        }
        let found = lane.read(target, maybe_known(lane, &changes), &self.read)?;
        let stored =
            |row| values::of_target(&mapping.route, &self.read, row).map(Stored::new).collect();
        let mut rows = Vec::from_iter((0..lane.keys.len()).map(|slot| found.get(slot).map(stored)));

        let mut uses_left = vec![0_u32; rows.len()];
        changes.iter().flat_map(|(.., slots)| slots).for_each(|&slot| uses_left[slot] += 1);

        for (at, change, slots) in changes {
            slots.iter().for_each(|&slot| uses_left[slot] -= 1);
            let is_last = uses_left[slots[1]] == 0;

            let cause = match self.judge_change(lane, (at, is_last), change, slots, &mut rows) {
                Ok(()) => {
                    lane.counts.count(change.operation);
                    continue;
                }
                Err(Refusal::Failed(failure)) => return Err(failure),
                Err(Refusal::Uncovered(conflict, why)) => {
                    lane.count(conflict);
                    lane.counts.unresolved += 1;
                    lane.uncovered(conflict, slots[0], change.operation, why)
                }
            };
            if !is_covered(mapping, &cause) {
                return Err(Failure::Change(at, cause));
            }
            lane.resolved.run.failed.push((at, mapping, cause));
        }
        Ok(())
    }

    /// A change `is_last` if no later one needs the row that it leaves.
    fn judge_change<'r>(
        &self,
        lane: &mut Lane<'_, '_>,
        (at, is_last): (usize, bool),
        change: Images<'r>,
        [old, new]: [usize; 2],
        rows: &mut [Row<'r>],
    ) -> std::result::Result<(), Refusal> {
        let (mapping, operation) = (lane.mapping, change.operation);
        let route = &mapping.route;
        let conflict = self.conflict(route, change, &rows[old]);
        let conflict = conflict.map_err(|column| Refusal::Failed(unlogged(at, mapping, column)))?;

        let Some(conflict) = conflict else {
            lane.emit(at, operation, old, modified(route, change));
            let (row, is_needed) = (rows[old].take(), !is_last && operation != Operation::Delete);
            rows[new] = is_needed.then(|| self.changed(route, row, modified(route, change)));
            return Ok(());
        };
        let groups = &self.groups[conflict as usize];

        match (groups.first().ok_or(Refusal::Uncovered(conflict, NO_RULE))?.method, &rows[old]) {
            (Method::Discard, _) => {
                let cause = format!("RESOLVECONFLICT discards this {conflict} conflict.");
                lane.resolved.discarded.push((at, mapping, cause));
            }
            (Method::Ignore, _) if groups.len() == 1 => {}
            (_, None) => {
                lane.emit_whole(at, Operation::Insert, new, change).map_err(Refusal::Failed)?;
                rows[new] = Some(self.changed(route, None, whole(route, change)));
            }
            _ if operation == Operation::Delete => {
                lane.emit(at, operation, old, std::iter::empty());
                rows[old] = None;
            }
            (_, Some(row)) => {
                let merged = self.merge(route, groups, change, row);
                let merged = merged.ok_or(Refusal::Uncovered(conflict, NO_NUMBER))?;
                let moves = merged[route.matched[0]].is_some();

                if merged.iter().any(Option::is_some) {
                    let cells =
                        merged.iter().map(|it| it.as_ref().map_or(Cell::Absent, |it| it.typed().1));
                    lane.emit(at, Operation::Update, old, cells);
                }
                let mut row = rows[old].take().unwrap_or_default();

                for (stored, &column) in row.iter_mut().zip(&self.read) {
                    merged[column].as_ref().inspect(|&value| stored.clone_from(value));
                }
                rows[if moves { new } else { old }] = Some(row);
            }
        }
        lane.count(conflict);
        Ok(())
    }

    fn conflict(
        &self,
        route: &Route,
        change: Images<'_>,
        row: &Row<'_>,
    ) -> std::result::Result<Option<Conflict>, Unlogged> {
        let (compared, row, conflict) = match (change.operation, row) {
            (Operation::Insert, row) => return Ok(row.as_ref().map(|_| Conflict::InsertRowExists)),
            (Operation::Update, None) => return Ok(Some(Conflict::UpdateRowMissing)),
            (Operation::Delete, None) => return Ok(Some(Conflict::DeleteRowMissing)),
            (Operation::Update, Some(row)) => (&self.on_update, row, Conflict::UpdateRowExists),
            (Operation::Delete, Some(row)) => (&self.on_delete, row, Conflict::DeleteRowExists),
        };
        let is_modified = |&&column: &&usize| {
            change.after.cell(column).or(change.before.cell(column)) != change.before.cell(column)
        };

        for &column in compared.always.iter().chain(compared.if_modified.iter().filter(is_modified))
        {
            match of_source(route, column, change.before) {
                (_, Cell::Absent) => return Err(Unlogged(column)),
                before if are_equal(before, row[self.place(column)].typed()) => {}
                _ => return Ok(Some(conflict)),
            }
        }
        Ok(None)
    }

    /// The new value of each column, or `None` where it keeps the target's.
    fn merge<'r>(
        &self,
        route: &Route,
        groups: &[Group],
        change: Images<'r>,
        row: &[Stored<'_>],
    ) -> Option<Vec<Option<Stored<'r>>>> {
        let cells = Vec::from_iter(whole(route, change));
        let new = |column: usize| (route.source.columns[column].data_type, cells[column]);
        let stored = |column: usize| row[self.place(column)].typed();
        let mut merged = vec![None; cells.len()];

        for (number, Group { method, columns }) in groups.iter().enumerate() {
            let wins = match *method {
                Method::Extreme { column, wins_if, wins_tie } => {
                    values::wins(new(column), stored(column), wins_if, wins_tie)?
                }
                Method::Overwrite | Method::Delta => true,
                Method::Ignore | Method::Discard => false,
            };
            let key = route.matched.iter().filter(|_| number == 0);

            for &column in
                columns.iter().chain(key).filter(|&&it| wins && cells[it] != Cell::Absent)
            {
                let before = of_source(route, column, change.before);

                merged[column] = match *method == Method::Delta && !route.matched.contains(&column)
                {
                    true if before == new(column) => None,
                    true => {
                        let sum = add_difference(stored(column), before, new(column))?;
                        Some(Stored::owned(before.0, sum))
                    }
                    false => Some(Stored::new(new(column))),
                };
            }
        }
        Some(merged)
    }

    /// What is read of `row` once it has been given `cells`.
    fn changed<'r>(
        &self,
        route: &Route,
        row: Row<'r>,
        cells: impl Iterator<Item = Cell<'r>>,
    ) -> Vec<Stored<'r>> {
        let null = || vec![Stored::new((DataType::TEXT, Cell::Null)); self.read.len()];
        let (mut row, mut cells) = (row.unwrap_or_else(null), cells.enumerate());

        for (stored, &column) in row.iter_mut().zip(&self.read) {
            match cells.find(|(at, _)| *at == column) {
                None | Some((_, Cell::Absent)) => {}
                Some((_, cell)) => {
                    *stored = Stored::new((route.source.columns[column].data_type, cell))
                }
            }
        }
        row
    }

    fn place(&self, column: usize) -> usize {
        self.read.partition_point(|&read| read < column)
    }
}

impl Compared {
    fn of(mapping: &Mapping, set: &ColumnSet) -> Result<Self> {
        let all = || others(&mapping.route).filter(|&column| mapping.mapper.has_old_value(column));

        Ok(match set {
            ColumnSet::KeyAndModified => Self { if_modified: all().collect(), ..Self::default() },
            ColumnSet::KeyIncluding(names) => {
                let mut always = find_all(mapping, names)?;
                always.retain(|column| !mapping.route.matched.contains(column));
                Self { always, ..Self::default() }
            }
            ColumnSet::AllExcluding(names) => {
                let excluded = find_all(mapping, names)?;
                Self {
                    always: all().filter(|it| !excluded.contains(it)).collect(),
                    ..Self::default()
                }
            }
        })
    }
}

/// The keys whose rows are looked up. If a key is only inserted and the target has it after all, the
/// row is refused as a duplicate, and the next try is wary.
fn maybe_known(
    lane: &Lane<'_, '_>,
    changes: &[(usize, Images<'_>, [usize; 2])],
) -> impl Iterator<Item = usize> + use<> {
    let mut is_new = vec![None; lane.keys.len()];

    for &(_, change, [old, new]) in changes {
        let is_only_inserted = is_new[old].is_none() && change.operation == Operation::Insert;
        is_new[new] = Some(false);
        is_new[old] = Some(is_only_inserted && !lane.is_wary);
    }
    (0..is_new.len()).filter(move |&slot| is_new[slot] != Some(true))
}

fn compile_groups(mapping: &Mapping, resolutions: &[Resolution]) -> Result<Vec<Group>> {
    let (route, mut groups) = (&mapping.route, Vec::<Group>::new());
    let mut stated = Vec::from_iter(resolutions);
    stated.sort_by_key(|it| it.columns.is_empty());

    for Resolution { method, columns: names } in stated {
        let is_free = |column: &usize| {
            !route.matched.contains(column) && groups.iter().all(|it| !it.columns.contains(column))
        };
        let columns = match names.is_empty() {
            true => others(route).filter(is_free).collect(),
            false => find_all(mapping, names)?,
        };
        let method = match *method {
            Method::Extreme { ref column, wins_if, wins_tie } => {
                Method::Extreme { column: find(mapping, column)?, wins_if, wins_tie }
            }
            Method::Delta => Method::Delta,
            Method::Overwrite => Method::Overwrite,
            Method::Ignore => Method::Ignore,
            Method::Discard => Method::Discard,
        };

        for &at in &columns {
            use DataType::{Any, Decimal, Float32, Float64, Integer};
            let column = &route.source.columns[at];
            let is_number =
                matches!(column.data_type, Integer | Decimal { .. } | Float32 | Float64 | Any);

            let problem = match method {
                _ if !is_free(&at) => {
                    "is in the key or in another resolution. Take it out of COLS."
                }
                Method::Delta if !is_number => "is no number, so USEDELTA cannot resolve it.",
                _ => continue,
            };
            return Err(unfit(mapping, format!("column {} {problem}", column.name)));
        }
        groups.push(Group { method, columns });
    }
    groups.reverse();
    Ok(groups)
}

/// A change's new values and key. A column that it left alone may have another value on the target.
fn modified<'c>(route: &Route, change: Images<'c>) -> impl Iterator<Item = Cell<'c>> {
    let cells = change.after.cells().zip(change.before.padded()).enumerate();
    cells.map(
        |(at, (new, old))| {
            if new == old && !route.matched.contains(&at) { Cell::Absent } else { new }
        },
    )
}

/// The columns that are written, but for the key.
fn others(route: &Route) -> impl Iterator<Item = usize> {
    (0..route.columns.len())
        .filter(|at| route.columns[*at].is_some() && !route.matched.contains(at))
}

fn find_all(mapping: &Mapping, names: &[Located<Name>]) -> Result<Vec<usize>> {
    names.iter().map(|name| find(mapping, name)).collect()
}

/// The rules name the target's columns.
fn find(mapping: &Mapping, name: &Located<Name>) -> Result<usize> {
    let Route { columns, target, .. } = &mapping.route;
    let names =
        columns.iter().map(|to| to.map_or("", |at| target.columns[at].column.name.as_str()));

    ogg_mapping::find_column(name, names, "what this MAP writes")
}
