//! Finds the rows of one table that differ, in any order and in fixed memory.
//!
//! Each row's 128-bit hash, under a key that is new each time, is added to a bucket for the source
//! and subtracted for the target. Sums count duplicates, where XOR would cancel them. If every bucket
//! ends at zero, the sides are equal. Otherwise a second pass sorts the rows of the other buckets.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use ogg_core::position::Identity;
use ogg_core::row::{Cell, Image, ImageBuffer};
use ogg_mapping::Workspace;
use siphasher::sip128::{Hash128, SipHasher13};

use super::Session;
use super::error::VerifyError;
use super::form::{Former, Side};
use super::moment::Moment;
use super::pairing::{Finding, Pairing, Suspect};
use super::plan::Comparison;
use super::scan::{Part, Scan, lock};
use super::scope::Scope;
use crate::Result;
use crate::sorter::Sorter;

const ROWS_PER_BUCKET: u64 = 16;
const BUCKETS: std::ops::RangeInclusive<u64> = 1 << 10..=1 << 18;

/// Gives each difference, by key, and returns how many of the source's rows were compared.
pub fn compare(
    session: &Session<'_>,
    moment: &mut Moment,
    comparison: &Comparison,
    scope: Scope,
    found: &mut dyn FnMut(Finding<'_>) -> Result<()>,
) -> Result<u64> {
    let hasher = SipHasher13::new_with_keys(Identity::random().0, Identity::random().0);
    let is_whole = matches!(scope, Scope::Whole);
    let parts = match scope {
        Scope::Whole => Part::whole(comparison, moment)?,
        Scope::Keys(all) => {
            all.into_iter().map(|(side, keys)| Part::with_keys(comparison, side, keys)).collect()
        }
    };
    let mut scan = Scan { comparison, parts: &parts, meter: &session.work.meter, advances: true };

    // Unequal bytes may still mean equal values, so only equality is taken from this pass.
    if is_whole && is_native(comparison) {
        let sums = Sums::with_buckets(1);
        scan.native(moment, |side, rows| {
            let add =
                |(a, b): (u64, u64), it: Hash128| (a.wrapping_add(it.h1), b.wrapping_add(it.h2));
            let (h1, h2) = rows.iter().map(|row| hasher.hash(row)).fold((0, 0), add);
            sums.add(side, Hash128 { h1, h2 });
            sums.count(side, rows.len());
        })?;

        if sums.are_zero() {
            return Ok(sums.rows.into_inner());
        }
        scan.advances = false;
    }

    let sums = Sums::for_rows(comparison.feeds.iter().map(|feed| feed.table.rows).sum());
    scan.rows(moment, |side, rows, room: &mut Room| {
        let carried = room.for_each(comparison, side, rows, |_, _, form| {
            sums.add(side, hasher.hash(form.bytes()));
            Ok(())
        })?;
        sums.count(side, carried);
        Ok(())
    })?;

    if !sums.are_zero() {
        let sorter = Mutex::new(Sorter::new(&session.spill_folder)?);
        scan.advances = false;

        scan.rows(moment, |side, rows, (room, images): &mut (Room, ImageBuffer)| {
            let each = |stored: Image<'_>, row: Image<'_>, form: Image<'_>| {
                let hash = hasher.hash(form.bytes());
                if sums.is_zero_at(hash) {
                    return Ok(());
                }
                images.clear();
                let key = images.build(comparison.layout.key_of(form));
                let stored_key = images.build(stored_key(comparison, side, stored));
                let (key, stored_key) = (images.get(key), images.get(stored_key));

                Suspect { key, hash: hash.as_u128(), side, stored_key, row }
                    .push(&mut lock(&sorter))
            };
            room.for_each(comparison, side, rows, each).map(drop)
        })?;

        let mut pairing = Pairing::new(comparison.layout.has_key(), !is_whole, found);
        let sorter = sorter.into_inner().unwrap_or_else(|poisoned| poisoned.into_inner());
        sorter.drain(|record| pairing.take(record))?;
        pairing.finish()?;
    }
    Ok(sums.rows.into_inner())
}

fn is_native(comparison: &Comparison) -> bool {
    let native = &comparison.target.native;
    native.is_some()
        && comparison
            .feeds
            .iter()
            .all(|feed| feed.passage.is_plain() && feed.table.native == *native)
}

/// The cells by which a source's row can be fetched again.
fn stored_key<'a>(
    comparison: &Comparison,
    side: Side,
    stored: Image<'a>,
) -> impl Iterator<Item = Cell<'a>> {
    let key = match side {
        Side::Feed(feed) => &comparison.feeds[feed].table.definition.key[..],
        Side::Target => &[],
    };
    key.iter().map(move |&at| stored.cell(at))
}

#[derive(Default)]
struct Room {
    workspace: Workspace,
    former: Former,
}

impl Room {
    /// Gives each row that is not filtered out as it is stored, as it is carried, and as its form.
    /// Returns how many there were.
    #[inline]
    fn for_each(
        &mut self,
        comparison: &Comparison,
        side: Side,
        rows: &[Image<'_>],
        mut each: impl FnMut(Image<'_>, Image<'_>, Image<'_>) -> Result<()>,
    ) -> Result<usize> {
        let mut count = 0;

        for &stored in rows {
            let carried = match side {
                Side::Target => Some(stored),
                Side::Feed(feed) => {
                    let feed = &comparison.feeds[feed];

                    feed.passage.carry(stored, &mut self.workspace).map_err(|cause| {
                        let table = feed.table.definition.name.clone();
                        VerifyError::Row { table, cause: cause.to_string() }
                    })?
                }
            };
            let Some(row) = carried else { continue };

            self.former.images.clear();
            let form = comparison.layout.form(side, row, &mut self.former);
            each(stored, row, self.former.images.get(form))?;
            count += 1;
        }
        Ok(count)
    }
}

struct Sums {
    buckets: Vec<[AtomicU64; 2]>,
    /// Those of the source.
    rows: AtomicU64,
}

impl Sums {
    fn for_rows(estimate: u64) -> Self {
        Self::with_buckets((estimate / ROWS_PER_BUCKET).clamp(*BUCKETS.start(), *BUCKETS.end()))
    }

    fn with_buckets(count: u64) -> Self {
        let buckets = (0..count.next_power_of_two()).map(|_| Default::default()).collect();
        Self { buckets, rows: AtomicU64::new(0) }
    }

    #[inline]
    fn add(&self, side: Side, hash: Hash128) {
        for (sum, half) in self.bucket(hash).iter().zip([hash.h1, hash.h2]) {
            sum.fetch_add(if side == Side::Target { half.wrapping_neg() } else { half }, Relaxed);
        }
    }

    fn count(&self, side: Side, rows: usize) {
        self.rows.fetch_add(if side == Side::Target { 0 } else { rows as u64 }, Relaxed);
    }

    fn is_zero_at(&self, hash: Hash128) -> bool {
        self.bucket(hash).iter().all(|sum| sum.load(Relaxed) == 0)
    }

    fn are_zero(&self) -> bool {
        self.buckets.iter().flatten().all(|sum| sum.load(Relaxed) == 0)
    }

    #[inline]
    fn bucket(&self, hash: Hash128) -> &[AtomicU64; 2] {
        &self.buckets[hash.h1 as usize & (self.buckets.len() - 1)]
    }
}
