//! Settings of a secure cluster that Heddle does not honour, and whose loss lets nobody in.

use std::path::Path;

use crate::reader::Reader;
use crate::{Config, Diagnostic, JavaOptions};

/// The key, the value that asks for nothing, and what happens instead.
#[rustfmt::skip]
const KEYS: &[(&str, &str, &str)] = &[
    ("hadoop.security.dns.interface", "", "_HOST is found by the system's own resolver"),
    ("hadoop.security.dns.nameserver", "", "_HOST is found by the system's own resolver"),
    ("hadoop.security.resolver.impl", "org.apache.hadoop.net.DNSDomainNameResolver", "hosts are named by the system's own resolver"),
    ("hadoop.security.kerberos.ticket.cache.path", "", "the heddle command takes its ticket from KRB5CCNAME"),
    ("hadoop.ssl.hostname.verifier", "DEFAULT", "a server's certificate must always name its host"),
    ("hadoop.ssl.keystores.factory.class", "org.apache.hadoop.security.ssl.FileBasedKeyStoresFactory", "keys are read from the files that ssl-server.xml and ssl-client.xml name"),
];

/// A system property of Java's, and what to do for Heddle.
#[rustfmt::skip]
const JAVA_OPTIONS: [(&str, &str); 3] = [
    ("java.security.krb5.realm", "set default_realm in krb5.conf"),
    ("java.security.krb5.kdc", "name the KDC in krb5.conf"),
    ("javax.net.ssl.trustStore", "name the store in ssl-client.xml and in LDAP's settings, or add its certificates to the system's"),
];

pub(crate) fn check(reader: &Reader, config: &Config) {
    let mut directories = config.groups.mapping.directories();
    if !(config.security.is_kerberos()
        || config.web.tls.is_some()
        || directories.any(|ldap| ldap.uses_tls()))
    {
        return;
    }
    for (key, usual, instead) in KEYS {
        if let Some(set) = reader.trimmed(key).filter(|set| !set.value.eq_ignore_ascii_case(usual))
        {
            let warning = Diagnostic::warning(format!("{key} is not honoured: {instead}"));
            reader.report(warning.at(set.origin.place).unsupported());
        }
    }
    let options = JavaOptions::read(reader);
    let given = |name: &str| options.property(name).filter(|value| !value.is_empty());
    let warn = |name: &str, help: &str| {
        let message = format!("-D{name}, in the manager's Java options, is not honoured");
        reader.report(Diagnostic::warning(message).help(help).unsupported());
    };
    for (name, help) in JAVA_OPTIONS.iter().filter(|(name, _)| given(name).is_some()) {
        warn(name, help);
    }
    let own = reader.env.variables.get("KRB5_CONFIG").map_or("/etc/krb5.conf", String::as_str);
    let name = "java.security.krb5.conf";
    if let Some(path) = given(name).filter(|path| Path::new(path) != Path::new(own)) {
        warn(name, &format!("start Heddle with KRB5_CONFIG={path}"));
    }
}
