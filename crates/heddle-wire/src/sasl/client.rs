//! The client's half of the exchange.

use heddle_gss::{Context, Initiator, Mechanism, Target};
use heddle_model::Protection;

use super::digest::{self, Response};
use super::{KERBEROS, Layer, SIMPLE, SaslError, ServerPrincipal, TOKEN, gssapi, message};
use crate::proto::TokenProto;
use crate::proto::common::RpcSaslProto;
use crate::proto::common::rpc_sasl_proto::{SaslAuth, SaslState};

pub struct Client {
    protection: Vec<Protection>,
    only_hosts: Vec<String>,
    state: State,
}

enum State {
    HasToken(TokenProto),
    Responded(Response),
    HasTicket { initiator: Initiator, server: ServerPrincipal, hosts: Vec<String> },
    Initiating(Context),
    AwaitsOffer(Context),
    Chosen(Context, Protection),
    Over,
}

pub enum ClientStep {
    Send(RpcSaslProto),
    /// All that follows goes through the layer, if there is one.
    Done {
        principal: Option<String>,
        layer: Option<Layer>,
    },
    /// The server has no Kerberos. A client that accepts that sends the message, if there is one,
    /// and then names its user.
    OnlySimple(Option<RpcSaslProto>),
}

impl Client {
    pub fn with_token(token: TokenProto, protection: &[Protection]) -> Client {
        Client {
            protection: protection.to_vec(),
            only_hosts: Vec::new(),
            state: State::HasToken(token),
        }
    }

    /// `hosts` are the names that `_HOST` may stand for in the server's principal.
    pub fn with_ticket(
        initiator: Initiator,
        server: ServerPrincipal,
        hosts: Vec<String>,
        protection: &[Protection],
    ) -> Client {
        let state = State::HasTicket { initiator, server, hosts };
        Client { protection: protection.to_vec(), only_hosts: Vec::new(), state }
    }

    /// Unless there are no `hosts`, the server's principal must also be on one of them.
    pub fn only_on(self, hosts: &[String]) -> Client {
        Client { only_hosts: hosts.to_vec(), ..self }
    }

    /// The first message.
    pub fn opening() -> RpcSaslProto {
        message(SaslState::Negotiate, None)
    }

    /// Whether the next step may read files or ask a KDC.
    pub fn may_block(&self) -> bool {
        matches!(self.state, State::HasTicket { .. } | State::Initiating(_))
    }

    /// Takes the server's next message. An error ends the exchange.
    pub fn step(&mut self, message: &RpcSaslProto) -> Result<ClientStep, SaslError> {
        let kind = SaslState::try_from(message.state).or(Err(SaslError::Malformed))?;
        let offer = |method: &str, mechanism: &str| {
            message.auths.iter().find(|auth| auth.method == method && auth.mechanism == mechanism)
        };
        let respond = |token| ClientStep::Send(super::message(SaslState::Response, Some(token)));
        let (state, step) = match (std::mem::replace(&mut self.state, State::Over), kind) {
            (State::HasToken(token), SaslState::Negotiate | SaslState::Success) => {
                let offer =
                    offer(TOKEN, digest::MECHANISM).ok_or(SaslError::NotOffered("tokens"))?;
                let (identifier, password) = (&token.identifier, &token.password);
                let response =
                    Response::to(offer.challenge(), identifier, password, &self.protection)?;
                let initiation = initiation(offer, Some(response.message.clone()));
                (State::Responded(response), ClientStep::Send(initiation))
            }
            (State::Responded(response), SaslState::Success) => {
                let layer = response.check_server(message.token())?;
                (State::Over, ClientStep::Done { principal: None, layer })
            }
            (State::HasTicket { .. }, SaslState::Success) => {
                (State::Over, ClientStep::OnlySimple(None))
            }
            (State::HasTicket { initiator, server, hosts }, SaslState::Negotiate) => {
                let Some(offer) = offer(KERBEROS, gssapi::MECHANISM) else {
                    let simple = offer(SIMPLE, "").ok_or(SaslError::NotOffered("Kerberos"))?;
                    return Ok(ClientStep::OnlySimple(Some(initiation(simple, None))));
                };
                let target = server.check(offer.protocol(), offer.server_id(), &hosts)?;
                let is_offered = |host: &String| host.eq_ignore_ascii_case(offer.server_id());
                if !self.only_hosts.is_empty() && !self.only_hosts.iter().any(is_offered) {
                    let offered = target.escape_debug().to_string();
                    let expected = format!("one on {}", self.only_hosts.join(" or "));
                    return Err(SaslError::WrongServer { offered, expected });
                }
                let mut context =
                    initiator.initiate(Target::Principal(&target), Mechanism::Kerberos)?;
                let initiation = initiation(offer, Some(context.step(&[])?));
                (State::Initiating(context), ClientStep::Send(initiation))
            }
            (State::Initiating(mut context), SaslState::Challenge) => {
                let step = respond(context.step(message.token())?);
                let next =
                    if context.is_complete() { State::AwaitsOffer } else { State::Initiating };
                (next(context), step)
            }
            (State::AwaitsOffer(mut context), SaslState::Challenge) => {
                let (level, choice) =
                    gssapi::choose(&mut context, message.token(), &self.protection)?;
                (State::Chosen(context, level), respond(choice))
            }
            (State::Chosen(context, level), SaslState::Success) => {
                let principal = Some(context.own_name()?);
                let layer = Layer::of_kerberos(context, level);
                (State::Over, ClientStep::Done { principal, layer })
            }
            _ => return Err(SaslError::OutOfTurn),
        };
        self.state = state;
        Ok(step)
    }
}

fn initiation(offer: &SaslAuth, token: Option<Vec<u8>>) -> RpcSaslProto {
    let auths = vec![SaslAuth { challenge: None, ..offer.clone() }];
    RpcSaslProto { auths, ..message(SaslState::Initiate, token) }
}
