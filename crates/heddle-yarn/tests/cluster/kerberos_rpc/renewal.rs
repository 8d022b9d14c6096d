//! The renewal of applications' tokens, against mocks that fail as real servers cannot be made to.
//! `interop/tests/it/secure_jobs.rs` has the real servers.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, SystemTime};

use heddle_interop::{Port, wait_for};
use heddle_model::{AppId, LaunchContext, Master, ResourceTypes, Submission, Timestamp};
use heddle_wire::convert::encode_submission;
use heddle_wire::proto::common::{RpcResponseHeaderProto, RpcSaslProto, rpc_sasl_proto};
use heddle_wire::{Credentials, DelegationId, MasterKey, Message, class};

use super::*;

const LIMIT: Duration = Duration::from_secs(120);
const SHORT_WAIT: (&str, &str) =
    ("yarn.resourcemanager.delegation-token-renewer.thread-timeout", "4s");
const RENEW: &str = "RENEWDELEGATIONTOKEN";
const CANCEL: &str = "CANCELDELEGATIONTOKEN";

fn in_seconds(seconds: u64) -> Timestamp {
    Timestamp::from(SystemTime::now()) + Duration::from_secs(seconds)
}

/// A web server on loopback that notes each request's operation.
struct Mock {
    address: SocketAddr,
    operations: Arc<Mutex<Vec<String>>>,
    /// A status with any headers, and a body.
    reply: Arc<Mutex<(String, String)>>,
}

impl Mock {
    fn answering(status: &str, body: &str) -> Mock {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (operations, reply) = Default::default();
        let mock = Mock { address: listener.local_addr().unwrap(), operations, reply };
        mock.answer(status, body);
        let (operations, reply) = (mock.operations.clone(), mock.reply.clone());
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head: String = lines.take_while(|line| !line.is_empty()).collect();
                let operation = head.split(['=', '&']).nth(1).unwrap_or_default();
                operations.lock().unwrap().push(operation.to_owned());
                let (status, body) = reply.lock().unwrap().clone();
                let length = body.len();
                let _ =
                    write!(&stream, "HTTP/1.1 {status}\r\nContent-Length: {length}\r\n\r\n{body}");
            }
        });
        mock
    }

    fn renewing_until(expiry: Timestamp) -> Mock {
        Mock::answering("200 OK", &format!(r#"{{"long":{}}}"#, expiry.0))
    }

    fn answer(&self, status: &str, body: &str) {
        *self.reply.lock().unwrap() = (status.to_owned(), body.to_owned());
    }

    fn operations(&self) -> Vec<String> {
        self.operations.lock().unwrap().clone()
    }

    fn token(&self) -> TokenProto {
        let (issued, max_date) = (in_seconds(0), in_seconds(86_400));
        let id = DelegationId { renewer: "yarn".into(), issued, max_date, ..Default::default() };
        let (kind, service) = ("TIMELINE_DELEGATION_TOKEN".into(), self.address.to_string());
        TokenProto { kind, service, ..MasterKey::generate(1).delegation_token(&id) }
    }
}

/// A token in the form of HDFS, with the renewer `yarn` and a maximum date in the year 2109.
fn hdfs_token(kind: &str, service: impl ToString) -> TokenProto {
    let identifier = b"\0\x05alice\x04yarn\0\x01\x8a\x04\0\0\0\0\0\x01\x01".to_vec();
    TokenProto { identifier, password: vec![1], kind: kind.into(), service: service.to_string() }
}

fn tokens_conf(properties: &[(&str, &str)]) -> Option<Vec<u8>> {
    let mut bytes = vec![properties.len() as u8];
    for (key, value) in properties {
        for text in [key, value] {
            bytes.push(text.len() as u8);
            bytes.extend(text.bytes());
        }
        bytes.extend((-1_i32).to_be_bytes());
    }
    Some(bytes)
}

impl Secure {
    fn try_submit(
        &self,
        tokens: &[TokenProto],
        tokens_conf: Option<Vec<u8>>,
    ) -> Result<AppId, CallError> {
        let mut alice = self.client_of("alice");
        let created = self.call(&mut alice, GetNewApplicationRequestProto {})?;
        let id = created.application_id.unwrap().try_into().unwrap();
        let mut credentials = Credentials::default();
        tokens.iter().for_each(|token| credentials.add_token(token.clone()));
        let tokens = Some(credentials.encode());
        let context = ContainerLaunchContextProto { tokens, tokens_conf, ..Default::default() };
        let unmanaged_tokens = Some(LaunchContext(context.encode_to_vec().into()));
        let submission = Submission { unmanaged_tokens, ..Submission::new(id, Master::Unmanaged) };
        let application_submission_context =
            Some(encode_submission(&submission, &ResourceTypes::default()));
        self.call(&mut alice, SubmitApplicationRequestProto { application_submission_context })?;
        Ok(id)
    }

    fn report(&self, id: AppId) -> ApplicationReportProto {
        let request = GetApplicationReportRequestProto { application_id: Some(id.into()) };
        self.call(&mut self.client_of("alice"), request).unwrap().application_report.unwrap()
    }

    /// The diagnostics of a submission that must fail.
    fn failure_of(&self, token: TokenProto) -> String {
        let report = self.report(self.try_submit(&[token], None).unwrap());
        assert_eq!(report.yarn_application_state(), YarnApplicationStateProto::Failed);
        assert!(report.diagnostics().contains("Failed to renew token: Kind: "), "{report:?}");
        report.diagnostics().to_owned()
    }

    fn kill(&self, id: AppId) {
        let request =
            KillApplicationRequestProto { application_id: Some(id.into()), diagnostics: None };
        self.call(&mut self.client_of("alice"), request).unwrap();
    }

    fn await_log(&self, words: &str) {
        let log = || std::fs::read_to_string(self.path("log"));
        wait_for(words, LIMIT, || Ok(log()?.contains(words).then_some(()))).unwrap();
    }
}

#[track_caller]
fn assert_has(text: &str, words: &str) {
    assert!(text.contains(words), "{words:?} is not in {text:?}");
}

#[test]
#[ignore = "needs a KDC; run `cargo xtask test`"]
fn a_name_node_that_is_down_fails_only_its_own_submissions() {
    let Some(site) = Secure::started("privacy", &[SHORT_WAIT]) else { return };
    let closed = Port::reserve().unwrap();
    let why = site.failure_of(hdfs_token("HDFS_DELEGATION_TOKEN", closed.address()));
    assert_has(&why, &format!("{}: Connection refused", closed.address()));

    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let token = hdfs_token("HDFS_DELEGATION_TOKEN", silent.local_addr().unwrap());
    thread::scope(|scope| {
        let waiting = scope.spawn(|| site.failure_of(token));
        let _connection = silent.accept().unwrap();
        let mut bob = site.client_of("bob");
        site.am_token(&mut bob);
        assert_has(&waiting.join().unwrap(), "no answer within");
    });
    let garbled = TokenProto { identifier: vec![9], ..hdfs_token("kms-dt", "") };
    assert_has(&site.failure_of(garbled), "its identifier cannot be read");
}

#[test]
#[ignore = "needs a KDC; run `cargo xtask test`"]
fn a_server_that_a_user_names_gets_no_ticket_for_another_host() {
    let Some(site) = Secure::started("privacy", &[]) else { return };
    site.kdc.keytab("nn/elsewhere").unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let token = hdfs_token("HDFS_DELEGATION_TOKEN", listener.local_addr().unwrap());
    let server = thread::spawn(move || {
        let offer = rpc_sasl_proto::SaslAuth {
            method: "KERBEROS".into(),
            mechanism: "GSSAPI".into(),
            protocol: Some("nn".into()),
            server_id: Some("elsewhere".into()),
            challenge: None,
        };
        let header =
            RpcResponseHeaderProto { call_id: (-33_i32).cast_unsigned(), ..Default::default() };
        let state = rpc_sasl_proto::SaslState::Negotiate.into();
        let message = RpcSaslProto { state, auths: vec![offer], ..Default::default() };
        let frame =
            [header.encode_length_delimited_to_vec(), message.encode_length_delimited_to_vec()]
                .concat();
        let (mut stream, mut received) = (listener.accept().unwrap().0, Vec::new());
        stream.write_all(&[&(frame.len() as u32).to_be_bytes()[..], &frame].concat()).unwrap();
        stream.read_to_end(&mut received).unwrap();
        received.len()
    });
    assert_has(&site.failure_of(token), "nn/elsewhere@TEST.LOCAL");
    assert!(server.join().unwrap() < 100, "it was sent more than the opening");
}

#[test]
#[ignore = "needs a KDC; run `cargo xtask test`"]
fn a_web_server_that_a_user_names_cannot_lead_the_manager_on_or_be_read_through_it() {
    let Some(site) = Secure::started("privacy", &[]) else { return };
    let target = Mock::renewing_until(in_seconds(3600));
    let mock = Mock::answering(&format!("307 Moved\r\nLocation: http://{}/", target.address), "");
    assert_has(&site.failure_of(mock.token()), "it answers 307");
    assert_eq!(target.operations(), [""; 0]);
    for status in ["200 OK", "404 Not Found"] {
        mock.answer(status, r#"{"inside":"private words"}"#);
        assert!(!site.failure_of(mock.token()).contains("private words"));
    }
    let token = mock.token();
    let exception = format!(r#"{{"exception":"E","message":"bad {}"}}"#, token.to_text());
    mock.answer("403 Forbidden", &format!(r#"{{"RemoteException":{exception}}}"#));
    assert_has(&site.failure_of(token), "403 Forbidden, E: bad ...");
}

#[test]
#[ignore = "needs a KDC; run `cargo xtask test`"]
fn a_server_on_a_node_is_called_only_if_the_operator_has_listed_it() {
    let [listed, other] = [(); 2].map(|()| Mock::renewing_until(in_seconds(3600)));
    let list = listed.address.to_string();
    let Some(site) = Secure::started("privacy", &[("heddle.token-servers", &list)]) else { return };
    site.register_node().unwrap();
    for token in [other.token(), hdfs_token("HDFS_DELEGATION_TOKEN", other.address)] {
        assert_has(&site.failure_of(token), "heddle.token-servers");
    }
    site.try_submit(&[listed.token()], None).unwrap();
    assert_eq!((listed.operations().len(), other.operations().len()), (1, 0));
}

#[test]
#[ignore = "needs a KDC; run `cargo xtask test`"]
fn a_cancellation_that_had_to_wait_spares_a_token_that_is_in_use_again() {
    let retry = ("yarn.resourcemanager.delegation-token-renewer.thread-retry-interval", "3s");
    let Some(site) = Secure::started("privacy", &[retry]) else { return };
    let mock = Mock::renewing_until(in_seconds(3600));
    let tokens = [mock.token()];
    let first = site.try_submit(&tokens, None).unwrap();
    mock.answer("503 Busy", "");
    site.kill(first);
    site.await_log("cannot cancel token");
    thread::scope(|scope| {
        let second = scope.spawn(|| site.try_submit(&tokens, None).unwrap());
        site.await_log("cannot renew token");
        mock.answer("200 OK", &format!(r#"{{"long":{}}}"#, in_seconds(3600).0));
        second.join().unwrap();
    });
    site.await_log("is in use again");
    assert!(!mock.operations().contains(&CANCEL.to_owned()));
}

#[test]
#[ignore = "needs a KDC; run `cargo xtask test`"]
fn a_user_who_may_not_submit_makes_the_manager_call_nobody() {
    let closed = [
        ("yarn.scheduler.capacity.root.acl_submit_applications", "bob"),
        ("yarn.scheduler.capacity.root.acl_administer_queue", "bob"),
    ];
    let Some(site) = Secure::started("privacy", &closed) else { return };
    let mock = Mock::renewing_until(in_seconds(3600));
    assert_refused(site.try_submit(&[mock.token()], None), class::ACCESS_CONTROL, "alice");
    assert_eq!(mock.operations(), [""; 0]);
}

#[test]
#[ignore = "needs a KDC; run `cargo xtask test`"]
fn a_token_is_cancelled_only_by_a_server_that_has_taken_its_password() {
    let Some(site) = Secure::started("privacy", &[]) else { return };
    let (first, second) = (Mock::renewing_until(in_seconds(3600)), Mock::answering("403 No", ""));
    let conf = tokens_conf(&[
        ("dfs.ha.namenodes.x", "a,b"),
        ("dfs.namenode.http-address.x.a", &first.address.to_string()),
        ("dfs.namenode.http-address.x.b", &second.address.to_string()),
    ]);
    let app = site.try_submit(&[hdfs_token("WEBHDFS delegation", "ha-webhdfs:x")], conf).unwrap();
    first.answer("503 Busy", "");
    site.kill(app);
    site.await_log("cannot cancel token 1");
    assert_eq!(second.operations(), [RENEW]);
}

#[test]
#[ignore = "needs a KDC; run `cargo xtask test`"]
fn a_failing_renewal_shows_in_the_diagnostics_and_the_metrics_until_it_succeeds() {
    let Some(mut site) = Secure::started("privacy", &[("heddle.web.anonymous-reads", "true")])
    else {
        return;
    };
    let mock = Mock::renewing_until(in_seconds(3600));
    let app = site
        .try_submit(&[mock.token(), hdfs_token("MR_DELEGATION_TOKEN", "history")], None)
        .unwrap();
    mock.answer("503 Busy", "");
    site.start();
    let await_warning = |is_wanted: bool| {
        let diagnostics = || site.report(app).diagnostics().to_owned();
        let is_right = |text: &String| text.contains("as it cannot be renewed") == is_wanted;
        wait_for("the diagnostics", LIMIT, || Ok(Some(diagnostics()).filter(is_right))).unwrap()
    };
    assert_has(&await_warning(true), "it answers 503");
    let mut explain = site.heddle(&["explain", "--json", &app.to_string()]);
    let explanation =
        heddle_interop::output_of(explain.envs(site.kdc.env_of("alice").unwrap())).unwrap();
    assert_has(&explanation, "token_not_renewed");
    assert_has(&explanation, "token_kind_unsupported");
    let metrics = site.ports.site().text("/jmx?qry=Hadoop:name=HeddleTokens,*").unwrap();
    let metrics: serde_json::Value = serde_json::from_str(&metrics).unwrap();
    let counts = ["AppTokens", "AppTokensFailing", "AppTokensUnsupported"];
    assert_eq!(counts.map(|name| metrics["beans"][0][name].as_u64()), [Some(1); 3]);

    mock.answer("200 OK", &format!(r#"{{"long":{}}}"#, in_seconds(3600).0));
    assert_has(&await_warning(false), "MR_DELEGATION_TOKEN");
    site.kill(app);
    site.await_log("cancelled token");
    assert_eq!(mock.operations().last().unwrap(), CANCEL);
}

#[test]
#[ignore = "needs a KDC; run `cargo xtask test`"]
fn a_token_of_another_cluster_is_renewed_and_cancelled_there() {
    let Some(mut site) = Secure::started("privacy", &[]) else { return };
    let service = site.ports.client.address().to_string();
    let token = TokenProto { service, ..site.issue(&mut site.client_of("alice"), "yarn") };
    let far_ports = std::mem::replace(&mut site.ports, ManagerPorts::reserve().unwrap());
    site.configure("privacy", &[]);
    let mut serve = site.heddle(&["serve", "--conf", "conf", "--data", "near"]);
    let _near = HeddleServer::start_command(&mut serve, &site.path("log")).unwrap();
    assert_has(&site.failure_of(token.clone()), "was not issued by this cluster");
    site.kill(site.try_submit(std::slice::from_ref(&token), tokens_conf(&[])).unwrap());
    site.await_log("cancelled token");
    site.ports = far_ports;
    assert_refused(site.try_token(&token), class::INVALID_TOKEN, "cancelled");
}
