//! The messages of DIGEST-MD5, the frames of its layers, and both halves of the exchange.

use heddle_model::Protection;
use heddle_wire::proto::TokenProto;
use heddle_wire::proto::common::RpcSaslProto;
use heddle_wire::sasl::{Challenge, Client, ClientStep, Layer, Response, Server, ServerStep};
use heddle_wire::{Message, PortSecurity, ServerPrincipal};

thread_local! {
    /// One for all runs, since a response is valid only with its challenge's nonce.
    static CHALLENGE: Challenge = Challenge::fresh(&Protection::ALL);
}

fn response(levels: &[Protection]) -> Response {
    let challenge = CHALLENGE.with(Challenge::message);
    Response::to(&challenge, b"id", b"password", levels).expect("every level is offered")
}

pub fn digest(input: &[u8]) -> bool {
    let as_challenge = Response::to(input, b"id", b"password", &Protection::ALL)
        .map(|response| response.check_server(input));
    let as_response = CHALLENGE
        .with(Challenge::clone)
        .read_response(input)
        .map(|response| response.check(b"password"));
    as_challenge.is_ok() || as_response.is_ok()
}

pub fn digest_seeds() -> Vec<Vec<u8>> {
    let responses = Protection::ALL.map(|level| response(&[level]).message);
    responses.into_iter().chain([CHALLENGE.with(Challenge::message)]).collect()
}

/// The client's layer and the server's.
fn layers(level: Protection) -> Option<(Layer, Layer)> {
    let response = response(&[level]);
    let unchecked = CHALLENGE.with(Challenge::clone).read_response(&response.message).ok()?;
    let (proof, server) = unchecked.check(b"password").ok()?;
    response.check_server(&proof).ok()?.zip(server)
}

/// Any bytes come through a layer as they are, and none pass for a wrapped message.
pub fn layer(input: &[u8]) -> bool {
    for level in [Protection::Integrity, Protection::Privacy] {
        let (mut client, mut server) = layers(level).expect("both sides know the password");
        let wrapped = client.wrap(input).expect("it is the first message");
        assert_eq!(server.unwrap(&wrapped).as_deref(), Ok(input));
        assert!(client.unwrap(input).is_err());
    }
    true
}

pub fn layer_seeds() -> Vec<Vec<u8>> {
    vec![[&[7; 24][..], &[0, 1, 0, 0, 0, 0]].concat(), Vec::new()]
}

fn server() -> Server {
    Server::new(PortSecurity { kerberos: None, protection: Protection::ALL.to_vec() }, true)
}

fn client() -> Client {
    Client::with_token(TokenProto::default(), &Protection::ALL)
}

/// The input is a row of messages. Neither half may take its peer for proved.
pub fn exchange(mut input: &[u8]) -> bool {
    let (mut server, mut client, mut was_taken) = (server(), client(), false);
    while let Ok(message) = RpcSaslProto::decode_length_delimited(&mut input) {
        let mut step = server.step(&message);
        if let Ok(ServerStep::NeedsPassword(_)) = step {
            step = server.check_password(b"password");
        }
        let answer = client.step(&message);
        assert!(!matches!(step, Ok(ServerStep::Done { .. })));
        assert!(!matches!(answer, Ok(ClientStep::Done { .. })));
        was_taken |= step.is_ok() || answer.is_ok();
    }
    was_taken
}

pub fn exchange_seeds() -> Vec<Vec<u8>> {
    let Ok(ServerStep::Send(offer)) = server().step(&Client::opening()) else { unreachable!() };
    let Ok(ClientStep::Send(initiation)) = client().step(&offer) else { unreachable!() };
    let row = |messages: [&RpcSaslProto; 2]| messages.map(Message::encode_length_delimited_to_vec);
    vec![row([&Client::opening(), &initiation]).concat(), row([&offer, &offer]).concat()]
}

/// The input is a glob, and on a second line the host that a server says it has.
pub fn server_principal(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    let Some((pattern, host)) = text.split_once('\n') else { return false };
    let server =
        ServerPrincipal { principal: Some("nn/a@R".into()), pattern: Some(pattern.into()) };
    server.check("nn", host, &[]).is_ok_and(|principal| principal.ends_with("@R"))
}

pub fn server_principal_seeds() -> Vec<Vec<u8>> {
    vec![b"{nn,hdfs}/n[!a-z]?*\\@R\nn1.corp".to_vec()]
}
