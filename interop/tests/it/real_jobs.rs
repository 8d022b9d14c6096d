//! Real jobs on Heddle with stock NodeManagers.

mod distributed_shell;

use std::fs;

use heddle_interop::*;
use serde_json::json;

use crate::real::*;
use crate::spark::right_answer;
use crate::spark_sharing::HOLDING_JOB;

pub fn start_hdfs(site: &Site) -> Daemon {
    let any = "127.0.0.1:0".to_owned();
    let core = [
        ("fs.defaultFS", "hdfs://127.0.0.1:8020".to_owned()),
        ("hadoop.tmp.dir", site.path("hdfs").display().to_string()),
    ];
    write_site(&site.conf.join("core-site.xml"), &core).unwrap();
    let addresses = [
        "namenode.http-address",
        "datanode.address",
        "datanode.http.address",
        "datanode.ipc.address",
    ];
    let mut hdfs = addresses.map(|key| (format!("dfs.{key}"), any.clone())).to_vec();
    hdfs.push(("dfs.replication".to_owned(), "1".to_owned()));
    write_site(&site.conf.join("hdfs-site.xml"), &hdfs).unwrap();
    // Its web servers insist on folders that only Hadoop's tarball fills.
    for name in ["hdfs", "datanode", "static"] {
        fs::create_dir_all(site.conf.join("webapps").join(name)).unwrap();
    }
    let mut command = site.tools.program("RunHdfs", &site.conf).unwrap();
    let mut hdfs = Daemon::spawn("HDFS", &mut command, &site.path("hdfs.log")).unwrap();
    hdfs.wait_until("its ready line", || {
        site.log("hdfs.log").contains("HDFS is ready").then_some(())
    })
    .unwrap();
    hdfs
}

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn mapreduce_reads_hdfs_and_outlives_a_node() {
    if !is_isolated() {
        return;
    }
    let site = Site::new(&[
        ("yarn.nodemanager.aux-services", "mapreduce_shuffle"),
        ("yarn.nm.liveness-monitor.expiry-interval-ms", "15000"),
        ("yarn.client.nodemanager-connect.max-wait-ms", "1000"),
        ("yarn.client.nodemanager-connect.retry-interval-ms", "500"),
    ]);
    let _hdfs = start_hdfs(&site);
    let options = site.tools.container_options(&site.conf).unwrap();
    let mapred = [
        ("mapreduce.framework.name", "yarn"),
        ("mapreduce.application.classpath", "${yarn.application.classpath}"),
        ("mapreduce.admin.map.child.java.opts", &options),
        ("mapreduce.admin.reduce.child.java.opts", &options),
        ("yarn.app.mapreduce.am.admin-command-opts", &options),
        ("yarn.app.mapreduce.am.resource.mb", "2048"),
        // So that the two maps cannot both be on the AM's node.
        ("mapreduce.map.memory.mb", "2048"),
        ("mapreduce.job.reduce.slowstart.completedmaps", "1"),
        ("mapreduce.map.speculative", "false"),
        ("ipc.client.connect.max.retries", "0"),
    ];
    write_site(&site.conf.join("mapred-site.xml"), &mapred).unwrap();
    let (_server, mut nodes) = (site.serve(), [site.node("n1"), site.node("n2")]);

    let jar = site.tools.jar("SumRemainders", site.dir.path()).unwrap();
    let mut client = site.tools.hadoop_java(Some(&site.conf), LogLevel::Warn).unwrap();
    client.args(options.split(' ')).arg("org.apache.hadoop.util.RunJar").arg(jar);
    let mut job = Daemon::spawn(
        "MapReduce",
        client.arg("SumRemainders").arg(site.path("go")),
        &site.path("job.log"),
    )
    .unwrap();
    let app = site.await_app(|app| app["runningContainers"] == 3 || app["finishedTime"] != 0);
    assert_eq!(app["state"], "RUNNING", "{app}");
    let victim = nodes.iter_mut().find(|node| app["masterNodeId"] != node_id(node)).unwrap();
    eventually("a map on the node", || {
        victim.rest("/ws/v1/node/containers").ok().filter(|all| all.contains("RUNNING"))
    });
    victim.process().kill().unwrap();
    site.await_node(victim, "LOST");
    site.signal("go");

    assert!(job.wait(TIMEOUT).unwrap().success(), "{}", job.log_tail());
    for remainder in 0..3 {
        let sum: u32 = (0..1000).filter(|n| n % 3 == remainder).sum();
        assert!(
            site.log("job.log").contains(&format!("{remainder}\t{sum}\n")),
            "{}",
            job.log_tail()
        );
    }
    let app = site.await_app(|app| app["state"] == "FINISHED");
    assert_eq!([&app["finalStatus"], &app["applicationType"]], ["SUCCEEDED", "MAPREDUCE"]);
}

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn spark_shows_its_pages_through_the_proxy_and_leaves_its_logs() {
    let site = Site::new(&[("yarn.log-aggregation-enable", "true")]);
    let (_server, _nodes) = (site.serve(), [site.node("n1"), site.node("n2")]);
    let mut lines: Vec<_> = site
        .output(&["run", "--containers", "3", "--", "sh", "-c", "echo $HEDDLE_INDEX"])
        .lines()
        .map(str::to_owned)
        .collect();
    lines.sort();
    assert_eq!(lines, ["0", "1", "2"]);

    let mut submit = site.tools.spark_submit(&site.conf, site.dir.path()).unwrap();
    submit.args([
        "--deploy-mode",
        "cluster",
        "--num-executors",
        "1",
        "--conf",
        "spark.ui.enabled=true",
        HOLDING_JOB,
    ]);
    let mut job =
        Daemon::spawn("Spark", submit.arg(site.path("go")), &site.path("spark.log")).unwrap();
    let app =
        site.await_app(|app| app["applicationType"] == "SPARK" && app["runningContainers"] == 2);
    let (id, web) = (app["id"].as_str().unwrap(), site.ports.site());
    assert_eq!(app["trackingUrl"], format!("http://{}/proxy/{id}/", web.0));
    let page = eventually("Spark's page", || {
        web.text(&format!("/proxy/{id}/jobs/")).ok().filter(|page| page.contains("Spark Jobs"))
    });
    let style = format!("/proxy/{id}/static/webui.css");
    assert!(page.contains(&style), "{page}");
    web.text(&style).unwrap();
    let top = web.send("GET", &format!("/proxy/{id}/"), &[], "").unwrap();
    assert_eq!(top.headers["location"], format!("/proxy/{id}/jobs/"));

    site.signal("go");
    assert!(job.wait(TIMEOUT).unwrap().success());
    site.await_app(|app| app["logAggregationStatus"] == "SUCCEEDED");
    let mut yarn = site.tools.yarn(YarnCli::Logs, &site.conf).unwrap();
    let logs = output_of(yarn.args(["-applicationId", id, "-log_files", "stdout"])).unwrap();
    assert!(logs.contains(&right_answer()), "{logs}");
}

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn a_container_is_resized_and_kept_for_the_next_attempt() {
    let site = Site::new(&[]);
    let (_server, _node) = (site.serve(), site.node("n1"));
    let jar = site.tools.jar("KeepAndResize", site.dir.path()).unwrap();
    let modified =
        fs::metadata(&jar).unwrap().modified().unwrap().duration_since(std::time::UNIX_EPOCH);
    let file = json!({
        "resource": format!("file://{}", jar.display()), "type": "FILE", "visibility": "APPLICATION",
        "size": fs::metadata(&jar).unwrap().len(), "timestamp": modified.unwrap().as_millis() as u64,
    });
    let class_path = site.tools.hadoop_class_path(Some(&site.conf)).unwrap();
    let command = format!(
        "{{{{JAVA_HOME}}}}/bin/java {} KeepAndResize 2><LOG_DIR>/stderr",
        site.tools.container_options(&site.conf).unwrap()
    );

    let post = |route: &str, body: &str| {
        site.ports
            .site()
            .send("POST", &format!("/ws/v1/cluster/{route}?user.name=ana"), &[], body)
            .unwrap()
    };
    let new: serde_json::Value =
        serde_json::from_str(&post("apps/new-application", "").body).unwrap();
    let submission = json!({
        "application-id": new["application-id"],
        "keep-containers-across-application-attempts": true,
        "resource": { "memory": 1024, "vCores": 1 },
        "am-container-spec": {
            "local-resources": { "entry": [{ "key": "am.jar", "value": file }] },
            "environment": { "entry": [{ "key": "CLASSPATH", "value": format!("{}:am.jar", class_path.display()) }] },
            "commands": { "command": command },
        },
    });
    assert_eq!(post("apps", &submission.to_string()).status, 202);
    let app = site.await_app(|app| app["finishedTime"] != 0);
    assert_eq!([&app["finalStatus"], &app["diagnostics"]], ["SUCCEEDED", "2048 2048 1024 -105"]);
}
