//! The benchmarks. Each starts its own servers, checks its result, and gives one line of figures.

mod backlog;
mod console;
mod ddl;
mod errors;
mod idle;
mod live;
mod load;
mod mapping;
mod mariadb;
mod measure;
mod native;
mod operator;
mod outlets;
mod pump;
mod sqlite;
mod two_way;
mod verify;
mod workload;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;
use std::thread::available_parallelism;

use clap::Parser;
use ogg_testkit::Installation;

use crate::measure::Size;
use crate::workload::Workload;

/// Times OpenGG beside the databases' own replication.
#[derive(Debug, Parser)]
#[command(name = "bench/run", bin_name = "bench/run")]
struct Arguments {
    /// Runs the benchmarks whose names begin with one of these. By default all run.
    names: Vec<String>,

    /// Multiplies the amount of work
    #[arg(long, value_name = "FACTOR", default_value = "1")]
    size: Size,

    /// Prints the names, and runs nothing
    #[arg(long)]
    list: bool,
}

struct Benchmark {
    name: String,
    run: Box<dyn Fn(Size) -> String>,
}

impl Benchmark {
    fn new(name: &str, run: impl Fn(Size) -> String + 'static) -> Self {
        Self { name: name.to_owned(), run: Box::new(run) }
    }

    fn all() -> Vec<Self> {
        let mut all = Vec::from_iter(Workload::all().into_iter().map(Self::of_workload));

        all.extend([
            Self::new("load.mariadb", mariadb::load_beside_pgloader),
            Self::new("live.latency", live::latency),
            Self::new("live.pgbench", live::pgbench),
            Self::new("errors.inserts", |size| errors::inserts("postgres", size)),
            Self::new("errors.updates", |size| errors::updates("postgres", size)),
            Self::new("errors.mariadb.inserts", |size| errors::inserts("mariadb", size)),
            Self::new("errors.mariadb.updates", |size| errors::updates("mariadb", size)),
            Self::new("errors.sqlite.inserts", |size| errors::inserts("sqlite", size)),
            Self::new("errors.sqlite.updates", |size| errors::updates("sqlite", size)),
            Self::new("files.tpcb", |size| outlets::json_lines("postgres.tpcb", size)),
            Self::new("files.ingest", |size| outlets::json_lines("postgres.ingest", size)),
            #[cfg(feature = "kafka-mock")]
            Self::new("kafka.tpcb", |size| outlets::kafka("postgres.tpcb", size)),
            #[cfg(feature = "kafka-mock")]
            Self::new("kafka.ingest", |size| outlets::kafka("postgres.ingest", size)),
            Self::new("twoway.postgres", two_way::postgres),
            Self::new("twoway.mariadb", two_way::mariadb),
            Self::new("pump.loopback", pump::loopback),
            Self::new("pump.distant", pump::distant),
            Self::new("pump.latency", pump::latency),
            Self::new("load.postgres", load::beside_native),
            Self::new("load.memory", load::memory),
            Self::new("verify.postgres", |size| verify::compare("postgres", size)),
            Self::new("verify.sqlite", |size| verify::compare("sqlite", size)),
            Self::new("ddl.postgres", |size| ddl::follow("postgres", size)),
            Self::new("ddl.mariadb", |size| ddl::follow("mariadb", size)),
            Self::new("ddl.sqlite", |size| ddl::follow("sqlite", size)),
            Self::new("ddl.unused", ddl::unused),
            Self::new("mapping.functions", mapping::functions),
            Self::new("mapping.start", mapping::start),
            Self::new("idle.postgres", |size| idle::cost("postgres", size)),
            Self::new("idle.sqlite", |size| idle::cost("sqlite", size)),
            Self::new("operator.info-all", operator::info_all),
            Self::new("operator.purge", operator::purge),
            Self::new("operator.logdump", operator::logdump_count),
            Self::new("console.overview", console::overview),
            Self::new("console.chart", console::chart),
            Self::new("console.cost", console::cost),
        ]);
        all
    }

    fn of_workload(workload: Workload) -> Self {
        let run = match workload.engine() {
            "postgres" => backlog::drain,
            "mariadb" => mariadb::drain,
            "sqlite" => sqlite::stages,
            other => panic!("{} is named after no engine: {other}", workload.name),
        };
        Self::new(&workload.name.clone(), move |size| run(&workload.at(size)))
    }

    fn is_chosen_by(&self, name: &str) -> bool {
        self.name.starts_with(name)
    }
}

fn main() -> ExitCode {
    let Arguments { names, size, list } = Arguments::parse();
    let mut benchmarks = Benchmark::all();

    if let Some(name) = names.iter().find(|name| !benchmarks.iter().any(|it| it.is_chosen_by(name)))
    {
        eprintln!("No benchmark's name begins with {name}. See bench/run --list.");
        return ExitCode::FAILURE;
    }
    benchmarks.retain(|it| names.is_empty() || names.iter().any(|name| it.is_chosen_by(name)));

    if list {
        benchmarks.iter().for_each(|benchmark| println!("{}", benchmark.name));
        return ExitCode::SUCCESS;
    }

    let (postgres, cores) =
        (Installation::all()[0].version(), available_parallelism().map_or(1, usize::from));
    let build = if cfg!(debug_assertions) { "debug" } else { "release" };
    println!("PostgreSQL {postgres}, {cores} cores, {build} build, size {size}");

    let mut status = ExitCode::SUCCESS;
    for Benchmark { name, run } in benchmarks {
        let figures = catch_unwind(AssertUnwindSafe(|| run(size))).unwrap_or_else(|_| {
            status = ExitCode::FAILURE;
            "FAILED".to_owned()
        });
        println!("{name:<28}{figures}");
    }
    status
}
