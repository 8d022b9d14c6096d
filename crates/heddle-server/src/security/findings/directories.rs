//! LDAP settings with which no look-up could succeed.

use heddle_config::{Config, Diagnostic, LdapSettings, Severity};

use super::{certificates, unusable};
use crate::groups::ldap::{Credentials, check_filters};

pub(super) fn check(config: &Config) -> Vec<Diagnostic> {
    let mut found: Vec<_> = config.groups.mapping.directories().flat_map(check_one).collect();
    if !config.uses_groups() {
        found.iter_mut().for_each(|finding| finding.severity = Severity::Warning);
    }
    found
}

fn check_one(settings: &LdapSettings) -> Vec<Diagnostic> {
    let (key, mut found) = (&settings.key, Vec::new());
    if let Err(why) = check_filters(settings) {
        let error = Diagnostic::error(format!("{key} cannot search LDAP, as {why}"));
        found.push(error.help("correct ldap.search.filter.user or .group").unsupported());
    }
    match Credentials::read(settings) {
        Err(why) => found.push(unusable(format!("{key} cannot log in to LDAP: {why}"))),
        Ok(credentials) => {
            if credentials.is_anonymous()
                && let Some(user) = settings.bind_users.first()
            {
                let message = format!(
                    "{key} has no password for {}, so it searches LDAP as nobody",
                    user.name
                );
                found.push(Diagnostic::warning(message).help("set ldap.bind.password.file"));
            }
            found.extend(credentials.stores().into_iter().flat_map(certificates::check_client));
        }
    }
    found
}
