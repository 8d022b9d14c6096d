//! `heddle usage`: who used the cluster in a period.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use heddle_history::{Grouping, UsageQuery, UsageRow, usage_csv};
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
    /// Group the rows by user, queue, tag, type or day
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
        user: None,
        queue: None,
    };
    let rows: Vec<UsageRow> = args.cluster.open()?.ask_history(&Question::Usage(query)).await?;
    let mut out = io::stdout().lock();
    if args.json {
        serde_json::to_writer_pretty(&mut out, &rows).map_err(io::Error::from)?;
        writeln!(out)?;
    } else if args.csv {
        out.write_all(&usage_csv(args.by, &rows))?;
    } else {
        writeln!(out, "{}", table(args.by.name(), &UsageRow::other_types(&rows), &rows))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn table(key: &str, others: &BTreeSet<&str>, rows: &[UsageRow]) -> String {
    let mut header = vec![key.to_uppercase(), "APPLICATIONS".to_owned()];
    header.extend(
        ["GIB", "VCORE"].iter().chain(others).map(|name| format!("{}-HOURS", name.to_uppercase())),
    );
    header.extend(
        [
            "MEAN WAIT TO START",
            "TIME WITH PENDING REQUESTS",
            "PREEMPTED CONTAINERS",
            "GIB-HOURS LOST",
        ]
        .map(str::to_owned),
    );
    // What is small must not read as nothing.
    let figure = |hours: f64| format!("{hours:.*}", if hours < 1.0 && hours > 0.0 { 4 } else { 1 });
    let time = |seconds: f64| duration(Duration::from_secs(seconds.round() as u64));
    let cells = |row: &UsageRow| {
        let mut cells = vec![
            if row.key.is_empty() { "(none)" } else { &row.key }.to_owned(),
            row.applications.to_string(),
        ];
        cells.extend(row.hours(others).into_iter().map(figure));
        cells.push(row.mean_start_wait_s.map_or("-".to_owned(), time));
        cells.extend([
            time(row.waited_s as f64),
            row.preempted.to_string(),
            figure(row.lost_gib_hours()),
        ]);
        cells
    };
    output::table(&header, rows.iter().map(cells))
}
