use heddle_config::{Config, Environment, Loaded, Properties};

const PAIR: &str = "yarn.resourcemanager.ha.enabled=true yarn.resourcemanager.ha.rm-ids=a,b \
    yarn.resourcemanager.hostname.a=h1 yarn.resourcemanager.hostname.b=h2 \
    yarn.resourcemanager.address.b=h3:1 yarn.resourcemanager.cluster-id=c hadoop.zk.address=z:2181";

fn load(more: &str) -> Loaded<Config> {
    let mut properties = Properties::new();
    for (key, value) in
        PAIR.split(' ').chain(more.split(' ')).filter_map(|pair| pair.split_once('='))
    {
        properties.set(key, value, None);
    }
    Config::from_properties(&properties, &Environment::of_user("yarn"))
}

#[test]
fn each_manager_has_its_addresses_and_the_old_keys_win() {
    let more = "yarn.resourcemanager.zk-address=old:2181 hadoop.zk.acl=digest:ana:hash:rwc hadoop.zk.auth=digest:ana:pw";
    let failover = load(more).into_result().unwrap().0.failover.unwrap();
    let [client, web] = [&failover.managers[1].1.client, &failover.managers[1].1.web]
        .map(|at| at.value.to_string());
    assert_eq!(
        [client, web, failover.zookeeper.quorum.clone(), failover.election_path],
        ["h3:1", "h2:8088", "old:2181", "/yarn-leader-election/c"]
    );
    assert_eq!(failover.zookeeper.grants(), [["digest", "ana:hash", "rwc"]]);
    assert_eq!(failover.zookeeper.logins, [("digest".to_owned(), "ana:pw".to_owned())]);
}

#[test]
fn what_is_missing_or_unsafe_is_named() {
    for (more, mention) in [
        ("yarn.resourcemanager.ha.rm-ids=a", "fewer than two"),
        ("yarn.resourcemanager.hostname.a=", "hostname.a"),
        ("yarn.resourcemanager.cluster-id=", "cluster-id is not set"),
        ("hadoop.zk.address=", "hadoop.zk.address is not set"),
        ("yarn.resourcemanager.ha.id=z", "does not list"),
        ("hadoop.zk.acl=world", "SCHEME:ID:RIGHTS"),
        ("hadoop.zk.auth=@absent", "cannot be read"),
        ("hadoop.zk.kerberos.keytab=/etc/rm.keytab", "hadoop.zk.kerberos.principal is not"),
        ("heddle.zk-jaas-file=absent", "cannot be read"),
        ("hadoop.zk.ssl.enabled=true hadoop.zk.acl=x509:CN=rm:rwcda", "lock Heddle out"),
        ("hadoop.zk.acl=sasl:rm:rwcda", "lock Heddle out"),
        ("yarn.resourcemanager.zk-state-store.root-node.acl.b=digest:a:b:rwcda", "lock Heddle out"),
    ] {
        let error = load(more).into_result().unwrap_err().to_string();
        assert!(error.contains(mention), "{more}: {error}");
    }
}

#[test]
fn the_state_gets_the_first_acl_that_keeps_strangers_out() {
    const ROOT: &str = "yarn.resourcemanager.zk-state-store.root-node.acl";
    let (open, login) = ("hadoop.zk.acl=world:anyone:rwcda", "hadoop.zk.auth=digest:ana:pw");
    // The schemes of the election, the root and the keys, on the manager `a`.
    for (more, schemes) in [
        (String::new(), "world world world"),
        (login.to_owned(), "world auth auth"),
        (format!("{login} {open}"), "world world world"),
        (format!("{login} hadoop.zk.acl=digest:ana:x:rwcda"), "digest digest digest"),
        (format!("{open} {ROOT}=ip:127.0.0.1:rwcda"), "world ip ip"),
        (format!("{login} {ROOT}=world:anyone:rwcda"), "world world auth"),
        (format!("{login} {ROOT}=auth::rwcda {ROOT}.a=ip:127.0.0.1:rwcda"), "world ip ip"),
        (format!("{login} hadoop.zk.acl=auth::rwcda {ROOT}=ip:127.0.0.1:rwcda"), "auth ip auth"),
    ] {
        let failover = load(&more).into_result().unwrap().0.failover.unwrap();
        let (state, root) = (failover.state_grants("a"), failover.root_grants("a"));
        let acls = [&failover.zookeeper.grants(), root.unwrap_or(&state), &state];
        assert_eq!(acls.map(|acl| acl[0][0].as_str()).join(" "), schemes, "{more}");
    }
}

#[test]
fn logins_from_a_provider_close_the_state_as_those_in_the_xml_do() {
    let mut failover = load("").into_result().unwrap().0.failover.unwrap();
    let secret = |text: &str| heddle_config::Secret::new(text);
    for bad in ["digest:ana:pw, no-scheme", "@/absent"] {
        assert!(
            !failover.zookeeper.set_logins(&secret(bad)).unwrap_err().to_string().contains("pw")
        );
    }
    failover.zookeeper.set_logins(&secret("digest:ana:pw\n")).unwrap();
    assert_eq!(failover.zookeeper.logins, [("digest".to_owned(), "ana:pw".to_owned())]);
    assert_eq!(failover.state_grants("a"), [["auth", "", "rwcda"]]);
}
