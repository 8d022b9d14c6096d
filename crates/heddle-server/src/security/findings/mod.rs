//! What is wrong with the keytabs, keystores and passwords that a configuration names.
//!
//! Files are read, and this machine's own name may be looked up. No other machine is connected to.
//! A file that cannot be read counts as unsupported, since `check` may run away from the cluster.

mod certificates;
mod directories;
mod keytabs;

use heddle_config::{Addresses, Config, Diagnostic, PrincipalName};
use heddle_model::Setting;

/// The findings that nothing else in a start would make before it is too late. It blocks.
pub async fn findings_at_start(config: &Config) -> Vec<Diagnostic> {
    let mut found = directories::check(config);
    if let Some(security) = config.failover.as_ref().map(|failover| &failover.zookeeper.security) {
        found.extend(keytabs::check_zookeeper(security).await);
        found.extend(certificates::check_zookeeper(security));
    }
    found.extend(keytabs::check_modes(config));
    found
}

/// All findings. `managers` has the addresses of each manager that this one may be. It blocks.
pub async fn findings(config: &Config, managers: &[&Addresses]) -> Vec<Diagnostic> {
    let mut found = findings_at_start(config).await;
    if let Some(kerberos) = &config.security.kerberos {
        let addresses = managers.iter().map(|addresses| addresses.client.value.clone());
        found.extend(keytabs::check(&kerberos.principal, &kerberos.keytab, addresses).await);
        let host = managers.first().map_or("", |addresses| &addresses.client.value.host);
        // Where the keytab is, this is the manager's machine, whose start the rules would stop.
        let is_here = kerberos.keytab.value.exists();
        let own = if is_here { Diagnostic::error } else { Diagnostic::warning };
        found.extend(check_short_name(config, &kerberos.principal, host, own));
        let nodes = kerberos.node_principal.as_ref();
        found.extend(
            nodes.and_then(|nodes| check_short_name(config, nodes, host, Diagnostic::warning)),
        );
    }
    if let Some(spnego) = config.web.login.as_ref().and_then(|login| login.spnego.as_ref()) {
        // The principal `*` stands for whichever the keytab has.
        let managers = managers.iter().filter(|_| spnego.principal.value.as_str() != "*");
        let addresses = managers.map(|addresses| addresses.web_listener());
        found.extend(keytabs::check(&spnego.principal, &spnego.keytab, addresses).await);
        found.extend(spnego.cookie.secret_file.as_ref().and_then(keytabs::check_cookie_secret));
    }
    found.extend(certificates::check_web(config));
    found
}

/// `DEFAULT` goes by this machine's realm and a rule may go by the host, so it may be only a warning.
fn check_short_name(
    config: &Config,
    principal: &Setting<PrincipalName>,
    host: &str,
    severity: fn(String) -> Diagnostic,
) -> Option<Diagnostic> {
    let name = Some(principal.value.for_host(host)).filter(|name| name.contains('@'))?;
    let why = config.auth_to_local.short_name(&name.into()).err()?;
    let finding = severity(format!("{} could not log in: {why}", principal.origin.key));
    let help = "the rule DEFAULT is only for the default_realm in this machine's krb5.conf";
    Some(finding.at(principal.origin.place.clone()).help(help))
}

fn unusable(message: impl std::fmt::Display) -> Diagnostic {
    let help = "run this on the manager's machine, as the manager's user";
    Diagnostic::error(message.to_string()).help(help).unsupported()
}
