//! Real Spark in the queues of a Fair Scheduler.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use heddle_interop::{
    Daemon, FAIR_SCHEDULER, HeddleServer, ManagerPorts, Tools, output_of, wait_for,
    write_single_queue_conf,
};
use serde_json::Value;
use tempfile::TempDir;

use crate::spark::{JOB, right_answer};

pub const HOLDING_JOB: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/jobs/hold.py");
const TIMEOUT: Duration = Duration::from_secs(240);

const ALLOCATIONS: &str = r#"<allocations>
  <queue name="batch"/>
  <queue name="adhoc"><maxContainerAllocation>1024 mb, 1 vcores</maxContainerAllocation></queue>
  <queueMaxAMShareDefault>-1</queueMaxAMShareDefault>
  <defaultFairSharePreemptionTimeout>1</defaultFairSharePreemptionTimeout>
  <defaultFairSharePreemptionThreshold>1</defaultFairSharePreemptionThreshold>
</allocations>"#;

/// One node with four slots of 1 GiB, and preemption on.
struct Cluster {
    _server: HeddleServer,
    tools: Tools,
    conf: PathBuf,
    dir: TempDir,
}

impl Cluster {
    fn start() -> Cluster {
        let (tools, dir) = (Tools::find().unwrap(), TempDir::new().unwrap());
        let (conf, ports) = (dir.path().join("conf"), ManagerPorts::reserve().unwrap());
        let site = [
            FAIR_SCHEDULER,
            ("yarn.scheduler.fair.preemption", "true"),
            ("yarn.scheduler.fair.waitTimeBeforeKill", "1000"),
            ("yarn.nodemanager.resource.memory-mb", "4096"),
        ];
        write_single_queue_conf(&conf, &ports, &site).unwrap();
        fs::write(conf.join("fair-scheduler.xml"), ALLOCATIONS).unwrap();
        let mut serve = tools.heddle().unwrap();
        serve.args(["serve", "--local-node", "--conf"]).arg(&conf);
        serve.arg("--data").arg(dir.path().join("data"));
        let server = HeddleServer::start_command(&mut serve, &dir.path().join("log")).unwrap();
        Cluster { _server: server, tools, conf, dir }
    }

    /// Spark adds 384 MiB to `heap`.
    fn submit(&self, queue: &str, executors: &str, heap: &str) -> Command {
        let mut submit = self.tools.spark_submit(&self.conf, self.dir.path()).unwrap();
        submit.args(["--queue", queue, "--num-executors", executors, "--executor-memory", heap]);
        submit
    }

    fn list(&self, what: &str) -> Vec<Value> {
        let mut heddle = self.tools.heddle().unwrap();
        let output = output_of(heddle.args([what, "--json", "--conf"]).arg(&self.conf));
        serde_json::from_str(&output.unwrap()).unwrap()
    }
}

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn spark_is_refused_an_executor_over_its_queues_limit() {
    let cluster = Cluster::start();
    let log = cluster.dir.path().join("spark.log");
    let mut job =
        Daemon::spawn("Spark", cluster.submit("adhoc", "1", "2g").arg(JOB), &log).unwrap();
    assert!(!job.wait(TIMEOUT).unwrap().success());
    let log = fs::read_to_string(log).unwrap();
    let parts = ["InvalidResourceRequestException", "root.adhoc", "2432 MiB", "1024 MiB"];
    assert!(parts.iter().all(|part| log.contains(part)), "{log}");
}

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn a_job_in_a_starved_queue_takes_executors_and_both_finish() {
    let cluster = Cluster::start();
    let (log, signal) = (cluster.dir.path().join("first.log"), cluster.dir.path().join("signal"));
    let mut submit = cluster.submit("batch", "3", "600m");
    let mut first = Daemon::spawn("Spark", submit.arg(HOLDING_JOB).arg(&signal), &log).unwrap();
    let is_full = || Ok(cluster.list("apps").pop().filter(|app| app["containers"] == 4));
    let hog = wait_for("the first job to fill the node", TIMEOUT, is_full).unwrap();

    let second = output_of(cluster.submit("adhoc", "1", "600m").arg(JOB)).unwrap();
    assert!(second.contains(&right_answer()), "{second}");
    let victims = cluster.list("preemptions");
    assert_eq!(victims.len(), 2, "{victims:?}");
    for victim in victims {
        assert!(victim["app"] == hog["id"] && victim["is_master"] == false, "{victim}");
        assert_eq!(victim["for_queue"], "root.adhoc");
    }

    fs::write(signal, "").unwrap();
    assert!(first.wait(TIMEOUT).unwrap().success());
    let log = fs::read_to_string(log).unwrap();
    assert!(log.contains(&right_answer()), "{log}");
}
