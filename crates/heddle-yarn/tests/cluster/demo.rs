//! `heddle demo`.

use std::fs;
use std::path::Path;

use heddle_interop::{HeddleServer, Port, Web, output_of};
use serde_json::Value;
use tempfile::TempDir;

use crate::harness::*;

#[test]
fn it_has_a_past_preempts_explains_survives_a_kill_and_leaves_nothing() {
    let (home, port) = (TempDir::new().unwrap(), Port::reserve().unwrap());
    let (log, number) = (home.path().join("log"), port.address().port().to_string());
    let mut command = heddle(home.path());
    command.args(["demo", "--port", &number]).env("TMPDIR", home.path()).env("PATH", "");
    let demo = HeddleServer::start_command(&mut command, &log).unwrap();
    let conf = eventually("the whole welcome", || {
        let text = fs::read_to_string(&log).ok().filter(|text| text.contains("Ctrl-C"))?;
        Some(text.split_once("HADOOP_CONF_DIR=")?.1.lines().next()?.to_owned())
    });
    let output = |line: &str| {
        output_of(heddle(home.path()).env("HADOOP_CONF_DIR", &conf).args(line.split(' '))).unwrap()
    };
    let json = |line: &str| serde_json::from_str::<Value>(&output(line)).unwrap();
    let overview = Web(port.address()).text("/cluster").unwrap();
    assert!(overview.contains("its nodes, jobs and history are simulated"));
    for day in 0..7 {
        let rows =
            output(&format!("usage --by queue --since {}d --until {}h", day + 1, day * 24 + 1));
        assert!(rows.contains("root.etl") && rows.contains("root.reports"), "{day}: {rows}");
    }

    let victim = eventually("preemption for etl", || {
        let all = json("preemptions --json");
        all.as_array()?.iter().find(|own| own["for_queue"] == "root.etl").cloned()
    });
    assert_eq!(victim["queue"], "root.adhoc");
    assert!(output("explain").contains("root.reports.max-parallel-apps"));
    output(&format!("kill {}", victim["app"].as_str().unwrap()));
    eventually("etl to have all that it wants", || {
        (json("queues --json")[1]["pending_containers"] == 0).then_some(())
    });
    assert!(demo.stop().unwrap().success());
    assert!(!Path::new(&conf).parent().unwrap().exists());
}
