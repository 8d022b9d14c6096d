//! Settings that protect something, as a running server or `check` takes them.

use std::fs::{self, File};

use heddle_interop::write_site;
use heddle_wire::proto::{GetNewApplicationRequestProto, RefreshNodesRequestProto};
use heddle_wire::{Client, Login};
use serde_json::json;
use tempfile::TempDir;

use crate::harness::*;
use crate::played::PlayedNode;
use crate::rpc::{client, submit};
use crate::site::Site;

const ONLY_ANA: [(&str, &str); 5] = [
    ("root.queues", "default"),
    ("root.default.capacity", "100"),
    ("root.acl_submit_applications", " "),
    ("root.acl_administer_queue", " "),
    ("root.default.acl_submit_applications", "ana"),
];

#[tokio::test]
async fn a_principal_is_known_by_its_short_name() {
    let site = [
        ("yarn.acl.enable", "true"),
        ("hadoop.proxyuser.livy.users", "ana"),
        ("hadoop.proxyuser.livy.hosts", "*"),
    ];
    let cluster = Cluster::with(&site, &ONLY_ANA);
    let mut apps = vec![
        cluster.submit("ana@CORP.EXAMPLE", "default"),
        cluster.submit("livy/h@CORP&doAs=ana@CORP", "default"),
    ];
    let proxied = Login::User {
        user: "ana@CORP.EXAMPLE".into(),
        real_user: Some("livy/host@CORP.EXAMPLE".into()),
    };
    for login in [Login::user("ana/host@CORP.EXAMPLE"), proxied] {
        apps.push(
            submit(&mut Client::new(cluster.ports.client.address(), login), |_| ())
                .await
                .to_string(),
        );
    }
    for app in apps {
        let report = cluster.ports.site().rest(&format!("apps/{app}")).unwrap();
        assert_eq!([&report["app"]["user"], &report["app"]["state"]], ["ana", "ACCEPTED"]);
    }
    let why =
        client(&cluster, "ana@A@B").call(&GetNewApplicationRequestProto {}).await.unwrap_err();
    assert!(why.to_string().contains("is malformed"), "{why}");
    let landings = cluster.output(&["check", "conf", "--json", "--user", "ana@CORP.EXAMPLE"]);
    assert_eq!(
        serde_json::from_str::<serde_json::Value>(&landings).unwrap()["user"]["name"],
        "ana"
    );
}

#[test]
fn the_limits_on_tags_hold() {
    let site = [
        ("yarn.resourcemanager.application.max-tags", "2"),
        ("yarn.resourcemanager.application.max-tag.length", "3"),
    ];
    let cluster = Cluster::with(&site, &ONE_QUEUE);
    for (tags, status, words) in [
        (&["a", "b", "c"][..], 400, "2 tags"),
        (&["long"], 400, "3 characters"),
        (&["a", "fit"], 202, ""),
    ] {
        let body = json!({ "application-id": "application_1_1", "unmanaged-AM": true, "application-tags": { "tag": tags } });
        let reply = cluster.send("POST", "apps?user.name=ana", &body.to_string());
        assert!(reply.status == status && reply.body.contains(words), "{reply:?}");
    }
}

/// What `check` prints for a directory with these settings.
fn findings(settings: &[(&str, &str)]) -> String {
    let dir = TempDir::new().unwrap();
    write_site(&dir.path().join("yarn-site.xml"), settings).unwrap();
    let output = heddle(dir.path()).args(["check", "."]).output().unwrap();
    text(&output.stdout) + &text(&output.stderr)
}

fn assert_stops_the_start(settings: &[(&str, &str)], key: &str) {
    let found = findings(settings);
    let says_so =
        |line: &str| line.contains(key) && line.contains("`heddle serve` would not start");
    assert!(found.lines().any(says_so), "{key}: {found}");
}

#[test]
fn a_configuration_that_is_stored_elsewhere_stops_the_start() {
    let key = "yarn.resourcemanager.configuration.provider-class";
    let provider = (key, "org.apache.hadoop.yarn.FileSystemBasedConfigurationProvider");
    assert_stops_the_start(&[provider], key);
}

#[test]
fn a_protection_that_is_not_built_stops_the_start() {
    let pair = [
        ("yarn.node-labels.enabled", "true"),
        ("yarn.resourcemanager.ha.enabled", "true"),
        ("yarn.resourcemanager.ha.rm-ids", "a,b"),
        ("yarn.resourcemanager.hostname.a", "127.0.0.1"),
        ("yarn.resourcemanager.hostname.b", "127.0.0.2"),
        ("yarn.resourcemanager.cluster-id", "c"),
        ("hadoop.zk.address", "127.0.0.1:1"),
    ];
    assert!(findings(&pair).contains("no errors"));
    for setting in [
        ("hadoop.zk.kerberos.keytab", "rm.keytab"),
        ("yarn.resourcemanager.nodes.include-path", "absent"),
    ] {
        assert_stops_the_start(&[&pair[..], &[setting]].concat(), setting.0);
    }
}

#[test]
fn any_unknown_key_of_the_managers_gets_a_warning() {
    for name in
        ["webapp.read-only", "zk-ssl", "ha.fencing", "delegation.off", "proxyuser.livy.user"]
    {
        let key = format!("yarn.resourcemanager.{name}");
        assert!(findings(&[(&key, "true")]).contains(&format!("{key} is ignored")), "{key}");
    }
}

#[test]
fn a_start_removes_what_a_killed_edit_left_and_not_what_another_manager_is_writing() {
    let mut cluster = Cluster::start();
    let names = ["staged-edit-a1B2c3", "staged-edit-d4E5f6", "backup", "replay"];
    let paths = names.map(|name| cluster.conf().join(format!(".heddle-{name}")));
    let files = paths.each_ref().map(|path| File::create(path).unwrap());
    files[1].lock().unwrap();
    cluster.restart();
    assert_eq!(paths.map(|path| path.exists()), [false, true, true, true]);
}

#[test]
fn a_node_that_has_gone_is_forgotten_without_an_include_file_unless_it_is_excluded() {
    let mut site = Site::new(&[
        ("yarn.resourcemanager.enable-node-untracked-without-include-path", "true"),
        ("yarn.resourcemanager.node-removal-untracked.timeout-ms", "100"),
        ("yarn.resourcemanager.nodes.exclude-path", "exclude"),
        ("yarn.nm.liveness-monitor.expiry-interval-ms", "2000"),
    ]);
    fs::write(site.path("conf/exclude"), "").unwrap();
    site.start();
    for host in ["127.0.0.2", "127.0.0.3"] {
        PlayedNode::joined(&site, host);
    }
    fs::write(site.path("conf/exclude"), "127.0.0.3 ::1 127.0.0.2:8041").unwrap();
    let mut admin = Client::new(site.ports.admin.address(), Login::user("yarn"));
    site.runtime.block_on(admin.call(&RefreshNodesRequestProto::default())).unwrap();
    site.await_log(r#"lists "127.0.0.2:8041", which matches no node"#);
    let only_node =
        || match site.ports.site().rest("nodes").unwrap()["nodes"]["node"].as_array()?.as_slice() {
            [only] => Some(only.clone()),
            _ => None,
        };
    let left = eventually("a node to be forgotten", only_node);
    assert_eq!([&left["nodeHostName"], &left["state"]], ["127.0.0.3", "DECOMMISSIONED"]);
}

#[test]
fn an_ended_attempts_logs_are_linked_to_the_log_server() {
    let site = Site::started(&[("yarn.log.server.url", "http://localhost:1/logs")]);
    let _node = site.start_node(4096);
    let app = site.submit("exit 1", json!({ "max-app-attempts": 1 }));
    let user = site.await_state(app, "FAILED")["user"].take();
    let all = site.ports.site().rest(&format!("apps/{app}/appattempts")).unwrap();
    let attempt = &all["appAttempts"]["appAttempt"][0];
    let [node, id, user] =
        [&attempt["nodeId"], &attempt["containerId"], &user].map(|text| text.as_str().unwrap());
    assert_eq!(attempt["logsLink"], format!("http://localhost:1/logs/{node}/{id}/{id}/{user}"));
}

#[test]
fn the_links_of_a_forgotten_application_lead_to_the_timeline_server() {
    let site = Site::started(&[
        ("yarn.timeline-service.generic-application-history.enabled", "true"),
        ("yarn.timeline-service.webapp.address", "localhost:1"),
    ]);
    let open = |path: String| site.ports.site().send("GET", &path, &[], "").unwrap();
    let history = "http://localhost:1/applicationhistory/app/application_1_0001";
    for path in ["/cluster/app/application_1_0001", "/proxy/application_1_0001/jobs"] {
        assert_eq!(open(path.to_owned()).headers["location"], history);
    }
    let known = site.submit("true", json!({}));
    assert_eq!(open(format!("/cluster/app/{known}")).status, 200);
}
