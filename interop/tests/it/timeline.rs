//! Publishing to a real timeline server of a secure cluster.

use std::process::Command;

use heddle_interop::*;
use serde_json::Value;

use crate::real::*;

pub const PUBLISHING: [(&str, &str); 2] =
    [("yarn.timeline-service.enabled", "true"), ("yarn.system-metrics-publisher.enabled", "true")];

#[test]
#[ignore = "needs Java and a KDC; run `cargo xtask test`"]
fn a_server_with_https_and_spnego_takes_the_managers_events() {
    let (port, site) = (Port::reserve().unwrap(), Site::new(&PUBLISHING));
    let kdc = Kdc::start(&site.path("kdc")).unwrap();
    let keys = Keystores::create(&site.path("keys")).unwrap();
    keys.write_conf(&site.conf).unwrap();
    add_to_site(&site.conf.join("core-site.xml"), &kdc.core_site("authentication")).unwrap();
    let keytab = kdc.keytab_of("timeline.keytab", &["nn/localhost", "HTTP/localhost"]).unwrap();
    let (keytab, address) = (keytab.display(), format!("localhost:{}", port.address().port()));
    let mut yarn = kdc.yarn_site().unwrap();
    yarn.extend([
        ("yarn.http.policy", "HTTPS_ONLY".to_owned()),
        ("yarn.resourcemanager.webapp.https.address", site.ports.web.address().to_string()),
        ("yarn.timeline-service.version", "1.5f".to_owned()),
        ("yarn.timeline-service.webapp.https.address", address.clone()),
        ("yarn.timeline-service.webapp.rest-csrf.enabled", "true".to_owned()),
        ("yarn.timeline-service.principal", format!("nn/localhost@{}", Kdc::REALM)),
        ("yarn.timeline-service.keytab", keytab.to_string()),
        ("yarn.timeline-service.http-authentication.type", "kerberos".to_owned()),
        (
            "yarn.timeline-service.http-authentication.kerberos.principal",
            format!("HTTP/localhost@{}", Kdc::REALM),
        ),
        ("yarn.timeline-service.http-authentication.kerberos.keytab", keytab.to_string()),
    ]);
    add_to_site(&site.conf.join("yarn-site.xml"), &yarn).unwrap();
    let scratch = site.path("timeline");
    let options =
        StockOptions { jvm_options: kdc.java_flags(), ..StockOptions::new(&site.ports, &scratch) };
    let mut timeline = StockTimeline::spawn(&site.conf, &options).unwrap();

    let mut serve = site.heddle(&["serve", "--conf", "conf", "--data", "data"]);
    serve.current_dir(site.dir.path()).envs(kdc.env());
    let _heddle = HeddleServer::start_command(&mut serve, &site.path("heddle.log")).unwrap();
    let alice = kdc.env_of("alice").unwrap();
    let mut run = site.heddle(&["run", "--", "true"]);
    let _job = Daemon::spawn("heddle run", run.envs(alice.clone()), &site.path("run.log")).unwrap();

    let apps = |login: &[&str]| {
        let mut curl = Command::new("curl");
        curl.args(["-q", "-s", "-4", "--fail", "--noproxy", "*", "--max-time", "60"]).args(login);
        curl.envs(alice.clone()).arg("--cacert").arg(&keys.pem);
        let text = output_of(curl.arg(format!("https://{address}/ws/v1/applicationhistory/apps")));
        items(&serde_json::from_str::<Value>(&text.ok()?).ok()?["app"]).pop()
    };
    let app = timeline.process().wait_until("the history", || apps(&["--negotiate", "-u", ":"]));
    let app = app.unwrap_or_else(|why| panic!("{why}\n{}", site.log("heddle.log")));
    assert_eq!([&app["user"], &app["name"], &app["queue"]], ["alice", "true", "root.default"]);
    assert_eq!(apps(&[]), None, "the server lets in a visitor with no ticket");
}
