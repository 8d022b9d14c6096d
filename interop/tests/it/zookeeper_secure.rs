//! Failover through a ZooKeeper that insists on Kerberos, or on TLS.

use std::path::Path;
use std::time::Duration;
use std::{fs, thread};

use heddle_interop::*;
use serde_json::json;
use tempfile::TempDir;

use crate::real::*;
use crate::zookeeper::Pair;

fn start(pair: &Pair, number: usize, kdc: &Kdc) -> HeddleServer {
    let mut serve = pair.site.tools.heddle().unwrap();
    serve.args(["serve", "--conf"]).arg(pair.conf(number)).envs(kdc.env());
    serve.arg("--data").arg(pair.site.path(&format!("data{number}")));
    HeddleServer::start_command(&mut serve, &pair.site.path(&format!("heddle{number}.log")))
        .unwrap()
}

fn submit(web: Web, number: usize) {
    let body = json!({ "application-id": format!("application_1_{number}"), "unmanaged-AM": true });
    let reply = web.send("POST", "/ws/v1/cluster/apps?user.name=ana", &[], &body.to_string());
    assert_eq!(reply.unwrap().status, 202);
}

fn apps(web: Web) -> usize {
    items(&web.rest("apps").unwrap()["apps"]["app"]).len()
}

/// The first manager leads through a restart of ZooKeeper, and then hands over. The second then
/// takes the state out of ZooKeeper, with nothing but what it has noted of how to reach it.
fn fail_over(pair: &mut Pair, start: impl Fn(&Pair, usize) -> HeddleServer) {
    let first = start(pair, 0);
    pair.await_role(0, "ACTIVE");
    let second = start(pair, 1);
    submit(pair.ports[0].site(), 1);
    pair.zookeeper.restart().unwrap();
    // The session outlives the restart, but the lease need not, so either may lead now.
    let leader = eventually("a leader that can write", || {
        let is_healthy = |web: Web| {
            web.send("GET", "/health", &[], "").is_ok_and(|reply| reply.body.trim() == "active")
        };
        (0..2).find(|number| is_healthy(pair.ports[*number].site()))
    });
    let (other, mut servers) = (1 - leader, vec![first, second]);
    // The standby must learn of a write that comes after it has read the store again.
    eventually("the standby's new connection", || {
        let info = pair.ports[other].site().rest("info").ok()?;
        (info["clusterInfo"]["haZooKeeperConnectionState"] == "CONNECTED").then_some(())
    });
    thread::sleep(Duration::from_secs(1));
    submit(pair.ports[leader].site(), 2);
    servers.remove(leader).stop().unwrap();
    pair.await_role(other, "ACTIVE");
    assert_eq!(apps(pair.ports[other].site()), 2);

    servers.remove(0).stop().unwrap();
    write_single_queue_conf(&pair.conf(other), &pair.ports[other], &[]).unwrap();
    let _alone = start(pair, other);
    assert_eq!(apps(pair.ports[other].site()), 2);
}

fn await_complaint(pair: &Pair, mut server: HeddleServer, words: &str) {
    eventually(words, || server.process().log_tail().contains(words).then_some(()));
    assert_eq!(pair.role(0).unwrap(), "STANDBY");
}

fn jaas(section: &str, principal: &str, keytab: &Path) -> String {
    format!(
        "{section} {{\n  com.sun.security.auth.module.Krb5LoginModule required\n  useKeyTab=true\n  \
         storeKey=true\n  keyTab=\"{}\"\n  principal=\"{principal}@{}\";\n}};\n",
        keytab.display(),
        Kdc::REALM
    )
}

#[test]
#[ignore = "needs Java and a KDC; run `cargo xtask test`"]
fn one_manager_logs_in_by_its_jaas_file_and_the_other_by_hadoops_keys() {
    let home = TempDir::new().unwrap();
    let kdc = Kdc::start(home.path()).unwrap();
    let (server_file, own) = (home.path().join("server.jaas"), "zookeeper/localhost");
    fs::write(&server_file, jaas("Server", own, &kdc.keytab(own).unwrap())).unwrap();
    let mut flags = kdc.java_flags();
    flags.push(format!("-Djava.security.auth.login.config={}", server_file.display()));
    let settings = "authProvider.1=org.apache.zookeeper.server.auth.SASLAuthenticationProvider\n\
        kerberos.removeHostFromPrincipal=true\nkerberos.removeRealmFromPrincipal=true\n\
        sessionRequireClientSASLAuth=true\nclientPortAddress=127.0.0.1\nclientPort=PORT\n";
    let zookeeper = ZooKeeper::start_with(home.path(), settings, flags).unwrap();
    let mut pair = Pair::on(zookeeper, &[("hadoop.zk.acl", "sasl:rm:rwcda")]);

    let script = "export YARN_RESOURCEMANAGER_OPTS=\"$YARN_RESOURCEMANAGER_OPTS \\\n  \
                  -Djava.security.auth.login.config=${HADOOP_CONF_DIR}/rm.jaas\"\n";
    fs::write(pair.conf(0).join("yarn-env.sh"), script).unwrap();
    let log_in_as = |principal: &str| {
        let section = jaas("Client", principal, &kdc.keytab(principal).unwrap());
        fs::write(pair.conf(0).join("rm.jaas"), section).unwrap();
    };
    log_in_as("nm/localhost");
    await_complaint(&pair, start(&pair, 0, &kdc), "needs the rights rwcda");
    log_in_as("rm/first");
    pair.set(0, &[("hadoop.zk.server.principal", "other")]);
    await_complaint(&pair, start(&pair, 0, &kdc), "the login to other/localhost with");
    pair.set(0, &[("hadoop.zk.server.principal", "zookeeper")]);

    let keytab = kdc.keytab("rm/second").unwrap().display().to_string();
    let principal = ("hadoop.zk.kerberos.principal", "rm/second@TEST.LOCAL");
    pair.set(1, &[principal, ("hadoop.zk.kerberos.keytab", &keytab)]);
    fail_over(&mut pair, |pair, number| start(pair, number, &kdc));
}

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn both_managers_show_a_certificate_and_a_digest_over_tls() {
    let home = TempDir::new().unwrap();
    let stores = Keystores::create(home.path()).unwrap();
    let [keystore, truststore] =
        [&stores.keystore, &stores.truststore].map(|path| path.display().to_string());
    let password = Keystores::PASSWORD;
    let settings = format!(
        "serverCnxnFactory=org.apache.zookeeper.server.NettyServerCnxnFactory\n\
         ssl.keyStore.location={keystore}\nssl.keyStore.password={password}\n\
         ssl.trustStore.location={truststore}\nssl.trustStore.password={password}\n\
         ssl.clientAuth=need\nsecureClientPortAddress=127.0.0.1\nsecureClientPort=PORT\n"
    );
    let zookeeper = ZooKeeper::start_with(home.path(), &settings, Vec::new()).unwrap();
    let site = [
        ("hadoop.zk.auth", "digest:rm:secret"),
        ("hadoop.zk.acl", "digest:rm:yVRtmqDgPkCEmjKksItmM8AWt+c=:rwcda"),
        ("hadoop.zk.ssl.enabled", "true"),
        ("hadoop.zk.ssl.keystore.location", &keystore),
        ("hadoop.zk.ssl.keystore.password", password),
        ("hadoop.zk.ssl.truststore.password", password),
    ];
    let mut pair = Pair::on(zookeeper, &site);
    await_complaint(&pair, pair.heddle(0), "TLS failed: invalid peer certificate");
    for number in 0..2 {
        pair.set(number, &[("hadoop.zk.ssl.truststore.location", &truststore)]);
    }
    fail_over(&mut pair, Pair::heddle);
    assert!((0..2).all(|number| !pair.site.log(&format!("heddle{number}.log")).contains(password)));
}
