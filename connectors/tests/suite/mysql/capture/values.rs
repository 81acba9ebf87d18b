//! Every type and character set arrives in its canonical form, and the same by a snapshot.

use ogg_core::login::Login;
use ogg_testkit::{Database, assert_matches};

use super::Tap;
use crate::rig::{on_each_flavour, on_every_version};

/// Each column's type, a value in SQL, and what must arrive.
fn check(tap: &mut Tap, table: &str, columns: &[(&str, &str, &str)]) {
    let listed = |part: &dyn Fn(usize) -> String| Vec::from_iter((0..columns.len()).map(part));
    let types = listed(&|at| format!("c{at} {}", columns[at].0)).join(", ");
    let values = listed(&|at| columns[at].1.to_owned()).join(", ");

    let read = tap.after(&format!(
        "set time_zone = '+05:30'; create table {table} ({types}); insert into {table} values ({values})"
    ));
    let cells = read.strip_prefix(&format!("insert {table} ")).unwrap().split('|');

    for (cell, (kind, value, expected)) in cells.zip(columns) {
        assert_eq!(cell, *expected, "{kind} {value}");
    }
    assert_eq!(tap.definitions[table].columns.len(), columns.len());
    assert_eq!(tap.loaded(table).unwrap(), read);
}

#[test]
fn numbers_reach_their_limits_even_after_a_year_or_a_bit() {
    on_every_version("numbers", |database| {
        let tiny = "-0.000000000000000000000000000001";
        let nines = "9".repeat(65);
        let columns = [
            ("year", "0", "0"),
            ("tinyint", "-128", "-128"),
            ("bit(1)", "1", "1"),
            ("tinyint unsigned", "255", "255"),
            ("year", "2155", "2155"),
            ("smallint", "-32768", "-32768"),
            ("smallint unsigned", "65535", "65535"),
            ("mediumint", "-1", "-1"),
            ("mediumint", "-8388608", "-8388608"),
            ("mediumint unsigned", "16777215", "16777215"),
            ("float", "16777215", "16777215"),
            ("int", "-2147483648", "-2147483648"),
            ("double", "1e-300", "1e-300"),
            ("int zerofill", "4294967295", "4294967295"),
            ("decimal(65,30)", tiny, tiny),
            ("bigint", "-9223372036854775808", "-9223372036854775808"),
            ("bigint unsigned", "18446744073709551615", "18446744073709551615"),
            ("decimal(65)", &nines, &nines),
            ("decimal(9,9)", "-0.5", "-0.500000000"),
            ("decimal(20,2)", "-1000000000.1", "-1000000000.10"),
            ("decimal(18)", "0", "0"),
            ("bit(64)", "0xFFFFFFFFFFFFFFFF", "18446744073709551615"),
            ("bit(9)", "257", "257"),
        ];
        check(&mut Tap::new(database, ""), "t", &columns);
    });
}

#[test]
fn zero_dates_and_negative_times_are_kept() {
    on_every_version("times", |database| {
        let last = "9999-12-31 23:59:59.999999";
        let columns = [
            ("date", "'0000-00-00'", "0000-00-00"),
            ("date", "'2024-00-10'", "2024-00-10"),
            ("datetime", "'0000-00-00'", "0000-00-00 00:00:00"),
            ("datetime(6)", &format!("'{last}'"), last),
            ("datetime(1)", "'2024-02-00 01:02:03.4'", "2024-02-00 01:02:03.4"),
            ("timestamp null", "0", "0000-00-00 00:00:00+00"),
            ("timestamp(3) null", "'2038-01-19 08:44:07.120'", "2038-01-19 03:14:07.12+00"),
            ("time", "'-838:59:59'", "-838:59:59"),
            ("time(1)", "'-00:00:01.5'", "-00:00:01.5"),
            ("time(2)", "'-00:00:00.01'", "-00:00:00.01"),
            ("time(4)", "'-10:59:59.9999'", "-10:59:59.9999"),
            ("time(6)", "'-00:00:00.000001'", "-00:00:00.000001"),
            ("time(5)", "'838:59:58.00001'", "838:59:58.00001"),
        ];
        check(&mut Tap::new(database, ""), "t", &columns);
    });
}

/// MariaDB has them from 11.5 on.
#[test]
fn timestamps_past_2038_are_kept_where_the_server_has_them() {
    on_every_version("far", |database| {
        if database
            .run("select from_unixtime(4294967295) is null or version() not like '%MariaDB%'")
            == "1"
        {
            return;
        }
        let columns = [
            ("timestamp null", "'2038-01-19 08:44:08'", "2038-01-19 03:14:08+00"),
            ("timestamp(6) null", "'2106-02-07 11:58:15.999999'", "2106-02-07 06:28:15.999999+00"),
        ];
        check(&mut Tap::new(database, ""), "t", &columns);
    });
}

#[test]
fn strings_labels_and_the_types_of_one_flavour_arrive() {
    on_every_version("strings", |database| {
        let mut tap = Tap::new(database, "");
        let labels = Vec::from_iter((1..=64).map(|number| format!("'s{number}'"))).join(",");
        let (set, long) = (format!("set({labels})"), "x".repeat(300));

        let mut columns = vec![
            ("point", "point(1, 2)", "000000000101000000000000000000F03F0000000000000040"),
            ("varchar(9) charset latin1", "'é€'", "é€"),
            ("binary(4)", "0x6100", "61000000"),
            ("char(255)", "'😀 '", "😀"),
            ("char(3) charset utf16", "'😀 '", "😀"),
            ("varbinary(300)", "0x0000", "0000"),
            ("enum('x', 'it''s', 'a,b')", "'a,b'", "a,b"),
            ("enum('x')", "'no such'", ""),
            ("enum('x', 'é') charset latin1", "'é'", "é"),
            ("set('p', 'it''s') charset ucs2", "3", "p,it's"),
            (&set, "'s64,s1'", "s1,s64"),
            ("tinytext", "''", ""),
            ("longblob", "0x00FF", "00FF"),
        ];
        let (mariadb, version) = (tap.is_mariadb(), tap.admin().database().version.clone());

        if mariadb {
            let uuid = "123e4567-e89b-12d3-a456-426655440000";
            columns.extend([
                ("uuid", "'123e4567-e89b-12d3-a456-426655440000'", uuid),
                ("inet6", "'2001:db8:0:1:1:1:1:0'", "2001:db8::1:1:1:1:0"),
                ("inet6", "'::ffff:10.0.0.0'", "::ffff:10.0.0.0"),
                ("inet6", "'::'", "::"),
                ("inet4", "'10.1.0.0'", "10.1.0.0"),
                ("json", r#"'{"a":  1}'"#, r#"{"a":  1}"#),
                ("text compressed", "repeat('x', 300)", &long),
                ("varchar(255) compressed charset latin1", "'é'", "é"),
                ("blob unique", "0x01", "01"),
            ]);
        } else if version.starts_with('9') {
            columns.push(("vector(1)", "string_to_vector('[1]')", "0000803F"));
        }
        columns.push(("varchar(9) charset koi8r", "'я'", "я"));
        check(&mut tap, "t", &columns);
    });
}

#[test]
fn every_character_set_is_read_as_the_server_reads_it() {
    on_every_version("charsets", |database| {
        let names = database.run(
            "select character_set_name from information_schema.character_sets
             where character_set_name <> 'binary'",
        );
        let columns =
            Vec::from_iter(names.lines().map(|name| format!("c_{name} text charset {name}")));
        let mut tap = Tap::new(database, &format!("create table t ({})", columns.join(", ")));

        // Each keeps what it can of this.
        let sample = "'a~[é€ßЖλאعกაԱ漢字ｶ한①髙丂😀'";
        let values =
            Vec::from_iter(names.lines().map(|name| format!("convert({sample} using {name})")));
        let read = tap.after(&format!("insert into t values ({})", values.join(", ")));

        assert!(columns.len() >= 39);
        assert_eq!(read, format!("insert t {}", tap.database.run("select * from t")));
        assert_eq!(tap.loaded("t").unwrap(), read);
    });
}

#[test]
fn bytes_that_are_no_character_stop_with_their_column_and_key() {
    on_each_flavour("not_text", |database| {
        let mut tap =
            Tap::new(database, "create table t (note text charset cp1250, id int primary key)");
        tap.stops_after("insert into t values (0x81, 7)", "note .* id = 7, .*cp1250");
        assert_matches("note .* id = 7, .*cp1250", &tap.loaded("t").unwrap_err().to_string());
    });
}

#[test]
fn a_code_that_would_come_back_as_its_twin_stops_unless_only_characters_matter() {
    on_each_flavour("twins", |database| {
        let mut tap =
            Tap::new(database, "create table t (note text charset cp932, id int primary key)");
        assert_eq!(tap.after("insert into t values (0x81E0, 6)"), "insert t ≒|6");

        let stop = "note .* id = 7, .*cp932 code 8790.*merge-twin-codes=true";
        tap.database.run("insert into t values (0x8790, 7)");
        assert_matches(stop, &tap.read().unwrap_err().to_string());
        assert_matches(stop, &tap.loaded("t").unwrap_err().to_string());

        tap.login = Login::to(tap.database.url() + "?merge-twin-codes=true");
        assert_eq!(tap.read().unwrap(), "insert t ≒|7");
        assert_matches(r"≒\|7", &tap.loaded("t").unwrap());
    });
}

#[test]
fn binary_and_partial_json_read_as_the_server_prints_them() {
    on_every_version("json", |database| {
        let mut tap = Tap::new(database, "create table t (id int primary key, other json, j json)");
        if tap.is_mariadb() {
            return;
        }
        let documents = [
            r#"'{"b": [1, -70000, 70000, 4294967295, -9223372036854775808, 18446744073709551615]}'"#,
            r#"'[1.0, -0.0, 0.1, 1e14, 1e15, 1e-15, 1e-16, 1.5e300, 1234567890123456.7, 12345678901234567e3]'"#,
            r#"json_array(concat('"\\/é', char(1, 8, 9, 10, 12, 13, 31, 127 using utf8mb4)), true, null, '')"#,
            "json_array(-1.50, 0.001, date '2024-02-29', time '-01:02:03.5', timestamp '2024-01-01 00:00:00')",
            "json_array(x'00ff', cast(repeat('x', 130) as binary), b'101')",
            "json_object('big', repeat('x', 70000), 'n', 70000, 'in', json_array(1, json_object()))",
            "'null'",
            r#"json_object('text', repeat('x', 400), 'a b', json_array(1, 2, 3), 'é', json_object('k', 1))"#,
        ];
        let edits = [
            "json_set(j, '$.text', repeat('y', 300))",
            r#"json_set(j, '$."a b"[1]', 'two', '$."a b"[9]', 1.5, '$.é.kk', json_array(), '$.a', 0)"#,
            r#"json_remove(j, '$."a b"[0]', '$.é.k')"#,
            r#"json_replace(j, '$."a b"[last]', null, '$."a b"[last-1]', date '2024-01-01')"#,
        ];
        let statements = documents.iter().enumerate().map(|(at, document)| match at {
            0 => format!("insert into t values (1, '[]', {document})"),
            _ => format!("update t set j = {document}"),
        });
        // The first edit leaves a gap in the stored document, which later images have.
        let partial = "set binlog_row_value_options = PARTIAL_JSON; update t set j =";

        for statement in statements.chain(edits.map(|edit| format!("{partial} {edit}"))) {
            let read = tap.after(&statement);
            let printed = hex::decode(tap.database.run("select hex(j) from t")).unwrap();
            assert_eq!(read.rsplit('|').next().unwrap(), str::from_utf8(&printed).unwrap());
        }
        let sparse = format!("set binlog_row_image = MINIMAL; {partial} json_remove(j, '$.a')");
        tap.stops_after(&sparse, "column j.*binlog_row_image");
    });
}

#[test]
fn a_sparse_image_leaves_cells_absent_and_invents_no_default() {
    on_each_flavour("sparse", |database| {
        let mut tap =
            Tap::new(database, "create table t (id int primary key, n int default 5, b blob)");

        let read = tap.after(
            "set binlog_row_image = MINIMAL; insert into t values (1, null, 0x01); update t set n = 2;
             set binlog_row_image = NOBLOB; update t set n = null; delete from t",
        );
        assert_eq!(
            read,
            "insert t 1|~|01\nupdate t 1|?|? to ?|2|?\nupdate t 1|2|? to 1|~|?\ndelete t 1|~|?"
        );
        assert!(!tap.definitions["t"].full_before);
        tap.stops_after(
            "set binlog_row_image = MINIMAL; insert into t (id) values (2)",
            "column n",
        );
    });
}
