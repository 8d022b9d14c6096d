//! The driver that plays in real time, over Hadoop RPC, against any ResourceManager.

mod clients;
mod layout;
mod masters;
mod port;
mod prepare;
mod replayer;
mod rest;

use std::collections::BTreeMap;
use std::io;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use heddle_config::{Address, Diagnostic, Environment};
use heddle_model::{Refusal, Setting};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

pub use prepare::prepare;

use crate::conf::Conf;
use crate::scenario::Action;
use crate::{Error, Outcome, Scenario, play};
use clients::Clients;
use port::NodePort;
use replayer::{Endpoints, Replayer};

/// How long a manager may take over one step.
const MANAGER_TIMEOUT: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(5);
/// The manager needs a descriptor for each of ours, and may have no more than this.
const MOST_FILES: u64 = 20_000;
/// For the connections on which the manager launches AMs, and for the process's own files.
const SPARE_FILES: usize = 500;

/// Plays a scenario against the manager that runs on the conf directory `dir`.
///
/// It blocks, and must not be called from an async task.
pub fn replay(scenario: &Scenario, dir: &Path) -> Result<Outcome, Error> {
    let will_edit = scenario.events.iter().any(|event| matches!(event.action, Action::Refresh(_)));
    let conf = Conf::of(scenario)?;
    let environment = Environment::current();
    let (config, _) = heddle_config::load_client(dir, &environment).into_result()?;
    prepare::check_unedited(dir, will_edit)?;
    let (addresses, types) = (config.addresses, config.resource_types);
    conf.check(scenario, &types)?;
    let admin = conf.named_admin().unwrap_or_else(|| environment.user.into());
    let (client, admin_port) = (local(&addresses.client)?, local(&addresses.admin)?);
    let (tracker, scheduler) = (local(&addresses.resource_tracker)?, local(&addresses.scheduler)?);
    let web = prepare::loopback(&addresses.web.value);

    let files = open_file_limit();
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
    let runtime = runtime.map_err(|error| Error::Play(format!("cannot start: {error}")))?;
    let mut clients = Clients::new(client, admin_port, admin, types.clone());
    let nodes = Arc::new(NodePort::new(types.clone()));
    let (ports, listeners) = runtime.block_on(async {
        clients.check_fresh().await?;
        let listening = listen(scenario, &nodes).await?;
        clients.set_attributes(scenario).await?;
        clients.set_labels(scenario).await.map(|()| listening)
    })?;
    let connections = files.saturating_sub(listeners + clients::MOST_CONNECTIONS + SPARE_FILES);
    let endpoints = Endpoints { tracker, scheduler, web, ports, connections };
    let mut driver = Replayer::new(scenario, dir, &types, &runtime, clients, &nodes, endpoints);
    let outcome = play::play(scenario, &types, &mut driver)?;
    Ok(Outcome { worst_lag: Some(driver.worst_lag), ..outcome })
}

fn local(address: &Setting<Address>) -> Result<SocketAddr, Error> {
    let Setting { value, origin } = address;
    // Where nothing is set, the usual port may well be a real cluster's.
    prepare::loopback(value).filter(|_| origin.place.is_some()).ok_or_else(|| {
        let message = match origin.place {
            Some(_) => format!("{} gives {value}, which is not on loopback", origin.key),
            None => format!("the conf directory does not set {}", origin.key),
        };
        let help = "the simulated nodes listen only on loopback, so run the manager on this \
                    machine, on a directory that `--prepare` wrote";
        Diagnostic::error(message).at(origin.place.clone()).help(help).into()
    })
}

/// Raises the limit as far as it may and need go.
fn open_file_limit() -> usize {
    let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE).unwrap_or((256, 256));
    let wanted = hard.min(MOST_FILES);
    let raised = soft < wanted && setrlimit(Resource::RLIMIT_NOFILE, wanted, hard).is_ok();
    (if raised { wanted } else { soft.min(wanted) }) as usize
}

/// Serves a port for each rack until the runtime ends. Gives each node's port, and their number.
async fn listen(scenario: &Scenario, nodes: &Arc<NodePort>) -> Result<(Vec<u16>, usize), Error> {
    let (mut ports, mut by_address) = (Vec::new(), BTreeMap::new());
    for address in layout::addresses(scenario) {
        if let std::collections::btree_map::Entry::Vacant(entry) = by_address.entry(address) {
            let failed = |error| Error::Play(format!("cannot listen on {address}: {error}"));
            let listener = TcpListener::bind((address, 0)).await.map_err(failed)?;
            entry.insert(listener.local_addr().map_err(failed)?.port());
            tokio::spawn(heddle_wire::serve(listener, nodes.clone(), CancellationToken::new()));
        }
        ports.push(by_address[&address]);
    }
    Ok((ports, by_address.len()))
}

fn unreachable(address: &str, error: &io::Error) -> Error {
    Error::Play(match error.kind() {
        io::ErrorKind::ConnectionRefused => {
            format!("no manager listens at {address}; start one on the conf directory first")
        }
        _ => format!("a call to the manager at {address} failed: {error}"),
    })
}

fn malformed(refusal: Refusal) -> Error {
    Error::Play(format!("a reply of the manager cannot be read: {refusal}"))
}
