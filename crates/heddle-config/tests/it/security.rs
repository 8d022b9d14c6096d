use heddle_config::PrincipalName;
use heddle_model::{Caller, Protection};

use crate::*;

fn site(properties: &[(&str, &str)]) -> String {
    let property = |(key, value): &(&str, &str)| {
        format!("<property><name>{key}</name><value>{value}</value></property>\n")
    };
    format!(
        "<configuration>\n{}</configuration>\n",
        String::from_iter(properties.iter().map(property))
    )
}

/// The default realm is in a file that `krb5.conf` includes.
fn secure(policy: &str) -> Config {
    let core = site(&[
        ("hadoop.security.authentication", " Kerberos "),
        ("hadoop.security.authorization", "true"),
        ("hadoop.rpc.protection", "PRIVACY, integrity"),
        ("yarn.resourcemanager.principal", "rm/_HOST@HOME"),
        ("yarn.nodemanager.principal", "nm/_HOST@HOME"),
        ("yarn.admin.acl", "ops"),
        ("yarn.scheduler.capacity.root.queues", "default"),
        ("yarn.scheduler.capacity.root.default.capacity", "100"),
    ]);
    let dir = dir_with(&[
        ("core-site.xml", &core),
        ("hadoop-policy.xml", policy),
        ("realm.conf.old", "[libdefaults]\ndefault_realm = OLD\n"),
        ("site.conf", "[appdefaults]\ndefault_realm = APP\n[libdefaults]\ndefault_realm = HOME\n"),
    ]);
    let (top, mut env) = (dir.path().join("krb5.cfg"), env());
    std::fs::write(&top, format!("includedir {}\n", dir.path().display())).unwrap();
    env.variables.insert("KRB5_CONFIG".into(), top.display().to_string());
    heddle_config::load(dir.path(), &env).into_result().unwrap().0
}

#[test]
fn with_kerberos_only_the_default_realm_has_short_names_and_the_principal_administers() {
    let config = secure(&site(&[]));
    assert_eq!(config.security.protection, [Protection::Privacy, Protection::Integrity]);
    assert_eq!(config.auth_to_local.short_name(&"ana@HOME".into()), Ok("ana".into()));
    assert!(config.auth_to_local.short_name(&"ana@AWAY".into()).is_err());
    let is_admin = |user| config.manager.admins.value.allows(&Caller::without_groups(user));
    assert_eq!(["ops", "rm", "yarn"].map(is_admin), [true, true, false]);
}

#[test]
fn a_service_has_its_own_acl_or_else_the_default_however_the_file_was_saved() {
    let clean = site(&[
        ("security.service.authorization.default.acl", "ops"),
        ("security.applicationclient.protocol.acl", "ana staff"),
    ]);
    for policy in [format!("\u{feff}{}\r\n", clean.replace('\n', "\r\n\r\n")), clean] {
        let acls = secure(&policy).security.service_acls.unwrap();
        assert_eq!(acls.clients.allowed.value.to_string(), "ana staff");
        assert_eq!(acls.nodes.allowed.value.to_string(), "ops ");
        assert_eq!(
            (acls.nodes.hosts.value, acls.nodes.blocked_hosts.value),
            (vec!["*".into()], vec![])
        );
    }
}

#[test]
fn the_host_pattern_counts_only_as_the_host_of_a_principal_with_a_realm() {
    let expand = |text| PrincipalName::new(text).for_host("RM1.Corp");
    assert_eq!(expand("rm/_HOST@HOME"), "rm/rm1.corp@HOME");
    for kept in ["rm/_HOST", "_HOST@HOME", "rm/_HOST.corp@HOME"] {
        assert_eq!(expand(kept), kept);
    }
}

#[test]
fn kerberos_needs_a_principal() {
    let error = load_lines(&["hadoop.security.authentication=kerberos"]).into_result().unwrap_err();
    assert!(error.to_string().contains("principal is not set"), "{error}");
}
