//! What the admin port says of a manager's role, and all that it says on a standby.

use std::sync::Arc;

use heddle_manager::input::CheckAdmin;
use heddle_wire::proto::common::*;
use heddle_wire::{
    AdminPortCall, Listener, Peer, RemoteError, Reply, Service, StandbyCall, class, serve,
};
use tokio_util::sync::CancellationToken;

use crate::{Shared, audit_log};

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
        self.write_queue.confirm().await?;
        match call {
            StandbyCall::TransitionToStandby(request, reply)
                if self.has_standby
                    && request.req_info.req_source() == HaRequestSource::RequestByUserForced =>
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

struct StandbyService;

impl Service for StandbyService {
    type Call = AdminPortCall;

    async fn call(&self, _: &Peer, call: AdminPortCall) -> Result<Reply, RemoteError> {
        match call {
            AdminPortCall::Standby(call) => answer(call, HaServiceStateProto::Standby),
            AdminPortCall::Admin(_) => {
                Err(RemoteError::new(class::STANDBY, "this manager is a standby"))
            }
        }
    }
}

/// Serves a standby's admin port until it is dropped.
pub async fn stand_by(admin: Listener) {
    serve(admin, Arc::new(StandbyService), CancellationToken::new()).await;
}
