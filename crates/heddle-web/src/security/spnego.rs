//! Takes the Kerberos ticket in an `Authorization: Negotiate` header, in one round.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use heddle_config::{Addresses, SpnegoSettings};
use heddle_gss::{Acceptor, Mechanism};
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;

use super::WebSecurityError;
use crate::answer::Failure;

/// Each holds a thread, and anyone can start one.
const LOGINS_AT_ONCE: usize = 8;
const LOGIN_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Spnego {
    acceptor: Acceptor,
    turns: Arc<Semaphore>,
}

pub struct Login {
    pub principal: String,
    /// The value of `WWW-Authenticate` by which the server proves itself, if the client asked.
    pub proof: Option<String>,
}

#[derive(Debug, thiserror::Error)]
enum TicketError {
    #[error("it is not base64")]
    NotBase64,
    #[error(transparent)]
    Gss(#[from] heddle_gss::Error),
    #[error("it begins with another mechanism than Kerberos; get a ticket with kinit")]
    Incomplete,
    #[error("it is for {0}, and not for an HTTP/ principal")]
    OtherService(String),
}

impl Spnego {
    pub async fn new(
        settings: &SpnegoSettings,
        addresses: &Addresses,
    ) -> Result<Spnego, WebSecurityError> {
        let SpnegoSettings { principal, keytab, .. } = settings;
        let name = heddle_server::own_principal(&principal.value, &addresses.web_listener()).await;
        let name = name
            .map_err(|cause| WebSecurityError::Host { origin: principal.origin.clone(), cause })?;
        let (path, only) = (keytab.value.clone(), Some(name.clone()).filter(|name| name != "*"));
        let acceptor = spawn_blocking(move || Acceptor::from_keytab(&path, only.as_deref())).await;
        let acceptor =
            acceptor.map_err(io::Error::from)?.map_err(|cause| WebSecurityError::Keytab {
                principal: format!("{name} ({})", principal.origin),
                keytab: format!("{} ({})", keytab.value.display(), keytab.origin),
                cause,
            })?;
        Ok(Spnego { acceptor, turns: Arc::new(Semaphore::new(LOGINS_AT_ONCE)) })
    }

    /// `encoded` is what follows `Negotiate` in the header.
    pub async fn log_in(&self, encoded: &str) -> Result<Login, Failure> {
        let (acceptor, encoded) = (self.acceptor.clone(), encoded.trim().to_owned());
        let in_turn = async {
            let turn = self.turns.clone().acquire_owned().await.ok()?;
            spawn_blocking(move || (accept(&acceptor, &encoded), drop(turn)).0).await.ok()
        };
        let Ok(Some(outcome)) = tokio::time::timeout(LOGIN_TIMEOUT, in_turn).await else {
            let why = "the manager is busy with other logins; try again";
            return Err(Failure::new(StatusCode::SERVICE_UNAVAILABLE, why));
        };
        outcome.map_err(|why| Failure::bad_login(format!("the Negotiate token is refused: {why}")))
    }
}

fn accept(acceptor: &Acceptor, encoded: &str) -> Result<Login, TicketError> {
    let token = BASE64_STANDARD.decode(encoded).map_err(|_| TicketError::NotBase64)?;
    let mut context = acceptor.accept(Mechanism::Spnego)?;
    let reply = context.step(&token)?;
    if !context.is_complete() {
        return Err(TicketError::Incomplete);
    }
    // Under the principal `*`, the keytab may have the keys of other services too.
    let service = context.own_name()?;
    if !service.starts_with("HTTP/") {
        return Err(TicketError::OtherService(service));
    }
    let proof = (!reply.is_empty()).then(|| format!("Negotiate {}", BASE64_STANDARD.encode(reply)));
    Ok(Login { principal: context.peer_name()?, proof })
}
