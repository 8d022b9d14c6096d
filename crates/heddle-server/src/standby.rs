//! What the admin port says of a manager's role, and all that it says on a standby.

use std::sync::Arc;

use heddle_config::Config;
use heddle_manager::input::CheckAdmin;
use heddle_model::{Acl, Setting};
use heddle_wire::proto::common::*;
use heddle_wire::{
    AdminPortCall, Listener, Peer, RemoteError, Reply, Service, StandbyCall, class, serve,
};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::callers::Directory;
use crate::security::{Guard, Guarded};
use crate::{Network, Security, Shared, audit_log};

/// With Kerberos only an administrator may do this, as in Hadoop.
const ASK_ROLE: &str = "ask about or change a manager's role";

fn answer(call: StandbyCall, state: HaServiceStateProto) -> Result<Reply, RemoteError> {
    use HaServiceStateProto::{Active, Standby};
    match (call, state) {
        (StandbyCall::GetServiceStatus(_, reply), _) => {
            Ok(reply.with(GetServiceStatusResponseProto {
                state: state.into(),
                ready_to_become_active: Some(true),
            }))
        }
        (StandbyCall::MonitorHealth(_, reply), _) => Ok(reply.with(MonitorHealthResponseProto {})),
        (StandbyCall::TransitionToActive(_, reply), Active) => {
            Ok(reply.with(TransitionToActiveResponseProto {}))
        }
        (StandbyCall::TransitionToStandby(_, reply), Standby) => {
            Ok(reply.with(TransitionToStandbyResponseProto {}))
        }
        (StandbyCall::TransitionToObserver(..), _) => Err(RemoteError::new(
            class::SERVICE_FAILED,
            "a manager is active or the standby, and never an observer",
        )),
        _ => Err(RemoteError::new(
            class::ACCESS_CONTROL,
            "ZooKeeper chooses the active manager; to hand over to a standby, give the active one's id \
             to `yarn rmadmin -transitionToStandby --forcemanual`",
        )),
    }
}

impl Shared {
    pub(crate) async fn answer_as_active(
        &self,
        peer: &Peer,
        call: StandbyCall,
    ) -> Result<Reply, RemoteError> {
        let is_refused_anyway = matches!(call, StandbyCall::TransitionToObserver(..));
        if self.security.kerberos().is_some() && !is_refused_anyway {
            let check = CheckAdmin { action: ASK_ROLE, caller: self.caller_at(peer).await? };
            self.core.call(check).await??;
        }
        self.write_queue.confirm().await?;
        match call {
            StandbyCall::TransitionToStandby(request, reply)
                if self.has_standby
                    && (self.has_manual_failover
                        || request.req_info.req_source()
                            == HaRequestSource::RequestByUserForced) =>
            {
                let caller = self.caller_at(peer).await?;
                let check =
                    CheckAdmin { action: "hand over to the standby", caller: caller.clone() };
                let outcome = self.core.call(check).await?;
                audit_log::note("transitionToStandby", &caller, "", outcome.map_err(Into::into))?;
                self.hand_over.notify_one();
                Ok(reply.with(TransitionToStandbyResponseProto {}))
            }
            call => answer(call, HaServiceStateProto::Active),
        }
    }
}

/// What a standby needs to judge its callers.
struct StandbyGuard {
    security: Arc<Security>,
    directory: Directory,
    network: Network,
    admins: Setting<Acl>,
    /// An administrator's wish for this manager to be active, if failover is by hand.
    is_wanted: Option<watch::Sender<bool>>,
}

impl Guard for StandbyGuard {
    fn security(&self) -> &Security {
        &self.security
    }

    fn directory(&self) -> Directory {
        self.directory.clone()
    }

    fn network(&self) -> &Network {
        &self.network
    }
}

struct StandbyService(Arc<StandbyGuard>);

impl Service for StandbyService {
    type Call = AdminPortCall;

    async fn call(&self, peer: &Peer, call: AdminPortCall) -> Result<Reply, RemoteError> {
        let AdminPortCall::Standby(call) = call else {
            return Err(RemoteError::new(class::STANDBY, "this manager is a standby"));
        };
        let StandbyGuard { security, directory, network, admins, is_wanted } = &*self.0;
        let wish = match call {
            StandbyCall::TransitionToActive(..) => is_wanted.as_ref().zip(Some(true)),
            StandbyCall::TransitionToStandby(..) => is_wanted.as_ref().zip(Some(false)),
            _ => None,
        };
        if let Some((is_wanted, wish)) = wish {
            let (caller, name) = (
                directory.caller_at(peer, network).await?,
                if wish { "transitionToActive" } else { "transitionToStandby" },
            );
            audit_log::note(
                name,
                &caller,
                "",
                admins.check_admin(&caller, ASK_ROLE).map_err(Into::into),
            )?;
            is_wanted.send_replace(wish);
            return answer(
                call,
                if wish { HaServiceStateProto::Active } else { HaServiceStateProto::Standby },
            );
        }
        if security.kerberos().is_some() {
            let caller = directory.caller_at(peer, network).await?;
            admins.check_admin(&caller, ASK_ROLE)?;
        }
        answer(call, HaServiceStateProto::Standby)
    }
}

/// The future serves a standby's admin port until it is dropped. If failover is by hand,
/// `is_wanted` is told whether an administrator wants this manager to be active.
pub fn stand_by(
    admin: Listener,
    config: &Config,
    security: Arc<Security>,
    is_wanted: Option<watch::Sender<bool>>,
) -> impl Future<Output = ()> + use<> {
    let guard = Arc::new(StandbyGuard {
        security,
        directory: Directory::new(config),
        network: Network::new(config.topology.clone(), config.hosts.clone()),
        admins: config.manager.admins.clone(),
        is_wanted,
    });
    let service = Guarded { service: StandbyService(guard.clone()), guard };
    serve(admin, Arc::new(service), CancellationToken::new())
}
