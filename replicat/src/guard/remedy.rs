//! HANDLECOLLISIONS, INSERTMISSINGUPDATES and OVERRIDEDUPS: what is written in place of a step
//! whose row is missing, or is there already.

use ogg_connectors::{Action, Apply, Error, Fault, Row};
use ogg_core::row::{Image, ImageBuffer};

use super::{Step, attempt};
use crate::fold::is_complete;

pub enum Remedied {
    Done,
    /// The update's row is missing, and too little of it was logged to insert it.
    Incomplete,
    /// With the error that is left for REPERROR, if that is not the first one.
    Failed(Option<Error>),
}

pub fn remedy(target: &mut dyn Apply, step: &Step<'_>, fault: Fault) -> Result<Remedied, Error> {
    let (Step { route, row, .. }, remedies) = (*step, step.manner.remedies);
    let mut merged = ImageBuffer::default();

    let cells = row.new.padded().zip(row.old.padded()).map(|(new, old)| new.or(old));
    let whole = merged.build(cells.take(route.columns.len()));
    let whole = merged.get(whole);

    let insert = (Action::Insert, [Row { old: Image::EMPTY, new: whole }]);
    let overlay = (Action::Update, [Row { old: whole, new: whole }]);
    let delete = (Action::Delete, [Row { old: row.old, new: Image::EMPTY }]);

    let mut write = |writes: &[(Action, [Row<'_>; 1])]| {
        attempt(target, writes.iter().map(|(action, rows)| (&**step.mapping, *action, &rows[..])))
    };
    let overlays = remedies.collisions && route.unique;
    let overlays_move = overlays && step.action == Action::Move;

    let failure = match (step.action, fault) {
        (Action::Delete, Fault::RowMissing) if remedies.collisions => None,
        (Action::Insert, Fault::Duplicate)
            if overlays || (remedies.override_duplicates && route.unique) =>
        {
            write(&[overlay])?
        }
        (Action::Move, Fault::Duplicate) if overlays => write(&[delete, overlay])?,

        (Action::Update | Action::Move, Fault::RowMissing)
            if remedies.collisions || remedies.insert_missing =>
        {
            if overlays_move {
                match write(&[overlay])? {
                    Some(error) if error.fault == Fault::RowMissing => {}
                    other => {
                        return Ok(other.map_or(Remedied::Done, |it| Remedied::Failed(Some(it))));
                    }
                }
            }
            match is_complete(route, whole) {
                true => write(&[insert])?,
                false if remedies.collisions => return Ok(Remedied::Incomplete),
                false => return Ok(Remedied::Failed(None)),
            }
        }
        _ => return Ok(Remedied::Failed(None)),
    };

    // With no row to overlay, the duplicate was one of another unique key.
    Ok(match failure {
        None => Remedied::Done,
        Some(error) => Remedied::Failed(Some(error).filter(|it| it.fault != Fault::RowMissing)),
    })
}

/// The remedy for a step, if that can succeed only where the step itself would have failed. Where
/// most rows collide, such remedies can be tried first, and in sets.
pub fn presumed<'a>(step: &Step<'a>) -> Option<Step<'a>> {
    let (remedies, new) = (step.manner.remedies, step.row.new);

    let (action, old) = match step.action {
        _ if !step.route.unique => return None,
        Action::Insert if remedies.collisions || remedies.override_duplicates => {
            (Action::Update, new)
        }
        Action::Update
            if (remedies.collisions || remedies.insert_missing) && is_complete(step.route, new) =>
        {
            (Action::Insert, Image::EMPTY)
        }
        _ => return None,
    };
    Some(Step { action, row: Row { old, new }, ..*step })
}
