//! Groups from a real LDAP server: beside Hadoop's own mappings, and while it is down.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::net::TcpListener;
use std::path::Path;

use heddle_interop::*;
use heddle_wire::proto::{GetGroupsForUserRequestProto, RefreshUserToGroupsMappingsRequestProto};
use heddle_wire::{CallError, Client, Login, class};
use serde_json::Value;
use tokio::runtime::Runtime;

use crate::real::*;

const MAPPING: &str = "hadoop.security.group.mapping";
const PASSWORD: &str = "throwaway-bind";
/// The last four would match someone else's entry if they were not escaped.
const USERS: [&str; 11] =
    ["ana", "bo", "ANA", "o(d*d", "loner", "root", "absent", "*", "a*", "x)(uid=ana", r"\61na"];

fn directory() -> String {
    let group = |name: &str| format!("cn={},ou=groups,dc=test", name.replace(',', r"\,"));
    let mut ldif = format!(
        "dn: dc=test\nobjectClass: domain\ndc: test\n\n\
         dn: cn=reader,dc=test\nobjectClass: person\ncn: reader\nsn: reader\nuserPassword: {PASSWORD}\n\n"
    );
    for unit in ["people", "groups"] {
        ldif += &format!("dn: ou={unit},dc=test\nobjectClass: organizationalUnit\nou: {unit}\n\n");
    }
    let users: [(_, _, &[&str]); 5] = [
        ("ana", 501, &["Sales, EU", "etl"]),
        ("bo", 502, &[]),
        ("o(d*d", 501, &["etl"]),
        ("loner", 599, &[]),
        ("root", 502, &["etl"]),
    ];
    for (number, (name, gid, member_of)) in users.into_iter().enumerate() {
        ldif += &format!(
            "dn: uid={name},ou=people,dc=test\nobjectClass: account\nobjectClass: posixAccount\n\
             uid: {name}\ncn: {name}\nuidNumber: 100{number}\ngidNumber: {gid}\nhomeDirectory: /\n"
        );
        ldif.extend(member_of.iter().map(|name| format!("memberOf: {}\n", group(name))));
        ldif += "\n";
    }
    // The last three contain each other in a ring.
    let groups: [(_, &[&str], &[&str]); 5] = [
        ("Sales, EU", &["ana"], &[]),
        ("Ops", &["bo", "o(d*d"], &[]),
        ("etl", &["ana", "root"], &["all"]),
        ("data", &[], &["etl"]),
        ("all", &[], &["data", "Ops"]),
    ];
    for (name, users, groups) in groups {
        ldif += &format!("dn: {}\nobjectClass: groupOfNames\ncn: {name}\n", group(name));
        ldif.extend(users.iter().map(|user| format!("member: uid={user},ou=people,dc=test\n")));
        ldif.extend(groups.iter().map(|name| format!("member: {}\n", group(name))));
        ldif += "\n";
    }
    for (name, gid, member) in [("staff", 501, "1001"), ("guests", 502, "ana")] {
        let dn = group(name);
        ldif += &format!(
            "dn: {dn}\nobjectClass: posixGroup\ncn: {name}\ngidNumber: {gid}\nmemberUid: {member}\n\n"
        );
    }
    ldif
}

/// Writes `core-site.xml`. `lines` has a `KEY=VALUE` on each line, in which a key that starts with a
/// dot continues the mapping's, and `CLASS.` stands for Hadoop's package.
fn write_mapping(conf: &Path, slapd: &Slapd, lines: &str) {
    let usual = format!(
        "{MAPPING}=CLASS.LdapGroupsMapping\n.ldap.url={}\n.ldap.base=dc=test\n\
         .ldap.bind.user=cn=reader,dc=test\n.ldap.bind.password={PASSWORD}\n\
         .ldap.search.filter.user=(&(objectClass=account)(uid={{0}}))\n\
         .ldap.search.filter.group=(objectClass=groupOfNames)\n{lines}",
        slapd.url()
    );
    let mut properties = BTreeMap::new();
    for (key, value) in usual.lines().filter_map(|line| line.trim().split_once('=')) {
        let key = if key.starts_with('.') { format!("{MAPPING}{key}") } else { key.to_owned() };
        properties.insert(key, value.replace("CLASS.", "org.apache.hadoop.security."));
    }
    fs::create_dir_all(conf).unwrap();
    write_site(&conf.join("core-site.xml"), &Vec::from_iter(properties)).unwrap();
}

struct Admin(Runtime, Client);

impl Admin {
    fn of(site: &Site) -> Admin {
        Admin(Runtime::new().unwrap(), Client::new(site.ports.admin.address(), Login::user("yarn")))
    }

    fn refresh(&mut self) {
        self.0.block_on(self.1.call(&RefreshUserToGroupsMappingsRequestProto {})).unwrap();
    }

    /// Gives the groups with `|` between them, or the message of a refusal that may be retried.
    fn groups(&mut self, user: &str) -> Result<String, String> {
        match self.0.block_on(self.1.call(&GetGroupsForUserRequestProto { user: user.into() })) {
            Ok(reply) => Ok(reply.groups.join("|")),
            Err(CallError::Remote(error)) if error.class == class::RETRIABLE => Err(error.message),
            Err(error) => panic!("{user}: {error}"),
        }
    }
}

fn sorted(groups: &str) -> BTreeSet<&str> {
    groups.split('|').collect()
}

fn trust(site: &Site, slapd: &Slapd) -> String {
    let import = format!("-importcert -noprompt -file {}", slapd.certificate().display());
    keytool(site.dir.path(), &format!("{import} -keystore trust.p12 -storepass {PASSWORD}"))
        .unwrap();
    fs::write(site.path("password"), format!("{PASSWORD}\r\n")).unwrap();
    format!(
        ".ldap.ssl=true\n.ldap.ssl.truststore={}\n.ldap.ssl.truststore.password.file={}",
        site.path("trust.p12").display(),
        site.path("password").display()
    )
}

#[test]
#[ignore = "needs Java and slapd; run `cargo xtask test`"]
fn every_mapping_gives_the_groups_that_hadoops_does() {
    let site = Site::new(&[]);
    let (slapd, closed) =
        (Slapd::start(&site.path("slapd"), &directory()).unwrap(), Port::reserve().unwrap());
    let (trust, provider) =
        (trust(&site, &slapd), format!("localjceks://file{}", site.path("p.jceks").display()));
    let posix = ".ldap.search.filter.user=(&(objectClass=posixAccount)(uid={0}))
        .ldap.search.filter.group=(objectClass=posixGroup)\n.ldap.search.attr.member=memberUid";
    let composite = format!(
        "{MAPPING}=CLASS.CompositeGroupsMapping\n.providers=os,ad
        .provider.os=CLASS.ShellBasedUnixGroupsMapping\n.provider.ad=CLASS.LdapGroupsMapping
        .provider.ad.ldap.search.group.hierarchy.levels=1"
    );
    let secure_url = slapd.secure_url();
    // Each has the groups that ana must have, so that the two cannot agree on nothing.
    let cases = [
        ("Sales, EU|etl", String::new()),
        ("Sales, EU|etl", ".ldap.search.attr.memberof=MEMBEROF".to_owned()),
        ("Sales, EU|etl|data", ".ldap.search.group.hierarchy.levels=1".to_owned()),
        ("Sales, EU|etl|data|all", ".ldap.search.group.hierarchy.levels=9\n.ldap.search.attr.memberof=memberOf".to_owned()),
        ("staff", posix.to_owned()),
        ("staff|guests", format!("{posix}\n.ldap.posix.attr.uid.name=uid")),
        ("Sales, EU|etl|guests", ".ldap.group.search.filter.pattern=uid,userDN
            .ldap.search.filter.group=(|(memberUid={0})(member={1}))".to_owned()),
        ("sales, eu|etl", format!("{MAPPING}=CLASS.RuleBasedLdapGroupsMapping\n.ldap.conversion.rule=to_lower")),
        ("Sales, EU|etl", format!(".ldap.url={}/dc=test\n.ldap.userbase=ou=people\n.ldap.groupbase=ou=groups
            .ldap.search.filter.user=(& (objectClass=account) (uid={{0}}))", slapd.url())),
        ("Sales, EU|etl", format!(".ldap.url=ldap://{},{}\n.ldap.num.attempts.before.failover=1", closed.address(), slapd.url())),
        ("Sales, EU|etl", format!("{trust}\n.ldap.url={}", secure_url.replace("ldaps", "ldap"))),
        ("Sales, EU|etl", format!(".ldap.bind.users=old,new\n.ldap.bind.users.old.bind.user=cn=reader,dc=test
            .ldap.bind.users.old.bind.password=stale\n.ldap.bind.users.new.bind.user=cn=reader,dc=test
            .ldap.bind.users.new.bind.password.file={}", site.path("password").display())),
        ("Sales, EU|etl", format!("hadoop.security.credential.provider.path={provider}
            .ldap.bind.password.alias=bind\n.ldap.bind.password=stale")),
        ("Sales, EU|etl|data", composite.clone()),
        ("Sales, EU|etl|data", format!("{composite}\n.providers.combined=false")),
    ];
    let mut stock = site.tools.hadoop_java(None, LogLevel::Warn).unwrap();
    stock.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/java/PrintGroups.java"));
    stock.args([&provider, "bind", PASSWORD, &USERS.join("\n")]);
    for (number, (_, lines)) in cases.iter().enumerate() {
        let conf = site.path(&format!("case{number}"));
        write_mapping(&conf, &slapd, lines);
        stock.arg(conf);
    }
    let printed = output_of(&mut stock).unwrap();
    let mut of_stock = printed.lines().filter_map(|line| line.strip_prefix("groups: "));

    let (_server, mut admin) = (site.serve(), Admin::of(&site));
    for (of_ana, lines) in &cases {
        write_mapping(&site.conf, &slapd, lines);
        admin.refresh();
        assert_eq!(sorted(&admin.groups("ana").unwrap()), sorted(of_ana), "{lines}");
        for user in USERS {
            let (own, stock) = (admin.groups(user).unwrap(), of_stock.next().unwrap());
            // Hadoop's composite mapping gives them in the order of their hashes.
            if lines.contains("Composite") {
                assert_eq!(sorted(&own), sorted(stock), "{user} with {lines}");
            } else {
                assert_eq!(own, stock, "{user} with {lines}");
            }
        }
    }
    assert!(!site.log("heddle.log").contains(PASSWORD));
}

#[test]
#[ignore = "needs Java and slapd; run `cargo xtask test`"]
fn a_directory_that_fails_is_named_and_gives_nobody_groups() {
    let site = Site::new(&[("hadoop.user.group.static.mapping.overrides", "cy=ops")]);
    let mut slapd = Slapd::start(&site.path("slapd"), &directory()).unwrap();
    write_mapping(&site.conf, &slapd, "");
    let check = |flags: &[&str]| {
        let mut check = site.tools.heddle().unwrap();
        let report = output_of(
            check.arg("check").arg(&site.conf).args(["--json", "--user", "ana"]).args(flags),
        );
        serde_json::from_str::<Value>(&report.unwrap()).unwrap()["user"]["groups"].to_string()
    };
    assert_eq!(check(&[]), "[]");
    assert!(!fs::read_to_string(slapd.log()).unwrap().contains("BIND"));
    assert_eq!(check(&["--ask-ldap"]), r#"["Sales, EU","etl"]"#);

    let (_server, mut admin) = (site.serve(), Admin::of(&site));
    assert_eq!(admin.groups("bo").unwrap(), "Ops");
    slapd.stop();
    admin.refresh();
    let refusal = admin.groups("ana").unwrap_err();
    assert!(refusal.contains(&format!("{} cannot be reached", slapd.url())), "{refusal}");
    assert_eq!([admin.groups("bo").unwrap(), admin.groups("cy").unwrap()], ["Ops", "ops"]);
    slapd.resume().unwrap();
    assert_eq!(eventually("the directory", || admin.groups("ana").ok()), "Sales, EU|etl");

    let (silent, trust) = (TcpListener::bind("127.0.0.1:0").unwrap(), trust(&site, &slapd));
    let (secure_url, silent) = (slapd.secure_url(), silent.local_addr().unwrap());
    let composite = format!(
        "{MAPPING}=CLASS.CompositeGroupsMapping\n.providers=ad,os\n.providers.combined=false
        .provider.os=CLASS.ShellBasedUnixGroupsMapping\n.provider.ad=CLASS.LdapGroupsMapping"
    );
    for (lines, cause) in [
        (".ldap.bind.password=stale".to_owned(), "refuses the password of cn=reader"),
        (format!("{composite}\n.ldap.bind.password=stale"), "refuses the password"),
        (".ldap.groupbase=ou=none,dc=test".to_owned(), "has no entry \"ou=none,dc=test\""),
        (format!(".ldap.url=ldap://{silent}\n.ldap.connection.timeout.ms=200"), "did not answer"),
        (format!(".ldap.url={secure_url}"), "invalid peer certificate"),
        (
            format!("{trust}\n.ldap.url={}", secure_url.replace("localhost", "127.0.0.1")),
            "not valid for name",
        ),
        (
            format!("{MAPPING}.ldap.bind.password=\n.ldap.bind.password.file=absent"),
            "absent (hadoop.",
        ),
    ] {
        write_mapping(&site.conf, &slapd, &lines);
        admin.refresh();
        // The answers of the mapping before must not stand in, and neither must the system's.
        for user in ["ana", "root"] {
            let refusal = admin.groups(user).unwrap_err();
            assert!(refusal.contains(cause) && !refusal.contains("stale"), "{lines}: {refusal}");
        }
    }
}
