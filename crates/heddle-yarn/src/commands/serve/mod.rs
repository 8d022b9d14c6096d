//! `heddle serve`.

mod data_dir;
mod embedded;
mod failover;

use std::fs::{File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use heddle_config::{Config, Environment};
use heddle_model::settings::LabelSource;
use heddle_node::Node;
use heddle_server::{ConfSource, FirstLabels, Listeners, Ports, Server, SignIn, Start};
use heddle_store::{Embedded, Store};
use heddle_wire::Admission;
use nix::sys::resource::{Resource, getrlimit, setrlimit};

use super::interruption;
use crate::{labels_file, local, output};

pub use embedded::SWEEP_COMMAND;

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
    /// Write the log as one JSON object a line
    #[arg(long)]
    log_json: bool,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let log = tracing_subscriber::fmt()
        .with_writer(io::stderr)
        .with_target(false)
        .log_internal_errors(false);
    if !args.log_json {
        log.init();
        return serve(args).await;
    }
    log.json().flatten_event(true).init();
    Ok(serve(args).await.unwrap_or_else(|error| {
        tracing::error!("{error:#}");
        ExitCode::FAILURE
    }))
}

async fn serve(args: Args) -> Result<ExitCode> {
    let interrupted = std::pin::pin!(interruption()?);
    let has_node = args.local_node || args.conf.is_none();
    let data = std::path::absolute(args.data.map_or_else(local::default_data_dir, Ok)?)?;
    let is_shared = args.allow_other_users || args.allow_remote_command_execution;
    let own_conf = match (&args.conf, is_shared) {
        (Some(_), _) => data_dir::Conf::Elsewhere,
        (None, false) => data_dir::Conf::Private,
        (None, true) => data_dir::Conf::Shared,
    };
    let _lock = lock(&data)?;
    let dir = match args.conf {
        Some(dir) => std::path::absolute(dir)?,
        None => local::ensure_conf(&data)?,
    };
    data_dir::protect(&data, own_conf)?;
    let (config, conf) = load(&dir)?;
    // Each node and each AM keeps a connection open.
    let (_, most_files) = getrlimit(Resource::RLIMIT_NOFILE)?;
    if let Err(error) = setrlimit(Resource::RLIMIT_NOFILE, most_files, most_files) {
        tracing::warn!("cannot raise the limit on open files: {error}");
    }
    if let Some(failover) = &config.failover {
        ensure!(
            !has_node,
            "the embedded node cannot serve two managers; give --conf without --local-node"
        );
        failover::run(failover, &dir, &data, interrupted).await?;
        return Ok(ExitCode::SUCCESS);
    }
    let node = match has_node {
        true => Some(embedded::Plan::new(&config, &dir, &data, is_shared).await?),
        false => None,
    };
    if let Some(node) = node.as_ref().filter(|_| !args.allow_remote_command_execution) {
        node.check_loopback(&config.addresses, Ports::resolve(&config.addresses).await?)?;
    }
    let store = Store::Embedded(Embedded::open(data.join("state.redb")).await?);
    Term { config, conf, store, data: &data, node }.serve(interrupted).await?;
    Ok(ExitCode::SUCCESS)
}

/// One spell as the active manager.
struct Term<'a> {
    config: Config,
    conf: ConfSource,
    store: Store,
    data: &'a Path,
    node: Option<embedded::Plan>,
}

impl Term<'_> {
    /// Returns once `interrupted` has, or with why it cannot go on.
    async fn serve(self, interrupted: impl Future) -> Result<()> {
        let Term { config, conf, store, data, node } = self;
        let labels = first_labels(data, config.manager.label_source)?;
        let admission = node.as_ref().map_or(Admission::Anyone, embedded::Plan::admission);
        let (listeners, web) = Listeners::bind(
            Ports::resolve(&config.addresses).await?,
            &config.addresses,
            admission,
        )?;
        let (ports, dir, own_host) =
            (listeners.ports, conf.dir.clone(), node.as_ref().map(embedded::Plan::host));
        let sign_in = SignIn::in_dir(data);
        // The user of a one-machine cluster has the key anyway, and the log of a real one is shared.
        let is_local = dir == local::conf_dir(data) && node.is_some();
        let token = is_local.then(|| sign_in.token(&conf.environment.user, LOCAL_SIGN_IN));
        let start = Start { config, conf, listeners, store, labels, own_host, sign_in };
        let (token, mut server) = (token.transpose()?, Server::start(start).await?);
        server.spawn(heddle_web::serve(web, server.shared()));
        let node = match node {
            Some(plan) => Some(Node::start(plan.options(ports)).await?),
            None => None,
        };
        announce(ports, &dir, node.as_ref(), token.as_deref())?;
        let dismissed = async {
            match &node {
                Some(node) => node.dismissed().await,
                None => std::future::pending().await,
            }
        };
        let outcome = tokio::select! {
            _ = interrupted => Ok(()),
            ending = server.ending() => Err(ending.into()),
            why = dismissed => Err(anyhow!("the embedded node has stopped: {why}")),
        };
        if let Some(node) = node {
            node.stop().await;
        }
        server.stop().await;
        outcome
    }
}

/// Keeps a second server out for as long as the file is open.
fn lock(data: &Path) -> Result<File> {
    let open = heddle_node::private::create(data).and_then(|()| File::create(data.join("lock")));
    let file = open.with_context(|| {
        format!("cannot write in {}; choose another with --data", data.display())
    })?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => {
            bail!(
                "another `heddle serve` is using {}; stop it, or choose another with --data",
                data.display()
            )
        }
        Err(TryLockError::Error(error)) => {
            Err(error).context(format!("cannot lock {}", data.display()))
        }
    }
}

fn first_labels(data: &Path, source: LabelSource) -> Result<FirstLabels> {
    let mut imported =
        labels_file::read(data)?.filter(|_| source != LabelSource::Disabled).unwrap_or_default();
    if source == LabelSource::Nodes {
        imported.nodes.clear();
    }
    Ok(imported)
}

fn load(dir: &Path) -> Result<(Config, ConfSource)> {
    let loaded = ConfSource::load(dir.to_owned(), Environment::current());
    output::show_diagnostics(&loaded.diagnostics);
    match loaded.into_result() {
        Ok((loaded, _)) => Ok(loaded),
        Err(_) => bail!("not started, as the configuration in {} has errors", dir.display()),
    }
}

fn announce(ports: Ports, conf: &Path, node: Option<&Node>, token: Option<&str>) -> Result<()> {
    let Ports { client, scheduler, tracker, admin, web } = ports;
    let mut text = format!(
        "Heddle is ready: clients {client}, AMs {scheduler}, nodes {tracker}, admin {admin}, web http://{web}/.\n"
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
    if let Some(link) = token.map(|token| heddle_web::sign_in_link(web, token)) {
        text += &format!("To see the cluster and edit its pools, open:\n\n  {link}\n\n");
    }
    Ok(io::stdout().write_all(text.as_bytes())?)
}
