//! Standing by, and serving for as long as ZooKeeper lets this manager lead.

use std::net::UdpSocket;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use heddle_config::{Addresses, Config, Failover};
use heddle_http::HttpClient;
use heddle_server::state::{self, Claim, DataDir, Seat};
use heddle_server::{Listeners, Ports, Security, StopReason, first_address, with_provided_logins};
use heddle_store::{Leader, Standing};
use heddle_web::{Outlook, WebSecurity};
use heddle_wire::Message;
use heddle_wire::proto::ActiveRmInfoProto;
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::{Nodes, Supervisor, Term, load, log};
use crate::rest::Rest;

/// The pause after a term, so that another manager gets its turn.
const REST: Duration = Duration::from_secs(2);
/// The pause after a takeover has been declined.
const LONG_REST: Duration = Duration::from_secs(10);
const COUNT_NODES_EVERY: Duration = Duration::from_secs(5);
/// The admin port stays open this long for the reply to the call that has made this manager active.
const LAST_WORDS: Duration = Duration::from_millis(100);

/// What a standby carries from one election to the next.
#[derive(Default)]
struct Memory {
    rest: Duration,
    /// Why it last declined to take over.
    objection: Option<String>,
    /// How many nodes the active manager last had.
    nodes: Option<u32>,
}

pub async fn identify(failover: &Failover) -> Result<&(String, Addresses)> {
    let mut own = Vec::new();
    for manager @ (id, addresses) in &failover.managers {
        let is_own = match &failover.own_id {
            Some(own_id) => id == own_id,
            None => first_address(&addresses.client.value)
                .await
                .is_ok_and(|at| UdpSocket::bind((at.ip(), 0)).is_ok()),
        };
        own.extend(is_own.then_some(manager));
    }
    let [own] = own[..] else {
        bail!(
            "{} of the managers have an address of this machine; say which this is with yarn.resourcemanager.ha.id",
            own.len()
        );
    };
    Ok(own)
}

/// Hadoop's manager stores no nodes, so a standby asks it how many to wait for. It never returns.
async fn count_nodes(
    mut outlook: watch::Receiver<Outlook>,
    site: impl Fn(&str) -> Rest,
    count: &mut Option<u32>,
) -> Leader {
    loop {
        let active = outlook.borrow_and_update().active.clone();
        if let Some(active) = active {
            let metrics =
                tokio::time::timeout(COUNT_NODES_EVERY, site(&active).get("metrics")).await;
            let nodes = metrics
                .ok()
                .and_then(|metrics| metrics.ok()?["clusterMetrics"]["activeNodes"].as_u64());
            *count =
                nodes.and_then(|nodes| nodes.try_into().ok()).filter(|nodes| *nodes > 0).or(*count);
        }
        let _ = tokio::time::timeout(COUNT_NODES_EVERY, outlook.changed()).await;
    }
}

async fn stand_by(
    failover: &Failover,
    (id, addresses): &(String, Addresses),
    seat: &Seat,
    (config, files): (&Config, &DataDir),
    memory: &mut Memory,
) -> Result<Leader> {
    let security = Arc::new(Security::log_in(config).await?);
    let http = HttpClient::new(
        config.client_tls.clone(),
        security.kerberos().map(|login| login.initiator().clone()),
    );
    let web_security = WebSecurity::load(config).await?;
    let [admin, web] = Listeners::bind_standby(Ports::resolve(addresses).await?, addresses)?;
    let Memory { rest, objection, nodes } = memory;
    let (news, outlook) =
        watch::channel(Outlook { objection: objection.clone(), ..Outlook::default() });
    let ((wish, is_wanted), mut ports) = (watch::channel(false), JoinSet::new());
    ports.spawn(heddle_server::copy_history(config, id, files, &security));
    ports.spawn(heddle_server::stand_by(
        admin,
        config,
        security,
        (!failover.is_automatic).then(|| wish.clone()),
    ));
    ports.spawn(heddle_web::stand_by(web, outlook.clone(), web_security));
    let scheme = config.web.scheme();
    super::supervisor::say_ready("standby");
    if objection.is_none() {
        let (admin, web) = (&addresses.admin.value, &addresses.web.value);
        log::announce(&format!(
            "Heddle is ready as the standby {id}: admin {admin}, web {scheme}://{web}/.\n"
        ));
    }
    if failover.is_automatic {
        let rest = *rest;
        ports.spawn(async move {
            tokio::time::sleep(rest).await;
            wish.send_replace(true);
        });
    }
    let on_news = |Standing { is_connected, claim }| {
        let holder = claim
            .and_then(|claim| ActiveRmInfoProto::decode(&*claim).ok()?.rm_id)
            .filter(|holder| holder != id);
        objection.take_if(|_| holder.is_some());
        let holder = failover.managers.iter().find(|(id, _)| Some(id) == holder.as_ref());
        let active = holder.map(|(_, addresses)| addresses.web.value.to_string());
        news.send_replace(Outlook { is_connected, active, objection: objection.clone() });
    };
    let (election, site) =
        (seat.election(), |active: &str| Rest::with(http.clone(), &format!("{scheme}://{active}")));
    let leader = tokio::select! {
        leader = election.win(is_wanted, on_news) => leader,
        never = count_nodes(outlook, site, nodes) => never,
    };
    tracing::info!("won the election");
    if !failover.is_automatic {
        tokio::time::sleep(LAST_WORDS).await;
    }
    ports.shutdown().await;
    Ok(leader)
}

/// Returns once `interrupted` has, or with a fault that standing by would not mend.
pub async fn run(
    mut latest: Config,
    mut failover: Failover,
    (dir, data): (&Path, &Path),
    claim: Claim,
    accepts_losses: bool,
    supervisor: &Supervisor,
    mut interrupted: impl Future + Unpin,
) -> Result<()> {
    failover.zookeeper = with_provided_logins(failover.zookeeper)?;
    let (own, mut memory) = (identify(&failover).await?, Memory::default());
    latest.addresses = own.1.clone();
    let (files, seat) = (DataDir::new(data), Seat::new(&latest, &failover, &own.0));
    tokio::select! {
        _ = &mut interrupted => return Ok(()),
        carried = state::carry_to_zookeeper(&files, &seat, &claim) => carried?,
    }
    loop {
        let leader = tokio::select! {
            _ = &mut interrupted => return Ok(()),
            leader = stand_by(&failover, own, &seat, (&latest, &files), &mut memory) => leader?,
        };
        let term = async {
            let store = seat.take_over(leader, claim.adopts).await;
            let mut store = store.map_err(|why| StopReason::Declined(why.to_string()))?;
            if let Err(error) = state::settle_in_zookeeper(&files, &seat, &claim, &mut store).await
            {
                store.close().await;
                bail!(error);
            }
            // The files may have changed, and been refreshed on the other manager, since the start.
            let (mut config, conf) = load(dir).context("cannot become active")?;
            config.addresses = own.1.clone();
            config.failover.iter_mut().for_each(|all| all.own_id = Some(own.0.clone()));
            let (claim, nodes) = (claim.clone(), Nodes::Hadoops { known: memory.nodes.take() });
            let term = Term { config, conf, store, data, claim, nodes, accepts_losses };
            term.serve(supervisor, &mut interrupted).await
        };
        let Err(error) = term.await else { return Ok(()) };
        match error.downcast_ref() {
            Some(StopReason::Store(_) | StopReason::HandedOver) => {
                tracing::warn!("no longer active: {error}");
                (memory.rest, memory.objection) = (REST, None);
            }
            Some(StopReason::Declined(why)) => {
                if memory.objection.replace(why.clone()).as_ref() != Some(why) {
                    tracing::error!(
                        "this manager declines to take over, and stays a standby: {why}"
                    );
                }
                memory.rest = LONG_REST;
            }
            _ => return Err(error),
        }
        // A refresh during the term may have changed who is let in.
        if let Ok((config, _)) = load(dir) {
            latest = Config { addresses: own.1.clone(), failover: latest.failover, ..config };
        }
    }
}
