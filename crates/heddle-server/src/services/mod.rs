//! One service for each port. Each decodes a call, gives it to the manager, and encodes the answer.

mod admin;
mod app_filter;
mod client;
mod master;
mod tracker;

use heddle_model::Caller;
use heddle_wire::{Identity, Peer, RemoteError, class};

pub(crate) use admin::AdminService;
pub(crate) use client::ClientService;
pub(crate) use master::MasterService;
pub(crate) use tracker::TrackerService;

use crate::Shared;

impl Shared {
    async fn caller(&self, peer: &Peer) -> Result<Caller, RemoteError> {
        let refuse = |message| Err(RemoteError::new(class::ACCESS_CONTROL, message));
        match &peer.identity {
            Identity::User { user, real_user: Some(real) } if real != user => refuse(format!(
                "user {real} may not act as {user}: Heddle does not implement proxy users"
            )),
            Identity::User { user, .. } => Ok(Caller {
                user: user.clone(),
                groups: self.groups.of(user).await,
                real_user: None,
            }),
            Identity::Token(_) => refuse("this port takes no tokens".to_owned()),
        }
    }
}
