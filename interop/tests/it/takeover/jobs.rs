//! Spark, MapReduce and a Flink session, through four terms.

use std::collections::BTreeSet;
use std::fs;

use heddle_model::Protection;
use heddle_wire::proto::{GetClusterMetricsRequestProto, TokenProto};
use heddle_wire::{Client, Login};

use super::*;
use crate::secure_jobs::Cluster;
use crate::spark_sharing::HOLDING_JOB;

const ROOM: [(&str, &str); 4] = [
    ("yarn.nodemanager.resource.memory-mb", "16384"),
    ("yarn.nodemanager.resource.cpu-vcores", "16"),
    ("yarn.nodemanager.aux-services", "mapreduce_shuffle"),
    ("yarn.nodemanager.pmem-check-enabled", "false"),
];

/// The clients of one user.
struct User<'a> {
    pair: &'a Pair,
    environment: Vec<(&'static str, std::ffi::OsString)>,
    /// A folder in the default file system.
    files: String,
}

impl User<'_> {
    fn spawn(&self, name: &'static str, command: &mut Command) -> Daemon {
        command.envs(self.environment.clone());
        Daemon::spawn(name, command, &self.pair.site.path(&format!("{name}.log"))).unwrap()
    }

    fn spark(&self) -> Daemon {
        let (site, options) = (&self.pair.site, self.pair.container_options());
        let settings = [
            format!("spark.yarn.stagingDir={}/staging", self.files),
            "spark.yarn.maxAppAttempts=1".to_owned(),
            format!("spark.driver.extraJavaOptions={options}"),
            format!("spark.executor.extraJavaOptions={options}"),
        ];
        let mut submit = site.tools.spark_submit(&site.conf, site.dir.path()).unwrap();
        submit
            .env("SPARK_SUBMIT_OPTS", &options)
            .args(settings.iter().flat_map(|setting| ["--conf", setting]));
        submit.args(["--deploy-mode", "cluster", "--num-executors", "1", HOLDING_JOB]);
        self.spawn("spark", submit.arg(site.path("go")))
    }

    /// A session with one task manager.
    fn flink(&self) -> Daemon {
        let (site, options) = (&self.pair.site, self.pair.container_options());
        let (conf, jars) =
            (site.path("flink"), Layout::of_this_build().unwrap().flink().join("pyflink/lib"));
        let dist = fs::read_dir(&jars).unwrap().map(|entry| entry.unwrap().path());
        let dist = dist.filter(|jar| jar.to_string_lossy().contains("flink-dist")).last().unwrap();
        let settings = format!(
            "env.java.opts.all: {options} --add-opens=java.base/java.util=ALL-UNNAMED\n\
             jobmanager.memory.process.size: 1024m\ntaskmanager.memory.process.size: 1024m\n\
             slotmanager.number-of-slots.min: 1\nyarn.staging-directory: {}/staging\n\
             yarn.flink-dist-jar: file://{}\nyarn.properties-file.location: {}\n",
            self.files,
            dist.display(),
            conf.display(),
        );
        fs::create_dir_all(conf.join("lib")).unwrap();
        fs::write(conf.join("config.yaml"), settings).unwrap();
        let mut class_path = std::ffi::OsString::from(format!("{}:", dist.display()));
        class_path.push(site.tools.hadoop_class_path(Some(&site.conf)).unwrap());
        let mut client = site.tools.java().command("java");
        client.env("CLASSPATH", class_path).env("HADOOP_CONF_DIR", &site.conf);
        client
            .env("FLINK_CONF_DIR", &conf)
            .env("FLINK_LIB_DIR", conf.join("lib"))
            .args(options.split(' '));
        self.spawn(
            "flink",
            client.args(["org.apache.flink.yarn.cli.FlinkYarnSessionCli", "--detached"]),
        )
    }

    fn mapreduce(&self) -> Daemon {
        let (site, mut client) = (&self.pair.site, self.pair.copy_lines());
        let staging = format!("{}/staging", self.files);
        add_to_site(
            &site.conf.join("mapred-site.xml"),
            &[("yarn.app.mapreduce.am.staging-dir", &staging)],
        )
        .unwrap();
        self.spawn("mapreduce", client.arg(site.path("go")).arg(format!("{}/", self.files)))
    }

    /// Runs a new container. With Kerberos, it returns a new token.
    fn run_once(&self) -> Option<TokenProto> {
        let site = &self.pair.site;
        let mut program = site.tools.program("RunOnce", &site.conf).unwrap();
        let output =
            output_of(program.envs(self.environment.clone()).arg(site.path("ran"))).unwrap();
        output.lines().find_map(|line| TokenProto::from_text(line.strip_prefix("token ")?).ok())
    }
}

#[tokio::main(flavor = "current_thread")]
async fn log_in(port: &Port, token: &TokenProto) {
    let mut client =
        Client::new(port.address(), Login::Token(token.clone())).with_protection(&Protection::ALL);
    client.call(&GetClusterMetricsRequestProto {}).await.unwrap();
}

/// `each_term` is given the number of each term, once the jobs are counted in it.
fn run_through(user: &User, mixed: &mut Mixed, ends: [End; 3], each_term: impl Fn(usize, &Mixed)) {
    let (site, _node) = (&user.pair.site, user.pair.node());
    let launches = || site.log("node/server.log").matches("from SCHEDULED to RUNNING").count();
    let await_jobs = |mixed: &Mixed, count: usize| {
        let is_whole = |app: &&Value| app["state"] == "RUNNING" && app["runningContainers"] == 2;
        eventually("each job's AM and task", || {
            (mixed.apps().iter().filter(is_whole).count() == count).then_some(())
        });
    };
    let (mut spark, mut flink) = (user.spark(), user.flink());
    assert!(flink.wait(TIMEOUT).unwrap().success(), "{}", flink.log_tail());
    await_jobs(mixed, 2);
    let mut tokens = Vec::from_iter(user.run_once());
    eventually("their processes", || (launches() == 5).then_some(()));
    let (is_whole, report) = preflight(mixed.command("preflight"));
    assert!(is_whole && items(&report["adopted"]).len() == 2, "{report:#}");
    let figures = items(&report["queues"]);
    assert!(
        figures.len() > 4 && figures.iter().all(|figure| figure["differs"] == false),
        "{report:#}"
    );
    each_term(0, mixed);

    let mut mapreduce = None;
    for (term, end) in (1..).zip(ends) {
        mixed.swap(end);
        // Stock takes this job over from Heddle, and Heddle the other two from stock.
        mapreduce.get_or_insert_with(|| user.mapreduce());
        await_jobs(mixed, 3);
        tokens.extend(user.run_once());
        tokens.iter().for_each(|token| log_in(&user.pair.ports[mixed.leader].client, token));
        eventually("the processes", || (launches() >= 7 + term).then_some(()));
        each_term(term, mixed);
    }
    assert_eq!(tokens.len(), if user.environment.is_empty() { 0 } else { 4 });
    // Six containers of the jobs, and one more in each term.
    assert_eq!(launches(), 10);
    let ran = site.log("ran");
    let epochs = BTreeSet::from_iter(
        ran.lines().map(|id| id.parse::<heddle_model::ContainerId>().unwrap().epoch()),
    );
    assert_eq!((ran.lines().count(), Vec::from_iter(epochs)), (4, vec![0, 1, 2, 3]));

    site.signal("go");
    for job in [&mut spark, mapreduce.as_mut().unwrap()] {
        assert!(job.wait(TIMEOUT).unwrap().success(), "{}", job.log_tail());
    }
    let outcomes = || {
        let outcome = |app: &Value| {
            format!("{} {} {}", app["applicationType"], app["state"], app["finalStatus"])
        };
        BTreeSet::from_iter(mixed.apps().iter().map(|app| outcome(app).replace('"', "")))
    };
    let expected = [
        "Apache Flink RUNNING UNDEFINED",
        "MAPREDUCE FINISHED SUCCEEDED",
        "SPARK FINISHED SUCCEEDED",
        "YARN FAILED FAILED",
    ];
    eventually("their ends", || outcomes().iter().eq(expected).then_some(()));
    assert_eq!((mixed.apps().len(), launches()), (7, 10));
}

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn jobs_run_on_under_the_fair_scheduler() {
    if !is_isolated() {
        return;
    }
    let fair = "org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler";
    let settings = [
        ("yarn.resourcemanager.scheduler.class", fair),
        ("yarn.scheduler.fair.user-as-default-queue", "false"),
    ];
    let pair = Pair::new(&[&ROOM[..], &settings].concat());
    let allocations =
        "<allocations><queueMaxAMShareDefault>-1</queueMaxAMShareDefault></allocations>";
    (0..2).for_each(|number| {
        fs::write(pair.conf(number).join("fair-scheduler.xml"), allocations).unwrap()
    });
    let user = User {
        pair: &pair,
        environment: Vec::new(),
        files: format!("file://{}", pair.site.dir.path().display()),
    };
    run_through(&user, &mut Mixed::start(&pair), [End::Stop, End::Kill, End::Kill], |_, _| ());
}

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn jobs_tokens_and_labels_go_on_with_kerberos_under_the_capacity_scheduler() {
    if !is_isolated() {
        return;
    }
    let labels = [
        ("yarn.acl.enable", "false"),
        ("yarn.admin.acl", "*"),
        ("yarn.node-labels.enabled", "true"),
        ("yarn.node-labels.fs-store.root-dir", "/staging/labels"),
        ("yarn.scheduler.capacity.root.accessible-node-labels.gpu.capacity", "100"),
        ("yarn.scheduler.capacity.root.default.accessible-node-labels.gpu.capacity", "100"),
        ("yarn.scheduler.capacity.root.default.default-node-label-expression", "gpu"),
    ];
    let mut cluster = Cluster::new(&[&ROOM[..], &labels].concat());
    cluster.servers.await_start().unwrap();
    let (pair, environment) = (&cluster.pair, cluster.kdc.env_of("alice").unwrap());
    let user = User { pair, environment, files: format!("hdfs://{}", TokenServers::NAME_SERVICE) };
    let admin = |arguments: &[&str]| {
        let mut yarn = pair.site.tools.yarn(YarnCli::Admin, &pair.site.conf).unwrap();
        output_of(yarn.envs(user.environment.clone()).args(arguments)).unwrap();
    };
    let mut mixed = Mixed::start(pair);
    admin(&["-addToClusterNodeLabels", "gpu"]);
    admin(&["-replaceLabelsOnNode", "localhost=gpu"]);
    run_through(&user, &mut mixed, [End::Kill, End::Stop, End::Stop], |term, mixed| {
        let known = mixed.web().rest("get-node-labels").unwrap().to_string();
        assert!((0..term).all(|earlier| known.contains(&format!("of-term-{earlier}"))), "{known}");
        admin(&["-addToClusterNodeLabels", &format!("of-term-{term}")]);
    });
}
