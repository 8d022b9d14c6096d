//! Jobs that need the shuffle service, which a stock NodeManager has and the embedded node lacks.

use std::ffi::OsString;
use std::fs;

use heddle_interop::*;

use crate::real::*;

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn tez_counts_words_on_a_stock_node() {
    if !is_isolated() {
        return;
    }
    let site = Site::new(&[("yarn.nodemanager.aux-services", "mapreduce_shuffle")]);
    let options = site.tools.container_options(&site.conf).unwrap();
    let jars = format!("{}/*", Layout::of_this_build().unwrap().tez().display());
    let staging = site.path("staging");
    let tez = [
        ("tez.ignore.lib.uris", "true"),
        ("tez.use.cluster.hadoop-libs", "true"),
        ("tez.cluster.additional.classpath.prefix", &jars),
        ("tez.staging-dir", staging.to_str().unwrap()),
        ("tez.am.launch.cluster-default.cmd-opts", &options),
        ("tez.task.launch.cluster-default.cmd-opts", &options),
        // Tez would choose another collector than those options do.
        ("tez.am.launch.cmd-opts", "-server"),
        ("tez.task.launch.cmd-opts", "-server"),
        ("tez.am.sleep.time.before.exit.millis", "0"),
        // Otherwise a task would read its node's disk, and not call the shuffle service.
        ("tez.runtime.optimize.local.fetch", "false"),
    ];
    write_site(&site.conf.join("tez-site.xml"), &tez).unwrap();
    let (_server, _node) = (site.serve(), site.node("n1"));

    let (input, output) = (site.path("words"), site.path("counts"));
    fs::write(&input, "warp weft warp\nheddle warp weft\n").unwrap();
    let mut class_path = site.tools.hadoop_class_path(Some(&site.conf)).unwrap();
    class_path.push(format!(":{jars}"));
    let mut client = site.tools.hadoop_java(Some(&site.conf), LogLevel::Warn).unwrap();
    client.env("CLASSPATH", class_path).args(options.split(' '));
    client.args(["org.apache.tez.examples.ExampleDriver", "orderedwordcount"]);
    let mut job =
        Daemon::spawn("Tez", client.arg(input).arg(&output), &site.path("job.log")).unwrap();
    assert!(job.wait(TIMEOUT).unwrap().success(), "{}", job.log_tail());

    let files = fs::read_dir(output).unwrap().map(Result::unwrap);
    let parts = files.filter(|file| file.file_name().to_string_lossy().starts_with("part-"));
    let counts = String::from_iter(parts.map(|part| fs::read_to_string(part.path()).unwrap()));
    assert_eq!(counts, "heddle\t1\nweft\t2\nwarp\t3\n");
    let app = site.await_app(|app| app["finishedTime"] != 0);
    assert_eq!([&app["finalStatus"], &app["applicationType"]], ["SUCCEEDED", "TEZ"]);
}

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn mapreduce_on_the_embedded_node_fails_at_once_unless_it_runs_inside_its_am() {
    if !is_isolated() {
        return;
    }
    let site = Site::new(&[]);
    let mut serve = site.heddle(&["serve", "--local-node", "--conf", "conf", "--data", "data"]);
    serve.current_dir(site.dir.path());
    let _server = HeddleServer::start_command(&mut serve, &site.path("heddle.log")).unwrap();
    let options = site.tools.container_options(&site.conf).unwrap();
    let jar = site.tools.jar("CopyLines", site.dir.path()).unwrap();
    site.signal("go");
    let run = |is_uber: &str| {
        let staging = site.path("staging");
        let mapred = [
            ("mapreduce.framework.name", "yarn"),
            ("mapreduce.application.classpath", "${yarn.application.classpath}"),
            ("mapreduce.job.ubertask.enable", is_uber),
            ("mapreduce.client.completion.pollinterval", "200"),
            ("yarn.app.mapreduce.am.admin-command-opts", &options),
            ("yarn.app.mapreduce.am.staging-dir", staging.to_str().unwrap()),
        ];
        write_site(&site.conf.join("mapred-site.xml"), &mapred).unwrap();
        let mut client = site.tools.hadoop_java(Some(&site.conf), LogLevel::Warn).unwrap();
        client.args(options.split(' ')).arg("org.apache.hadoop.util.RunJar").arg(&jar);
        client.args([OsString::from("CopyLines"), site.path("go").into(), site.dir.path().into()]);
        let mut job = Daemon::spawn("MapReduce", &mut client, &site.path("job.log")).unwrap();
        job.wait(TIMEOUT).unwrap().success()
    };

    assert!(!run("false"));
    let app = site.await_app(|app| app["state"] == "FAILED");
    assert!(app["diagnostics"].to_string().contains("needs the shuffle service"), "{app}");
    assert!(run("true"), "{}", site.log("job.log"));
    assert_eq!(site.log("copy/part-m-00000"), "0\t1\n2\t2\n");
}
