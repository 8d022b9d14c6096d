use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use heddle_model::{
    AppId, Explanation, Holder, Obstacle, ResourceTypes, Resources, WaitingRequest,
};
use heddle_wire::convert::Wire;
use heddle_wire::proto::HeddleExplainRequestProto;

use crate::cluster::ClusterArgs;
use crate::output::printable;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    cluster: ClusterArgs,
    /// Print a JSON object
    #[arg(long)]
    json: bool,
    /// An id, as `heddle apps` lists it
    app: AppId,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let mut cluster = args.cluster.open()?;
    let reply =
        cluster.manager.call(&HeddleExplainRequestProto { app: Some(args.app.into()) }).await?;
    let explanation = Explanation::from_proto(reply, &cluster.types)?;
    let mut out = io::stdout().lock();
    if args.json {
        writeln!(out, "{:#}", heddle_web::explanation_json(&explanation, &cluster.types))?;
    } else {
        lines(&explanation, &cluster.types)
            .iter()
            .try_for_each(|line| writeln!(out, "{}", printable(line)))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn lines(explanation: &Explanation, types: &ResourceTypes) -> Vec<String> {
    let Explanation { app, user, queue, state, summary, .. } = explanation;
    let mut lines =
        vec![summary.clone(), String::new(), format!("{app} of {user} in {queue} is {state}")];
    for wait in &explanation.waits {
        lines.extend(
            wait.request.iter().flat_map(|request| [String::new(), heading(request, types)]),
        );
        let titles = ["Because"].into_iter().chain(std::iter::repeat("Also"));
        let preemption = wait.preemption.iter().map(|note| ("Preemption", note));
        for (title, obstacle) in titles.zip(&wait.obstacles).chain(preemption) {
            lines.push(format!("  {title:<12}{}", obstacle.text));
            let details = details(obstacle, types).into_iter();
            lines.extend(details.map(|(title, text)| format!("    {title:<10}{text}")));
        }
    }
    if explanation.more_requests > 0 {
        lines.extend([
            String::new(),
            format!("Less urgent requests that wait too: {}", explanation.more_requests),
        ]);
    }
    let notes =
        explanation.waits.iter().flat_map(|wait| wait.obstacles.iter().chain(&wait.preemption));
    if notes.flat_map(|obstacle| &obstacle.remedies).any(|remedy| !remedy.changes.is_empty()) {
        lines.extend([String::new(), "After changing a setting, run `heddle refresh`.".to_owned()]);
    }
    lines
}

fn heading(request: &WaitingRequest, types: &ResourceTypes) -> String {
    let WaitingRequest { key, count, size, label, is_master } = request;
    let name = if *is_master {
        "The AM".to_owned()
    } else {
        format!("Request {} of priority {}", key.id, key.priority)
    };
    let label = if label.is_default() { String::new() } else { format!(", with label {label}") };
    format!("{name}: {count} x {}{label}", types.describe(size))
}

/// Each line below a reason, with its title.
fn details(obstacle: &Obstacle, types: &ResourceTypes) -> Vec<(&'static str, String)> {
    let setting = obstacle.setting.iter().map(|origin| ("Setting", origin.to_string()));
    let until = obstacle
        .until
        .and_then(|time| jiff::Timestamp::from_second((time.0 / 1000).cast_signed()).ok());
    let until = until.map(|time| ("Until", time.to_string()));
    let titles = |first, rest| [first].into_iter().chain(std::iter::repeat(rest));
    let holders =
        titles("Held by", "").zip(obstacle.holders.iter().map(|each| holder(each, types)));
    let remedies =
        titles("Fix", "Or").zip(obstacle.remedies.iter().map(|remedy| remedy.text.clone()));
    setting.chain(until).chain(holders).chain(remedies).collect()
}

fn holder(holder: &Holder, types: &ResourceTypes) -> String {
    let has = |amount: Option<&Resources>| {
        amount.map_or(String::new(), |has| format!(": {}", types.describe(has)))
    };
    match holder {
        Holder::Queue { path, amount, share } => {
            format!("queue {path}, whose share is {} MiB{}", share.memory, has(Some(amount)))
        }
        Holder::App { id, user, queue, amount } => {
            format!("{id} of {user} in {queue}{}", has(amount.as_ref()))
        }
        Holder::Others { apps: 1, amount } => {
            format!("1 other application{}", has(amount.as_ref()))
        }
        Holder::Others { apps, amount } => {
            format!("{apps} other applications{}", has(amount.as_ref()))
        }
    }
}
