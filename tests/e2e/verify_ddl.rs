//! REPAIR of a Replicat that has abended loses no change of schema in its backlog.

use ogg_testkit::{Engine, Home, assert_matches};

use crate::fixtures::{refused, replicate};

const ROWS: &str = "select * from item order by id";

#[test]
fn a_stray_row_in_the_way_of_a_change_is_mended_and_the_change_made() {
    let servers = ["postgres", "mariadb"].map(|engine| Engine::named(engine).start());

    for (from, to) in [(0, 0), (0, 1), (1, 1)] {
        let source = servers[from].database(&format!("source{from}{to}"));
        let target = servers[to].database(&format!("target{from}{to}"));
        println!("From {} to {}", source.url(), target.url());

        let (source, target) = (&*source, &*target);
        source.run(
            "create table item (id int primary key, code int, price int, old int);
             insert into item values (1, 1, 1, 1)",
        );
        let home = Home::empty();
        home.ggsci(&replicate("shop", source, target, ""));

        let is_refused =
            |row: &str| target.try_run(&format!("insert into item values {row}")).is_err();
        target.run("insert into item values (99, 1, 99, 99)");
        // MariaDB has committed the first index by the time that it refuses the second.
        source.run(
            "begin; create index by_both on item (price, code); create unique index by_code on item (code);
             commit; insert into item values (2, 2, 2, 2)",
        );
        home.abends("rshop");

        home.ggsci("VERIFY shop, REPAIR\nVERIFY shop");
        assert_eq!(source.run(ROWS), target.run(ROWS));
        assert!(is_refused("(98, 2, 98, 98)"));

        // Rows that lack the column cannot be compared with those that still have it.
        target.run("insert into item values (99, 99, 1, 99)");
        source.run(
            "create unique index by_price on item (price);
             alter table item add new int; alter table item drop column old;
             insert into item values (3, 3, 3, 3)",
        );
        home.shows("INFO REPLICAT rshop", "ABENDED");

        refused(&home, "VERIFY shop, REPAIR", &["ADD COLUMN new", "RELOAD RSHOP, TABLE"]);
        assert_eq!(target.run("select count(*) from item"), "3");

        home.ggsci(&format!("RELOAD rshop, TABLE {}.item", source.schema()));
        assert_matches("No row differs", &home.ggsci("VERIFY shop"));
        assert_eq!(source.run(ROWS), target.run(ROWS));
        assert!(is_refused("(98, 98, 3, 98)") && target.try_run("select old from item").is_err());
    }
}
