use std::fs;

use heddle_interop::{HeddleServer, ManagerPorts, output_of, write_single_queue_conf, write_site};
use tempfile::TempDir;

use crate::harness::*;

#[test]
fn one_command_starts_a_cluster_whose_configuration_is_the_users_to_edit() {
    let home = TempDir::with_prefix("a home's ").unwrap();
    let (home, log) = (home.path(), home.path().join("log"));
    assert!(failure(heddle(home).arg("apps")).contains("heddle serve"));
    let serve = || {
        let mut serve = heddle(home);
        serve.arg("serve").env("HADOOP_CONF_DIR", "not for serve");
        HeddleServer::start_command(&mut serve, &log).unwrap()
    };
    let server = serve();
    let run = ["run", "--containers", "3", "--", "echo", "hi"];
    assert_eq!(output_of(heddle(home).args(run)).unwrap(), "hi\nhi\nhi\n");
    assert!(failure(heddle(home).arg("serve")).contains("another `heddle serve` is using"));

    let conf = home.join(".local/share/heddle/conf");
    let printed = eventually("the export line", || {
        let log = fs::read_to_string(&log).unwrap();
        let line = log.lines().find(|line| line.contains("export "));
        line.filter(|_| log.contains("sign-in?")).map(str::to_owned)
    });
    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", &format!("{printed}; printf %s \"$HADOOP_CONF_DIR\"")]);
    assert_eq!(output_of(&mut shell).unwrap(), conf.to_str().unwrap());
    let link = fs::read_to_string(&log).unwrap();
    let link = link.split_whitespace().find(|word| word.contains("sign-in?")).unwrap();
    for link in [link, output_of(heddle(home).arg("sign-in")).unwrap().trim()] {
        let (address, token) = link.split_once("/cluster/sign-in?token=").unwrap();
        let web = heddle_interop::Web(address.trim_start_matches("http://").parse().unwrap());
        let page = web.send(
            "GET",
            "/cluster/sign-in",
            &[("Authorization", &format!("Bearer {token}"))],
            "",
        );
        assert!(page.unwrap().body.contains("You may edit queues"));
    }
    assert!(failure(heddle(home).args(["sign-in", "--data", "none"])).contains("with its --data"));
    assert!(server.stop().unwrap().success());
    assert!(failure(heddle(home).arg("apps")).contains("is `heddle serve` running?"));

    write_queues(&conf, &[("root.queues", "mine"), ("root.mine.capacity", "100")]);
    let _server = serve();
    assert!(output_of(heddle(home).arg("queues")).unwrap().contains("root.mine"));
    assert!(!fs::read_to_string(&log).unwrap().contains("warning"));
}

#[test]
fn no_process_outlives_the_server_however_it_ends() {
    for crash in [false, true] {
        let mut cluster = Cluster::start();
        let (_job, pids) = cluster.start_family();
        let server = cluster.server.process();
        assert_eq!(if crash { server.kill() } else { server.stop() }.unwrap().success(), !crash);
        assert!(crash || !pids.iter().any(|&pid| is_running(pid)));
        await_end_of(&pids);
    }
}

fn refused_start(site: &[(&'static str, &str)], flags: &[&str]) -> String {
    let (dir, ports) = (TempDir::new().unwrap(), ManagerPorts::reserve().unwrap());
    write_single_queue_conf(dir.path(), &ports, site).unwrap();
    failure(heddle(dir.path()).args(["serve", "--conf", "."]).args(flags))
}

#[test]
fn the_embedded_node_refuses_any_address_but_loopback() {
    for key in [
        "yarn.resourcemanager.bind-host",
        "yarn.nodemanager.bind-host",
        "yarn.nodemanager.hostname",
    ] {
        let stderr = refused_start(&[(key, "0.0.0.0")], &["--local-node"]);
        assert!(
            stderr.contains(key) && stderr.contains("--allow-remote-command-execution"),
            "{stderr}"
        );
    }
    // Hadoop's default address is every interface.
    let empty = TempDir::new().unwrap();
    write_site(&empty.path().join("yarn-site.xml"), &[("yarn.acl.enable", "false")]).unwrap();
    let stderr = failure(heddle(empty.path()).args(["serve", "--conf", ".", "--local-node"]));
    assert!(stderr.contains("0.0.0.0 (yarn.resourcemanager.address, not set)"), "{stderr}");
}

#[test]
fn security_that_heddle_lacks_stops_the_start_and_all_errors_come_at_once() {
    let site = [
        ("hadoop.security.authentication", "kerberos"),
        ("yarn.http.policy", "HTTPS_ONLY"),
        ("hadoop.http.authentication.type", "kerberos"),
        ("yarn.resourcemanager.webapp.methods-allowed", "GET HEAD"),
        ("yarn.scheduler.minimum-allocation-mb", "lots"),
    ];
    let stderr = refused_start(&site, &[]);
    for (key, _) in site {
        assert!(stderr.contains(key), "{key} is not in {stderr}");
    }
    assert!(stderr.matches("yarn-site.xml:").count() >= site.len(), "{stderr}");
}

#[test]
fn a_taken_port_is_named_with_its_setting() {
    let cluster = Cluster::start();
    let stderr = failure(&mut cluster.heddle(&["serve", "--conf", "conf"]));
    assert!(stderr.contains(&cluster.ports.client.address().to_string()), "{stderr}");
    assert!(stderr.contains("yarn.resourcemanager.address at "), "{stderr}");
}

#[test]
fn with_a_conf_directory_the_manager_starts_alone() {
    let (dir, ports) = (TempDir::new().unwrap(), ManagerPorts::reserve().unwrap());
    write_single_queue_conf(dir.path(), &ports, &[]).unwrap();
    let mut serve = heddle(dir.path());
    let _server =
        HeddleServer::start_command(serve.args(["serve", "--conf", "."]), &dir.path().join("log"))
            .unwrap();
    assert_eq!(
        output_of(heddle(dir.path()).args(["nodes", "--conf", ".", "--json"])).unwrap(),
        "[]\n"
    );
    assert_eq!(Cluster::start().list("nodes")[0]["size"]["memory"], 10240);
}
