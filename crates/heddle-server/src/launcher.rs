//! Starts AMs on their nodes, as a client of the container-management protocol.

use std::sync::Arc;
use std::time::Duration;

use heddle_manager::Effect;
use heddle_model::{Grant, Grantee, LaunchContext, Timestamp};
use heddle_wire::proto::{StartContainerRequestProto, StartContainersRequestProto};
use heddle_wire::{Client, Login, RemoteError, prepare_master_launch};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::Shared;

/// Each takes a socket. The timeout bounds how long a dead node can keep one.
const LAUNCHES_AT_ONCE: usize = 512;
const LAUNCH_TIMEOUT: Duration = Duration::from_secs(60);

/// Runs until the manager's thread has ended.
pub(crate) async fn run(shared: Arc<Shared>, mut effects: mpsc::UnboundedReceiver<Effect>) {
    let mut launches = JoinSet::new();
    loop {
        tokio::select! {
            Some(_) = launches.join_next() => {}
            effect = effects.recv(), if launches.len() < LAUNCHES_AT_ONCE => {
                let Some(effect) = effect else { return };
                launches.spawn(carry_out(shared.clone(), effect));
            }
        }
    }
}

async fn carry_out(shared: Arc<Shared>, effect: Effect) {
    let Effect::LaunchMaster { grant, grantee, context, submitted } = effect;
    if shared.manager.journal.settled().await.is_err() {
        return;
    }
    let outcome = launch(&shared, &grant, &grantee, &context, submitted).await;
    let outcome = outcome.map_err(|error| format!("node {}: {error}", grant.node));
    match &outcome {
        Ok(()) => tracing::info!("started the AM of {} on {}", grant.id.attempt, grant.node),
        Err(why) => tracing::warn!("cannot start the AM of {} on {why}", grant.id.attempt),
    }
    // This fails only while the server stops.
    let _ =
        shared.manager.call_at_once(move |m| m.master_launched(grant.id.attempt, outcome)).await;
}

async fn launch(
    shared: &Shared,
    grant: &Grant,
    grantee: &Grantee,
    context: &LaunchContext,
    submitted: Timestamp,
) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
    let keys = &shared.keys;
    let (proxy_base, submitted) = (format!("/proxy/{}", grant.id.app()), submitted.0.to_string());
    let environment =
        [("APPLICATION_WEB_PROXY_BASE", &*proxy_base), ("APP_SUBMIT_TIME_ENV", &*submitted)];
    let context = prepare_master_launch(context, keys.amrm_token(grant.id.attempt), &environment)?;
    let request = StartContainersRequestProto {
        start_container_request: vec![StartContainerRequestProto {
            container_launch_context: Some(context),
            container_token: Some(keys.container_token(grant, grantee, true)),
        }],
    };
    let address = shared.network.address_of(&grant.node).await?;
    let mut node = Client::new(
        address,
        Login::Token(keys.nm_token(grant.id.attempt, &grant.node, &grantee.user)),
    )
    .with_timeout(LAUNCH_TIMEOUT);
    match node.call(&request).await?.failed_requests.pop() {
        None => Ok(()),
        Some(failure) => Err(RemoteError::from(failure.exception.unwrap_or_default()).into()),
    }
}
