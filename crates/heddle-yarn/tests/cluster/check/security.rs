//! What `heddle check` finds in the configuration of a secure cluster.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use heddle_interop::{Kdc, keytool};

use super::*;
use crate::harness::failure;

const PRINCIPAL: &str = "yarn.resourcemanager.principal";
const KEYTAB: &str = "yarn.resourcemanager.keytab";
const HOST: &str = "yarn.resourcemanager.hostname";
const RULES: &str = "hadoop.security.auth_to_local";
const LDAP: (&str, &str) =
    ("hadoop.security.group.mapping", "org.apache.hadoop.security.LdapGroupsMapping");
const SECURE: [(&str, &str); 11] = [
    ("security.ha.service.protocol.acl", "ops"),
    ("hadoop.security.authentication", "kerberos"),
    ("hadoop.security.authorization", "true"),
    (RULES, "RULE:[2:$1@$0]([rn]m@TEST.LOCAL)s/.*/yarn/ RULE:[1:$1@$0](.*@TEST.LOCAL)s/@.*///L"),
    (HOST, "localhost"),
    (PRINCIPAL, "rm/_HOST@TEST.LOCAL"),
    (KEYTAB, "rm.keytab"),
    ("yarn.nodemanager.principal", "nm/_HOST@TEST.LOCAL"),
    ("hadoop.http.authentication.type", "kerberos"),
    ("hadoop.http.authentication.kerberos.principal", "HTTP/_HOST@TEST.LOCAL"),
    ("hadoop.http.authentication.kerberos.keytab", "rm.keytab"),
];
const PAIR: [(&str, &str); 6] = [
    ("yarn.resourcemanager.ha.enabled", "true"),
    ("yarn.resourcemanager.ha.rm-ids", "a,b"),
    ("yarn.resourcemanager.hostname.a", "first.invalid"),
    ("yarn.resourcemanager.hostname.b", "localhost"),
    ("yarn.resourcemanager.cluster-id", "test"),
    ("hadoop.zk.address", "127.0.0.1:1"),
];

type Settings<'a> = [(&'a str, &'a str)];

/// A secure configuration in which each of `changes` replaces the usual value.
fn secure_conf(changes: &Settings) -> TempDir {
    let filter = "org.apache.hadoop.security.AuthenticationFilterInitializer";
    let usual = SECURE.iter().copied().chain([("hadoop.http.filter.initializers", filter)]);
    let site = std::collections::BTreeMap::from_iter(usual.chain(changes.iter().copied()));
    conf(&Vec::from_iter(site), &TWO)
}

/// Each finding's severity and message, on a line.
fn findings(dir: &Path) -> String {
    let line = |found: &Value| format!("{}: {}\n", found["severity"], found["message"]);
    items(&report(dir, &[])["diagnostics"]).iter().map(line).collect::<String>().replace('"', "")
}

#[test]
#[ignore = "needs a KDC; run `cargo xtask test`"]
fn each_mistake_with_keytabs_and_zookeeper_is_found() {
    let home = TempDir::new().unwrap();
    let kdc = Kdc::start(home.path()).unwrap();
    let keytab = kdc.keytab_of("both", &["gone", "rm/localhost", "HTTP/localhost"]).unwrap();
    kdc.kadmin(&format!("ktremove -k {} gone", keytab.display())).unwrap();
    let with = |changes: &Settings| {
        let dir = secure_conf(changes);
        fs::copy(&keytab, dir.path().join("rm.keytab")).unwrap();
        dir
    };
    let closed = [("hadoop.zk.auth", "digest:rm:secret")];
    let with_pair = |more: &Settings<'static>| [&PAIR[..], more].concat();
    assert_eq!(findings(with(&[]).path()), "");
    assert_eq!(findings(with(&with_pair(&closed)).path()), "");
    let zookeeper_login = [
        ("hadoop.zk.kerberos.principal", "zk/h@TEST.LOCAL"),
        ("hadoop.zk.kerberos.keytab", "rm.keytab"),
    ];
    for (changes, finding) in [
        (
            vec![(KEYTAB, "absent")],
            "warning: the keytab ./absent (yarn.resourcemanager.keytab) cannot be read",
        ),
        (vec![(KEYTAB, "yarn-site.xml")], "error: the keytab ./yarn-site.xml"),
        (vec![(PRINCIPAL, "rm/_HOST@test.local")], "error: the keytab ./rm.keytab"),
        (vec![(RULES, "RULE:[1:$1]")], "error: yarn.resourcemanager.principal could not log in"),
        (vec![("hadoop.http.authentication.signature.secret.file", "absent")], "cookies' secret"),
        (vec![("security.ha.service.protocol.ACL", "ops")], "has capital letters"),
        (vec![("security.ha.service.protocol.acl", " ana,bo ")], "a space before its first name"),
        (vec![("security.ha.service.protocol.acl", "")], "no service ACL is set"),
        (
            vec![(PRINCIPAL, "nm/localhost@TEST.LOCAL")],
            "no key for nm/localhost@TEST.LOCAL; it has HTTP/localhost@TEST.LOCAL, rm/",
        ),
        (vec![(HOST, "RM.invalid")], "error: _HOST in rm/_HOST@TEST.LOCAL expands to another name"),
        (vec![(HOST, "RM.invalid")], "no key for HTTP/rm.invalid@TEST.LOCAL"),
        (with_pair(&[("yarn.resourcemanager.ha.id", "a")]), "no key for rm/first.invalid@"),
        (with_pair(&[]), "warning: hadoop.zk.acl leaves the state in ZooKeeper open to anyone"),
        (
            with_pair(&[closed[0], ("hadoop.zk.acl", "auth::rwcda,world:anyone:r")]),
            "open to anyone",
        ),
        (with_pair(&zookeeper_login), "no key for zk/h@TEST.LOCAL"),
    ] {
        let found = findings(with(&changes).path());
        assert!(found.contains(finding), "{changes:?}: {found}");
    }
    let dir = with(&[]);
    fs::set_permissions(dir.path().join("rm.keytab"), Permissions::from_mode(0o644)).unwrap();
    assert!(findings(dir.path()).contains("anyone may read the keytab"));
    let open = dir.path().join("rm.keytab").display().to_string();
    let shared = with(&[("hadoop.http.authentication.signature.secret.file", &open)]);
    assert!(findings(shared.path()).contains("anyone may read the cookies' secret"));
}

#[test]
fn rules_that_map_nobody_and_settings_that_are_not_honoured_are_found() {
    for (rule, why) in [
        ("RULE:[1:$1](.*@TEST.LOCAL)s/@.*//", "its pattern has @"),
        ("RULE:[2:$1@$0](rm)s/.*/yarn/", "its format has @"),
        ("RULE:[1:$1@$0](.*@TEST.LOCAL)", "a short name cannot have @"),
        (r"RULE:[1:$1@$0](.*@test\.local)s/@.*//", "its realm is in another case"),
        ("RULE:[1:$2]", "its format has a $"),
        ("RULE:[3:$1]", "a principal has one part or two"),
    ] {
        let found = findings(secure_conf(&[(RULES, rule)]).path());
        assert!(found.contains(&format!("maps nobody: {why}")), "{rule}: {found}");
    }
    let found = findings(secure_conf(&[(RULES, "RULE:[2:$1](rm)s/.*/yarn/")]).path());
    assert!(
        found.contains("no rule applies to the user \\nm/") && !found.contains("\\rm/"),
        "{found}"
    );

    let dir = secure_conf(&[("hadoop.security.dns.interface", "eth1")]);
    let script = "\u{feff}export YARN_OPTS=\"-Djava.security.krb5.conf=/opt/krb5.conf\"\r\n";
    fs::write(dir.path().join("yarn-env.sh"), script).unwrap();
    let found = findings(dir.path());
    assert!(
        found.contains("dns.interface is not honoured")
            && found.contains("-Djava.security.krb5.conf"),
        "{found}"
    );
    assert!(!found.contains("maps nobody"), "{found}");
}

#[test]
fn a_principal_gets_its_short_name_and_then_its_groups_and_queue() {
    let dir = secure_conf(&[("hadoop.user.group.static.mapping.overrides", "ana=ops")]);
    let output = check(dir.path(), &["--user", "Ana@TEST.LOCAL"]).1;
    let words = "Ana@TEST.LOCAL has the short name ana\nUser ana (groups: ops)";
    assert!(output.contains(words) && output.contains("root.a"), "{output}");
    let (code, output) = check(dir.path(), &["--user", "ana@OTHER"]);
    assert!(code == 1 && output.contains("no rule applies to the user \"ana@OTHER\""), "{output}");
}

#[test]
fn ldap_settings_with_which_no_look_up_could_succeed_stop_the_start() {
    let key = |name: &str| format!("{}.ldap.{name}", LDAP.0);
    let (url, user) = (key("url"), key("bind.user"));
    for (name, value, finding) in [
        ("url", "localhost:389", "cannot be"),
        ("search.filter.user", "(&(uid={0})", "is malformed"),
        ("search.filter.user", "(uid={1})", "stands for no value"),
        ("bind.password.file", "absent", "cannot log in to LDAP: cannot read"),
    ] {
        let usual = [
            LDAP,
            ("yarn.acl.enable", "true"),
            (HOST, "localhost"),
            (&url, "ldap://127.0.0.1:1"),
            (&user, "cn=a"),
        ];
        let dir = conf(&[&usual[..], &[(&key(name), value)]].concat(), &TWO);
        let found = findings(dir.path());
        assert!(found.contains(finding) && found.contains("would not start"), "{found}");
        let refusal = failure(heddle(dir.path()).args(["serve", "--conf", ".", "--data", "data"]));
        assert!(refusal.contains(finding), "{refusal}");
    }
}

#[test]
fn no_finding_shows_a_line_with_a_secret() {
    let dir = conf(&[&PAIR[..], &[("hadoop.zk.auth", "throwaway")]].concat(), &TWO);
    let output = check(dir.path(), &[]).1;
    assert!(
        output.contains("hadoop.zk.auth has an entry") && !output.contains("throwaway"),
        "{output}"
    );
    for password in ["Pa&throwaway;9", "Pa<throwaway>9"] {
        let property = format!("<property>\n<name>a.password</name>\n<value>{password}</value>");
        let text = format!("<configuration>\n{property}\n</property>\n</configuration>");
        fs::write(dir.path().join("core-site.xml"), text).unwrap();
        let output = check(dir.path(), &[]).1;
        assert!(output.contains("core-site.xml:4") && !output.contains("throwaway"), "{output}");
    }
}

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn a_certificate_that_has_expired_or_soon_will_is_found() {
    for (days, finding) in [(10, "expired 30 days ago"), (50, "expires in 9 days"), (90, "")] {
        let dir = conf(&[("yarn.http.policy", "HTTPS_ONLY")], &TWO);
        let key = "-keystore own.p12 -storepass throwaway -keyalg EC -dname CN=localhost";
        keytool(dir.path(), &format!("-genkeypair {key} -startdate -40d-1H -validity {days}"))
            .unwrap();
        let store = [
            ("ssl.server.keystore.location", "own.p12"),
            ("ssl.server.keystore.password", "throwaway"),
        ];
        write_site(&dir.path().join("ssl-server.xml"), &store).unwrap();
        let found = findings(dir.path());
        assert!(found.contains(finding) && found.is_empty() == finding.is_empty(), "{found}");
    }
}
