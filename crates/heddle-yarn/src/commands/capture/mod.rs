mod follow;

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use crate::rest::{Rest, TrustArgs};

const FILES: [&str; 3] = ["apps.json", "nodes.json", "labels.json"];

#[derive(clap::Args)]
pub struct Args {
    /// The manager's web address, such as http://HOST:8088. A query, such as ?user.name=USER, is passed on
    url: String,
    /// The directory to save to
    #[arg(long, short, value_name = "DIR", default_value = "capture")]
    out: PathBuf,
    /// Keep sampling each application's allocated and pending resources until Ctrl-C. This makes
    /// `heddle what-if` far more accurate
    #[arg(long)]
    follow: bool,
    /// Stop following after this time, such as 24h
    #[arg(long = "for", value_name = "TIME", value_parser = super::what_if::time, requires = "follow")]
    length: Option<Duration>,
    /// The time between samples
    #[arg(long, value_name = "TIME", default_value = "2s", value_parser = super::what_if::time, requires = "follow")]
    every: Duration,
    #[command(flatten)]
    trust: TrustArgs,
}

#[derive(Deserialize)]
struct Node {
    #[serde(default, rename = "nodeLabels")]
    labels: Vec<IgnoredAny>,
}

/// The items of a reply such as `{"apps": {"app": [...]}}`, and the reply as it came.
async fn listing<T: DeserializeOwned>(rest: &Rest, route: &str) -> Result<(Vec<T>, Vec<u8>)> {
    type Reply<T> = BTreeMap<String, Option<BTreeMap<String, Vec<T>>>>;
    let (mut reply, bytes) = rest.get_with_bytes::<Reply<T>>(route).await?;
    let lists =
        reply.remove(route).with_context(|| format!("the manager gave no list of {route}"))?;
    Ok((lists.unwrap_or_default().into_values().flatten().collect(), bytes))
}

pub async fn run(Args { url, out, follow, length, every, trust }: Args) -> Result<ExitCode> {
    let (rest, dir) = (Rest::new(&url, trust), out.display());
    // A manager forgets, so an older capture may be the only record of its time.
    ensure!(
        !FILES
            .iter()
            .chain([&heddle_sim::what_if::DEMAND_FILE])
            .any(|name| out.join(name).exists()),
        "{dir} holds a capture already; name another directory with --out"
    );
    let (apps, apps_reply) = listing::<IgnoredAny>(&rest, "apps").await?;
    let (nodes, nodes_reply) = listing::<Node>(&rest, "nodes").await?;
    let mut replies = vec![apps_reply, nodes_reply];
    if nodes.iter().any(|node| !node.labels.is_empty()) {
        replies.push(rest.get_with_bytes::<IgnoredAny>("get-node-labels").await?.1);
    }
    let save = |(name, reply)| fs::write(out.join(name), reply);
    fs::create_dir_all(&out)
        .and_then(|()| FILES.into_iter().zip(replies).try_for_each(save))
        .with_context(|| format!("cannot write to {dir}"))?;
    let (apps, nodes) = if follow {
        follow::run(&rest, &out, every, length).await?
    } else {
        (apps.len(), nodes.len())
    };
    writeln!(io::stdout(), "saved to {dir} (applications: {apps}, nodes: {nodes})")?;
    Ok(ExitCode::SUCCESS)
}
