//! The ways to log in, the levels of protection, and frames that were changed on their way.

use std::time::Duration;

use heddle_gss::{Mechanism, Target};
use heddle_model::{NodeId, Resources};
use heddle_wire::convert::Wire;
use heddle_wire::proto::common::RpcSaslProto;
use heddle_wire::proto::common::rpc_sasl_proto::{SaslAuth, SaslState};
use heddle_wire::{MasterKey, TokenId, TokenKind, class, sasl};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tokio::runtime::Builder;
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::relay::{Edit, Raw, relay, request};
use super::*;

const SECRET: &str = "only-for-the-manager";

fn allocate() -> AllocateRequestProto {
    AllocateRequestProto::default()
}

#[test]
#[ignore = "needs a KDC; run `cargo xtask test`"]
fn each_level_carries_long_calls_and_only_privacy_hides_them() {
    let Some(site) = Secure::started("privacy,integrity,authentication", &[]) else { return };
    let (alice, text) = (site.ticket("alice"), SECRET.repeat(8000));
    let mut owner = client(site.ports.client.address(), &alice);
    for level in Protection::ALL {
        let is_hidden = |frames: Vec<Vec<u8>>| {
            !frames.concat().windows(SECRET.len()).any(|bytes| bytes == SECRET.as_bytes())
        };
        let (address, frames) = relay(site.ports.client.address(), Vec::from);
        let mut user = client(address, &alice).with_protection(&[level]);
        let submit = crate::rpc::submit(&mut user, |app| app.name = text[..60_000].to_owned());
        let application_id = Some(site.runtime.block_on(submit).into());
        let report = site.call(&mut user, GetApplicationReportRequestProto { application_id });
        assert_eq!(report.unwrap().application_report.unwrap().user(), "alice");
        let list = GetApplicationsRequestProto { users: vec![text.clone()], ..Default::default() };
        assert_eq!(site.call(&mut user, list).unwrap().applications, []);
        let all = site.call(&mut user, GetApplicationsRequestProto::default()).unwrap();
        assert!(all.applications.iter().any(|app| app.name().len() > 10_000));
        drop(user);
        assert_eq!(is_hidden(frames.join().unwrap()), level == Protection::Privacy);

        let (address, frames) = relay(site.ports.scheduler.address(), Vec::from);
        let login = Login::Token(site.am_token(&mut owner));
        let mut master = Client::new(address, login).with_protection(&[level]);
        let host = Some("localhost".to_owned());
        let register = RegisterApplicationMasterRequestProto { host, ..Default::default() };
        assert_eq!(site.call(&mut master, register).unwrap().queue(), "root.default");
        let diagnostics = Some(text.clone());
        let finish = FinishApplicationMasterRequestProto { diagnostics, ..Default::default() };
        site.call(&mut master, finish).unwrap();
        drop(master);
        assert_eq!(is_hidden(frames.join().unwrap()), level == Protection::Privacy);
    }
}

#[test]
#[ignore = "needs a KDC; run `cargo xtask test`"]
fn no_port_takes_a_bare_name_or_a_forged_token() {
    let Some(site) = Secure::started("authentication", &[]) else { return };
    let ManagerPorts { client: clients, scheduler, tracker, admin, .. } = &site.ports;
    let simple = |port: &heddle_interop::Port| Client::new(port.address(), Login::user("ops"));
    let not_enabled = "SIMPLE authentication is not enabled.  Available:";
    let denied = class::ACCESS_CONTROL;
    let outcome = site.call(&mut simple(clients), METRICS);
    assert_refused(outcome, denied, &format!("{not_enabled}[TOKEN, KERBEROS]"));
    let outcome = site.call(&mut simple(tracker), UnRegisterNodeManagerRequestProto::default());
    assert_refused(outcome, denied, &format!("{not_enabled}[KERBEROS]"));
    assert_refused(
        site.call(&mut simple(admin), RefreshQueuesRequestProto {}),
        denied,
        not_enabled,
    );
    assert_refused(site.call(&mut simple(scheduler), allocate()), denied, "YARN_AM_RM_TOKEN");

    // SIMPLE is not to be had through SASL either, and neither is Kerberos on the AMs' port.
    for (port, method, mechanism) in [(clients, "SIMPLE", ""), (scheduler, "KERBEROS", "GSSAPI")] {
        let outcome = Raw::open(port.address()).say(&initiation(method, mechanism, Vec::new()));
        assert_refused(outcome, denied, &format!("{method} authentication is not enabled"));
    }

    let real = site.am_token(&mut client(clients.address(), &site.ticket("alice")));
    let id = TokenId::decode(TokenKind::AmRm, &real.identifier).unwrap();
    let forged = Login::Token(MasterKey::generate(id.key_id).amrm_token(id.attempt));
    let outcome = site.call(&mut Client::new(scheduler.address(), forged), allocate());
    assert_refused(outcome, class::SASL, "password is wrong");
    let elsewhere =
        |port: &heddle_interop::Port| Client::new(port.address(), Login::Token(real.clone()));
    assert_refused(site.call(&mut elsewhere(clients), METRICS), class::INVALID_TOKEN, "token");
    assert_fails(site.call(&mut elsewhere(admin), RefreshQueuesRequestProto {}), "takes no tokens");
}

pub fn initiation(method: &str, mechanism: &str, token: Vec<u8>) -> RpcSaslProto {
    let auth =
        SaslAuth { method: method.into(), mechanism: mechanism.into(), ..Default::default() };
    RpcSaslProto { state: SaslState::Initiate.into(), token: Some(token), auths: vec![auth] }
}

fn response(token: Vec<u8>) -> RpcSaslProto {
    RpcSaslProto { state: SaslState::Response.into(), token: Some(token), auths: Vec::new() }
}

#[test]
#[ignore = "needs a KDC; run `cargo xtask test`"]
fn a_level_that_was_not_offered_is_refused() {
    let Some(site) = Secure::started("privacy", &[]) else { return };
    let (alice, address) = (site.ticket("alice"), site.ports.client.address());
    let weaker = [Protection::Integrity, Protection::Authentication];
    let outcome = site.call(&mut client(address, &alice).with_protection(&weaker), METRICS);
    assert_fails(outcome, "hadoop.rpc.protection");
    let token = Login::Token(site.am_token(&mut client(address, &alice)));
    let outcome = site.call(&mut Client::new(site.ports.scheduler.address(), token), allocate());
    assert_fails(outcome, "hadoop.rpc.protection");

    let choose = |choice: &[u8]| {
        let (mut raw, target) = (Raw::open(address), Target::Principal("rm/localhost"));
        let mut context = alice.initiator.initiate(target, Mechanism::Kerberos).unwrap();
        raw.say(&sasl::Client::opening())?;
        let proof = raw.say(&initiation("KERBEROS", "GSSAPI", context.step(&[]).unwrap()))?;
        let offer = raw.say(&response(context.step(proof.token()).unwrap()))?;
        assert_eq!(context.unwrap(offer.token()).unwrap().0, [4, 1, 0, 0]);
        raw.say(&response(context.wrap(choice, false).unwrap()))
    };
    for choice in [[1, 0, 0, 0], [2, 1, 0, 0], [6, 1, 0, 0], [0, 0, 0, 0]] {
        assert_refused(choose(&choice), class::SASL, "no level of protection in common");
    }
    assert_refused(choose(&[4]), class::SASL, "malformed");
    assert_refused(choose(b"\x04\x01\0\0ops@TEST.LOCAL"), class::SASL, "as someone else");
    assert_eq!(choose(b"\x04\x01\0\0alice@TEST.LOCAL").unwrap().state(), SaslState::Success);
}

#[test]
#[ignore = "needs a KDC; run `cargo xtask test`"]
fn a_frame_that_was_changed_moved_repeated_or_not_wrapped_ends_its_own_connection() {
    let Some(site) = Secure::started("privacy,integrity", &[]) else { return };
    let alice = site.ticket("alice");
    let mut bystander = client(site.ports.client.address(), &alice);
    let token = site.am_token(&mut bystander);
    let changed = "changed or is out of order";
    let edits: [(Edit, &str); 5] = [
        (
            |[context, mut call]| {
                let middle = call.len() / 2;
                call[middle] ^= 1;
                vec![context, call]
            },
            changed,
        ),
        (|[context, call]| vec![call, context], changed),
        (|[_, call]| vec![call], changed),
        (|[context, call]| vec![context.clone(), context, call], changed),
        (|[context, _]| vec![context, request(0, &METRICS)], "lacks the protection"),
    ];
    for level in [Protection::Integrity, Protection::Privacy] {
        for (edit, words) in edits {
            let (address, _) = relay(site.ports.client.address(), edit);
            let outcome =
                site.call(&mut client(address, &alice).with_protection(&[level]), METRICS);
            assert_refused(outcome, class::SASL, words);
            let (address, _) = relay(site.ports.scheduler.address(), edit);
            let master = Client::new(address, Login::Token(token.clone()));
            let outcome = site.call(&mut master.with_protection(&[level]), allocate());
            assert_refused(outcome, class::SASL, words);
        }
    }
    site.call(&mut bystander, METRICS).unwrap();
}

#[test]
#[ignore = "needs a KDC; run `cargo xtask test`"]
fn a_client_logs_in_only_to_the_server_that_it_expects() {
    let Some(site) = Secure::started("authentication", &[]) else { return };
    let alice = site.ticket("alice");
    let expecting = |principal: &str, pattern: Option<&str>| {
        let server =
            ServerPrincipal { principal: Some(principal.into()), pattern: pattern.map(Into::into) };
        site.try_login(&KerberosLogin { server, ..alice.clone() })
    };
    assert_fails(expecting("nn/_HOST@TEST.LOCAL", None), "says that it is rm/localhost@TEST.LOCAL");
    assert_fails(expecting(MANAGER, Some("nn/*")), "one that matches nn/*");
    expecting("rm/localhost", None).unwrap();
    expecting("nn/_HOST@TEST.LOCAL", Some("{nn,rm}/*")).unwrap();

    let open = crate::site::Site::started(&[]);
    let call = |login| site.call(&mut client(open.ports.client.address(), login), METRICS);
    assert_fails(call(&alice), "takes no Kerberos");
    call(&KerberosLogin { allows_simple: true, ..alice.clone() }).unwrap();
}

#[test]
#[ignore = "needs a KDC; run `cargo xtask test`"]
fn five_thousand_nodes_log_in_at_once_and_one_that_is_in_goes_on() {
    const NODES: u16 = 5000;
    let Some(site) = Secure::started("privacy", &[]) else { return };
    let (_, most_files) = getrlimit(Resource::RLIMIT_NOFILE).unwrap();
    setrlimit(Resource::RLIMIT_NOFILE, most_files, most_files).unwrap();
    let keytab = site.kdc.keytab("nm/localhost").unwrap();
    let mut login = login_with(Initiator::from_keytab(&keytab, "nm/localhost"));
    login.server.principal = Some("rm/localhost@TEST.LOCAL".to_owned());
    let id = |port| Some((&NodeId { host: "127.0.0.1".into(), port }).into());
    let register = |port| RegisterNodeManagerRequestProto {
        node_id: id(port),
        resource: Some(Resources::new(4096, 4).to_proto(&Default::default())),
        ..Default::default()
    };
    let runtime = Builder::new_multi_thread().max_blocking_threads(2).enable_all().build().unwrap();
    runtime.block_on(async {
        let mut first = client(site.ports.tracker.address(), &login);
        first.call(&register(NODES + 1)).await.unwrap();
        let mut nodes = JoinSet::new();
        for port in 1..=NODES {
            let (mut node, request) =
                (client(site.ports.tracker.address(), &login), register(port));
            nodes.spawn(async move {
                // As a real node does, it tries again if a busy machine has made its login too slow.
                let mut outcome = node.call(&request).await;
                for _ in 0..5 {
                    if let Err(CallError::Io(_)) = outcome {
                        outcome = node.call(&request).await;
                    }
                }
                (outcome.unwrap().node_action(), node)
            });
        }
        let (mut all, mut response_id) = (std::pin::pin!(nodes.join_all()), Some(0));
        let joined = loop {
            let health =
                NodeHealthStatusProto { is_node_healthy: Some(true), ..Default::default() };
            let node_status = NodeStatusProto {
                node_id: id(NODES + 1),
                node_health_status: Some(health),
                response_id,
                ..Default::default()
            };
            let heartbeat =
                NodeHeartbeatRequestProto { node_status: Some(node_status), ..Default::default() };
            let reply = first.call(&heartbeat).await.unwrap();
            assert_eq!(reply.node_action(), NodeActionProto::Normal);
            response_id = reply.response_id;
            if let Ok(joined) = timeout(Duration::from_millis(100), &mut all).await {
                break joined;
            }
        };
        assert!(joined.iter().all(|(action, _)| *action == NodeActionProto::Normal));
    });
}
