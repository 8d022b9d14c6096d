//! What stands before each of the server's RPC services.

use std::sync::Arc;

use heddle_wire::{
    Delegation, Peer, PortSecurity, RemoteError, Reply, Service, TokenId, TokenKind,
};

use super::Security;
use crate::callers::Directory;
use crate::{Network, Shared};

/// What it takes to judge a caller. An active manager has it, and so has a standby.
pub(crate) trait Guard: Send + Sync + 'static {
    fn security(&self) -> &Security;
    fn directory(&self) -> Directory;
    fn network(&self) -> &Network;
}

impl Guard for Shared {
    fn security(&self) -> &Security {
        &self.security
    }

    fn directory(&self) -> Directory {
        Shared::directory(self)
    }

    fn network(&self) -> &Network {
        &self.network
    }
}

/// A service that asks for the login which the settings call for, and applies the service ACLs.
pub(crate) struct Guarded<S, G> {
    pub service: S,
    pub guard: Arc<G>,
}

impl<S: Service, G: Guard> Service for Guarded<S, G> {
    type Call = S::Call;
    const TOKEN_KIND: Option<TokenKind> = S::TOKEN_KIND;
    const TAKES_DELEGATION_TOKENS: bool = S::TAKES_DELEGATION_TOKENS;

    fn security(&self) -> PortSecurity {
        self.guard.security().of_port()
    }

    async fn admit(&self, peer: &Peer, protocol: &str) -> Result<(), RemoteError> {
        let guard = &*self.guard;
        guard.security().admit(peer, protocol, &guard.directory(), guard.network()).await
    }

    async fn password(&self, token: &TokenId) -> Result<Vec<u8>, RemoteError> {
        self.service.password(token).await
    }

    async fn delegation(&self, identifier: &[u8]) -> Result<Delegation, RemoteError> {
        self.service.delegation(identifier).await
    }

    fn call(
        &self,
        peer: &Peer,
        call: S::Call,
    ) -> impl Future<Output = Result<Reply, RemoteError>> + Send {
        self.service.call(peer, call)
    }
}
