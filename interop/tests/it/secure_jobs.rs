//! Real jobs and their delegation tokens on a secure cluster, through a failover.

use std::fs;
use std::process::Command;
use std::time::{Duration, SystemTime};

use heddle_interop::*;
use heddle_wire::{Credentials, DelegationId};

use crate::real::*;
use crate::zookeeper::Pair;

const READING_JOB: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/jobs/read_hdfs.py");
/// A token of HDFS ends this long after its last renewal. The manager has a tenth of it to spare.
const RENEW_INTERVAL: Duration = Duration::from_secs(40);

const YARN: &str = "org.apache.hadoop.yarn.exceptions.YarnException: ";
const DENIED: &str = "YarnException: org.apache.hadoop.security.AccessControlException";
const INVALID: &str = "org.apache.hadoop.security.token.SecretManager$InvalidToken";
const NOT_RENEWED: &str = "Failed to renew token: Kind: ";

/// What `UseTokens` tries, and a part of the outcome of each.
const OUTCOMES: &[(&str, &str)] = &[
    ("owner", "alice@TEST.LOCAL"),
    ("submit with a token", "alice"),
    ("issue with a token", "only with kerberos authentication"),
    ("renew with a token", "only with kerberos authentication"),
    ("log in with a forged token", "javax.security.sasl.SaslException"),
    ("renew as the owner", DENIED),
    ("renew as the renewer", "true"),
    ("renew a forged token", DENIED),
    ("cancel as a stranger", DENIED),
    ("cancel as the owner", "true"),
    ("log in with a cancelled token", INVALID),
    ("renew a cancelled token", INVALID),
    ("forged HDFS token", NOT_RENEWED),
    ("another renewer", NOT_RENEWED),
    ("no renewer", "ACCEPTED"),
    ("unknown name service", NOT_RENEWED),
    ("tokens_conf", "ACCEPTED"),
    ("large tokens_conf", YARN),
    ("cancelled HDFS token", NOT_RENEWED),
    ("fresh token", " 42"),
    ("every kind", "ACCEPTED"),
    ("client token", "true"),
    ("client token of a stranger", "null"),
    ("token after the failover", "alice"),
    ("cancelled token after the failover", INVALID),
    ("client key after the failover", "true"),
    ("client token after the failover", "true"),
    ("token that is to be kept", "true"),
];
const KINDS: [&str; 6] = [
    "HDFS_DELEGATION_TOKEN",
    "WEBHDFS delegation",
    "SWEBHDFS delegation",
    "kms-dt",
    "TIMELINE_DELEGATION_TOKEN",
    "RM_DELEGATION_TOKEN",
];

/// Two managers' settings, and all the servers that they depend on.
pub struct Cluster {
    pub servers: TokenServers,
    pub kdc: Kdc,
    pub pair: Pair,
}

impl Cluster {
    pub fn new(more: &[(&'static str, &str)]) -> Cluster {
        let usual = [
            ("yarn.nodemanager.resource.memory-mb", "8192"),
            ("yarn.nodemanager.aux-services", "mapreduce_shuffle"),
            ("yarn.acl.enable", "true"),
            ("yarn.admin.acl", "yarn"),
            ("yarn.scheduler.capacity.root.acl_administer_queue", "yarn"),
            ("yarn.resourcemanager.proxy-user-privileges.enabled", "true"),
            ("heddle.web.anonymous-reads", "true"),
        ];
        let mut pair = Pair::new(&[&usual, more].concat());
        let site = &pair.site;
        let kdc = Kdc::start(&site.path("kdc")).unwrap();
        let keystores = Keystores::create(site.dir.path()).unwrap();
        let mut core = kdc.core_site("privacy");
        core.push(("hadoop.user.group.static.mapping.overrides", "alice=;bob=;yarn=;hdfs=".into()));
        let interval = RENEW_INTERVAL.as_millis().to_string();
        let hdfs = [("dfs.namenode.delegation.token.renew-interval", interval)];
        let servers = TokenServers::spawn(&site.path("servers"), &kdc, &keystores, &core, &hdfs);
        let servers = servers.unwrap();

        core.extend(kdc.yarn_site().unwrap());
        core.push(("fs.defaultFS", format!("hdfs://{}", TokenServers::NAME_SERVICE)));
        let core = Vec::from_iter(core.iter().map(|(key, value)| (*key, value.as_str())));
        for conf in [site.conf.clone(), pair.conf(0), pair.conf(1)] {
            add_to_site(&conf.join("yarn-site.xml"), &core).unwrap();
            add_to_site(&conf.join("core-site.xml"), &core).unwrap();
            let name_service = servers.name_service(TokenServers::NAME_SERVICE);
            write_site(&conf.join("hdfs-site.xml"), &name_service).unwrap();
            keystores.write_conf(&conf).unwrap();
        }
        for number in 0..2 {
            let kms = ("hadoop.security.key.provider.path", &*servers.kms_uri());
            let timeline =
                ("yarn.timeline-service.webapp.address", &*servers.timeline().to_string());
            pair.set(number, &[kms, timeline]);
        }
        (pair.environment, pair.jvm_options) = (kdc.env().into_iter().collect(), kdc.java_flags());
        Cluster { servers, kdc, pair }
    }

    fn spawn_as_alice(&self, name: &'static str, command: &mut Command) -> Daemon {
        command.envs(self.kdc.env_of("alice").unwrap());
        Daemon::spawn(name, command, &self.pair.site.path(&format!("{name}.log"))).unwrap()
    }

    fn spark(&self) -> Daemon {
        let (site, options) = (&self.pair.site, self.pair.container_options());
        let settings = [
            "spark.yarn.stagingDir=/staging".to_owned(),
            "spark.yarn.maxAppAttempts=1".to_owned(),
            "spark.task.maxFailures=1".to_owned(),
            // A token is checked only as a connection opens, so each reading must open its own.
            "spark.hadoop.ipc.client.connection.maxidletime=500".to_owned(),
            format!("spark.driver.extraJavaOptions={options}"),
            format!("spark.executor.extraJavaOptions={options}"),
        ];
        let mut submit = site.tools.spark_submit(&site.conf, site.dir.path()).unwrap();
        submit.env("SPARK_SUBMIT_OPTS", &options);
        submit.args(settings.iter().flat_map(|setting| ["--conf", setting]));
        submit.args(["--deploy-mode", "cluster", "--num-executors", "1", READING_JOB]);
        self.spawn_as_alice("spark", submit.arg(site.dir.path()))
    }

    fn mapreduce(&self) -> Daemon {
        self.spawn_as_alice("mapreduce", self.pair.copy_lines().arg(self.pair.site.path("map")))
    }

    fn use_tokens(&self) -> Daemon {
        let site = &self.pair.site;
        self.kdc.keytab("bob").unwrap();
        let mut java = site.tools.program("UseTokens", &site.conf).unwrap();
        java.arg(self.kdc.dir()).arg(self.servers.kms_uri()).arg(site.path("failed-over"));
        self.spawn_as_alice("tokens", java.arg(self.servers.timeline().to_string()))
    }
}

fn assert_outcomes(transcript: &str) {
    let of_kinds = KINDS.iter().flat_map(|kind| {
        let steps =
            [("forged", NOT_RENEWED), ("before the end,", "true"), ("after the end,", "cancelled")];
        steps.map(|(step, outcome)| (format!("{step} {kind}"), outcome))
    });
    let all = OUTCOMES.iter().map(|(what, outcome)| (what.to_string(), *outcome)).chain(of_kinds);
    let is_missing = |(what, outcome): &(String, &str)| {
        let found = transcript.lines().find_map(|line| line.strip_prefix(&format!("{what} => ")));
        !found.is_some_and(|found| found.contains(outcome))
    };
    let missing = Vec::from_iter(all.filter(is_missing));
    assert!(missing.is_empty(), "{missing:?} are not in:\n{transcript}");
}

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn jobs_keep_their_tokens_through_a_failover_and_lose_them_at_the_end() {
    if !is_isolated() {
        return;
    }
    let mut cluster = Cluster::new(&[]);
    let mut active = cluster.pair.heddle(0);
    cluster.pair.await_role(0, "ACTIVE");
    let (_standby, _node) = (cluster.pair.heddle(1), cluster.pair.node());
    cluster.servers.await_start().unwrap();
    let site = &cluster.pair.site;

    let (mut spark, mut tokens) = (cluster.spark(), cluster.use_tokens());
    let last_reading = || {
        let seconds = fs::read_to_string(site.path("read")).ok()?.parse().ok()?;
        Some(SystemTime::UNIX_EPOCH + Duration::from_secs(seconds))
    };
    let half_way = || site.log("tokens.log").contains("Waiting for the failover").then_some(());
    tokens.wait_until("its first half", half_way).unwrap();
    spark.wait_until("its first reading", last_reading).unwrap();
    let credentials = Credentials::decode(&fs::read(site.path("tokens")).unwrap()).unwrap();
    let token = credentials.token_of_kind(KINDS[0]).unwrap();
    let use_token = || {
        let route = format!("/webhdfs/v1/?op=LISTSTATUS&delegation={}", token.to_text());
        cluster.servers.web_hdfs().send("GET", &route, &[], "").unwrap()
    };

    // The crash comes just after a renewal, so that the token cannot end while nobody leads.
    let number = DelegationId::from_writable(&token.identifier).unwrap().sequence;
    let line = format!("renewed token {number} (Kind: {}", KINDS[0]);
    let renewals = || site.log("heddle0.log").matches(&line).count();
    let before = renewals();
    eventually("a renewal", || (renewals() > before).then_some(()));
    active.process().kill().unwrap();
    let would_expire = SystemTime::now() + RENEW_INTERVAL;
    cluster.pair.await_role(1, "ACTIVE");
    site.signal("failed-over");

    let mut mapreduce = cluster.mapreduce();
    assert!(tokens.wait(TIMEOUT).unwrap().success());
    assert_outcomes(&site.log("tokens.log"));
    assert!(mapreduce.wait(TIMEOUT).unwrap().success());
    assert!(site.log("mapreduce.log").contains("The AM reports 1 map"));

    spark
        .wait_until("a late reading", || last_reading().filter(|time| *time > would_expire))
        .unwrap();
    assert_eq!(use_token().status, 200);
    site.signal("stop");
    assert!(spark.wait(TIMEOUT).unwrap().success());
    // A token that had merely expired would be refused in other words.
    let refusal =
        eventually("the token's end", || Some(use_token()).filter(|reply| reply.status != 200));
    assert!(refusal.body.contains("can't be found in cache"), "{}", refusal.body);
    let logs = site.log("heddle0.log") + &site.log("heddle1.log");
    assert!(!logs.contains(&token.to_text()));
}
