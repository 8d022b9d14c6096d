//! Hadoop's DistributedShell, and the node attributes and resource profiles that it can ask for.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use heddle_interop::*;

use crate::real::*;

const HANDLER: &str = "yarn.resourcemanager.placement-constraints.handler";

/// Each container runs `script`, and then adds a line with its node's port to the file `name`.
fn shell(site: &Site, name: &str, script: &str, args: &str) -> Command {
    let jars = fs::read_dir(Layout::of_this_build().unwrap().hadoop()).unwrap();
    let jar = jars
        .map(|entry| entry.unwrap().path())
        .find(|jar| jar.to_string_lossy().contains("distributedshell"));
    let file = site.path(&format!("{name}.sh"));
    fs::write(&file, format!("{script}\necho $NM_PORT >> {}\n", site.path(name).display()))
        .unwrap();
    let mut client = site.tools.hadoop_java(Some(&site.conf), LogLevel::Warn).unwrap();
    // It stages its files in the user's home.
    client.arg(format!("-Duser.home={}", site.dir.path().display()));
    client.args(site.tools.container_options(&site.conf).unwrap().split(' '));
    client
        .args(["org.apache.hadoop.yarn.applications.distributedshell.Client", "-jar"])
        .arg(jar.unwrap());
    client.args(["-shell_command", &format!("sh {}", file.display()), "-master_memory", "512"]);
    client.args(args.split_whitespace());
    client
}

fn run(site: &Site, name: &str, script: &str, args: &str) -> Vec<u16> {
    output_of(&mut shell(site, name, script, args)).unwrap();
    site.log(name).lines().map(|port| port.parse().unwrap()).collect()
}

/// The AM's JVM takes its options only from its node's environment.
fn site_with(more: &[(&'static str, &str)]) -> Site {
    let site = Site::new(more);
    let options = site.tools.container_options(&site.conf).unwrap();
    add_to_site(
        &site.conf.join("yarn-site.xml"),
        &[("yarn.nodemanager.admin-env.JAVA_TOOL_OPTIONS", &options)],
    )
    .unwrap();
    site
}

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn with_default_settings_it_gets_guaranteed_containers_and_keeps_them() {
    let site = site_with(&[]);
    let (_server, _node) = (site.serve(), site.node("n1"));
    assert_eq!(
        run(
            &site,
            "plain",
            "",
            "-num_containers 2 -container_type OPPORTUNISTIC -enforce_execution_type"
        )
        .len(),
        2
    );

    let script = format!(
        "echo >> {0}/started; until [ -e {0}/go ]; do sleep 0.1; done",
        site.dir.path().display()
    );
    let mut client = shell(
        &site,
        "kept",
        &script,
        "-num_containers 2 -keep_containers_across_application_attempts",
    );
    let mut job = Daemon::spawn("DistributedShell", &mut client, &site.path("kept.log")).unwrap();
    eventually("two tasks", || {
        fs::read(site.path("started")).ok().filter(|lines| lines.len() == 2)
    });
    let id = site.await_app(|app| app["runningContainers"] == 3)["id"].as_str().unwrap().to_owned();
    site.yarn(&[&format!(
        "applicationattempt -fail {}_000001",
        id.replace("application", "appattempt")
    )]);
    eventually("the second AM", || {
        let attempts =
            items(&site.rest(&format!("apps/{id}/appattempts"))["appAttempts"]["appAttempt"]);
        attempts.get(1).filter(|attempt| attempt["appAttemptState"] == "RUNNING").map(drop)
    });
    site.signal("go");
    assert!(job.wait(TIMEOUT).unwrap().success(), "{}", job.log_tail());
    assert_eq!([site.log("started").len(), site.log("kept").lines().count()], [2, 2]);
}

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn it_is_placed_by_tags_and_attributes_under_either_handler_and_knows_the_profiles() {
    let site = site_with(&[
        (HANDLER, "scheduler"),
        ("yarn.resourcemanager.resource-profiles.enabled", "true"),
        ("yarn.nodemanager.node-attributes.provider", "config"),
        ("yarn.nodemanager.node-attributes.provider.configured-node-attributes", "os,STRING,bsd"),
    ]);
    let profiles = r#"{"note": "sizes", "default": {"memory-mb": 1024, "vcores": 1}, "large": {"memory-mb": "3Gi", "vcores": 2}}"#;
    fs::write(site.conf.join("resource-profiles.json"), profiles).unwrap();
    let (_server, nodes) = (site.serve(), [site.node("n1"), site.node("n2")]);
    let ports = BTreeSet::from_iter(nodes.iter().map(|node| node.address().port()));
    let listed = site.yarn(&["nodeattributes -nodestoattributes"]);
    assert!(listed.contains("nm.yarn.io/os") && listed.contains("bsd"), "{listed}");
    let node = &site.rest("nodes")["nodes"]["node"][0];
    assert_eq!(node["nodeAttributesInfo"]["nodeAttributeInfo"][0]["value"], "bsd", "{node}");

    // The tasks wait for each other, so that an end makes no room for another.
    let together = |count: usize| {
        format!(
            "cd {}; echo >> $0.all; until [ $(wc -l < $0.all) = {count} ]; do sleep 0.1; done",
            site.dir.path().display()
        )
    };
    let apart = run(
        &site,
        "apart",
        &together(2),
        "-placement_spec zk(2),AND(NOTIN,NODE,zk:nm.yarn.io/os=bsd)",
    );
    assert_eq!(BTreeSet::from_iter(apart), ports);

    add_to_site(&site.conf.join("yarn-site.xml"), &[(HANDLER, "placement-processor")]).unwrap();
    site.output(&["refresh"]);
    let near = run(
        &site,
        "near",
        &together(3),
        "-placement_spec db(1),NOTIN,NODE,db:client(2),IN,NODE,db",
    );
    assert_eq!((near.len(), BTreeSet::from_iter(near).len()), (3, 1));

    // Its client and its AM each refuse a profile that the manager has not listed. It overrides the size.
    assert_eq!(run(&site, "large", "true", "-container_resource_profile large").len(), 1);
    let unknown = output_of(&mut shell(&site, "none", "true", "-container_resource_profile huge"));
    assert!(unknown.unwrap_err().to_string().contains("Unknown resource profile 'huge'"));
}

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn the_commands_for_node_attributes_print_what_they_do_with_stock() {
    let commands = [
        "-add a:os=linux,java=17 b:os=bsd,ssd",
        "-replace b:os=aix,gpu=a100",
        "-remove a:java",
        "-remove a:java",
        "-add c:os=linux -failOnUnknownNodes",
        "-add a:nm.yarn.io/os=bsd",
        "-add a:bad=-1",
        "-list",
        "-attributestonodes",
        "-attributestonodes -attributes gpu",
        "-nodestoattributes",
        "-nodestoattributes -nodes b,z",
    ]
    .map(|arguments| format!("nodeattributes {arguments}"));
    // Hadoop lists in the order of its hash tables.
    let answers = |site: &Site| {
        let transcript = site.tools.transcript(&site.conf, &commands).unwrap();
        let sorted = |part: &str| {
            let mut lines = Vec::from_iter(part.lines().map(str::to_owned));
            lines.sort();
            lines
        };
        Vec::from_iter(transcript.split("$ ").map(sorted))
    };
    let [stock, heddle] = [(); 2].map(|()| Site::new(&[]));
    let _managers = (stock.stock(), heddle.serve());
    let expected = answers(&stock);
    assert!(expected.concat().iter().any(|line| line.contains("a100")), "{expected:#?}");
    assert_eq!(answers(&heddle), expected);
}
