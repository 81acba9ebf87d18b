//! VERIFY of one large table: when it is equal, and when a tenth of its rows differ.

use ogg_testkit::{Engine, Home, assert_matches, prepare};

use crate::measure::{Size, megabytes, time_loader};

const ROWS: u64 = 2_000_000;

pub fn compare(engine: &str, size: Size) -> String {
    let [source, target] = [(); 2].map(|()| Engine::named(engine).start().database("shop"));
    let (source, target, rows) = (&*source, &*target, size.of(ROWS));
    prepare(&[source, target], &sales(engine, rows));

    let home = Home::replicating(source, target);
    home.ggsci("WAIT rep1");
    let equal = verify(&home, rows, "No row differs");

    target.run("update sale set code = 'other' where id % 10 = 1");
    let differing = verify(&home, rows, &format!(" {} rows? differ", rows.div_ceil(10)));
    format!("equal {equal}; a tenth differs {differing}")
}

fn sales(engine: &str, rows: u64) -> String {
    let (at, code, settle) = match engine {
        "postgres" => {
            ("timestamptz '2026-01-01' + n * interval '1 s'", "md5(n::text)", "vacuum analyze")
        }
        _ => ("datetime(1767225600 + n, 'unixepoch')", "printf('%032x', n * 7919)", "analyze"),
    };
    format!(
        "create table sale (
           id integer primary key, customer int, at timestamptz, amount numeric(12, 2), code text);
         with recursive numbers (n) as (select 1 union all select n + 1 from numbers where n < {rows})
         insert into sale select n, n % 50000, {at}, n % 99999 / 100.0, {code} from numbers;
         {settle}"
    )
}

/// The whole command is timed, as a script meets it.
fn verify(home: &Home, rows: u64, verdict: &str) -> String {
    let expected = format!("Compared {rows} rows?.*{verdict}");
    let (taken, peak) =
        time_loader(home, || _ = assert_matches(&expected, &home.try_ggsci("VERIFY rep1").text));
    let seconds = taken.as_secs_f64();
    format!("{:.0} rows/s ({seconds:.2} s, {})", rows as f64 / seconds, megabytes(peak))
}
