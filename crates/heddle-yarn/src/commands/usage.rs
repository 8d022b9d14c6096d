//! `heddle usage`: who used the cluster in a period.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use heddle_history::{Grouping, UsageQuery, UsageRow};
use heddle_model::words::duration;
use heddle_server::Question;

use crate::cluster::ClusterArgs;
use crate::{output, period};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    cluster: ClusterArgs,
    /// From this time, such as 7d, yesterday, 2027-01-31 or "2027-01-31 22:30"
    #[arg(long, value_name = "TIME", default_value = "7d", value_parser = period::time)]
    since: i64,
    /// Up to this time. A date alone means the start of that day [default: now]
    #[arg(long, value_name = "TIME", value_parser = period::time)]
    until: Option<i64>,
    /// A row for each user, queue, tag, type or day
    #[arg(long, value_name = "WHAT", default_value = "user")]
    by: Grouping,
    /// Print a JSON array instead of a table
    #[arg(long)]
    json: bool,
    /// Print CSV instead of a table
    #[arg(long, conflicts_with = "json")]
    csv: bool,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    period::check(Some(args.since), args.until)?;
    let query = UsageQuery {
        since: args.since,
        until: args.until.unwrap_or(i64::MAX),
        by: args.by,
        zone: period::zone().map_err(anyhow::Error::msg)?.0,
    };
    let rows: Vec<UsageRow> = args.cluster.open()?.ask_history(&Question::Usage(query)).await?;
    let others =
        BTreeSet::from_iter(rows.iter().flat_map(|row| row.others_s.keys()).map(String::as_str));
    let (key, mut out) = (format!("{:?}", args.by).to_lowercase(), io::stdout().lock());
    if args.json {
        serde_json::to_writer_pretty(&mut out, &rows).map_err(io::Error::from)?;
        writeln!(out)?;
    } else if args.csv {
        out.write_all(&csv(&key, &others, &rows)?)?;
    } else {
        writeln!(out, "{}", table(&key, &others, &rows))?;
    }
    Ok(ExitCode::SUCCESS)
}

/// Of memory in GiB, of vcores, and of the other types.
fn hours(row: &UsageRow, others: &BTreeSet<&str>) -> Vec<f64> {
    let others = others.iter().map(|name| row.others_s.get(*name).copied().unwrap_or(0) as f64);
    [row.memory_mib_s as f64 / 1024.0, row.vcore_s as f64]
        .into_iter()
        .chain(others)
        .map(|seconds| seconds / 3600.0)
        .collect()
}

fn lost_hours(row: &UsageRow) -> f64 {
    row.work_lost_mib_s as f64 / 1024.0 / 3600.0
}

fn table(key: &str, others: &BTreeSet<&str>, rows: &[UsageRow]) -> String {
    let mut header = vec![key.to_uppercase(), "APPLICATIONS".to_owned()];
    header.extend(["GIB", "VCORE"].iter().chain(others).map(|name| format!("{name}-HOURS")));
    header.extend(
        ["MEAN WAIT TO START", "WAITED IN ALL", "PREEMPTED", "GIB-HOURS LOST"].map(str::to_owned),
    );
    // What is small must not read as nothing.
    let figure = |hours: f64| format!("{hours:.*}", if hours < 1.0 && hours > 0.0 { 4 } else { 1 });
    let time = |seconds: f64| duration(Duration::from_secs(seconds.round() as u64));
    let cells = |row: &UsageRow| {
        let mut cells = vec![
            if row.key.is_empty() { "(none)" } else { &row.key }.to_owned(),
            row.applications.to_string(),
        ];
        cells.extend(hours(row, others).into_iter().map(figure));
        cells.push(row.mean_start_wait_s.map_or("-".to_owned(), time));
        cells.extend([
            time(row.waited_s as f64),
            row.preempted.to_string(),
            figure(lost_hours(row)),
        ]);
        cells
    };
    output::table(&header, rows.iter().map(cells))
}

/// A spreadsheet would take text for a formula, a number, a date or a truth value. An apostrophe keeps it.
fn as_text(text: &str) -> String {
    let is_word = text.starts_with(char::is_alphabetic)
        && !["true", "false"].contains(&&*text.to_lowercase());
    let text = output::printable(text);
    if is_word || text.is_empty() { text } else { format!("'{text}") }
}

fn csv(key: &str, others: &BTreeSet<&str>, rows: &[UsageRow]) -> Result<Vec<u8>> {
    // In quotes, a cell stays whole where a spreadsheet splits at semicolons.
    let mut out =
        csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(Vec::new());
    let mut header = vec![key.to_owned(), "applications".to_owned()];
    header.extend(
        ["memory_gib", "vcore"].iter().chain(others).map(|name| as_text(&format!("{name}_hours"))),
    );
    header.extend(
        ["mean_start_wait_s", "waited_s", "preempted", "work_lost_gib_hours"].map(str::to_owned),
    );
    out.write_record(header)?;
    for row in rows {
        let mut cells = vec![
            if key == "day" { row.key.clone() } else { as_text(&row.key) },
            row.applications.to_string(),
        ];
        cells.extend(hours(row, others).into_iter().map(|hours| format!("{hours:.6}")));
        cells.push(row.mean_start_wait_s.map(|seconds| seconds.to_string()).unwrap_or_default());
        cells.extend([
            row.waited_s.to_string(),
            row.preempted.to_string(),
            format!("{:.6}", lost_hours(row)),
        ]);
        out.write_record(cells)?;
    }
    Ok(out.into_inner()?)
}
