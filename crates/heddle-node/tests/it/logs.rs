use std::fs;
use std::time::Duration;

use heddle_model::HeartbeatResponse;
use heddle_node::Node;
use heddle_node::logs::{LogClient, LogFile, LogReader};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::cluster::*;

/// The status, the headers and the body. The path is sent as it is.
async fn get(cluster: &Cluster, path: &str) -> (u16, String, String) {
    let mut stream = TcpStream::connect(("127.0.0.1", cluster.http_port())).await.unwrap();
    stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).await.unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).await.unwrap();
    let (head, body) = response.split_once("\r\n\r\n").unwrap();
    assert!(head.contains("x-content-type-options: nosniff"), "{head}");
    (head[9..12].parse().unwrap(), head.to_owned(), body.to_owned())
}

#[tokio::test]
async fn logs_are_plain_text_on_stocks_paths() {
    let cluster = Cluster::start().await;
    let id = cluster.run(&cluster.script("printf '<b>0123456789'")).await.id;
    let page = format!("/node/containerlogs/{id}/alice");
    let rest = format!("/ws/v1/node/containers/{id}/logs");
    for (path, text) in [
        (format!("{page}/stdout"), "<b>0123456789"),
        (format!("{page}/stdout?start=-4"), "6789"),
        (format!("{page}/stdout/?start=3&end=5"), "01"),
        (format!("{page}/stdout?start={}", i64::MIN), "<b>0123456789"),
        (format!("{page}/stdout?start=99"), ""),
        (format!("{rest}/stdout?size=-2"), "89"),
        (format!("{rest}/stdout?size=3"), "<b>"),
    ] {
        let (status, head, body) = get(&cluster, &path).await;
        assert_eq!((status, &*body), (200, text), "{path}");
        assert!(head.contains("content-type: text/plain"), "{head}");
    }
    assert!(get(&cluster, &page).await.2.contains(&format!("href=\"{page}/stdout")));
    assert_eq!(get(&cluster, &format!("{page}/stdout?start=x")).await.0, 400);
    assert_eq!(get(&cluster, "/ws/v1/node/apps/nonsense").await.0, 400);
}

#[tokio::test]
async fn nothing_outside_the_log_directory_is_served() {
    let cluster = Cluster::start().await;
    let secret = cluster.write("secret", "hidden");
    let script = format!("cd $LOG_DIRS; ln -s {} link; mkfifo pipe", secret.display());
    let id = cluster.run(&cluster.script(&script)).await.id;
    let linked = cluster.claim(APP).id;
    std::os::unix::fs::symlink(cluster.dir.path(), cluster.log_dir(linked)).unwrap();
    let absolute = secret.to_str().unwrap().replace('/', "%2F");
    for file in ["link", "pipe", "..", "..%2F..%2F..%2Fsecret", "../../../secret", &absolute, "%00"]
    {
        assert_eq!(
            get(&cluster, &format!("/node/containerlogs/{id}/a/{file}")).await.0,
            404,
            "{file}"
        );
    }
    assert_eq!(get(&cluster, &format!("/node/containerlogs/{linked}/a/secret")).await.0, 404);
    assert_eq!(get(&cluster, &format!("/node/containerlogs/{linked}/a")).await.0, 404);
}

#[tokio::test]
async fn the_client_reads_bytes_after_the_application_and_the_node_have_ended() {
    let mut cluster = Cluster::start().await;
    let script = r"printf '\xff\x00a' > $LOG_DIRS/'odd ?#%'; head -c 5000000 /dev/zero";
    let id = cluster.run(&cluster.script(script)).await.id;
    cluster.stop().await;
    cluster.node = Some(Node::start(cluster.options.clone()).await.unwrap());

    let http = heddle_http::HttpClient::new(Default::default(), None);
    let reader = LogReader { http, scheme: Default::default(), user: "alice".into() };
    let client = LogClient::new("127.0.0.1", cluster.http_port(), reader);
    assert_eq!(client.containers(APP).await.unwrap(), [id]);
    assert_eq!(client.containers(OTHER_APP).await.unwrap(), []);
    assert_eq!(client.files(id).await.unwrap()[0], LogFile { name: "odd ?#%".into(), size: 3 });
    assert_eq!(client.read(id, "odd ?#%", 0).await.unwrap(), b"\xff\0a");
    assert_eq!(client.read(id, "absent", 0).await.unwrap(), b"");
    let first = client.read(id, "stdout", 0).await.unwrap().len();
    let rest = client.read(id, "stdout", first as u64).await.unwrap().len();
    assert_eq!((first, first + rest), (4 << 20, 5_000_000));
}

#[tokio::test]
async fn only_the_logs_of_this_nodes_ended_applications_expire() {
    let cluster = Cluster::with(|options| options.log_retention = Duration::ZERO).await;
    let foreign = cluster.options.log_dir.join("application_1_0001");
    fs::create_dir(&foreign).unwrap();
    let kept = cluster.end_of(cluster.launch(OTHER_APP, &command("true")).await).await.id;
    let ended = cluster.run(&command("true")).await.id;
    assert!(cluster.log_dir(ended).exists());
    cluster.order(HeartbeatResponse { clean_up: vec![APP], ..Default::default() }).await;
    until(|| !cluster.log_dir(ended).exists()).await;
    assert!(cluster.log_dir(kept).exists() && foreign.exists());
}
