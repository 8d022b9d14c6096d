//! Publishing to a timeline server that is down, silent or choosy. `interop` has the real one.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::time::Duration;

use heddle_interop::Port;
use serde_json::Value;

use crate::harness::*;

/// A status and a body.
type Reply = (&'static str, &'static str);

const TAKEN: Reply = ("200 OK", r#"{"errors":[]}"#);
const TASKS: &str =
    "yarn.timeline-service.generic-application-history.save-non-am-container-meta-info";

fn publishing_to(port: &Port, more: &[(&'static str, &str)]) -> Cluster {
    let site = [
        ("yarn.timeline-service.enabled", "true"),
        ("yarn.system-metrics-publisher.enabled", "true"),
        ("yarn.timeline-service.webapp.address", &port.address().to_string()),
        ("yarn.timeline-service.client.retry-interval-ms", "100"),
    ];
    Cluster::with(&[&site, more].concat(), &ONE_QUEUE)
}

struct PlayedServer(TcpListener);

impl PlayedServer {
    fn at(port: &Port) -> PlayedServer {
        let listener = TcpListener::bind(port.address()).unwrap();
        listener.set_nonblocking(true).unwrap();
        PlayedServer(listener)
    }

    /// Lets logins in until there is a post, which it answers so. Returns the post's entities.
    fn answer(&self, reply: Reply) -> Vec<Value> {
        self.answer_by(|_| reply)
    }

    fn answer_by(&self, reply: impl Fn(&[Value]) -> Reply) -> Vec<Value> {
        loop {
            let (stream, _) = eventually("a call", || self.0.accept().ok());
            let (head, posted) = read_request(&stream);
            let all: Value = serde_json::from_slice(&posted).unwrap_or_default();
            let entities = all["entities"].as_array().cloned().unwrap_or_default();
            let (status, body) =
                if posted.is_empty() { ("200 OK", "{}") } else { reply(&entities) };
            let cookie = "Set-Cookie: hadoop.auth=\"u=yarn\"; HttpOnly";
            let length = format!("Content-Length: {}", body.len());
            write!(&stream, "HTTP/1.1 {status}\r\n{cookie}\r\n{length}\r\n\r\n{body}").unwrap();
            if !posted.is_empty() {
                assert!(head.contains(&"cookie: hadoop.auth=\"u=yarn\"".to_owned()), "{head:?}");
                return entities;
            }
        }
    }

    /// Takes posts until one has the end of an application. Returns all their entities.
    fn take_until_an_end(&self) -> Vec<Value> {
        let mut entities = Vec::new();
        while !kinds(&entities).contains(&"APPLICATION_FINISHED") {
            entities.extend(self.answer(TAKEN));
        }
        entities
    }
}

fn read_request(stream: &TcpStream) -> (Vec<String>, Vec<u8>) {
    stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    let mut reader = BufReader::new(stream);
    let lines = reader.by_ref().lines().map(Result::unwrap);
    let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body).unwrap();
    (head, body)
}

/// The kinds of the entities' events, in their order.
fn kinds(entities: &[Value]) -> Vec<&str> {
    let events = entities.iter().flat_map(|entity| entity["events"].as_array().unwrap());
    events.map(|event| &event["eventtype"].as_str().unwrap()["YARN_".len()..]).collect()
}

#[test]
fn a_server_that_was_down_gets_everything_in_order() {
    let port = Port::reserve().unwrap();
    let cluster = publishing_to(&port, &[]);
    let name = "a \"name\"\\, }] \u{2028} é";
    assert_eq!(cluster.output(&["run", "--", "true", name]), "");
    cluster.await_log("cannot publish");

    let server = PlayedServer::at(&port);
    let first = server.answer(("503 Service Unavailable", ""));
    assert_eq!(server.answer(("200 OK", "<html>")), first);
    let entities = server.take_until_an_end();
    let mut expected = vec!["APPLICATION_CREATED", "APPLICATION_ACLS_UPDATED"];
    expected.extend(["APPLICATION_LAUNCHED", "APPLICATION_ATTEMPT_REGISTERED"]);
    expected.extend(["APPLICATION_STATE_UPDATED", "CONTAINER_CREATED", "CONTAINER_FINISHED"]);
    expected.extend(["APPLICATION_ATTEMPT_FINISHED", "APPLICATION_FINISHED"]);
    assert_eq!(kinds(&entities), expected);
    assert_eq!(entities[0]["otherinfo"]["YARN_APPLICATION_NAME"], format!("true {name}"));
    cluster.await_log("takes events again");
    assert_eq!(cluster.log().matches("cannot publish").count(), 1);
}

#[test]
fn a_silent_server_delays_no_job_and_a_crash_loses_no_application() {
    let port = Port::reserve().unwrap();
    let silent = TcpListener::bind(port.address()).unwrap();
    let mut cluster = publishing_to(&port, &[]);
    assert_eq!(cluster.output(&["run", "--", "echo", "hi"]), "hi\n");
    assert!(!cluster.log().contains("cannot publish"), "the job has outlasted the first call");
    drop(silent);
    cluster.restart();

    let entities = PlayedServer::at(&port).take_until_an_end();
    let expected = ["APPLICATION_CREATED", "APPLICATION_ACLS_UPDATED", "APPLICATION_FINISHED"];
    assert_eq!(kinds(&entities), expected);
    let outcome = &entities[1]["events"][0]["eventinfo"];
    assert_eq!(outcome["YARN_APPLICATION_FINAL_STATUS"], "SUCCEEDED");
}

#[test]
fn what_the_server_refuses_is_logged_and_holds_nothing_up() {
    let port = Port::reserve().unwrap();
    let server = PlayedServer::at(&port);
    let cluster = publishing_to(&port, &[(TASKS, "false")]);
    cluster.submit("ana", "default");
    server.answer(("400 Bad Request", ""));
    let rejected = cluster.submit("ana", "nowhere");
    let entities = server.answer(("200 OK", r#"{"errors":[{"entity":"x","errorcode":4}]}"#));
    assert!(entities.iter().all(|entity| entity["entity"] == *rejected), "{entities:?}");
    assert_eq!(entities[1]["events"][0]["eventinfo"]["YARN_APPLICATION_STATE"], "FAILED");

    cluster.output(&["run", "--", "true"]);
    assert!(!kinds(&server.take_until_an_end()).contains(&"CONTAINER_CREATED"));
    for words in ["has refused 2 events: it answers 400", "has not stored 1 entities"] {
        cluster.await_log(words);
    }
}

#[test]
fn an_event_that_the_server_always_fails_on_is_dropped_alone() {
    let port = Port::reserve().unwrap();
    let cluster = publishing_to(&port, &[]);
    cluster.output(&["run", "--", "true"]);
    let (server, mut taken) = (PlayedServer::at(&port), Vec::new());
    let is_fine = |entities: &[Value]| !kinds(entities).contains(&"APPLICATION_LAUNCHED");
    while !kinds(&taken).contains(&"APPLICATION_FINISHED") {
        let reply = |entities: &[Value]| if is_fine(entities) { TAKEN } else { ("500 Oops", "") };
        taken
            .extend(Some(server.answer_by(reply)).filter(|all| is_fine(all)).into_iter().flatten());
    }
    assert_eq!(kinds(&taken).len(), 8, "{:?}", kinds(&taken));
    cluster.assert_logged("an event is dropped", 1);
}
