//! Starts AMs on their nodes, as a client of the container-management protocol. Each effect is one
//! call, and the manager decides whether there is another.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use heddle_manager::input::{AwaitsLaunch, MasterLaunched};
use heddle_manager::{Effect, LaunchError};
use heddle_model::{Grant, Grantee, LaunchContext, Timestamp};
use heddle_wire::proto::{StartContainerRequestProto, StartContainersRequestProto};
use heddle_wire::{CallError, Client, Login, RemoteError, prepare_master_launch};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::Shared;

/// Each takes a socket. The timeout bounds how long a dead node can keep one.
const LAUNCHES_AT_ONCE: usize = 512;
const LAUNCH_TIMEOUT: Duration = Duration::from_secs(60);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
/// The exceptions by which a node says that it has done nothing, and may be called again.
const NOT_READY: [&str; 2] = [".NMNotYetReadyException", ".RetriableException"];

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
    if shared.write_queue.stored().await.is_err() {
        return;
    }
    if let Some(tokens) = shared.node_tokens() {
        tokens.reach(&grant.node, grant.id.app()).await;
    }
    let outcome = launch(&shared, &grant, &grantee, &context, submitted).await;
    match &outcome {
        Ok(()) => tracing::info!("started the AM of {} on {}", grant.id.attempt, grant.node),
        Err(why) => tracing::warn!("cannot start the AM of {}: {why}", grant.id.attempt),
    }
    // This fails only while the server stops.
    let _ = shared.core.call(MasterLaunched { container: grant.id, outcome }).await;
}

async fn launch(
    shared: &Shared,
    grant: &Grant,
    grantee: &Grantee,
    context: &LaunchContext,
    submitted: Timestamp,
) -> Result<(), LaunchError> {
    let on_node = |error: &dyn Display| format!("node {}: {error}", grant.node);
    let not_sent = |error: &dyn Display| LaunchError::NotSent(on_node(error));
    let refused = |error: &dyn Display| LaunchError::Refused(on_node(error));
    let keys = &shared.keys;
    let (proxy_base, submitted) = (format!("/proxy/{}", grant.id.app()), submitted.0.to_string());
    let environment =
        [("APPLICATION_WEB_PROXY_BASE", &*proxy_base), ("APP_SUBMIT_TIME_ENV", &*submitted)];
    let context = prepare_master_launch(context, keys.amrm_token(grant.id.attempt), &environment)
        .map_err(|error| refused(&error))?;
    let request = StartContainersRequestProto {
        start_container_request: vec![StartContainerRequestProto {
            container_launch_context: Some(context),
            container_token: Some(keys.container_token(grant, grantee, true)),
        }],
    };
    let address = shared.network.address_of(&grant.node).await.map_err(|error| not_sent(&error))?;
    let login = Login::Token(keys.nm_token(grant.id.attempt, &grant.node, &grantee.user));
    let mut node = Client::new(address, login)
        .with_protection(shared.security.protection())
        .with_timeout(LAUNCH_TIMEOUT);
    let connection = node.connect_for::<StartContainersRequestProto>(CONNECT_TIMEOUT);
    connection.await.map_err(|error| not_sent(&error))?;
    // The application may have been killed while this waited for its turn, or for the node.
    if !shared.core.call(AwaitsLaunch { container: grant.id }).await.unwrap_or(false) {
        return Err(not_sent(&"the container is no longer wanted"));
    }
    match node.call(&request).await.map(|mut reply| reply.failed_requests.pop()) {
        Ok(None) => Ok(()),
        Ok(Some(failure)) => {
            Err(refused(&RemoteError::from(failure.exception.unwrap_or_default())))
        }
        Err(CallError::Remote(error))
            if NOT_READY.iter().any(|name| error.class.ends_with(name)) =>
        {
            Err(not_sent(&error))
        }
        Err(CallError::Remote(error)) => Err(refused(&error)),
        Err(CallError::Io(error)) => Err(LaunchError::Unanswered(on_node(&error))),
    }
}
