//! The server's half of the exchange.

use heddle_gss::{Acceptor, Context, Mechanism};
use heddle_model::Protection;

use super::digest::{self, Challenge, UncheckedResponse};
use super::{KERBEROS, Layer, SIMPLE, SaslError, TOKEN, gssapi, message};
use crate::proto::common::RpcSaslProto;
use crate::proto::common::rpc_sasl_proto::{SaslAuth, SaslState};

/// What a port asks of its clients. The default is that of a cluster without security.
#[derive(Clone, Debug)]
pub struct PortSecurity {
    /// With this, nobody gets in by a bare name.
    pub kerberos: Option<KerberosPort>,
    pub protection: Vec<Protection>,
}

#[derive(Clone, Debug)]
pub struct KerberosPort {
    pub acceptor: Acceptor,
    /// The full principal, which clients compare with the one that they expect.
    pub principal: String,
}

impl Default for PortSecurity {
    fn default() -> PortSecurity {
        PortSecurity { kerberos: None, protection: vec![Protection::Authentication] }
    }
}

pub struct Server {
    /// It has Kerberos only if that is offered.
    security: PortSecurity,
    takes_tokens: bool,
    state: State,
}

enum State {
    New,
    Offered(Option<Challenge>),
    AwaitsPassword(UncheckedResponse),
    Accepting(Context),
    /// The client has been sent the server's proof, and answers that with no bytes.
    Accepted(Context),
    AwaitsChoice(Context),
    Over,
}

pub enum ServerStep {
    Send(RpcSaslProto),
    /// The client claims the token with this identifier. Call [`Server::check_password`] next.
    NeedsPassword(Vec<u8>),
    /// `last` is sent as it is, and all that follows goes through the layer, if there is one.
    Done {
        last: RpcSaslProto,
        proven: Proven,
        layer: Option<Layer>,
    },
}

#[derive(Debug, PartialEq, Eq)]
pub enum Proven {
    /// The client holds the token whose password was checked.
    Token,
    Principal(String),
}

impl Server {
    pub fn new(security: PortSecurity, takes_tokens: bool) -> Server {
        Server { security, takes_tokens, state: State::New }
    }

    /// The refusal of a client that does not use SASL at all.
    pub fn refuse_simple(&self) -> SaslError {
        self.not_enabled(SIMPLE)
    }

    /// Whether [`Server::step`] would give `message` to the Kerberos library, which can block.
    pub fn may_block(&self, message: &RpcSaslProto) -> bool {
        matches!(self.state, State::Accepting(_))
            || message.auths.iter().any(|auth| auth.method == KERBEROS)
    }

    /// Takes the client's next message. An error ends the exchange.
    pub fn step(&mut self, message: &RpcSaslProto) -> Result<ServerStep, SaslError> {
        let kind = SaslState::try_from(message.state).or(Err(SaslError::Malformed))?;
        match (std::mem::replace(&mut self.state, State::Over), kind) {
            (State::New, SaslState::Negotiate) => Ok(self.offer()),
            (State::New, SaslState::Initiate) => self.initiate(None, message),
            (State::Offered(challenge), SaslState::Initiate) => self.initiate(challenge, message),
            (State::Accepting(context), SaslState::Response) => {
                self.accept(context, message.token())
            }
            (State::Accepted(context), SaslState::Response) if message.token().is_empty() => {
                self.offer_protection(context)
            }
            (State::AwaitsChoice(mut context), SaslState::Response) => {
                let (principal, levels) = (context.peer_name()?, &self.security.protection);
                let level = gssapi::read_choice(&mut context, message.token(), &principal, levels)?;
                Ok(done(None, Proven::Principal(principal), Layer::of_kerberos(context, level)))
            }
            _ => Err(SaslError::OutOfTurn),
        }
    }

    pub fn check_password(&mut self, password: &[u8]) -> Result<ServerStep, SaslError> {
        let State::AwaitsPassword(response) = std::mem::replace(&mut self.state, State::Over)
        else {
            return Err(SaslError::OutOfTurn);
        };
        let (proof, layer) = response.check(password)?;
        Ok(done(Some(proof), Proven::Token, layer))
    }

    fn not_enabled(&self, method: &str) -> SaslError {
        let methods = [(TOKEN, self.takes_tokens), (KERBEROS, self.security.kerberos.is_some())];
        let available = methods.into_iter().filter_map(|(name, is_on)| is_on.then_some(name));
        SaslError::NotEnabled { method: method.to_owned(), available: available.collect() }
    }

    fn offer(&mut self) -> ServerStep {
        let auth = |method: &str, mechanism: &str, service: &str, host: &str| SaslAuth {
            method: method.to_owned(),
            mechanism: mechanism.to_owned(),
            protocol: Some(service.to_owned()),
            server_id: Some(host.to_owned()),
            challenge: None,
        };
        let challenge = self.takes_tokens.then(|| Challenge::fresh(&self.security.protection));
        let token = challenge.as_ref().map(|challenge| SaslAuth {
            challenge: Some(challenge.message()),
            ..auth(TOKEN, digest::MECHANISM, "", digest::REALM)
        });
        let kerberos = self.security.kerberos.as_ref().map(|port| {
            let mut parts = port.principal.split(['/', '@']);
            let [service, host] = [(); 2].map(|()| parts.next().unwrap_or_default());
            auth(KERBEROS, gssapi::MECHANISM, service, host)
        });
        self.state = State::Offered(challenge);
        let auths = token.into_iter().chain(kerberos).collect();
        ServerStep::Send(RpcSaslProto { auths, ..message(SaslState::Negotiate, None) })
    }

    fn initiate(
        &mut self,
        challenge: Option<Challenge>,
        message: &RpcSaslProto,
    ) -> Result<ServerStep, SaslError> {
        let [auth] = &message.auths[..] else { return Err(SaslError::Malformed) };
        match (&*auth.method, &*auth.mechanism, challenge, &self.security.kerberos) {
            (TOKEN, digest::MECHANISM, Some(challenge), _) => {
                let response = challenge.read_response(message.token())?;
                let identifier = response.identifier.clone();
                self.state = State::AwaitsPassword(response);
                Ok(ServerStep::NeedsPassword(identifier))
            }
            (KERBEROS, gssapi::MECHANISM, _, Some(port)) => {
                self.accept(port.acceptor.accept(Mechanism::Kerberos)?, message.token())
            }
            (method, ..) => Err(self.not_enabled(method)),
        }
    }

    fn accept(&mut self, mut context: Context, token: &[u8]) -> Result<ServerStep, SaslError> {
        // Given no bytes, the library would begin SPNEGO of its own accord.
        if token.is_empty() {
            return Err(SaslError::Malformed);
        }
        let answer = context.step(token)?;
        self.state = if !context.is_complete() {
            State::Accepting(context)
        } else if answer.is_empty() {
            return self.offer_protection(context);
        } else {
            State::Accepted(context)
        };
        Ok(ServerStep::Send(message(SaslState::Challenge, Some(answer))))
    }

    fn offer_protection(&mut self, mut context: Context) -> Result<ServerStep, SaslError> {
        let offer = gssapi::offer(&mut context, &self.security.protection)?;
        self.state = State::AwaitsChoice(context);
        Ok(ServerStep::Send(message(SaslState::Challenge, Some(offer))))
    }
}

fn done(token: Option<Vec<u8>>, proven: Proven, layer: Option<Layer>) -> ServerStep {
    ServerStep::Done { last: message(SaslState::Success, token), proven, layer }
}
