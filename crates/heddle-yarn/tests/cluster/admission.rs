//! Who gets in at the ports and the directories of a cluster with the embedded node.

use std::fs::{self, Permissions};
use std::net::SocketAddr;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use heddle_interop::{HeddleServer, Web, output_of};
use tempfile::TempDir;

use crate::harness::*;

const NOBODY: u32 = 65534;

impl Cluster {
    /// The node's RPC and HTTP ports.
    pub fn node_ports(&self) -> [SocketAddr; 2] {
        let nodes = self.ports.site().rest("nodes").unwrap();
        let mut all = nodes["nodes"]["node"].as_array().unwrap().iter();
        let node = all.find(|node| node["state"] == "RUNNING").unwrap();
        ["id", "nodeHTTPAddress"].map(|key| node[key].as_str().unwrap().parse().unwrap())
    }
}

/// What a port answers to a request from the user nobody.
fn answer_to_nobody(port: SocketAddr) -> String {
    let script = r#"exec 3<>/dev/tcp/$0/$1; printf 'GET /health HTTP/1.0\r\n\r\n' >&3; cat <&3"#;
    let mut bash = Command::new("/bin/bash");
    bash.args(["-c", script, &port.ip().to_string(), &port.port().to_string()]);
    text(&bash.uid(NOBODY).gid(NOBODY).current_dir("/").output().unwrap().stdout)
}

#[test]
#[ignore = "only root can connect as another user"]
fn as_root_another_user_is_refused_at_every_port_until_the_cluster_is_shared() {
    let mut cluster = Cluster::start();
    let all_ports = |cluster: &Cluster| {
        let ports = &cluster.ports;
        let manager = [&ports.web, &ports.client, &ports.scheduler, &ports.tracker, &ports.admin];
        [&manager.map(|port| port.address())[..], &cluster.node_ports()].concat()
    };
    for port in all_ports(&cluster) {
        let answer = answer_to_nobody(port);
        assert!(
            answer.contains("not uid 65534") && answer.contains("--allow-other-users"),
            "{answer}"
        );
        let line = format!(r#"operation="connect" user="" subject="{port}" done=false"#);
        cluster.await_log(&line);
    }
    assert_eq!(cluster.output(&["run", "--", "echo", "hi"]), "hi\n");

    for flag in ["--allow-other-users", "--allow-remote-command-execution"] {
        cluster.server.process().stop().unwrap();
        let (mut serve, log) = (heddle(cluster.dir.path()), cluster.dir.path().join(flag));
        cluster.server = HeddleServer::start_command(serve.args(SERVE).arg(flag), &log).unwrap();
        let answers: Vec<String> = all_ports(&cluster).into_iter().map(answer_to_nobody).collect();
        assert!(answers[0].ends_with("active\n"), "{answers:?}");
        assert!(answers.iter().all(|answer| !answer.is_empty() && !answer.contains("uid")));
    }
}

#[test]
fn a_foreign_host_name_is_refused_on_both_ports() {
    let cluster = Cluster::start();
    cluster.output(&["run", "--", "true"]);
    let logs = format!("/ws/v1/node/apps/{}", cluster.last_app()["id"].as_str().unwrap());
    let (web, node) = (cluster.ports.site(), Web(cluster.node_ports()[1]));
    for (port, path) in
        [(web, "/ws/v1/cluster/apps"), (web, "/jmx"), (web, "/cluster"), (node, &logs)]
    {
        let status = |method, host| port.send(method, path, &[("Host", host)], "").unwrap().status;
        assert_eq!([status("GET", "localhost:1"), status("GET", "[::1]")], [200, 200], "{path}");
        for method in ["GET", "OPTIONS", "PUT", "POST"] {
            assert_eq!(status(method, "other.test:8088"), 403, "{method} {path}");
        }
    }
    let line = r#"operation="foreignHost" user="" subject="other.test:8088" done=false"#;
    cluster.await_log(line);
}

fn mode(path: &Path) -> u32 {
    path.metadata().unwrap().permissions().mode() & 0o777
}

#[test]
fn the_clusters_directories_are_private_and_a_users_own_keeps_its_mode() {
    let home = TempDir::new().unwrap();
    let (home, data) = (home.path(), home.path().join("data"));
    let serve = |flags: &[&str]| {
        let mut serve = heddle(home);
        serve.args(["serve", "--data", "data"]).args(flags);
        HeddleServer::start_command(&mut serve, &home.join("log")).unwrap()
    };
    let server = serve(&[]);
    output_of(heddle(home).args(["run", "--conf", "data/conf", "--", "true"])).unwrap();
    server.stop().unwrap();
    let app = fs::read_dir(data.join("logs")).unwrap().next().unwrap().unwrap().path();
    let dirs = [data.clone(), data.join("conf"), data.join("node"), data.join("logs"), app];
    let modes = || dirs.each_ref().map(|dir| mode(dir));
    assert_eq!(modes(), [0o700; 5]);

    let open_and_serve = |flags: &[&str]| {
        dirs.iter()
            .for_each(|dir| fs::set_permissions(dir, Permissions::from_mode(0o755)).unwrap());
        serve(flags).stop().unwrap();
        modes()
    };
    assert_eq!(open_and_serve(&[]), [0o700; 5]);
    assert_eq!(open_and_serve(&["--allow-other-users"]), [0o711, 0o755, 0o700, 0o700, 0o700]);
    for dir in [&data, &data.join("logs")] {
        fs::write(dir.join("notes.txt"), "").unwrap();
    }
    assert_eq!(open_and_serve(&[]), [0o755, 0o700, 0o700, 0o755, 0o700]);
    assert_eq!(mode(&data.join("state.redb")), 0o600);
}
