//! Where `/proxy/` calls from, where it sends a visitor, and how long it waits.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::time::Duration;

use heddle_interop::{HeddleServer, Web};
use heddle_model::{AppId, MasterRegistration};
use heddle_wire::proto::*;
use heddle_wire::{Client, Login};

use crate::harness::*;
use crate::rest::register_with_pages;
use crate::rpc::{client, submit, token};

/// An application of ana, whose pages give the address of whoever asks, and `length` as theirs.
/// They never close a connection.
async fn with_pages(cluster: &Cluster, length: usize) -> AppId {
    let pages = TcpListener::bind("127.0.0.1:0").unwrap();
    let tracking_url = format!("http://{}", pages.local_addr().unwrap());
    std::thread::spawn(move || {
        let mut open = Vec::new();
        for mut stream in pages.incoming().map(Result::unwrap) {
            BufReader::new(&stream).lines().map(Result::unwrap).find(String::is_empty);
            let from = stream.peer_addr().unwrap().ip();
            write!(stream, "HTTP/1.1 200 OK\r\nContent-Length: {length}\r\n\r\n{from}").unwrap();
            open.push(stream);
        }
    });
    register_with_pages(cluster, tracking_url).await
}

/// Starts the cluster again with these keys too.
fn restart_with(cluster: &mut Cluster, keys: &[(&str, &str)]) {
    let file = cluster.conf().join("yarn-site.xml");
    let property = |(key, value): &(&str, &str)| {
        format!("<property><name>{key}</name><value>{value}</value></property>")
    };
    let end = keys.iter().map(property).collect::<String>() + "</configuration>";
    std::fs::write(
        &file,
        std::fs::read_to_string(&file).unwrap().replace("</configuration>", &end),
    )
    .unwrap();
    cluster.server.process().stop().unwrap();
    let (mut serve, log) = (heddle(cluster.dir.path()), cluster.dir.path().join("second log"));
    cluster.server = HeddleServer::start_command(serve.args(SERVE), &log).unwrap();
}

#[tokio::test]
async fn it_calls_from_the_address_that_masters_expect() {
    let mut cluster = Cluster::start();
    let address = format!("127.0.1.1:{}", cluster.ports.web.address().port());
    restart_with(&mut cluster, &[("yarn.resourcemanager.webapp.address", &address)]);
    let app = with_pages(&cluster, 9).await;
    assert_eq!(cluster.ports.site().text(&format!("/proxy/{app}/")).unwrap(), "127.0.1.1");
}

#[tokio::test]
async fn it_serves_the_pages_itself_when_the_proxys_address_is_its_own() {
    for host in ["127.0.0.1", "localhost"] {
        let mut cluster = Cluster::start();
        let address = format!("{host}:{}", cluster.ports.web.address().port());
        restart_with(&mut cluster, &[("yarn.web-proxy.address", &address)]);
        let path = format!("/proxy/{}/", with_pages(&cluster, 9).await);
        let reply = cluster.ports.site().send("GET", &path, &[("Host", &address)], "").unwrap();
        assert_eq!((reply.status, &*reply.body), (200, "127.0.0.1"));
    }
}

#[tokio::test]
async fn the_link_of_an_ended_application_keeps_its_path_and_query() {
    let cluster = Cluster::start();
    let mut ana = client(&cluster, "ana");
    let app = submit(&mut ana, |_| ()).await;
    let login = Login::Token(token(&mut ana, app).await.unwrap());
    let mut master = Client::new(cluster.ports.scheduler.address(), login);
    let registration = RegisterApplicationMasterRequestProto::from(&MasterRegistration::default());
    master.call(&registration).await.unwrap();
    let end = FinishApplicationMasterRequestProto {
        tracking_url: Some("127.0.0.1:18080/history/1?a=1".to_owned()),
        final_application_status: Some(FinalApplicationStatusProto::AppSucceeded.into()),
        ..Default::default()
    };
    master.call(&end).await.unwrap();
    let location = |web: Web, app: &str| {
        let reply = web.send("GET", &format!("/proxy/{app}/stages/stage?id=3"), &[], "").unwrap();
        reply.headers["location"].to_str().unwrap().to_owned()
    };
    let web = cluster.ports.site();
    let history = "http://127.0.0.1:18080/history/1/stages/stage?a=1&id=3";
    assert_eq!(location(web, &app.to_string()), history);

    let killed = cluster.submit("ana", "default");
    cluster.output(&["kill", &killed]);
    assert_eq!(location(web, &killed), format!("/cluster/app/{killed}?id=3"));
}

#[tokio::test]
async fn a_body_that_stalls_is_given_up() {
    let timeout = ("yarn.resourcemanager.proxy.connection.timeout", "1000");
    let cluster = Cluster::with(&[timeout], &ONE_QUEUE);
    let app = with_pages(&cluster, 1000).await;
    let mut stream = TcpStream::connect(cluster.ports.web.address()).unwrap();
    write!(stream, "GET /proxy/{app}/ HTTP/1.0\r\n\r\n").unwrap();
    // The limit only turns a hang into a failure.
    stream.set_read_timeout(Some(Duration::from_secs(20))).unwrap();
    let mut reply = String::new();
    stream.read_to_string(&mut reply).unwrap();
    assert!(reply.ends_with("\r\n\r\n127.0.0.1"), "{reply}");
}

#[tokio::test]
async fn an_applications_pages_obey_the_settings_on_frames() {
    for (site, options) in [
        (None, Some("SAMEORIGIN")),
        (Some(("yarn.resourcemanager.webapp.xfs-filter.xframe-options", "DENY")), Some("DENY")),
        (Some(("yarn.webapp.xfs-filter.enabled", "false")), None),
    ] {
        let cluster = Cluster::with(site.as_slice(), &ONE_QUEUE);
        let path = format!("/proxy/{}/", with_pages(&cluster, 9).await);
        let reply = cluster.ports.site().send("GET", &path, &[], "").unwrap();
        assert_eq!(
            reply.headers.get("x-frame-options").map(|value| value.to_str().unwrap()),
            options
        );
    }
}
