//! The command behind `cargo xtask bench`.

use std::net::SocketAddr;

use anyhow::{Result, bail, ensure};
use clap::{Parser, ValueEnum};
use heddle_bench::access::Access;
use heddle_bench::conf::Policy;
use heddle_bench::figures::{self, Figures};
use heddle_bench::measures::{Measure, Pace, Trial};
use heddle_bench::subject::Manager;
use heddle_interop::{Kdc, Layout};
use heddle_model::Protection;
use nix::sys::resource::{Resource, getrlimit, setrlimit};

/// What the generator spends, the manager lacks.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Puts the same load on Heddle and on stock Hadoop, and prints their speed and memory.
///
/// Results stay in target/bench/results, and the table has the latest of each.
#[derive(Parser)]
#[command(bin_name = "cargo xtask bench")]
struct Args {
    /// What to measure [default: all but the soak]
    measures: Vec<Measure>,
    #[arg(long, value_delimiter = ',', default_value = "heddle,stock,stock-async")]
    managers: Vec<Manager>,
    #[arg(long = "schedulers", value_delimiter = ',', default_value = "capacity,fair")]
    policies: Vec<Policy>,
    /// Sizes, in tenths of the standard load [default: each measure's own]
    #[arg(long, value_delimiter = ',', value_parser = clap::value_parser!(u8).range(1..=20))]
    tenths: Vec<u8>,
    /// The load of `throughput` and `memory`
    #[arg(long, default_value = "plain")]
    load: Load,
    /// Use Kerberos, with this hadoop.rpc.protection: authentication, integrity or privacy
    #[arg(long, value_name = "LEVEL", value_parser = level)]
    kerberos: Option<Protection>,
    #[command(flatten)]
    pace: Pace,
    /// Only print the table
    #[arg(long)]
    table: bool,
    #[arg(long, hide = true)]
    echo: Option<SocketAddr>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Load {
    Plain,
    Production,
    Second,
    Third,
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
    let mut args = Args::parse();
    let (_, most_files) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, most_files, most_files)?;
    if let Some(address) = args.echo {
        return on_one_thread(1, heddle_bench::echo::serve(address));
    }
    for &measure in &args.measures {
        let is_taken = args.managers.iter().any(|manager| measure.suits(*manager));
        ensure!(
            is_taken,
            "{} is not taken of these managers; add heddle to --managers",
            name(measure)
        );
    }
    let is_possible = |measure: &Measure| args.kerberos.is_none() || measure.suits_kerberos();
    if let Some(measure) = args.measures.iter().find(|measure| !is_possible(measure)) {
        bail!("{} is not taken with --kerberos", name(*measure));
    }
    if args.measures.is_empty() && !args.table {
        let all = Measure::value_variants().iter().copied().filter(is_possible);
        args.measures.extend(all.filter(|measure| *measure != Measure::Soak));
    }
    let mut access = Access::default();
    if let Some(level) = args.kerberos {
        let Some(kdc) = Kdc::for_this_process(std::env::args_os().skip(1))? else { return Ok(()) };
        access = Access::with_kerberos(kdc, level)?;
    }
    let dir = Layout::of_this_build()?.root.with_file_name("bench");
    let (results, mut failures) = (dir.join("results"), 0);
    for &measure in &args.measures {
        for &manager in args.managers.iter().filter(|manager| measure.suits(**manager)) {
            let sizes = if args.tenths.is_empty() { measure.sizes(manager) } else { &args.tenths };
            let with_policies = |size| args.policies.iter().map(move |policy| (size, policy));
            for (&tenths, &policy) in sizes.iter().flat_map(with_policies) {
                let mut figures = Figures::default();
                figures.title = format!("{}, {tenths} tenths, {}", name(measure), name(policy));
                figures.title += &name(args.load);
                if let Some(level) = args.kerberos {
                    figures.title += &format!(", {}", level.as_str());
                }
                figures.manager = name(manager);
                eprintln!("{}: {}", figures.title, figures.manager);
                let dir = dir.join([name(measure), name(policy), name(manager)].join("-"));
                let (tenths, pace) = (tenths.into(), args.pace.clone());
                let trial = Trial {
                    mix: match args.load {
                        Load::Plain => None,
                        Load::Production => Some(heddle_bench::mix::Mix::PRODUCTION),
                        _ => None,
                    },
                    manager,
                    policy,
                    tenths,
                    pace,
                    access: access.clone(),
                    dir,
                };
                let blocking_threads = if measure == Measure::Logins { 1 } else { 512 };
                match on_one_thread(blocking_threads, measure.take(&trial, &mut figures)) {
                    Ok(()) => figures.save(&results)?,
                    Err(error) => {
                        failures += 1;
                        eprintln!("  failed: {error:#}; the log is in {}", trial.dir.display());
                    }
                }
            }
        }
    }
    print!("{}", figures::table(&Figures::load_all(&results)?));
    ensure!(failures == 0, "{failures} runs failed, and the table has nothing new of them");
    Ok(())
}
