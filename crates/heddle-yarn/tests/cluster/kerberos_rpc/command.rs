//! The `heddle` command: its start, and its calls with the caller's ticket.

use heddle_interop::output_of;

use super::*;
use crate::harness::{Cluster, ONE_QUEUE, failure};

#[test]
#[ignore = "needs a KDC; run `cargo xtask test`"]
fn the_command_calls_with_the_callers_ticket() {
    let rules = [("hadoop.proxyuser.bob.users", "alice"), ("hadoop.proxyuser.bob.hosts", "*")];
    let Some(site) = Secure::started("privacy", &rules) else { return };
    let by = |user: &str, args: &[&str]| {
        let mut command = site.heddle(args);
        command.envs(site.kdc.env_of(user).unwrap()).env("HADOOP_USER_NAME", "ops");
        command
    };
    let mut alice = client(site.ports.client.address(), &site.ticket("alice"));
    let app = site.runtime.block_on(crate::rpc::submit(&mut alice, |_| ())).to_string();
    assert!(output_of(&mut by("bob", &["apps"])).unwrap().contains(&app));
    assert!(failure(&mut by("bob", &["refresh"])).contains("user bob may not"));
    output_of(&mut by("ops", &["refresh"])).unwrap();
    let acting = failure(by("bob", &["refresh"]).env("HADOOP_PROXY_USER", "alice"));
    assert!(acting.contains("user alice may not"), "{acting}");
    output_of(&mut by("alice", &["kill", &app])).unwrap();
    let without = failure(&mut site.heddle(&["apps"]));
    assert!(without.contains("no Kerberos credentials") && without.contains("kinit"), "{without}");

    write_site(&site.path("conf/core-site.xml"), &[("fs.defaultFS", "file:///")]).unwrap();
    let mut admin = client(site.ports.admin.address(), &site.ticket("ops"));
    let outcome = site.call(&mut admin, RefreshQueuesRequestProto {});
    assert_refused(outcome, heddle_wire::class::YARN, "hadoop.security.authentication has changed");
}

#[test]
#[ignore = "needs a KDC; run `cargo xtask test`"]
fn a_login_that_cannot_work_stops_the_start() {
    let Some(site) = Secure::new() else { return };
    let others = site.kdc.keytab("nm/localhost").unwrap().display().to_string();
    for (setting, words) in [
        (("yarn.resourcemanager.keytab", "missing.keytab"), "missing.keytab"),
        (("yarn.resourcemanager.keytab", &*others), "cannot log in as rm/localhost@TEST.LOCAL"),
        (("yarn.resourcemanager.principal", "rm@TEST.LOCAL"), "has no host"),
        (("hadoop.security.auth_to_local", "RULE:[1:$1]"), "no rule applies"),
    ] {
        site.configure("privacy", &[setting]);
        let said = failure(&mut site.serve());
        assert!(said.contains(words) && said.contains(setting.0), "{said}");
    }
    site.configure("privacy", &[]);
    let said = failure(site.serve().arg("--local-node"));
    assert!(said.contains("could read the manager's keytab"), "{said}");
}

#[test]
#[ignore = "needs a KDC; run `cargo xtask test`"]
fn tokens_have_privacy_without_kerberos_too() {
    let cluster = Cluster::with(&[("hadoop.rpc.protection", "privacy")], &ONE_QUEUE);
    assert!(cluster.output(&["run", "--", "echo", "sealed"]).contains("sealed"));
    Runtime::new().unwrap().block_on(async {
        let mut ana = crate::rpc::client(&cluster, "ana");
        let app = crate::rpc::submit(&mut ana, |_| ()).await;
        let login = Login::Token(crate::rpc::token(&mut ana, app).await.unwrap());
        let mut plain = Client::new(cluster.ports.scheduler.address(), login);
        assert_fails(plain.call(&AllocateRequestProto::default()).await, "hadoop.rpc.protection");
    });
}
