mod chart;
mod page;
mod rows;
mod summary;
mod table;
mod words;

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::value_parser;
use heddle_sim::what_if::{self, Nodes, Options};
use indicatif::{ProgressBar, ProgressStyle};

use super::simulate::report_error;
use crate::output;

const BAR_STEPS: u64 = 1000;

#[derive(clap::Args)]
pub struct Args {
    /// A scenario, a directory from `heddle capture`, a saved apps reply, or a Rumen, SLS or SWIM trace
    workload: PathBuf,
    /// A Hadoop conf directory. Give the present one first, then one --conf for each proposal
    #[arg(long, value_name = "DIR", required = true)]
    conf: Vec<PathBuf>,
    /// Print one JSON object instead of the tables
    #[arg(long)]
    json: bool,
    /// Add each application to the JSON
    #[arg(long, requires = "json")]
    apps: bool,
    /// Also write a page with charts, which needs no network
    #[arg(long, value_name = "FILE", value_parser = page_file)]
    html: Option<PathBuf>,
    /// Stop each run at this time, such as 2h
    #[arg(long, value_name = "TIME", value_parser = time)]
    until: Option<Duration>,
    #[command(flatten)]
    assumptions: Assumptions,
}

#[derive(clap::Args)]
#[command(next_help_heading = "What a capture or a trace does not say")]
struct Assumptions {
    /// How many nodes there are, or a saved /ws/v1/cluster/nodes reply
    #[arg(long, value_name = "COUNT|FILE", value_parser = nodes)]
    nodes: Option<Nodes>,
    /// The memory of every node
    #[arg(long, value_name = "MIB", value_parser = value_parser!(u32).range(1..))]
    node_memory: Option<u32>,
    /// The vcores of every node
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    node_vcores: Option<u32>,
    /// The memory of every AM
    #[arg(long, value_name = "MIB", value_parser = value_parser!(u32).range(1..))]
    am_memory: Option<u32>,
    /// Submit to these queues in turn. `default` leaves it to the placement rules
    #[arg(long, value_name = "A,B", value_delimiter = ',', value_parser = name)]
    queues: Vec<String>,
    /// Users' groups, as `hdfs groups USER...` prints them. With them, queue ACLs are checked
    #[arg(long, value_name = "FILE")]
    groups: Option<PathBuf>,
    /// Capture and SWIM: how long a task runs [default: 30s]
    #[arg(long, value_name = "TIME", value_parser = time)]
    task_time: Option<Duration>,
    /// Capture: how many times its mean size an application would take if it could [default: 1]
    #[arg(long, value_name = "FACTOR", value_parser = factor)]
    demand: Option<f64>,
    /// SWIM: how many users share the jobs [default: 10]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    users: Option<u32>,
}

fn time(text: &str) -> Result<Duration, &'static str> {
    let allowed = Duration::from_secs(1)..=Duration::from_secs(400 * 24 * 3600);
    // To humantime a capital M is a month.
    let time = humantime::parse_duration(&text.to_lowercase()).ok();
    time.filter(|time| allowed.contains(time))
        .ok_or("write a time from 1s to 400d, such as 90s or 2h")
}

fn factor(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|factor| (1.0..=1000.0).contains(factor))
        .ok_or("write a number from 1 to 1000")
}

fn name(text: &str) -> Result<String, &'static str> {
    Some(text.trim().to_owned()).filter(|name| !name.is_empty()).ok_or("a name is empty")
}

fn nodes(text: &str) -> Result<Nodes, &'static str> {
    match text.parse() {
        Ok(0) => Err("a cluster needs a node"),
        Ok(count) => Ok(Nodes::Count(count)),
        Err(_) => Ok(Nodes::Reply(text.into())),
    }
}

/// A slip in the arguments must not cost a trace or a configuration.
fn page_file(text: &str) -> Result<PathBuf, &'static str> {
    let file = PathBuf::from(text);
    let is_page = file.extension().is_some_and(|end| end == "html" || end == "htm");
    if file.is_file() && !is_page {
        Err("that file exists, and is not *.html; name another")
    } else {
        Ok(file)
    }
}

pub fn run(args: Args) -> Result<ExitCode> {
    let Assumptions {
        nodes,
        node_memory,
        node_vcores,
        am_memory,
        queues,
        groups,
        task_time,
        demand,
        users,
    } = args.assumptions;
    let options = Options {
        nodes,
        node_memory,
        node_vcores,
        am_memory,
        task_time,
        demand,
        queues,
        users,
        groups,
        until: args.until,
        lists_apps: args.apps,
    };
    // It shows only on a terminal.
    let bar = ProgressBar::new(BAR_STEPS * args.conf.len() as u64);
    bar.set_style(ProgressStyle::with_template("playing {wide_bar} {percent:>3}% {elapsed:>4}")?);
    let positions = std::sync::Mutex::new(vec![0; args.conf.len()]);
    let progress = |index: usize, part: f64| {
        if let Ok(mut positions) = positions.lock() {
            positions[index] = (part * BAR_STEPS as f64) as u64;
            bar.set_position(positions.iter().sum());
        }
    };
    let compared = what_if::compare(&args.workload, &args.conf, &options, &progress);
    bar.finish_and_clear();
    let report = match compared {
        Ok(report) => report,
        Err(error) => return Ok(report_error(&args.workload, &error, false)?.into()),
    };
    output::show_diagnostics(&report.warnings);
    // Neither output is lost to a failure of the other.
    let saved = args.html.map(|file| {
        fs::write(&file, page::render(&report))
            .with_context(|| format!("cannot write {}", file.display()))
    });
    let text =
        if args.json { serde_json::to_string(&report)? + "\n" } else { table::render(&report) };
    io::stdout().write_all(text.as_bytes())?;
    saved.transpose()?;
    Ok(ExitCode::SUCCESS)
}
