//! `heddle serve`.

mod data_dir;
mod embedded;
mod failover;
mod log;

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use heddle_config::{Config, Diagnostic, Environment};
use heddle_model::Scheme;
use heddle_node::Node;
use heddle_server::state::{self, Claim, ClusterIdentity, DataDir, Store};
use heddle_server::{ConfSource, Listeners, Ports, Server, SignIn, Start};
use heddle_web::WebSecurity;
use heddle_wire::Admission;
use nix::sys::resource::{Resource, getrlimit, setrlimit};

use tokio::signal::unix::{SignalKind, signal};

use crate::{labels_file, local, lock};

pub use embedded::SWEEP_COMMAND;
pub use failover::identify;

const LOCAL_SIGN_IN: Duration = Duration::from_secs(7 * 24 * 3600);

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
    /// Take over from Hadoop's manager even if some of its applications cannot go on
    #[arg(long)]
    accept_losses: bool,
    /// Write the log as one JSON object a line
    #[arg(long)]
    log_json: bool,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let data = std::path::absolute(args.data.clone().map_or_else(local::default_data_dir, Ok)?)?;
    let log = log::Log::start(args.log_json)?;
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
        return failover::run(config, failover, (&dir, data), claim, accepts_losses, interrupted)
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
    Term { config, conf, store, data, claim, node, known_nodes: None, accepts_losses }
        .serve(interrupted)
        .await
}

/// One spell as the active manager.
struct Term<'a> {
    config: Config,
    conf: ConfSource,
    store: Store,
    data: &'a Path,
    claim: Claim,
    node: Option<embedded::Plan>,
    known_nodes: Option<u32>,
    accepts_losses: bool,
}

impl Term<'_> {
    /// Returns once `interrupted` has, or with why it cannot go on.
    async fn serve(self, interrupted: impl Future) -> Result<()> {
        let Term { config, conf, store, data, claim, node, known_nodes, accepts_losses } = self;
        let web_security = WebSecurity::load(&config).await?;
        let scheme = web_security.scheme();
        let labels = labels_file::read(data)?;
        let admission = node.as_ref().map_or(Admission::Anyone, embedded::Plan::admission);
        let (listeners, web) = Listeners::bind(
            Ports::resolve(&config.addresses).await?,
            &config.addresses,
            admission,
        )?;
        let apps = Listeners::bind_apps(listeners.ports.web, &config, admission)?;
        let (ports, dir, own_host) =
            (listeners.ports, conf.dir.clone(), node.as_ref().map(embedded::Plan::host));
        let sign_in = SignIn::in_dir(data);
        // The user of a one-machine cluster has the key anyway, and the log of a real one is shared.
        let is_local = dir == local::conf_dir(data) && node.is_some();
        let token = is_local.then(|| sign_in.token(&conf.environment.user, LOCAL_SIGN_IN));
        let start = Start {
            config,
            conf,
            listeners,
            data: DataDir::new(data),
            claim,
            labels,
            own_host,
            sign_in,
            known_nodes,
            accepts_losses,
        };
        let (token, mut server) = (token.transpose()?, Server::start(start, store).await?);
        // Reading many queues takes more memory than keeping them, and an idle thread gives none back.
        mimalloc::collect(true);
        server.refresh_on_hangup()?;
        server.spawn(heddle_web::serve([web, apps], server.shared(), web_security));
        let node = match node {
            Some(plan) => Some(Node::start(plan.options(ports)).await?),
            None => None,
        };
        announce(scheme, ports, &dir, node.as_ref(), token.as_deref())?;
        let dismissed = async {
            match &node {
                Some(node) => node.dismissed().await,
                None => std::future::pending().await,
            }
        };
        let outcome = tokio::select! {
            _ = interrupted => Ok(()),
            ending = server.stop_reason() => Err(ending.into()),
            why = dismissed => Err(anyhow!("the embedded node has stopped: {why}")),
        };
        if let Some(node) = node {
            node.stop().await;
        }
        server.stop().await;
        outcome
    }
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

fn announce(
    scheme: Scheme,
    ports: Ports,
    conf: &Path,
    node: Option<&Node>,
    token: Option<&str>,
) -> Result<()> {
    let Ports { client, scheduler, tracker, admin, web } = ports;
    let mut text = format!(
        "Heddle is ready: clients {client}, AMs {scheduler}, nodes {tracker}, admin {admin}, web {scheme}://{web}/.\n"
    );
    if let Some(node) = node {
        let conf = conf.to_string_lossy();
        text += &format!(
            "The embedded node is {}. Ctrl-C stops the cluster. For Spark and yarn, in another terminal:\n\n  \
             export HADOOP_CONF_DIR={}\n\n",
            node.id(),
            shlex::try_quote(&conf)?,
        );
    }
    if let Some(link) = token.map(|token| heddle_web::sign_in_link(scheme, web, token)) {
        text += &format!("To see the cluster and edit its queues, open:\n\n  {link}\n\n");
    }
    log::announce(&text);
    Ok(())
}
