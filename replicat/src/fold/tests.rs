//! Folding any history must give the table that its changes give one by one.

use std::sync::Arc;

use fastrand::Rng;
use ogg_connectors::{RouteId, TargetColumn, TargetTable};
use ogg_core::names::TableName;
use ogg_core::schema::{Column, Derivation, TableDef};

use super::*;

/// A key, a value that may be NULL, and a value that updates may leave out.
const COLUMNS: usize = 3;
const DIGITS: &[u8] = b"012345";

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
struct StoredRow {
    cells: Vec<Cell<'static>>,
    /// Stands for a column that only the target has: zero on a new row.
    own: usize,
}

#[derive(Debug, Clone, Copy)]
struct Setting {
    keyed: bool,
    full_before: bool,
    own_column: bool,
    lift_updates: bool,
}

fn route(setting: Setting) -> Route {
    let column = |at: usize| Column {
        name: format!("c{at}"),
        data_type: DataType::Integer,
        native: "int".into(),
        derivation: Derivation::None,
    };
    let name = TableName::new("s", "t");
    let target_columns = (0..COLUMNS + usize::from(setting.own_column)).map(|at| TargetColumn {
        column: column(at),
        nullable: true,
        insert_only: false,
    });

    Route {
        id: RouteId(0),
        source: Arc::new(TableDef {
            name: name.clone(),
            ancestors: vec![],
            columns: (0..COLUMNS).map(column).collect(),
            key: vec![],
            full_before: setting.full_before,
            cascading_keys: Vec::new(),
        }),
        same_engine: true,
        target: TargetTable {
            name,
            ancestors: vec![],
            partitioned: false,
            columns: target_columns.collect(),
            unique_keys: vec![],
            indexes: vec![],
            fires_triggers: false,
        },
        columns: (0..COLUMNS).map(Some).collect(),
        matched: if setting.keyed { vec![0] } else { (0..COLUMNS).collect() },
        unique: setting.keyed,
    }
}

fn digit(dice: &mut Rng, choices: usize) -> Cell<'static> {
    Cell::Value(&DIGITS[dice.usize(..choices)..][..1])
}

fn random_cells(dice: &mut Rng, setting: Setting) -> Vec<Cell<'static>> {
    let choices = if setting.keyed { DIGITS.len() } else { 2 };
    vec![
        digit(dice, choices),
        if dice.bool() { Cell::Null } else { digit(dice, choices) },
        digit(dice, choices),
    ]
}

/// Makes one valid change to `table`, and returns it as a source would log it.
fn change(
    table: &mut Vec<StoredRow>,
    dice: &mut Rng,
    setting: Setting,
) -> Option<(Operation, [Vec<Cell<'static>>; 2])> {
    let mut new = random_cells(dice, setting);
    let key_is_taken = setting.keyed && table.iter().any(|row| row.cells[0] == new[0]);

    if table.is_empty() || dice.usize(..3) == 0 {
        table.extend((!key_is_taken).then(|| StoredRow { cells: new.clone(), own: 0 }));
        return (!key_is_taken).then_some((Operation::Insert, [vec![], new]));
    }
    let at = dice.usize(..table.len());
    let old = table[at].cells.clone();
    let before = if setting.full_before { old.clone() } else { vec![old[0]] };

    if dice.usize(..3) == 0 {
        table.remove(at);
        return Some((Operation::Delete, [before, vec![]]));
    }
    if key_is_taken || dice.bool() {
        new[0] = old[0];
    }
    if dice.bool() {
        new[2] = Cell::Absent;
    }
    table[at].cells = new.iter().zip(&old).map(|(new, old)| new.or(*old)).collect();
    let key_kept = !setting.full_before && new[0] == old[0];

    Some((Operation::Update, [if key_kept { vec![] } else { before }, new]))
}

/// Carries out one set as a strict target would.
fn apply(table: &mut Vec<StoredRow>, route: &Route, action: Action, rows: &[Row<'_>]) {
    let owned = |cell| match cell {
        Cell::Value(value) => Cell::Value(&DIGITS[usize::from(value[0] - b'0')..][..1]),
        Cell::Null => Cell::Null,
        Cell::Absent => Cell::Absent,
    };
    let mut results = Vec::new();

    for row in rows {
        let old: Vec<_> = row.old.padded().take(COLUMNS).collect();
        let mut stored = match action {
            Action::Insert => StoredRow { cells: vec![Cell::Absent; COLUMNS], own: 0 },
            _ => {
                let found = table
                    .iter()
                    .position(|it| route.matched.iter().all(|&at| it.cells[at] == old[at]));
                table.remove(found.expect("the row exists"))
            }
        };
        for (at, new) in row.new.cells().enumerate() {
            if action != Action::Update || !route.matched.contains(&at) {
                stored.cells[at] = owned(new).or(stored.cells[at]);
            }
        }
        results.extend((action != Action::Delete).then_some(stored));
    }
    for row in results {
        assert!(
            !route.unique || table.iter().all(|it| it.cells[0] != row.cells[0]),
            "a duplicate key"
        );
        table.push(row);
    }
}

#[test]
fn folding_gives_the_same_table_as_one_change_after_another() {
    for seed in 0..20_000 {
        let dice = &mut Rng::with_seed(seed);
        let keyed = dice.bool();
        let setting = Setting {
            keyed,
            full_before: !keyed || dice.bool(),
            own_column: dice.bool(),
            lift_updates: dice.bool(),
        };

        let mut source = Vec::new();
        (0..dice.usize(..12)).for_each(|_| _ = change(&mut source, dice, setting));
        if setting.own_column && keyed {
            source.iter_mut().zip(1..).for_each(|(row, number)| row.own = number);
        }
        let mut target = source.clone();

        let mut images = ImageBuffer::default();
        let changes: Vec<_> = (0..dice.usize(..25))
            .filter_map(|_| change(&mut source, dice, setting))
            .map(|(operation, cells)| (operation, cells.map(|cells| images.build(cells))))
            .collect();

        let route = route(setting);
        let mut fold = Fold::new(&route);
        for (operation, [before, after]) in changes {
            fold.add(operation, images.get(before), images.get(after)).unwrap();
        }
        let net = fold.finish(setting.lift_updates);
        PHASES.into_iter().for_each(|action| apply(&mut target, &route, action, &net.rows(action)));

        source.sort();
        target.sort();
        assert_eq!(target, source, "seed {seed}, {setting:?}");
    }
}

#[test]
fn rows_that_share_a_key_for_a_moment_are_not_taken_for_each_other() {
    use Operation::{Delete, Insert, Update};

    let setting =
        Setting { keyed: true, full_before: true, own_column: false, lift_updates: false };
    let route = route(setting);
    let cell = |digit: &'static [u8]| if digit == b"-" { Cell::Absent } else { Cell::Value(digit) };
    let cells = |row: &'static str| Vec::from_iter(row.as_bytes().chunks(1).map(cell));
    let table = |rows: &[&'static str]| {
        Vec::from_iter(rows.iter().map(|row| StoredRow { cells: cells(row), own: 0 }))
    };
    let cases: [(&[_], &[_], &[_]); 5] = [
        (&["101", "202"], &[(Update, "101", "20-"), (Update, "202", "30-")], &["201", "302"]),
        (&["111"], &[(Insert, "", "122"), (Delete, "111", "")], &["122"]),
        (&[], &[(Insert, "", "111"), (Insert, "", "122"), (Delete, "111", "")], &["122"]),
        (&["111", "222"], &[(Update, "111", "211"), (Update, "222", "122")], &["122", "211"]),
        (
            &["111", "222"],
            &[(Update, "111", "211"), (Update, "222", "233"), (Update, "211", "311")],
            &["233", "311"],
        ),
    ];

    for (first, changes, last) in cases {
        let mut images = ImageBuffer::default();
        let spans =
            changes.iter().map(|&(_, old, new)| [old, new].map(|it| images.build(cells(it))));
        let spans = Vec::from_iter(spans);
        let (mut fold, mut target) = (Fold::new(&route), table(first));

        for (&(operation, ..), [before, after]) in changes.iter().zip(spans) {
            fold.add(operation, images.get(before), images.get(after)).unwrap();
        }
        let net = fold.finish(false);
        PHASES.into_iter().for_each(|action| apply(&mut target, &route, action, &net.rows(action)));

        target.sort();
        assert_eq!(target, table(last), "{changes:?}");
    }
}

#[test]
fn a_key_that_was_not_logged_is_never_guessed() {
    let route =
        route(Setting { keyed: false, full_before: false, own_column: false, lift_updates: false });
    let mut images = ImageBuffer::default();
    let before = images.build([Cell::Null, Cell::Absent, Cell::Null]);

    assert_eq!(
        Fold::new(&route).add(Operation::Delete, images.get(before), Image::EMPTY),
        Err(Unlogged(1))
    );
}
