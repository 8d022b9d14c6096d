//! The command behind `cargo xtask bench`.

use std::net::SocketAddr;
use std::path::Path;
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Result, bail, ensure};
use clap::{Parser, ValueEnum};
use heddle_bench::access::Access;
use heddle_bench::conf::Policy;
use heddle_bench::figures::{self, Figures};
use heddle_bench::measures::{Measure, Pace, Trial};
use heddle_bench::mix::Mix;
use heddle_bench::plan;
use heddle_bench::subject::Manager;
use heddle_interop::{Kdc, Layout, again_in_isolation};
use heddle_model::Protection;
use nix::sys::resource::{Resource, getrlimit, setrlimit};

/// What the generator spends, the manager lacks.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Puts the same load on Heddle and on stock Hadoop, and prints their speed and memory.
///
/// Results stay in target/bench/results, and the table has the latest of each. Without a measure, it
/// moves that folder to results.old, and takes all but `logins`, `pages`, `queues` and `soak`.
#[derive(Parser)]
#[command(bin_name = "cargo xtask bench", args_override_self = true)]
struct Args {
    /// What to measure
    measures: Vec<Measure>,
    /// Take the main figures once, under the Capacity Scheduler and at smaller sizes
    #[arg(long, conflicts_with = "measures")]
    short: bool,
    /// Only print the table
    #[arg(long, conflicts_with_all = ["measures", "short"])]
    table: bool,
    #[command(flatten)]
    choice: Choice,
    #[command(flatten)]
    pace: Pace,
    /// Print no table
    #[arg(long, hide = true)]
    quiet: bool,
    #[arg(long, hide = true)]
    echo: Option<SocketAddr>,
    #[arg(long, hide = true, default_value = "0")]
    echo_pause_ms: u64,
}

/// What each measure is taken of.
#[derive(clap::Args)]
struct Choice {
    #[arg(long, requires = "measures", conflicts_with_all = ["short", "table"], value_delimiter = ',')]
    #[arg(default_value = "heddle,stock,stock-async")]
    managers: Vec<Manager>,
    #[arg(long = "schedulers", requires = "measures", conflicts_with_all = ["short", "table"], value_delimiter = ',')]
    #[arg(default_value = "capacity,fair")]
    policies: Vec<Policy>,
    /// Sizes, in tenths of the standard load [default: each measure's own]
    #[arg(long, requires = "measures", conflicts_with_all = ["short", "table"], value_delimiter = ',')]
    #[arg(value_parser = clap::value_parser!(u8).range(1..=20))]
    tenths: Vec<u8>,
    /// The load of `throughput`, `memory` and `preemption`
    #[arg(long = "load", requires = "measures", conflicts_with_all = ["short", "table"], value_delimiter = ',')]
    #[arg(default_value = "production")]
    loads: Vec<Load>,
    /// Use Kerberos, with this hadoop.rpc.protection: authentication, integrity or privacy
    #[arg(long, requires = "measures", conflicts_with_all = ["short", "table"], value_name = "LEVEL", value_parser = level)]
    kerberos: Option<Protection>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Load {
    /// Jobs like Spark's and MapReduce's, with locality, partitions, limits and dashboards
    Production,
    /// The same, with more Spark and more GPUs
    Second,
    /// The same, with more MapReduce, longer tasks and more users at their limits
    Third,
    /// Unmanaged AMs that ask for any node, and never end
    Plain,
}

impl Load {
    fn mix(self) -> Option<Mix> {
        match self {
            Load::Production => Some(Mix::PRODUCTION),
            Load::Second => Some(Mix::SECOND),
            Load::Third => Some(Mix::THIRD),
            Load::Plain => None,
        }
    }
}

fn name(value: impl ValueEnum) -> String {
    value.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
}

fn level(name: &str) -> Result<Protection, &'static str> {
    let level = Protection::ALL.into_iter().find(|level| level.as_str() == name);
    level.ok_or("write authentication, integrity or privacy")
}

fn on_one_thread<T>(blocking_threads: usize, work: impl Future<Output = Result<T>>) -> Result<T> {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    // A thread for each login would take the cores from the manager, and from the load itself.
    let runtime = runtime.enable_all().max_blocking_threads(blocking_threads).build()?;
    tokio::task::LocalSet::new().block_on(&runtime, work)
}

fn main() -> Result<()> {
    let args = Args::parse();
    let (_, most_files) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, most_files, most_files)?;
    if let Some(address) = args.echo {
        return heddle_bench::echo::serve(address, Duration::from_millis(args.echo_pause_ms));
    }
    let dir = Layout::of_this_build()?.root.with_file_name("bench");
    let results = dir.join("results");
    let failures = if args.table {
        0
    } else if args.measures.is_empty() {
        follow_plan(args.short, &results)?
    } else {
        let Some(access) = surroundings(&args)? else { return Ok(()) };
        take_measures(&args, &access, &dir, &results)?
    };
    if !args.quiet {
        print!("{}", figures::table(&Figures::load_all(&results)?));
    }
    ensure!(failures == 0, "{failures} runs failed, and the table has nothing new of them");
    Ok(())
}

/// Gives the number of runs that have failed. Each is given this process's arguments too.
fn follow_plan(is_short: bool, results: &Path) -> Result<usize> {
    let earlier = results.with_extension("old");
    if results.exists() {
        if earlier.exists() {
            fs::remove_dir_all(&earlier)?;
        }
        fs::rename(results, earlier)?;
    }
    let (runs, of_each) =
        if is_short { (&plan::SHORT[..], plan::OF_EACH_SHORT_RUN) } else { (&plan::WHOLE[..], "") };
    let mut failures = 0;
    for run in runs {
        let mut command = Command::new(env::current_exe()?);
        command.args(run.split(' ').chain(of_each.split_whitespace())).arg("--quiet");
        command.args(env::args_os().skip(1).filter(|arg| arg != "--short"));
        failures += usize::from(!command.status()?.success());
    }
    Ok(failures)
}

/// How the load logs in. `None` if another process, with a KDC or a network of its own, has done
/// the work.
fn surroundings(args: &Args) -> Result<Option<Access>> {
    for &measure in &args.measures {
        if !args.choice.managers.iter().any(|manager| measure.suits(*manager)) {
            bail!("{} is not taken of these managers; add heddle to --managers", name(measure));
        }
        if args.choice.kerberos.is_some() && !measure.suits_kerberos() {
            bail!("{} is not taken with --kerberos", name(measure));
        }
    }
    // MapReduce listens on every interface.
    if let Some(mut again) =
        again_in_isolation()?.filter(|_| args.measures.contains(&Measure::Jobs))
    {
        ensure!(again.args(env::args_os().skip(1)).status()?.success(), "the run has failed");
        return Ok(None);
    }
    let Some(level) = args.choice.kerberos else { return Ok(Some(Access::default())) };
    let kdc = Kdc::for_this_process(env::args_os().skip(1))?;
    kdc.map(|kdc| Access::with_kerberos(kdc, level)).transpose()
}

/// Gives the number of runs that have failed.
fn take_measures(args: &Args, access: &Access, dir: &Path, results: &Path) -> Result<usize> {
    let (Choice { managers, policies, tenths, loads, kerberos }, mut failures) = (&args.choice, 0);
    for &measure in &args.measures {
        let loads = if measure.takes_any_load() { &loads[..] } else { &[Load::Plain] };
        let sizes = if tenths.is_empty() { measure.sizes() } else { tenths };
        let managers = managers.iter().filter(|manager| measure.suits(**manager));
        // The managers come last, so that the two sides of a ratio are taken close together.
        for (&load, &tenths, &policy, &manager) in
            itertools::iproduct!(loads, sizes, policies, managers)
        {
            let title = |size: Option<String>| {
                let parts = [
                    Some(name(measure)),
                    measure.takes_any_load().then(|| name(load)),
                    size,
                    Some(name(policy)),
                    kerberos.map(|level| level.as_str().to_owned()),
                ];
                Vec::from_iter(parts.into_iter().flatten()).join(", ")
            };
            let mut figures = Figures::default();
            figures.title = title(Some(format!("{tenths} tenths")));
            figures.series = (title(None), tenths);
            figures.manager = name(manager);
            eprintln!("{}: {}", figures.title, figures.manager);
            let trial = Trial {
                manager,
                policy,
                tenths: tenths.into(),
                mix: load.mix(),
                pace: args.pace.clone(),
                access: access.clone(),
                dir: dir.join([name(measure), name(policy), name(manager)].join("-")),
            };
            let blocking_threads = if measure == Measure::Logins { 1 } else { 512 };
            match on_one_thread(blocking_threads, measure.take(&trial, &mut figures)) {
                Ok(()) => figures.save(results)?,
                Err(error) => {
                    failures += 1;
                    eprintln!("  failed: {error:#}; the log is in {}", trial.dir.display());
                }
            }
        }
    }
    Ok(failures)
}
