mod chart;
mod page;
mod rows;
mod summary;
pub mod table;
pub mod words;
mod workload;

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use heddle_config::Environment;
use heddle_config::edit::{EditError, NewDir};
use heddle_sim::what_if::{self, Options, Report, Work};
use indicatif::{ProgressBar, ProgressStyle};

pub use workload::{WorkloadArgs, time};

use super::simulate::report_error;
use crate::output;

const BAR_STEPS: u64 = 1000;

#[derive(clap::Args)]
pub struct Args {
    /// A Hadoop conf directory. Give the present one first, then one --conf for each proposal
    #[arg(long, value_name = "DIR", required = true)]
    conf: Vec<PathBuf>,
    /// Print one JSON object instead of the tables
    #[arg(long)]
    json: bool,
    /// Add each application's results to the JSON
    #[arg(long, requires = "json")]
    apps: bool,
    /// Also write the report, with charts, to this self-contained HTML file
    #[arg(long, value_name = "FILE", value_parser = page_file)]
    html: Option<PathBuf>,
    #[command(flatten)]
    workload: WorkloadArgs,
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

/// The copy of `conf` that is to become `out`, or `None` once it has been said why there can be none.
pub fn new_dir(conf: &Path, out: &Path) -> Option<NewDir> {
    let copy = NewDir::copy_of(conf, out, &Environment::current());
    copy.inspect_err(|error| match error {
        EditError::Invalid(error) => output::show_diagnostics(&error.diagnostics),
        error => output::note(error),
    })
    .ok()
}

/// It shows only on a terminal.
pub fn progress_bar(verb: &str, length: u64) -> ProgressBar {
    let style = ProgressStyle::with_template(&format!(
        "{verb} {{wide_bar}} {{percent:>3}}% {{elapsed:>4}}"
    ));
    ProgressBar::new(length).with_style(style.expect("the template is fixed"))
}

/// Plays the workload under each configuration, with a bar for all of them.
pub fn compare(
    work: &Work,
    confs: &[PathBuf],
    options: &Options,
) -> Result<Report, heddle_sim::Error> {
    let bar = progress_bar("simulating", BAR_STEPS * confs.len() as u64);
    let positions = std::sync::Mutex::new(vec![0; confs.len()]);
    let progress = |index: usize, part: f64| {
        if let Ok(mut positions) = positions.lock() {
            positions[index] = (part * BAR_STEPS as f64) as u64;
            bar.set_position(positions.iter().sum());
        }
    };
    let compared = what_if::compare(work, confs, options, &progress);
    bar.finish_and_clear();
    compared
}

pub fn run(args: Args) -> Result<ExitCode> {
    let (work, options) = args.workload.open(&args.conf[0])?;
    let report = match compare(&work, &args.conf, &Options { lists_apps: args.apps, ..options }) {
        Ok(report) => report,
        Err(error) => return Ok(report_error(work.path(), &error, false)?.into()),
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
