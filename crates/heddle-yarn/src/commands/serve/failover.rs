//! Standing by, and serving for as long as ZooKeeper lets this manager lead.

use std::net::UdpSocket;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use heddle_config::{Addresses, Config, Failover};
use heddle_server::state::{self, Claim, DataDir};
use heddle_server::{
    Listeners, Ports, Security, StopReason, first_address, with_provided_logins,
    zookeeper_handshake,
};
use heddle_store::{Election, Grant, Leader, Standing, Store};
use heddle_web::{Outlook, WebSecurity};
use heddle_wire::Message;
use heddle_wire::proto::ActiveRmInfoProto;
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::{Term, load, log};

/// The pause after a term, so that another manager gets its turn.
const REST: Duration = Duration::from_secs(2);

async fn identify(failover: &Failover) -> Result<&(String, Addresses)> {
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

fn election(failover: &Failover, id: &str) -> Election {
    let claim = ActiveRmInfoProto {
        cluster_id: Some(failover.cluster_id.clone()),
        rm_id: Some(id.to_owned()),
    };
    let grants = |acl: &[[String; 3]]| {
        acl.iter().cloned().map(|[scheme, id, rights]| Grant { scheme, id, rights }).collect()
    };
    Election {
        quorum: failover.quorum.clone(),
        session_timeout: failover.session_timeout,
        logins: failover.logins.clone(),
        handshake: zookeeper_handshake(&failover.security),
        grants: grants(&failover.grants),
        root_grants: grants(failover.root_grants(id)),
        state_grants: grants(failover.state_grants(id)),
        path: failover.election_path.clone(),
        state_path: failover.state_path.clone(),
        name: id.to_owned(),
        claim: claim.encode_to_vec(),
    }
}

async fn stand_by(
    failover: &Failover,
    (id, addresses): &(String, Addresses),
    config: &Config,
    rest: Duration,
) -> Result<Leader> {
    let security = Arc::new(Security::log_in(config).await?);
    let web_security = WebSecurity::load(config).await?;
    let [admin, web] = Listeners::bind_standby(Ports::resolve(addresses).await?, addresses)?;
    let ((news, outlook), mut ports) = (watch::channel(Outlook::default()), JoinSet::new());
    ports.spawn(heddle_server::stand_by(admin, config, security));
    ports.spawn(heddle_web::stand_by(web, outlook, web_security));
    log::announce(&format!(
        "Heddle is ready as the standby {id}: admin {}, web {}://{}/.\n",
        addresses.admin.value,
        config.web.scheme(),
        addresses.web.value
    ));
    tokio::time::sleep(rest).await;
    let on_news = |Standing { is_connected, claim }| {
        let holder = claim
            .and_then(|claim| ActiveRmInfoProto::decode(&*claim).ok()?.rm_id)
            .filter(|holder| holder != id);
        let holder = failover.managers.iter().find(|(id, _)| Some(id) == holder.as_ref());
        let active = holder.map(|(_, addresses)| addresses.web.value.to_string());
        news.send_replace(Outlook { is_connected, active });
    };
    let leader = election(failover, id).win(on_news).await;
    ports.shutdown().await;
    Ok(leader)
}

/// Returns once `interrupted` has, or with a fault that standing by would not mend.
pub async fn run(
    mut latest: Config,
    failover: &Failover,
    dir: &Path,
    data: &Path,
    claim: Claim,
    mut interrupted: impl Future + Unpin,
) -> Result<()> {
    let failover = &with_provided_logins(failover.clone())?;
    let (own, mut rest) = (identify(failover).await?, Duration::ZERO);
    latest.addresses = own.1.clone();
    let (files, election) = (DataDir::new(data), election(failover, &own.0));
    tokio::select! {
        _ = &mut interrupted => return Ok(()),
        carried = state::carry_to_zookeeper(&files, &election, &failover.security, &claim) => carried?,
    }
    loop {
        let leader = tokio::select! {
            _ = &mut interrupted => return Ok(()),
            leader = stand_by(failover, own, &latest, rest) => leader?,
        };
        let mut store = Store::ZooKeeper(leader.into());
        if let Err(error) =
            state::settle_in_zookeeper(&files, &election, &failover.security, &claim, &mut store)
                .await
        {
            store.close().await;
            bail!(error);
        }
        // The files may have changed, and been refreshed on the other manager, since the start.
        let (mut config, conf) = load(dir).context("cannot become active")?;
        config.addresses = own.1.clone();
        config.failover.iter_mut().for_each(|all| all.own_id = Some(own.0.clone()));
        latest = config.clone();
        let term = Term { config, conf, store, data, claim: claim.clone(), node: None };
        match term.serve(&mut interrupted).await {
            Err(error)
                if matches!(
                    error.downcast_ref(),
                    Some(StopReason::Store(_) | StopReason::HandedOver)
                ) =>
            {
                tracing::warn!("no longer active: {error}");
            }
            outcome => return outcome,
        }
        // A refresh during the term may have changed who is let in.
        if let Ok((config, _)) = load(dir) {
            latest = Config { addresses: own.1.clone(), failover: latest.failover, ..config };
        }
        rest = REST;
    }
}
