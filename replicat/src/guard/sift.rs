//! Asks the target which steps will miss their row, or meet one in their way, so that all the others
//! can go in large sets and nothing is written twice.
//!
//! Where the order is free, the doubtful keys go first, each with all its steps. Otherwise the steps
//! are only cut around the doubtful ones. The answer decides nothing: each step is still tried.

use std::borrow::Cow;
use std::hash::BuildHasher;
use std::mem;

use foldhash::fast::RandomState;
use hashbrown::HashMap;
use ogg_connectors::{Action, Apply, Error, Route, Row, Savepoint};
use ogg_core::row::Image;

use super::Step;
use super::sets::{Order, hash, key};
use crate::fold::rank;

/// Fewer steps than this are searched as quickly as they are sifted.
pub const STEPS_MIN: usize = 128;

pub struct Run<'s, 'a> {
    pub steps: Cow<'s, [Step<'a>]>,
    pub is_suspect: bool,
}

/// The steps in runs, to be applied in turn. `None` if nothing can be told about them.
pub fn sift<'s, 'a>(
    target: &mut dyn Apply,
    steps: &'s [Step<'a>],
    order: Order,
) -> Result<Option<Vec<Run<'s, 'a>>>, Error> {
    let Some(route) = keyed_route(steps, STEPS_MIN) else { return Ok(None) };
    let mut keys = Keys::with_capacity(steps.len());
    let places = Vec::from_iter(steps.iter().map(|step| keys.add(step)));

    let Some(found) = find(target, route, &keys.rows)? else { return Ok(None) };
    let differs = keys.expected.iter().zip(found).map(|(wanted, found)| *wanted != Some(found));
    let mut is_suspect = Vec::from_iter(differs);

    if order == Order::Free {
        let mut runs = [Vec::with_capacity(steps.len()), Vec::new()];

        for (step, place) in steps.iter().zip(places) {
            runs[usize::from(is_suspect[place])].push(*step);
        }
        let [sound, suspect] = runs;
        let runs = [(suspect, true), (sound, false)];
        return Ok(Some(
            runs.map(|(steps, is_suspect)| Run { steps: steps.into(), is_suspect }).into(),
        ));
    }
    // A key's first step may put it right, and a row that moves is no cause for doubt in itself.
    let doubts = Vec::from_iter(
        places.into_iter().map(|at| mem::take(&mut is_suspect[at]) && keys.expected[at].is_some()),
    );
    let mut rest = steps;

    let runs = doubts.chunk_by(PartialEq::eq).map(|alike| {
        let steps = rest.split_off(..alike.len()).unwrap_or_default();
        Run { steps: steps.into(), is_suspect: alike[0] }
    });
    Ok(Some(runs.collect()))
}

/// The one route of at least so many steps, if a key finds their rows and they can go in sets.
pub fn keyed_route<'a>(steps: &[Step<'a>], count_min: usize) -> Option<&'a Route> {
    let route = steps.get(count_min)?.route;
    let is_alike = |step: &Step<'_>| step.route.id == route.id && !step.manner.alone;

    (route.unique && steps.iter().all(is_alike)).then_some(route)
}

/// For each of `rows`, whether the target seems to have its old key.
pub fn find(
    target: &mut dyn Apply,
    route: &Route,
    rows: &[Row<'_>],
) -> Result<Option<Vec<bool>>, Error> {
    let mut ranks = Vec::from_iter(rows.iter().map(|row| rank(route, row.old)).zip(0_usize..));
    ranks.sort_unstable_by_key(|(rank, _)| *rank);
    let sorted = Vec::from_iter(ranks.iter().map(|&(_, at)| rows[at]));

    target.savepoint(Savepoint::Set)?;
    let answers = match target.find_rows(route, &sorted) {
        // If a key does not fit, its own write will say so.
        Err(error) if !error.is_passing() => target.savepoint(Savepoint::RollBack).map(|()| None),
        answers => answers,
    }?;
    target.savepoint(Savepoint::Release)?;

    Ok(answers.map(|answers| {
        let mut found = vec![false; rows.len()];
        ranks.iter().zip(answers).for_each(|(&(_, at), answer)| found[at] = answer);
        found
    }))
}

/// The keys that steps name, each once. Two keys with one hash only share a verdict.
struct Keys<'a> {
    places: HashMap<u64, usize>,
    hasher: RandomState,
    rows: Vec<Row<'a>>,
    /// Whether the first step with each key needs a row to have it. `None` if a row moves from or to it.
    expected: Vec<Option<bool>>,
}

impl<'a> Keys<'a> {
    fn with_capacity(count: usize) -> Self {
        Self {
            places: HashMap::with_capacity(count),
            hasher: RandomState::default(),
            rows: Vec::with_capacity(count),
            expected: Vec::with_capacity(count),
        }
    }

    /// Gives the place of the key that names the step's row.
    fn add(&mut self, &Step { route, action, row, .. }: &Step<'a>) -> usize {
        let image = if action == Action::Insert { row.new } else { row.old };
        let place = self.place(hash(self.hasher.build_hasher(), key(route, image)), image, action);

        if action == Action::Move {
            let cells = key(route, row.new).zip(key(route, row.old)).map(|(new, old)| new.or(old));
            let other = self.place(hash(self.hasher.build_hasher(), cells), image, action);

            (self.expected[place], self.expected[other]) = (None, None);
        }
        place
    }

    fn place(&mut self, hash: u64, image: Image<'a>, action: Action) -> usize {
        *self.places.entry(hash).or_insert_with(|| {
            self.rows.push(Row { old: image, new: Image::EMPTY });
            self.expected.push(Some(action != Action::Insert));
            self.rows.len() - 1
        })
    }
}
