use heddle_model::*;
use heddle_wire::proto::common::{CredentialsKvProto, CredentialsProto};
use heddle_wire::proto::*;
use heddle_wire::*;

use crate::*;

#[test]
fn an_nm_token_has_the_bytes_that_hadoop_makes() {
    let key = MasterKey::new(1, &[1, 2, 3, 4, 5, 6, 7, 8]);
    let token = key.nm_token(ATTEMPT, &node(), &"alice".into());
    assert_eq!(
        hex::encode(&token.identifier),
        "0a0d0a0908011080d095ffbc311001120e0a096c6f63616c686f737410e93e1a05616c6963652001"
    );
    assert_eq!(hex::encode(&token.password), "632b0324dc75824cd892cf5896b3ca35cbdd6a9c");

    let id = TokenId::decode(TokenKind::Nm, &token.identifier).unwrap();
    assert_eq!((id.attempt, &id.node), (ATTEMPT, &Some(node())));
    assert_eq!(key.password(&id), Ok(token.password));
    assert_eq!(MasterKey::generate(2).password(&id).unwrap_err().class, class::INVALID_TOKEN);
    assert!(TokenId::decode(TokenKind::AmRm, &token.identifier).is_err());
}

#[test]
fn a_container_token_holds_only_with_its_own_bytes_and_key() {
    let claim = ContainerClaim {
        id: CONTAINER,
        key: RequestKey { priority: -2, id: -1 },
        size: Resources::new(1024, 2).with(2, 7),
        node: node(),
        label: "gpu".into(),
        user: "alice".into(),
        log_context: Some(heddle_model::LogContext([10, 1, b'a'].into())),
        version: 2,
        tags: Default::default(),
        is_master: true,
        created: Timestamp(5),
        expires: Timestamp(9),
        manager_id: 77,
    };
    let keys = [MasterKey::generate(4), MasterKey::generate(-5)];
    let token = keys[1].container_token(&claim, &types());
    let verify = |token: &TokenProto| ContainerClaim::verify(token, &keys, &types());
    assert_eq!(verify(&token), Ok(claim.clone()));
    // Java checks the signature on the bytes that it makes of what it has read.
    let read = ContainerTokenIdentifierProto::decode(&*token.identifier).unwrap();
    assert_eq!(read.encode_to_vec(), token.identifier);
    assert_eq!((&*token.kind, &*token.service), ("ContainerToken", "localhost:8041"));

    let larger = ContainerClaim { size: Resources::new(9999, 2), ..claim.clone() };
    let identifier = keys[1].container_token(&larger, &types()).identifier;
    for forged in [
        TokenProto { identifier, ..token.clone() },
        TokenProto { password: Vec::new(), ..token },
        MasterKey::generate(-5).container_token(&claim, &types()),
        MasterKey::generate(6).container_token(&claim, &types()),
    ] {
        assert_eq!(verify(&forged).unwrap_err().class, class::INVALID_TOKEN);
    }
}

fn credentials() -> Credentials {
    let mut credentials = Credentials::default();
    credentials.add_token(MasterKey::generate(1).nm_token(ATTEMPT, &node(), &"alice".into()));
    credentials.secrets.insert("shuffle".into(), vec![7; 300]);
    credentials
}

#[test]
fn credentials_are_read_in_both_formats_and_never_half() {
    assert_eq!(Credentials::default().encode(), b"HDTS\0\0\0");
    let credentials = credentials();
    let bytes = credentials.encode();
    assert!(bytes.ends_with(&[&b"shuffle\x8e\x01\x2c"[..], &[7; 300]].concat()));
    assert_eq!(Credentials::decode(&[&bytes[..], &[0; 9]].concat()).as_ref(), Ok(&credentials));
    for length in 1..bytes.len() {
        assert!(Credentials::decode(&bytes[..length]).is_err(), "{length}");
    }

    let (alias, token) = credentials.tokens.clone().pop_first().unwrap();
    let message = CredentialsProto {
        tokens: vec![CredentialsKvProto { alias, token: Some(token), secret: None }],
        secrets: vec![CredentialsKvProto {
            alias: "shuffle".into(),
            token: None,
            secret: Some(vec![7; 300]),
        }],
    };
    let bytes = [&b"HDTS\x01"[..], &message.encode_length_delimited_to_vec()].concat();
    assert_eq!(Credentials::decode(&bytes), Ok(credentials));
}

#[test]
fn preparing_a_launch_keeps_credentials_and_unknown_fields() {
    let context = ContainerLaunchContextProto {
        tokens: Some(credentials().encode()),
        command: vec!["run".into()],
        ..Default::default()
    };
    let undeclared_field = b"\x42\x03abc";
    let submitted = [&context.encode_to_vec()[..], undeclared_field].concat();
    let token = MasterKey::generate(1).amrm_token(ATTEMPT);
    let launch = LaunchContext(submitted.clone().into());
    let prepared = prepare_master_launch(&launch, token.clone(), &[("A", "b")]).unwrap();

    assert!(prepared.starts_with(&submitted));
    let read = ContainerLaunchContextProto::decode(&*prepared).unwrap();
    assert_eq!((read.environment[0].key(), read.environment[0].value()), ("A", "b"));
    assert_eq!(read.command, ["run"]);
    let found = Credentials::decode(read.tokens()).unwrap();
    assert_eq!((found.tokens.len(), found.secrets.len()), (2, 1));
    assert_eq!(found.tokens[""], token);
}

/// The keys, identifiers and passwords were taken from a stock manager.
#[test]
fn delegation_and_client_tokens_are_hadoops_byte_for_byte() {
    let bytes = |text: &str| hex::decode(text.replace(' ', "")).unwrap();
    let identifier = bytes(
        "0a10616c69636540544553542e4c4f43414c 1203626f62 20dfabdaf9ac34 28dfb38c9aaf34 3003 3802",
    );
    let id = heddle_wire::DelegationId::from_protobuf(&identifier).unwrap();
    let token = MasterKey::new(2, &bytes("4ec559fba2237111")).delegation_token(&id);
    assert_eq!(token.identifier, identifier);
    assert_eq!(token.password, bytes("b825cb964c83ecc2226e446d9c0afef6a979105f"));
    assert_eq!(heddle_wire::proto::TokenProto::from_text(&token.to_text()).as_ref(), Ok(&token));
    assert!(!format!("{token:?}").contains("password"));

    let app = heddle_model::AppId { cluster: 1798772298077, number: 1 };
    let attempt = heddle_model::AttemptId { app, number: 1 };
    let key = MasterKey::new(0, &bytes("fc6115cfa1e849e9"));
    let token = key.client_to_am_token(attempt, &"alice@TEST.LOCAL".into());
    assert_eq!(token.password, bytes("311b52f1998489be00684ddff024808a8c8fda3a"));

    let of_hdfs = bytes(
        "00 10616c69636540544553542e4c4f43414c 047961726e 00 8a01a2cf367d6e 8a01a2f343016e 01 02",
    );
    let id = heddle_wire::DelegationId::from_writable(&of_hdfs).unwrap();
    assert_eq!((&*id.renewer, id.max_date.since(id.issued).as_secs()), ("yarn", 7 * 86_400));
}
