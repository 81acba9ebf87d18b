//! MariaDB as a source: a backlog beside its own parallel replica, and a load beside pgloader.

use std::process::Command;
use std::time::Duration;

use ogg_testkit::{Database, Home, Mysql, MysqlDatabase, assert_same, execute, prepare};

use crate::backlog::time_arrival;
use crate::measure::{LONGEST_RUN, Size, commit_marker, peak_memory, rate, time};
use crate::native;
use crate::workload::Work;

const ROWS: u64 = 1_000_000;

/// A database on a server of its own, which syncs its log and has the memory for its tables.
pub fn database() -> MysqlDatabase {
    let options = Mysql::options()
        .durable()
        .setting("innodb-buffer-pool-size", "1G")
        .setting("innodb-log-file-size", "512M");

    options.start().create("db")
}

/// The same backlog goes to a replica, to MariaDB and to PostgreSQL, one after the other.
pub fn drain(work: &Work) -> String {
    let ([source, ours, theirs], postgres) = ([(); 3].map(|()| database()), native::database());
    prepare(&[&source, &ours, &theirs], &work.schema);

    let (home, across) = (Home::start(), Home::empty());
    home.add_groups(&source, &ours);
    across.ggsci(&format!("REPLICATE one FROM {} TO {}\nSTOP ER *", source.url(), postgres.url()));
    native::settle(&postgres);

    // As a replica that must catch up is set.
    let status = source.run("show master status");
    let place = Vec::from_iter(status.split('|'));
    theirs.run(&format!(
        "change master to master_host = '127.0.0.1', master_port = {}, master_user = 'root',
             master_log_file = '{}', master_log_pos = {};
         set global innodb_flush_log_at_trx_commit = 2, global slave_parallel_threads = 4",
        source.server().port(),
        place[0],
        place[1]
    ));
    source.run(&format!("set global innodb_flush_log_at_trx_commit = 2;\n{}", work.changes));
    commit_marker(&source);

    let errors = || theirs.server().log().lines().filter(|it| it.contains("[ERROR]")).collect();
    let replica = time_arrival(&theirs, || drop(theirs.run("start slave")), errors);
    theirs.run("stop slave");

    let drained = |home: &Home, target| {
        time_arrival(target, || drop(home.ggsci("START ER *")), || home.errors())
    };
    let (own, memory) = (drained(&home, &ours as &dyn Database), peak_memory(&home));
    let crossing = drained(&across, &postgres);

    assert_same(&source, &ours);
    across.ggsci("VERIFY one");
    format!(
        "{:.2}x   OpenGG {}, {memory}; native {}; to PostgreSQL {}",
        replica.div_duration_f64(own),
        rate(work.count, own),
        rate(work.count, replica),
        rate(work.count, crossing)
    )
}

pub fn load_beside_pgloader(size: Size) -> String {
    let (source, rows) = (database(), size.of(ROWS));
    source.run(&format!(
        "create table sale (id bigint primary key, customer int, at datetime(6), amount decimal(12,2),
             code varchar(40), key (customer));
         insert into sale select seq, seq * 7919 % 50000, '2026-01-01' + interval seq second,
             seq % 99999 / 100, md5(seq) from seq_1_to_{rows};
         analyze table sale"
    ));
    let sums =
        |table| format!("select count(*), sum(customer), sum(amount), max(code) from {table}");

    let timed = |table, copy: &dyn Fn(&str)| -> Duration {
        let target = native::database();
        let taken = time(|| copy(&target.url()));

        assert_eq!(target.run(&sums(table)), source.run(&sums("sale")));
        assert_eq!(target.run("select count(*) from pg_indexes where tablename = 'sale'"), "2");
        taken
    };
    let peer = timed("db.sale", &|target| {
        let mut pgloader = Command::new("pgloader");
        pgloader.args([&source.url(), target]);
        execute(pgloader, "", LONGEST_RUN).expect_success("pgloader");
    });
    let home = Home::empty();
    let own = timed("sale", &|target| {
        let mut ggsci = home.command("ggsci");
        ggsci.args(["-c", &format!("REPLICATE one FROM {} TO {target}", source.url())]);
        execute(ggsci, "", LONGEST_RUN).expect_success("REPLICATE");
    });

    let [own, peer] = [own, peer].map(|it| it.as_secs_f64());
    format!(
        "{:.2}x   {:.0} rows/s ({own:.2} s); pgloader {peer:.2} s",
        peer / own,
        rows as f64 / own
    )
}
