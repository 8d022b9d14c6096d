//! HTTPS, with and without Kerberos, and the command as a client.

use std::fs;

use heddle_interop::*;

use super::site::*;

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn https_needs_no_kerberos_and_follows_its_keystore() {
    let mut site = Site::new().with_https();
    site.set(&[("ssl.server.stores.reload.interval", "50")]);
    let embedded = failure(site.serve_command().arg("--local-node"));
    assert!(embedded.contains("without --local-node"), "{embedded}");
    let (server, nobody) = (site.serve(), Vec::new());
    assert!(server.ready_line().contains("web https://"));
    assert!(site.ports.site().text("/health").is_err());
    for version in [&["--tls-max", "1.2"][..], &["--tlsv1.3"]] {
        site.curl(&nobody, "GET /health", version).assert(200, "active");
    }
    let app = site.submit(&nobody);
    site.curl(&nobody, &format!("GET /ws/v1/cluster/apps/{app}"), &[]).assert(200, "");
    let page = site.curl(&nobody, "GET /cluster?user.name=alice", &[]);
    assert!(page.header("set-cookie").contains("Secure"), "{page:?}");
    let link = output_of(&mut site.heddle(&nobody, &["sign-in", "--data", "data"])).unwrap();
    assert!(link.starts_with(&site.url("/cluster/sign-in")), "{link}");

    let seconds_left = || {
        let metrics = site.curl(&nobody, "GET /metrics", &["--insecure"]).body;
        let name = r#"Hadoop_ResourceManager_CertificateSecondsLeft{name="Https"} "#;
        metrics.lines().find_map(|line| line.strip_prefix(name)).unwrap().parse::<i64>().unwrap()
    };
    assert_eq!((seconds_left() + 43_200) / 86_400, 90);
    let import = |url: &str| site.heddle(&nobody, &["import-labels", url, "--data", "imported"]);
    output_of(&mut import(&site.url(""))).unwrap();
    let untrusted = failure(import(&site.url("")).env_remove("HADOOP_CONF_DIR"));
    assert!(
        untrusted.contains("UnknownIssuer") && untrusted.contains("ssl-client.xml"),
        "{untrusted}"
    );

    let keystore = &site.keys.as_ref().unwrap().keystore;
    fs::write(keystore, "half written").unwrap();
    eventually("a warning", || site.log().contains("from before stay in use").then_some(()));
    site.curl(&nobody, "GET /health", &[]).assert(200, "active");

    // An authority signs certificates that have no name but the common one, as on many clusters.
    let dir = site.dir.path();
    let store = |file| format!("-keystore {file} -storepass {}", Keystores::PASSWORD);
    let create = format!("-genkeypair -keyalg EC {}", store("all.p12"));
    keytool(dir, &format!("{create} -alias zz-ca -dname CN=authority -ext bc:c")).unwrap();
    fs::copy(dir.join("all.p12"), &site.keys.as_ref().unwrap().truststore).unwrap();
    for (alias, options, days, refusal) in [
        ("c", "-dname CN=localhost -validity 10", 10, None),
        (
            "b",
            "-dname CN=localhost -validity 20 -ext san=dns:other.test",
            20,
            Some("not valid for name"),
        ),
        ("a", "-dname CN=localhost -validity 1 -startdate -4d", -3, Some("expired")),
    ] {
        // The key whose alias comes first is served.
        keytool(dir, &format!("{create} -alias {alias} -signer zz-ca {options}")).unwrap();
        fs::copy(dir.join("all.p12"), keystore).unwrap();
        let is_served = || (seconds_left() - days * 86_400).abs() < 43_200;
        eventually("the new certificate", || is_served().then_some(()));
        match refusal {
            None => {
                output_of(&mut import(&site.url(""))).unwrap();
                let by_address = site.url("").replace("localhost", "127.0.0.1");
                assert!(failure(&mut import(&by_address)).contains("not valid for name"));
            }
            Some(words) => {
                let why = failure(&mut import(&site.url("")));
                assert!(why.contains(words), "{why}");
            }
        }
    }
    assert!(!site.log().contains(Keystores::PASSWORD));

    // A server whose certificate is trusted cannot vouch for another.
    keytool(dir, &format!("{create} -alias zz-peer -dname CN=peer")).unwrap();
    fs::copy(dir.join("all.p12"), &site.keys.as_ref().unwrap().truststore).unwrap();
    keytool(dir, &format!("{create} -alias 1 -signer zz-peer -dname CN=localhost")).unwrap();
    fs::copy(dir.join("all.p12"), keystore).unwrap();
    eventually("the new certificate", || (seconds_left() > 0).then_some(()));
    failure(&mut import(&site.url("")));
}

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn a_standby_asks_for_a_ticket_and_redirects_with_a_cookie_that_the_active_takes() {
    let scratch = tempfile::tempdir().unwrap();
    let kdc = Kdc::start(&scratch.path().join("kdc")).unwrap();
    let zookeeper = ZooKeeper::start(scratch.path()).unwrap();
    let mut sites =
        [(); 2].map(|()| Site::new().with_kerberos(&kdc).with_spnego(&kdc).with_https());
    let mut shared = vec![
        ("yarn.resourcemanager.ha.enabled", "true".to_owned()),
        ("yarn.resourcemanager.ha.rm-ids", "rm0,rm1".to_owned()),
        ("yarn.resourcemanager.cluster-id", "sample".to_owned()),
        ("hadoop.zk.address", zookeeper.address().to_string()),
        ("hadoop.prometheus.endpoint.enabled", "true".to_owned()),
    ];
    for (index, site) in sites.iter().enumerate() {
        let web = ("yarn.resourcemanager.webapp.https.address", site.address());
        let own = site.ports.properties().into_iter().chain([web]);
        shared.extend(own.map(|(key, value)| (&*format!("{key}.rm{index}").leak(), value)));
    }
    let shared: Vec<_> = shared.iter().map(|(key, value)| (*key, &**value)).collect();
    for (site, id) in sites.iter_mut().zip(["rm0", "rm1"]) {
        site.set(&[&shared[..], &[("yarn.resourcemanager.ha.id", id)]].concat());
    }
    let ([active, standby], alice) = (&sites, kdc.env_of("alice").unwrap());
    let _active = active.serve();
    let health = || active.curl(&alice, "GET /health", &[]).body;
    eventually("an active manager", || (health() == "active\n").then_some(()));
    let _standby = standby.serve();
    let reply = eventually("a redirect", || {
        Some(standby.curl(&alice, "GET /cluster?a=b", &[])).filter(|reply| reply.status == 307)
    });
    assert_eq!(reply.header("location"), active.url("/cluster?a=b"));
    assert!(reply.header("set-cookie").ends_with("; Path=/; Secure; HttpOnly"), "{reply:?}");
    active.with_headers("GET /ws/v1/cluster/userinfo", &[&reply.cookie()]).assert(200, "alice");
    standby.curl(&alice, "GET /jmx", &[]).assert(200, "CertificateEndTime");
    standby.curl(&alice, "GET /prom", &[]).assert(200, "https_certificate_end_time");
    standby.curl(&alice, "GET /conf?name=yarn.resourcemanager.ha.id", &[]).assert(200, "rm1");
    standby.curl(&alice, "GET /isActive", &[]).assert(405, "not Active");
    standby.curl(&alice, "OPTIONS /ws/v1/cluster/info", &[]).assert(200, "");
    for path in ["/health", "/jmx", "/metrics", "/conf", "/ws/v1/cluster/info", "/cluster"] {
        let request = format!("GET {path}");
        standby.with_headers(&request, &[]).assert(401, "kinit");
        standby.with_headers(&request, &["X-Hadoop-Delegation-Token: any"]).assert(307, "standby");
    }

    // The command trusts both, and logs in to each.
    let both = standby.path("both.p12");
    fs::copy(&standby.keys.as_ref().unwrap().truststore, &both).unwrap();
    let pem = active.keys.as_ref().unwrap().pem.display();
    let store = format!("-keystore both.p12 -storepass {}", Keystores::PASSWORD);
    keytool(standby.dir.path(), &format!("-importcert -noprompt -file {pem} {store}")).unwrap();
    fs::copy(&both, &standby.keys.as_ref().unwrap().truststore).unwrap();
    active.submit(&alice);
    let saved = output_of(&mut standby.heddle(&alice, &["capture", &standby.url("")])).unwrap();
    assert!(saved.contains("applications: 1"), "{saved}");
}

/// A NodeManager with Kerberos for RPC reads no log without Hadoop's native library, so here only
/// the web addresses have Kerberos.
#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn the_command_reads_logs_from_a_node_manager_with_spnego_and_https() {
    let scratch = tempfile::tempdir().unwrap();
    let kdc = Kdc::start(&scratch.path().join("kdc")).unwrap();
    let (mut site, web) = (Site::new().with_spnego(&kdc).with_https(), Port::reserve().unwrap());
    site.set(&[
        ("yarn.nodemanager.webapp.https.address", &web.address().to_string()),
        ("yarn.nodemanager.resource.memory-mb", "8192"),
        ("yarn.resourcemanager.nodemanagers.heartbeat-interval-ms", "100"),
    ]);
    let _server = site.serve();
    let mut options = StockOptions::new(&site.ports, scratch.path());
    options.jvm_options = kdc.java_flags();
    let _node = StockNode::start_on(&site.conf, &options, "localhost").unwrap();
    let mut alice = kdc.env_of("alice").unwrap();
    alice.push(("HADOOP_USER_NAME", "alice".into()));
    let nodes = || site.curl(&alice, "GET /ws/v1/cluster/nodes", &[]).body;
    eventually("the node", || nodes().contains("RUNNING").then_some(()));
    assert_eq!(
        output_of(&mut site.heddle(&alice, &["run", "--", "echo", "hello"])).unwrap(),
        "hello\n"
    );

    let apps = site.curl(&alice, "GET /ws/v1/cluster/apps", &[]).json();
    let logs = ["logs", apps["apps"]["app"][0]["id"].as_str().unwrap()];
    let why = failure(site.heddle(&site.env, &logs).env("HADOOP_USER_NAME", "alice"));
    assert!(why.contains("asks for a Kerberos login") && why.contains("kinit"), "{why}");
    let link = format!("https://localhost:{}/node", web.address().port());
    let page = Page::new(200, &site.curl(&alice, "GET /cluster/nodes", &[]).body).link("localhost");
    site.curl(&alice, &format!("GET {page}"), &[]).assert(200, &link);
}
