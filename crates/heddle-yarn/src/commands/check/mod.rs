//! `heddle check`: a conf directory's findings, and what the scheduler would make of it.

mod against;
pub mod landing;
mod queues;
mod schedules;
mod security;
pub mod stand_in;
mod text;
mod values;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::value_parser;
use heddle_config::{Diagnostic, Environment, Review};
use heddle_model::Resources;
use serde::Serialize;

use against::Comparison;
use landing::Landings;
use queues::Queue;

#[derive(clap::Args)]
pub struct Args {
    /// The Hadoop conf directory
    dir: PathBuf,
    /// Show this user's or principal's short name, and the queues that their applications go to
    #[arg(long, value_name = "USER")]
    user: Option<String>,
    /// That user's groups, the primary first [default: as the manager would find them here]
    #[arg(long, value_name = "GROUP,...", value_delimiter = ',', requires = "user")]
    groups: Option<Vec<String>>,
    /// Look that user's groups up in the LDAP servers that the configuration names
    #[arg(long, requires = "user", conflicts_with = "groups")]
    ask_ldap: bool,
    /// Also try that user's submission to this queue, such as an auto-created one
    #[arg(long, value_name = "QUEUE", requires = "user")]
    queue: Option<String>,
    /// Compare with this older conf directory: show what changes, and whether a refresh would be refused
    #[arg(long, value_name = "OLD")]
    against: Option<PathBuf>,
    /// Check the queues on a cluster with this much memory in its default partition
    #[arg(long, value_name = "MIB", requires = "vcores", value_parser = amount())]
    memory: Option<i64>,
    /// The vcores in the default partition, to go with --memory
    #[arg(long, value_name = "N", requires = "memory", value_parser = amount())]
    vcores: Option<i64>,
    /// Exit with 1 on a warning too
    #[arg(long)]
    strict: bool,
    /// Print one JSON object instead of text
    #[arg(long)]
    json: bool,
}

fn amount() -> clap::builder::RangedI64ValueParser {
    value_parser!(i64).range(1..=stand_in::VAST)
}

#[derive(Serialize)]
struct Report {
    #[serde(serialize_with = "findings")]
    diagnostics: Vec<Diagnostic>,
    notes: Vec<String>,
    queues: Vec<Queue>,
    user: Option<Landings>,
    against: Option<Comparison>,
}

#[derive(Serialize)]
struct Finding<'a> {
    severity: &'static str,
    message: &'a str,
    help: Option<&'a str>,
    file: Option<String>,
    line: Option<u32>,
}

fn findings<S: serde::Serializer>(all: &[Diagnostic], out: S) -> Result<S::Ok, S::Error> {
    out.collect_seq(all.iter().map(|found| Finding {
        severity: if found.is_error() { "error" } else { "warning" },
        message: &found.message,
        help: found.help.as_deref(),
        file: found.place.as_ref().map(|place| place.file().display().to_string()),
        line: found.place.as_ref().map(|place| place.line()),
    }))
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let report = report(&args).await;
    let mut out = io::BufWriter::new(io::stdout().lock());
    if args.json {
        serde_json::to_writer_pretty(&mut out, &report).map_err(io::Error::from)?;
        writeln!(out)?;
    } else {
        text::write(&mut out, &report, crate::output::colour_for(&io::stdout()))?;
    }
    out.flush()?;
    let fails = report.diagnostics.iter().any(|found| args.strict || found.is_error());
    Ok(if fails { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

async fn report(args: &Args) -> Report {
    let env = Environment::current();
    let mut review = Review::of(&args.dir, &env);
    review.add(security::findings(&review).await);
    let size = args.memory.zip(args.vcores).map(|(memory, vcores)| Resources::new(memory, vcores));
    if !review.has_errors() {
        let probed = heddle_advice::probe(&review.copy, size.as_ref(), &review.diagnostics);
        review.add(
            probed
                .findings
                .into_iter()
                .filter(|found| !found.may_be_meant)
                .map(|found| found.warning)
                .collect(),
        );
        review.notes.extend(probed.notes);
    }
    let (config, size) = (review.config.as_ref(), size.as_ref());
    let mut report = Report {
        diagnostics: review.diagnostics.clone(),
        notes: [&review.notes[..], &review.surprises].concat(),
        queues: config.map(|config| queues::of(config, size)).unwrap_or_default(),
        user: None,
        against: None,
    };
    config.inspect(|config| schedules::add(&mut report, config));
    if let Some((config, user)) = config.zip(args.user.as_ref()) {
        match landing::of(config, size, user, args).await {
            Ok(landings) => report.user = Some(landings),
            Err(why) => report.diagnostics.insert(0, Diagnostic::error(format!("{why:#}"))),
        }
    }
    if let Some(dir) = &args.against {
        against::add(&mut report, dir, &review, size, &env);
        report.diagnostics.sort_by_key(|found| found.severity);
    }
    report
}
