//! Others' tools on Heddle's web address.

mod prometheus;
mod yarn_commands;

use std::fs::{self, File};
use std::process::Command;

use heddle_interop::*;

use crate::real::*;

#[test]
#[ignore = "needs promtool and Python; run `cargo xtask test`"]
fn the_python_client_and_prometheus_understand_heddle() {
    let site = Site::new(&[("hadoop.prometheus.endpoint.enabled", "true")]);
    let mut serve = site.heddle(&["serve", "--local-node", "--conf"]);
    serve.arg(&site.conf).arg("--data").arg(site.path("data"));
    let _server = HeddleServer::start_command(&mut serve, &site.path("heddle.log")).unwrap();
    let web = site.ports.site();

    let mut python = Command::new("python3");
    python.env("PYTHONPATH", Layout::of_this_build().unwrap().clients()).env("no_proxy", "*");
    python.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/use_api_client.py"));
    assert_eq!(output_of(python.arg(format!("http://{}", web.0))).unwrap(), "all is well\n");

    let metrics = web.text("/metrics").unwrap();
    assert!(
        metrics.contains(
            r#"Hadoop_ResourceManager_AppsKilled{name="QueueMetrics",q0="root",q1="default"} 1"#
        ),
        "{metrics}"
    );
    let check = |text: &str| {
        fs::write(site.path("metrics"), text).unwrap();
        let mut promtool = Command::new("promtool");
        let output = promtool
            .args(["check", "metrics"])
            .stdin(File::open(site.path("metrics")).unwrap())
            .output();
        output.expect("promtool is needed on PATH").status.code()
    };
    assert_eq!(check(&web.text("/prometheus").unwrap()), Some(0));
    // 3 is for advice on style, and the names are the dashboards'.
    assert_eq!(check(&web.text("/prom").unwrap()), Some(3));
    assert_eq!([check(&metrics), check(&(metrics + "a{b=c} 1\n"))], [Some(3), Some(1)]);
}
