//! Benchmarks of the library. Each checks its answers before it times them, and prints JSON lines.
//! `docs/performance.md` has the method and the figures.

mod asks;
mod console;
mod cycles;
mod decide;
mod limits;
mod listing;
mod models;
mod policies;
mod revoke;
mod timing;
mod worker;
mod workload;

use std::path::PathBuf;
use std::time::Duration;

use clap::{Parser, Subcommand};
use tokio::runtime::Runtime;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
struct Cli {
    #[command(subcommand)]
    benchmark: Benchmark,
    /// How long each timed round lasts
    #[arg(long, global = true, default_value_t = 5)]
    seconds: u64,
}

#[derive(Subcommand)]
enum Benchmark {
    /// Decisions in process, from strings
    Decide(decide::Options),
    /// Writes the workload of `decide` as sayso.json, tuples.txt, requests.jsonl and batches.jsonl
    Workload {
        /// Where to write it
        folder: PathBuf,
        #[command(flatten)]
        recipe: workload::Recipe,
    },
    /// Action cycles: request, lease, consume, receipt
    Cycles {
        /// How many callers run at once
        #[arg(long, value_delimiter = ',', default_value = "1,64")]
        callers: Vec<usize>,
        /// On this PostgreSQL database, in the schemas `bench_<pid>_<callers>`. Without it, on SQLite
        #[arg(long)]
        database_url: Option<String>,
    },
    /// Asks and just-in-time requests over HTTP, with a key and with a JWT
    Asks {
        /// How many callers run at once
        #[arg(long, value_delimiter = ',', default_value = "1,64")]
        callers: Vec<usize>,
        /// On this PostgreSQL database, in the schema `bench_<pid>_asks`. Without it, on SQLite
        #[arg(long)]
        database_url: Option<String>,
    },
    /// One caller's cycle with and without a limit, as past actions pile up
    Limits {
        /// How many, in the end
        #[arg(long, default_value_t = 1_000_000)]
        actions: usize,
        /// On this PostgreSQL database, in the schema `bench_<pid>_limits`. Without it, on SQLite
        #[arg(long)]
        database_url: Option<String>,
    },
    /// Every page of the console, with a long history and with a tenth of it
    Console {
        /// How many actions the long one has
        #[arg(long, default_value_t = 1_000_000)]
        actions: usize,
        /// On this PostgreSQL database, in the schemas `bench_<pid>_console_<actions>`. Without it, on SQLite
        #[arg(long)]
        database_url: Option<String>,
    },
    /// How long a revocation takes to return, with three nodes on PostgreSQL
    Revoke {
        /// The schema `bench_<pid>` is made in it
        database_url: String,
    },
    /// Checks, listings, searches and explanations on very deep and very wide graphs
    Listing(timing::Cases),
    /// The same on any models, filled with random tuples
    Models {
        /// Each is a model, or a policy file that has one
        #[arg(required = true)]
        files: Vec<PathBuf>,
        #[command(flatten)]
        recipe: workload::Recipe,
    },
    /// Decisions under 1,000 policies, and under 3,000 permissions
    Policies(timing::Cases),
}

fn main() -> anyhow::Result<()> {
    let Cli { benchmark, seconds } = Cli::parse();
    let round = Duration::from_secs(seconds);
    match benchmark {
        Benchmark::Decide(options) => decide::run(options, round),
        Benchmark::Workload { folder, recipe } => workload::Workload::new(recipe).write(&folder),
        Benchmark::Cycles { callers, database_url } => {
            Runtime::new()?.block_on(cycles::run(&callers, database_url.as_deref(), round))
        }
        Benchmark::Asks { callers, database_url } => {
            Runtime::new()?.block_on(asks::run(&callers, database_url.as_deref(), round))
        }
        Benchmark::Limits { actions, database_url } => {
            Runtime::new()?.block_on(limits::run(actions, database_url.as_deref()))
        }
        Benchmark::Console { actions, database_url } => {
            Runtime::new()?.block_on(console::run(actions, database_url.as_deref()))
        }
        Benchmark::Revoke { database_url } => Runtime::new()?.block_on(revoke::run(&database_url, round)),
        Benchmark::Listing(cases) => listing::run(cases.scale.get(), &cases.only, round),
        Benchmark::Models { files, recipe } => models::run(&files, recipe, round),
        Benchmark::Policies(cases) => policies::run(cases.scale.get(), &cases.only, round),
    }
}

/// The time in milliseconds that this share of some sorted times stays within.
fn percentile(sorted: &[Duration], percent: usize) -> Option<f64> {
    sorted.get(sorted.len() * percent / 100).map(|time| time.as_secs_f64() * 1e3)
}
