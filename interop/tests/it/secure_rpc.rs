//! Hadoop's own clients and NodeManager on a manager with Kerberos, under `privacy`.

use std::collections::BTreeMap;
use std::fs;
use std::net::TcpStream;

use heddle_gss::Initiator;
use heddle_interop::*;
use heddle_model::{Ask, LaunchContext, Master, Protection, RequestKey, Resources, Submission};
use heddle_wire::convert::encode_submission;
use heddle_wire::proto::*;
use heddle_wire::{Client, KerberosLogin, Login, Message, ServerPrincipal};

use crate::real::*;

const TABLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/secure_rpc.txt");
const CALLERS: [&str; 10] = [
    "owner", "stranger", "admin", "proxy", "impostor", "blocked", "holder", "node", "am", "nobody",
];
const MANAGER: &str = "rm/_HOST@TEST.LOCAL";

fn secure_site(kdc: &Kdc) -> Site {
    let mut yarn = kdc.yarn_site().unwrap();
    yarn.iter_mut()
        .filter(|(key, _)| key.ends_with(".principal"))
        .for_each(|(_, principal)| *principal = principal.replace("localhost", "_HOST"));
    let mut yarn: Vec<_> = yarn.iter().map(|(key, value)| (*key, &**value)).collect();
    yarn.extend([
        ("yarn.acl.enable", "true"),
        ("yarn.admin.acl", "ops"),
        ("yarn.node-labels.enabled", "true"),
        ("heddle.node-labels.start-empty", "true"),
        ("heddle.web.anonymous-reads", "true"),
    ]);
    let site = Site::new(&yarn);
    let groups = "alice=users;bob=users;eve=guests;ops=users;oozie=hadoop;yarn=hadoop";
    let mut core = kdc.core_site("privacy");
    core.extend([
        ("hadoop.user.group.static.mapping.overrides", groups.to_owned()),
        ("hadoop.proxyuser.oozie.users", "alice".to_owned()),
        ("hadoop.proxyuser.oozie.hosts", "127.0.0.1".to_owned()),
    ]);
    write_site(&site.conf.join("core-site.xml"), &core).unwrap();
    let policy = [("security.service.authorization.default.acl.blocked", "eve")];
    write_site(&site.conf.join("hadoop-policy.xml"), &policy).unwrap();
    let queues = [
        ("queues", "default,other"),
        ("acl_administer_queue", " "),
        ("default.capacity", "50"),
        ("default.user-limit-factor", "2"),
        ("other.capacity", "50"),
    ];
    let queues = queues.map(|(key, value)| (format!("yarn.scheduler.capacity.root.{key}"), value));
    write_site(&site.conf.join("capacity-scheduler.xml"), &queues).unwrap();
    site
}

/// Hadoop serves the calls about a manager's role only if it has a standby, here one at `other`.
fn add_failover(site: &Site, other: &ManagerPorts, zookeeper: &ZooKeeper) {
    let quorum = zookeeper.address().to_string();
    let keys = [
        ("ha.enabled", "true"),
        ("ha.rm-ids", "a,b"),
        ("ha.id", "a"),
        ("cluster-id", "test"),
        ("zk-address", &quorum),
        ("zk-timeout-ms", "40000"),
    ];
    let mut keys = Vec::from(
        keys.map(|(key, value)| (format!("yarn.resourcemanager.{key}"), value.to_owned())),
    );
    for (id, ports) in [("a", &site.ports), ("b", other)] {
        keys.extend(
            ports.properties().into_iter().map(|(key, value)| (format!("{key}.{id}"), value)),
        );
    }
    let (yarn, failover) = (site.conf.join("yarn-site.xml"), site.conf.join("failover.xml"));
    write_site(&failover, &keys).unwrap();
    let more = fs::read_to_string(failover).unwrap().replace("<configuration>", "");
    fs::write(&yarn, fs::read_to_string(&yarn).unwrap().replace("</configuration>", &more))
        .unwrap();
}

/// Each method's outcomes, in the order of [`CALLERS`].
type Table = BTreeMap<String, Vec<String>>;

fn call_as_each(site: &Site, kdc: &Kdc, name: &str) -> Table {
    let mut program = site.tools.program("CallAsEach", &site.conf).unwrap();
    program.envs(kdc.env()).arg(kdc.dir()).arg(site.path(name));
    let mut calls =
        Daemon::spawn("the calls", &mut program, &site.path(&format!("calls-{name}.log"))).unwrap();
    assert!(calls.wait(TIMEOUT).unwrap().success());
    let mut table = Table::new();
    for line in site.log(name).lines() {
        let [method, caller, outcome] = line.split(' ').collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        let row = table.entry(method.to_owned()).or_default();
        assert_eq!(caller, CALLERS[row.len()]);
        row.push(outcome.to_owned());
    }
    table
}

/// The file says how it is laid out.
fn expected(is_heddle: bool) -> Table {
    let text = fs::read_to_string(TABLE).unwrap();
    let (mut table, mut methods) = (Table::new(), Vec::new());
    for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let mut words = line.split_whitespace();
        match words.next().unwrap() {
            "heddle:" if !is_heddle => {}
            "both:" | "stock:" | "heddle:" => {
                let row: Vec<String> = words.map(str::to_owned).collect();
                table.extend(methods.iter().map(|method: &&str| (method.to_string(), row.clone())));
            }
            _ if line.starts_with(' ') => methods.extend(line.split_whitespace()),
            _ => methods = line.split_whitespace().collect(),
        }
    }
    table
}

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn each_caller_fares_as_on_stock_with_every_method() {
    let dir = tempfile::tempdir().unwrap();
    let kdc = Kdc::start(dir.path()).unwrap();
    for principal in ["alice", "bob", "eve", "ops", "oozie/localhost"] {
        kdc.keytab(principal).unwrap();
    }
    let site = secure_site(&kdc);
    let (other, zookeeper) =
        (ManagerPorts::reserve().unwrap(), ZooKeeper::start(site.dir.path()).unwrap());
    add_failover(&site, &other, &zookeeper);

    let mut serve = site.heddle(&["serve", "--conf", "conf", "--data", "data"]);
    serve.current_dir(site.dir.path()).envs(kdc.env());
    let heddle = HeddleServer::start_command(&mut serve, &site.path("heddle.log")).unwrap();
    eventually("the lead", || TcpStream::connect(site.ports.client.address()).ok());
    let on_heddle = call_as_each(&site, &kdc, "heddle");
    heddle.stop().unwrap();
    let scratch = site.path("rm");
    let options =
        StockOptions { jvm_options: kdc.java_flags(), ..StockOptions::new(&site.ports, &scratch) };
    let _stock = StockManager::start_serving(&site.conf, &options).unwrap();
    let on_stock = call_as_each(&site, &kdc, "stock");

    let mut faults = String::new();
    for (manager, found) in [("stock", on_stock), ("heddle", on_heddle)] {
        let mut expected = expected(manager == "heddle");
        for (method, row) in found {
            if expected.remove(&method).as_ref() != Some(&row) {
                faults += &format!("{method} {manager}: {}\n", row.join(" "));
            }
        }
        faults.extend(expected.keys().map(|method| format!("{method} was not called\n")));
    }
    assert!(faults.is_empty(), "these rows are not in the table:\n{faults}");
}

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn a_stock_node_runs_an_am_and_the_commands_task() {
    let Some(kdc) = Kdc::for_this_test().unwrap() else { return };
    let site = secure_site(&kdc);
    let _heddle = site.serve();
    let scratch = site.path("node");
    let options =
        StockOptions { jvm_options: kdc.java_flags(), ..StockOptions::new(&site.ports, &scratch) };
    let node = StockNode::start(&site.conf, &options).unwrap();
    site.await_node(&node, "RUNNING");

    let signal = site.path("ran");
    let mut run = site.heddle(&["run", "--", "touch"]);
    output_of(run.arg(&signal).envs(kdc.env_of("alice").unwrap())).unwrap();
    assert!(fs::exists(signal).unwrap());

    let jar = site.tools.jar("KeepAndResize", site.dir.path()).unwrap();
    let command = format!(
        "{}/bin/java {} {} -cp '{}:{}/*:{}' KeepAndResize 2><LOG_DIR>/stderr",
        site.tools.java().home.display(),
        site.tools.container_options(&site.conf).unwrap(),
        kdc.java_flags().join(" "),
        site.conf.display(),
        Layout::of_this_build().unwrap().hadoop().display(),
        jar.display(),
    );
    let context = ContainerLaunchContextProto { command: vec![command], ..Default::default() };
    let master = Master::Managed {
        asks: vec![Ask::anywhere(RequestKey::default(), Resources::new(1024, 1), 1)],
        launch: LaunchContext(context.encode_to_vec().into()),
    };
    let login = Login::Kerberos(KerberosLogin {
        initiator: Initiator::from_keytab(&kdc.keytab("alice").unwrap(), "alice"),
        server: ServerPrincipal { principal: Some(MANAGER.to_owned()), pattern: None },
        proxy_user: None,
        allows_simple: false,
    });
    let mut alice =
        Client::new(site.ports.client.address(), login).with_protection(&[Protection::Privacy]);
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let new = runtime.block_on(alice.call(&GetNewApplicationRequestProto {})).unwrap();
    let id = new.application_id.unwrap().try_into().unwrap();
    let submission = Submission { keeps_containers: true, ..Submission::new(id, master) };
    let application_submission_context = Some(encode_submission(&submission, &Default::default()));
    let submit = SubmitApplicationRequestProto { application_submission_context };
    runtime.block_on(alice.call(&submit)).unwrap();
    let request = GetApplicationReportRequestProto { application_id: Some(id.into()) };
    let report = eventually("the application's end", || {
        let report = runtime.block_on(alice.call(&request)).unwrap().application_report?;
        (report.finish_time() > 0).then_some(report)
    });
    assert_eq!(report.diagnostics(), "2048 2048 1024 -105");
}
