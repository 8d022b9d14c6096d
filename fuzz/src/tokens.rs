//! Delegation tokens as users send them: their text, identifiers, services and `tokens_conf`.

use heddle_config::TokenServers;
use heddle_config::token_route::{Kind, Protocol, Route};
use heddle_wire::proto::TokenProto;
use heddle_wire::{DelegationId, SubmittedTokens};

const KINDS: [Kind; 6] =
    [Kind::Hdfs, Kind::WebHdfs, Kind::SecureWebHdfs, Kind::Kms, Kind::Timeline, Kind::Manager];

pub fn token(input: &[u8]) -> bool {
    let token = TokenProto::from_text(&String::from_utf8_lossy(input));
    if let Ok(token) = &token {
        assert_eq!(TokenProto::from_text(&token.to_text()).as_ref(), Ok(token));
    }
    let identifiers = [DelegationId::from_writable(input), DelegationId::from_protobuf(input)];
    token.is_ok() || identifiers.iter().any(Result::is_ok)
}

pub fn token_seeds() -> Vec<Vec<u8>> {
    let token = TokenProto { identifier: vec![7; 200], kind: "k".into(), ..Default::default() };
    let of_hdfs = b"\0\x05alice\x04yarn\0\x8a\x01\xa2\xcf\x36\x7d\x6e\x87\x80\x01\x02";
    vec![token.to_text().into(), of_hdfs.into(), b"\x0a\x05alice\x30\x03".into()]
}

/// The input is a service, a zero byte, and a `tokens_conf`.
pub fn route(input: &[u8]) -> bool {
    let mut parts = input.splitn(2, |byte| *byte == 0);
    let service = String::from_utf8_lossy(parts.next().unwrap_or_default());
    let submitted =
        SubmittedTokens { tokens: Vec::new(), tokens_conf: parts.next().map(Vec::from) };
    let Ok(conf) = submitted.conf() else { return false };
    let (sent, own) = (conf.map(TokenServers::new), TokenServers::default());
    let routes = KINDS.map(|kind| Route::of(kind, &service, sent.as_ref(), &own));
    for Route { protocol, servers } in routes.iter().flatten() {
        let reshapes_url = |text: &str| text.contains(['?', '#', '@', '%', ' ', '\r', '\n', '\\']);
        assert!(!servers.is_empty());
        assert!(servers.iter().all(|at| !reshapes_url(&at.host) && !at.host.contains('/')));
        if let Protocol::Web(site) = protocol {
            assert!(!reshapes_url(&site.path) && !site.path.contains("/."));
        }
    }
    routes.iter().any(Result::is_ok)
}

pub fn route_seeds() -> Vec<Vec<u8>> {
    let name_service = b"ha-hdfs:p\0\x02\x12dfs.ha.namenodes.p\x01a\xff\xff\xff\xff\
                         \x1cdfs.namenode.rpc-address.p.a\x03n:1\0\0\0\x01\0\0\0\x02gz";
    vec![name_service.into(), b"kms://https@a;b:9600/kms".into(), b"[::1]:8032,r2".into()]
}
