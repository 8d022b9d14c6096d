//! Changes through REST, and the proxy.

mod activities;
mod conf;
mod cross_origin;
mod metrics;
mod names;
mod rights;

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};

use heddle_model::{AppId, MasterRegistration};
use heddle_wire::proto::{GetApplicationReportRequestProto, RegisterApplicationMasterRequestProto};
use heddle_wire::{Client, Login};

use crate::harness::*;
use crate::rpc::{client, submit, token};

const KILL: &str = r#"{"state":"KILLED"}"#;

#[test]
fn changes_go_by_the_acls_and_are_audited() {
    let site = [
        ("yarn.acl.enable", "true"),
        ("yarn.admin.acl", "ops"),
        ("yarn.cluster.max-application-priority", "5"),
    ];
    let queues = [
        ("root.queues", "a,b"),
        ("root.a.capacity", "50"),
        ("root.b.capacity", "50"),
        ("root.acl_administer_queue", " "),
    ];
    let cluster = Cluster::with(&site, &queues);
    let app = cluster.submit("ana", "a");
    let expiry = r#"{"timeout":{"type":"LIFETIME","expiryTime":"2099-01-01T00:00:00.000+0000"}}"#;
    for (what, body, shown) in [
        ("queue", r#"{"queue":"b"}"#, "root.b"),
        ("priority", r#"{"priority":9}"#, "5"),
        ("timeout", expiry, "2099"),
        ("state", KILL, "KILLED"),
    ] {
        let put =
            |user: &str| cluster.send("PUT", &format!("apps/{app}/{what}?user.name={user}"), body);
        assert_eq!([put("bo").status, put("").status], [403, 403], "{what}");
        let reply = put("ana");
        assert!(reply.status == 200 && reply.body.contains(shown), "{reply:?}");
    }
    let rejected = cluster.submit("cy", "nope");
    assert_eq!(
        cluster.send("PUT", &format!("apps/{app}/state?user.name=bo&doAs=ana"), KILL).status,
        403
    );
    cluster.output(&["refresh"]);
    // The log has a thread of its own, and this is its last line.
    let log = eventually("the refresh's line", || {
        Some(cluster.log()).filter(|log| log.contains("\"refreshQueues\""))
    });
    for line in [
        r#""submit" user="ana""#,
        r#""move" user="ana""#,
        &format!(r#""kill" user="bo" subject="{app}" done=false"#),
        r#""refreshQueues""#,
        &format!(r#""submit" user="cy" subject="{rejected} to nope" done=false"#),
        r#""actAs" user="bo" subject="ana" done=false"#,
    ] {
        assert!(log.contains(&format!("audit operation={line}")), "{line} is not in {log}");
    }
}

#[test]
fn the_audit_of_a_rejected_submission_names_the_proxy_user() {
    let livy = [("hadoop.proxyuser.livy.users", "*"), ("hadoop.proxyuser.livy.hosts", "*")];
    let cluster = Cluster::with(&livy, &ONE_QUEUE);
    let app = cluster.submit("livy&doAs=ana", "nope");
    cluster
        .await_log(&format!(r#"user="ana" real_user="livy" subject="{app} to nope" done=false"#));
}

#[test]
fn an_id_that_is_taken_is_neither_given_out_nor_acknowledged_to_another() {
    let cluster = Cluster::start();
    let next = cluster.submit("ana", "default").replace("_0001", "_0002");
    let body = format!(r#"{{"application-id":"{next}","unmanaged-AM":true}}"#);
    let submit = |user: &str| cluster.send("POST", &format!("apps?user.name={user}"), &body).status;
    assert_eq!(["bo", "bo", "ana"].map(submit), [202, 202, 400]);
    assert!(cluster.submit("ana", "default").ends_with("_0003"));
}

#[test]
fn what_is_too_large_or_not_there_is_named() {
    let cluster = Cluster::start();
    let large = cluster.send("POST", "apps", &" ".repeat((2 << 20) + 1));
    assert!(large.status == 413 && large.body.contains("2 MiB"), "{large:?}");
    let reply = cluster.send("POST", "reservation/submit", "{}");
    assert!(reply.status == 400 && reply.body.contains("reservations"), "{reply:?}");
    let reply = cluster.send("POST", "delegation-token", "{}");
    assert!(reply.status == 403 && reply.body.contains("kerberos"), "{reply:?}");
}

#[tokio::test]
async fn tracking_urls_lead_to_a_standalone_proxy() {
    let cluster = Cluster::with(&[("yarn.web-proxy.address", "127.0.0.1:9099")], &ONE_QUEUE);
    let body = r#"{"application-id": "application_1_1", "resource": {"memory": 64},
        "am-container-spec": {"commands": {"command": "sleep 600"}}}"#;
    assert_eq!(cluster.send("POST", "apps?user.name=ana", body).status, 202);
    let request = GetApplicationReportRequestProto {
        application_id: Some(AppId { cluster: 1, number: 1 }.into()),
    };
    let report = client(&cluster, "ana").call(&request).await.unwrap().application_report.unwrap();
    assert_eq!(report.tracking_url(), "http://127.0.0.1:9099/proxy/application_1_0001/");
}

#[test]
fn only_the_managers_own_pages_may_change_anything_in_a_browser() {
    let cluster = Cluster::start();
    let (route, web) = (
        format!("/ws/v1/cluster/apps/{}/state", cluster.submit("ana", "default")),
        cluster.ports.site(),
    );
    let own = format!("http://{}", web.0);
    let rebound = [("Origin", "http://elsewhere.example"), ("Host", "elsewhere.example")];
    for headers in
        [&[("Origin", "null")][..], &[("Sec-Fetch-Site", "same-site")], &rebound[..1], &rebound]
    {
        assert_eq!(web.send("PUT", &route, headers, KILL).unwrap().status, 403, "{headers:?}");
        assert_eq!(web.send("POST", "/ws/v1/cluster/apps", headers, "{}").unwrap().status, 403);
    }
    let line = format!(r#"operation="crossSite" user="" subject="{route}" done=false"#);
    cluster.assert_logged(&line, 3);
    assert_eq!(cluster.last_app()["state"], "ACCEPTED");
    assert_eq!(web.send("PUT", &route, &[("Origin", &own)], KILL).unwrap().status, 200);
}

#[test]
fn silent_peers_and_large_bodies_hold_nobody_up() {
    let cluster = Cluster::start();
    let ports = &cluster.ports;
    let stalled = [
        (&ports.web, &b"GET /jmx HT"[..]),
        (&ports.client, b"hrpc\x09\0\0\0\0\x10\0"),
        (&ports.tracker, b""),
    ];
    let _silent: Vec<TcpStream> = stalled
        .iter()
        .cycle()
        .take(300)
        .map(|(port, bytes)| {
            let mut stream = TcpStream::connect(port.address()).unwrap();
            stream.write_all(bytes).unwrap();
            stream
        })
        .collect();
    let command = "x".repeat(1 << 20);
    let body = format!(
        r#"{{"application-id":"application_1_1","resource":{{"memory":1}},"am-container-spec":{{"commands":{{"command":"{command}"}}}}}}"#
    );
    assert!(cluster.send("POST", "apps", &body).body.contains("long commands in a script"));
    assert_eq!(ports.site().text("/health").unwrap(), "active\n");
    assert_eq!(cluster.output(&["run", "--", "echo", "hi"]), "hi\n");
}

/// An application of ana.
pub async fn register_with_pages(cluster: &Cluster, tracking_url: String) -> AppId {
    let mut ana = client(cluster, "ana");
    let app = submit(&mut ana, |_| ()).await;
    let mut master = Client::new(
        cluster.ports.scheduler.address(),
        Login::Token(token(&mut ana, app).await.unwrap()),
    );
    let registration = MasterRegistration { tracking_url, ..MasterRegistration::default() };
    master.call(&RegisterApplicationMasterRequestProto::from(&registration)).await.unwrap();
    app
}

#[tokio::test]
async fn the_proxy_goes_to_the_registered_address_whatever_the_path() {
    let (cluster, pages) = (Cluster::start(), TcpListener::bind("127.0.0.1:0").unwrap());
    let tracking_url = format!("http://{}/ui", pages.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in pages.incoming().map(Result::unwrap) {
            let lines = BufReader::new(&stream).lines().map(Result::unwrap);
            let head = lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("|");
            write!(
                stream,
                "HTTP/1.1 200 OK\r\nSet-Cookie: a=b\r\nContent-Length: {}\r\n\r\n{head}",
                head.len()
            )
            .unwrap();
        }
    });
    let app = register_with_pages(&cluster, tracking_url).await;

    for rest in ["jobs?id=1", "/127.0.0.1:1/", "@127.0.0.1:1/"] {
        let reply = cluster
            .ports
            .site()
            .send("GET", &format!("/proxy/{app}/{rest}"), &[("Cookie", "secret")], "")
            .unwrap();
        assert!(
            reply.body.starts_with(&format!("GET /ui/{rest} HTTP/1.1"))
                && !reply.body.contains("secret"),
            "{reply:?}"
        );
        assert!(!reply.headers.contains_key("set-cookie"));
    }
}
