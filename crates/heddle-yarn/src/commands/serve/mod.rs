//! `heddle serve`.

mod data_dir;
pub mod demo;
mod embedded;
mod failover;
mod log;
mod supervisor;
mod term;

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use heddle_config::{Config, Diagnostic, Environment};
use heddle_server::state::{self, Claim, ClusterIdentity, DataDir};
use heddle_server::{ConfSource, Ports};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};
use tracing::Level;

use crate::{local, lock};
use supervisor::Supervisor;
use term::{Nodes, Term};

pub use embedded::SWEEP_COMMAND;
pub use failover::identify;

#[derive(clap::Args)]
pub struct Args {
    /// Start the manager alone, from this Hadoop conf directory
    ///
    /// Without it, the manager and the embedded node start on loopback, from DATA/conf, which is
    /// written the first time. HADOOP_CONF_DIR is never read.
    #[arg(long, value_name = "DIR")]
    conf: Option<PathBuf>,
    /// Where Heddle keeps its files [default: ~/.local/share/heddle]
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// With --conf, also run containers on this machine, sized by yarn.nodemanager.resource.*
    #[arg(long)]
    local_node: bool,
    /// With the embedded node, admit every user of this machine. Each can then run any command as
    /// this user
    #[arg(long)]
    allow_other_users: bool,
    /// Let the embedded node be reached from other machines. Anyone who can connect can then run
    /// any command as this user
    #[arg(long)]
    allow_remote_command_execution: bool,
    /// Use the stored state although it names another cluster, as after a change of addresses
    #[arg(long)]
    adopt_store: bool,
    /// Take over from Hadoop's manager even if some of its applications would be lost
    #[arg(long)]
    accept_losses: bool,
    /// Write the log as one JSON object a line
    #[arg(long)]
    log_json: bool,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let data = std::path::absolute(args.data.clone().map_or_else(local::default_data_dir, Ok)?)?;
    let log = log::Log::start(args.log_json, Level::INFO)?;
    let outcome = serve(args, &data).await;
    Ok(log.finish(outcome, &data))
}

/// Catches the signals that stop the server from now on. SIGHUP asks for a refresh, unless it comes
/// because the server's terminal has been closed.
fn stop_signal() -> Result<impl Future<Output = ()>> {
    let had_terminal = io::stderr().is_terminal();
    let mut hangup = signal(SignalKind::hangup())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    Ok(async move {
        let cause = loop {
            tokio::select! {
                _ = interrupt.recv() => break "SIGINT",
                _ = terminate.recv() => break "SIGTERM",
                _ = hangup.recv() => if had_terminal && !io::stderr().is_terminal() {
                    break "the closing of its terminal";
                },
            }
        };
        tracing::info!("the server stops, because of {cause}");
    })
}

async fn serve(args: Args, data: &Path) -> Result<()> {
    let mut interrupted = std::pin::pin!(stop_signal()?);
    let supervisor = &Supervisor::start();
    let has_node = args.local_node || args.conf.is_none();
    let is_shared = args.allow_other_users || args.allow_remote_command_execution;
    let own_conf = match (&args.conf, is_shared) {
        (Some(_), _) => data_dir::Conf::Elsewhere,
        (None, false) => data_dir::Conf::Private,
        (None, true) => data_dir::Conf::Shared,
    };
    let (_lock, files) = (lock::take(data)?, DataDir::new(data));
    if args.conf.is_none() && !args.adopt_store {
        let node_last_ran = data.join("node").metadata().and_then(|about| about.modified());
        state::check_is_local(&files, node_last_ran.map(Into::into).unwrap_or_default()).await?;
    }
    let dir = match args.conf {
        Some(dir) => std::path::absolute(dir)?,
        None => local::ensure_conf(data)?,
    };
    data_dir::protect(data, own_conf)?;
    let (config, conf) = load(&dir)?;
    let findings = heddle_server::findings_at_start(&config).await;
    log::diagnostics(&findings);
    ensure!(!findings.iter().any(Diagnostic::is_error), has_errors(&dir));
    // Each node and each AM keeps a connection open.
    let (_, most_files) = getrlimit(Resource::RLIMIT_NOFILE)?;
    if let Err(error) = setrlimit(Resource::RLIMIT_NOFILE, most_files, most_files) {
        tracing::warn!("cannot raise the limit on open files: {error}");
    }
    let is_local = dir.canonicalize().ok() == local::conf_dir(data).canonicalize().ok()
        && config.failover.is_none();
    let claim =
        Claim { cluster: ClusterIdentity::of(&config, &conf, is_local), adopts: args.adopt_store };
    let accepts_losses = args.accept_losses;
    if let Some(failover) = config.failover.clone() {
        ensure!(
            !has_node,
            "the embedded node cannot serve two managers; give --conf without --local-node"
        );
        return failover::run(
            config,
            failover,
            (&dir, data),
            claim,
            accepts_losses,
            supervisor,
            interrupted,
        )
        .await;
    }
    let node = if has_node {
        Some(embedded::Plan::new(&config, &dir, data, is_shared).await?)
    } else {
        None
    };
    if let Some(node) = node.as_ref().filter(|_| !args.allow_remote_command_execution) {
        node.check_loopback(&config.addresses, Ports::resolve(&config.addresses).await?)?;
    }
    let store = tokio::select! {
        () = &mut interrupted => return Ok(()),
        store = state::open_embedded(&files, &claim) => store?,
    };
    if config.security.is_kerberos() {
        files.check_is_private()?;
    }
    let nodes = node.map_or(Nodes::Hadoops { known: None }, |plan| Nodes::Embedded(plan.into()));
    Term { config, conf, store, data, claim, nodes, accepts_losses }
        .serve(supervisor, interrupted)
        .await
}

fn load(dir: &Path) -> Result<(Config, ConfSource)> {
    let loaded = ConfSource::load(dir.to_owned(), Environment::current());
    log::diagnostics(&loaded.diagnostics);
    match loaded.into_result() {
        Ok((loaded, _)) => Ok(loaded),
        Err(_) => bail!(has_errors(dir)),
    }
}

fn has_errors(dir: &Path) -> String {
    format!("not started, as the configuration in {} has errors", dir.display())
}
