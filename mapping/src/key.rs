//! Which columns of a statement's output tell its rows apart, and which find them on a target.

use ogg_connectors::TargetTable;
use ogg_core::schema::TableDef;
use ogg_expression::Name;
use ogg_params::Located;

use crate::Result;
use crate::compile::find_column;
use crate::shape::Output;

/// KEYCOLS. In a MAP they are columns of the target.
pub(crate) fn stated(
    names: &[Located<Name>],
    outputs: &[Output],
    target: Option<&TargetTable>,
) -> Result<Vec<usize>> {
    let written = outputs.iter().map(|output| match (target, output.target) {
        (Some(target), Some(at)) => target.columns[at].column.name.as_str(),
        (Some(_), None) => "",
        (None, _) => output.column.name.as_str(),
    });
    let key = names.iter().map(|it| find_column(it, written.clone(), "what this statement writes"));
    let mut key = key.collect::<Result<Vec<_>>>()?;

    key.sort_unstable();
    key.dedup();
    Ok(key)
}

/// The key of an output that has other columns than the source. It is empty if there is none.
///
/// Constants are part of it, as they tell apart the rows of several sources in one target. A mask
/// that may give two rows the same value makes no key, unless the target enforces it as one.
pub(crate) fn inherited(
    source: &TableDef,
    outputs: &[Output],
    target: Option<&TargetTable>,
) -> Vec<usize> {
    let those = |holds: &dyn Fn(&Output) -> bool| -> Vec<usize> {
        (0..outputs.len()).filter(|&at| holds(&outputs[at])).collect()
    };
    let of_key = |output: &Output| {
        !output.varies() && output.inputs().iter().all(|input| source.key.contains(input))
    };
    let copies = those(&|output| source.key.iter().any(|&column| output.copies(column)));

    // Of the target's own keys, one that follows from the source's is best, as it is always logged.
    let filled = |key: &Vec<usize>| -> Option<Vec<usize>> {
        key.iter().map(|&at| outputs.iter().position(|it| it.target == Some(at))).collect()
    };
    let rank = |key: &Vec<usize>| {
        let columns = || key.iter().map(|&at| &outputs[at]);
        (!columns().all(of_key), columns().any(Output::varies))
    };
    let unique = target.iter().flat_map(|it| &it.unique_keys).filter_map(filled).min_by_key(rank);

    let derived = those(&of_key);
    let is_kept = |&column: &usize| derived.iter().any(|&at| outputs[at].keeps_apart(column));
    let is_whole = !source.key.is_empty() && source.key.iter().all(is_kept);
    let has_only_copies = |key: &[usize]| key.iter().all(|&at| outputs[at].formula().is_none());

    let mut key = match unique {
        // A key made of other columns adds nothing to the source's own.
        Some(key) if is_whole && rank(&key).0 && has_only_copies(&key) => derived,
        Some(key) => [key, copies].concat(),
        None if is_whole => derived,
        None => Vec::new(),
    };
    key.sort_unstable();
    key.dedup();
    key
}

/// The output columns that find a row, and whether they are a key on both sides. A key that the
/// target does not enforce is used only if it `is_trusted`: otherwise it may be newer than the rows,
/// or hold within one partition only.
pub(crate) fn matched(
    key: &[usize],
    outputs: &[Output],
    target: &TargetTable,
    is_trusted: bool,
) -> (Vec<usize>, bool) {
    let key_targets: Option<Vec<usize>> = key.iter().map(|&at| outputs[at].target).collect();
    let is_enforced = |targets: &[usize]| {
        target.unique_keys.iter().any(|unique| unique.iter().all(|it| targets.contains(it)))
    };
    let mut key = key.to_vec();
    key.sort_unstable();

    match key_targets.filter(|targets| !targets.is_empty()) {
        Some(targets) if is_enforced(&targets) => (key, true),
        Some(_) if is_trusted => (key, false),
        _ => {
            let is_steady = |&at: &usize| outputs[at].target.is_some() && !outputs[at].varies();
            ((0..outputs.len()).filter(is_steady).collect(), false)
        }
    }
}
