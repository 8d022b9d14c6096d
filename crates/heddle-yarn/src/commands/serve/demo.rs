//! `heddle demo`: the real manager, under simulated nodes and jobs.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::ExitCode;
use std::time::SystemTime;

use anyhow::{Context, Result};
use heddle_config::{Entry, to_xml};
use heddle_history::Database;
use heddle_node::private::PRIVATE;
use heddle_server::state::{self, Claim, ClusterIdentity, DataDir};
use heddle_sim::{Scenario, demo};
use tokio::task::spawn_blocking;
use tracing::Level;

use super::term::{Active, Nodes, Term};
use super::{load, log, stop_signal};
use crate::local;

const NOTICE: &str = "This is a demo. The ResourceManager is real, and its nodes, jobs and history are simulated, so `heddle run` does not work here.";

#[derive(clap::Args)]
pub struct Args {
    /// The console's port on 127.0.0.1 [default: a free one]
    #[arg(long)]
    port: Option<u16>,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let mut folder = tempfile::Builder::new();
    folder.prefix("heddle-demo-").permissions(Permissions::from_mode(PRIVATE));
    let data = folder.tempdir().context("cannot make a folder for the demo; set TMPDIR")?;
    let log = log::Log::start(false, Level::WARN)?;
    let outcome = serve(args, data.path()).await;
    Ok(log.finish(outcome, data.path()))
}

/// Writes the conf directory and the history.
fn prepare(scenario: &Scenario, data: &Path, port: Option<u16>) -> Result<()> {
    let week = demo::last_week(SystemTime::now().into())?;
    Database::open(&DataDir::new(data).history())?.append("", &week)?;

    // On Hadoop's usual ports, the demo would be given the jobs that are meant for a real cluster.
    let mut addresses = local::free_addresses(|_| 0)?;
    if let (Some(port), Some((_, web))) = (port, addresses.last_mut()) {
        *web = format!("127.0.0.1:{port}");
    }
    let conf = local::conf_dir(data);
    fs::create_dir(&conf)?;
    let site = to_xml(addresses.iter().map(|(key, address)| Entry::new(key, address)))?;
    fs::write(conf.join("yarn-site.xml"), site)?;
    heddle_sim::prepare(scenario, &conf)?;
    Ok(())
}

async fn serve(args: Args, data: &Path) -> Result<()> {
    let mut interrupted = std::pin::pin!(stop_signal()?);
    log::announce("Simulating a week of history...\n");
    let (scenario, folder) = (demo::day_to_come()?, data.to_owned());
    let preparing = move || prepare(&scenario, &folder, args.port).map(|()| scenario);
    let scenario = tokio::select! {
        () = &mut interrupted => return Ok(()),
        scenario = spawn_blocking(preparing) => scenario??,
    };
    let dir = local::conf_dir(data);
    let (config, conf) = load(&dir)?;
    let claim = Claim { cluster: ClusterIdentity::of(&config, &conf, true), adopts: false };
    let store = state::open_embedded(&DataDir::new(data), &claim).await?;
    let nodes = Nodes::Simulated { notice: NOTICE };
    let term = Term { config, conf, store, data, claim, nodes, accepts_losses: false };
    let active = term.start().await?;
    log::announce(&welcome(&active)?);

    let (playing, mut played) = (spawn_blocking(move || heddle_sim::replay(&scenario, &dir)), None);
    let ended = async {
        tokio::select! {
            () = interrupted => {}
            outcome = playing => played = Some(outcome),
        }
    };
    active.run_until(ended).await?;
    if let Some(outcome) = played {
        outcome?.context("the simulated nodes and jobs have stopped")?;
        log::announce(&format!("The demo has played its {} hours.\n", demo::HOURS_TO_COME));
    }
    Ok(())
}

fn welcome(active: &Active) -> Result<String> {
    let link = active.sign_in_link().context("the demo has no link to its console")?;
    Ok(format!(
        "Heddle is ready. {NOTICE}

Open the console:

  {link}

A backfill in the queue adhoc now borrows most of the cluster. Within half a minute, preemption takes
the guarantee of the queue etl back. Click an application that waits to see why, and what would help.

The commands work too, in another terminal:

  {}
  heddle queues
  heddle preemptions
  heddle explain
  heddle usage --since 7d

Ctrl-C stops the demo and removes its files.
",
        active.export_line()?
    ))
}
