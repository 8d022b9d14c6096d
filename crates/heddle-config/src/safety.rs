//! Settings that stop the start, since to ignore them would leave open a cluster that its operator
//! believes closed.

use crate::diagnostic::quote;
use crate::reader::Reader;
use crate::{Config, Diagnostic, group_mapping, java, web_login};

/// Filters that keep nobody out. Those for authentication do what
/// `hadoop.http.authentication.type` says, which has its own check.
const HARMLESS_FILTERS: [&str; 6] = [
    web_login::STATIC_USER_FILTER,
    web_login::PLAIN_FILTER,
    web_login::PROXY_USER_FILTER,
    "org.apache.hadoop.security.HttpCrossOriginFilterInitializer",
    web_login::TOKEN_FILTER,
    "org.apache.hadoop.yarn.server.webproxy.amfilter.AmFilterInitializer",
];

/// Heddle lets only configurators and named administrators change queues, which is no wider.
const MUTATION_POLICIES: [&str; 2] = [
    "org.apache.hadoop.yarn.server.resourcemanager.scheduler.DefaultConfigurationMutationACLPolicy",
    "org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.conf.QueueAdminConfigurationMutationACLPolicy",
];

pub(crate) fn check_server(reader: &Reader, config: &Config) {
    let only = |key: &str, open: &str, lacks: &str| {
        let Some(text) = reader.trimmed(key) else { return };
        if java::list(&text.value).iter().any(|item| !item.eq_ignore_ascii_case(open)) {
            let problem = format!("is {}, but Heddle has no {lacks} yet", quote(&text.value));
            reader.refuse(&text.origin, problem, run_open_help(open));
        }
    };
    only("yarn.resourcemanager.application-https.policy", "NONE", "TLS certificates for AMs");
    web_filters(reader);
    identity_plug_ins(reader, config);
}

fn run_open_help(value: &str) -> String {
    format!("keep Hadoop's ResourceManager or, to run without this protection, set it to {value}")
}

fn web_filters(reader: &Reader) {
    const HEADERS: &str = "hadoop.http.header.";
    const CSRF: &str = "yarn.resourcemanager.webapp.rest-csrf";
    let help = "keep Hadoop's ResourceManager or, to serve the web without it, remove it";
    for name in reader.properties.below(HEADERS) {
        let origin = reader.origin(&format!("{HEADERS}{name}"));
        reader.refuse(&origin, "is a header that Heddle would not send", help);
    }
    // Heddle always refuses the changes that another site's page sends, but not its reads.
    if reader.flag(&format!("{CSRF}.enabled"), false)
        && let Some(methods) = reader.text(&format!("{CSRF}.methods-to-ignore"))
        && !java::list(&methods.value).contains(&"GET")
    {
        reader.refuse(
            &methods.origin,
            "lacks GET, which Heddle cannot guard in this way",
            "add GET",
        );
    }
    let Some(filters) = reader.text("hadoop.http.filter.initializers") else { return };
    for class in java::list(&filters.value) {
        if !HARMLESS_FILTERS.contains(&class) {
            let problem = format!("has {}, a web filter that Heddle cannot run", quote(class));
            reader.refuse(&filters.origin, problem, help);
        }
    }
}

/// Classes that decide who is in which group, and who may do what.
fn identity_plug_ins(reader: &Reader, config: &Config) {
    let check = |key: &str, known: &[&str], matters: bool, help: &str| {
        let Some(class) = reader.trimmed(key).filter(|class| !known.contains(&&*class.value))
        else {
            return;
        };
        let problem = format!("names {}, which Heddle does not have", quote(&class.value));
        if matters {
            let problem = format!("{problem}, so what it decides would be decided otherwise");
            reader.refuse(&class.origin, problem, help);
        } else {
            let warning = Diagnostic::warning(format!("{key} {problem}")).at(class.origin.place);
            reader.report(warning.help(help).unsupported());
        }
    };
    for class in group_mapping::classes(reader) {
        check(
            &class.origin.key.text(),
            &group_mapping::CLASSES,
            config.uses_groups(),
            "use LdapGroupsMapping, have the operating system serve the groups (with SSSD, say), or \
             list them in hadoop.user.group.static.mapping.overrides",
        );
    }
    check(
        "yarn.authorization-provider",
        &["org.apache.hadoop.yarn.security.ConfiguredYarnAuthorizer"],
        true,
        "write its policies as queue ACLs and yarn.admin.acl, then remove this key",
    );
    check(
        "hadoop.security.impersonation.provider.class",
        &["org.apache.hadoop.security.authorize.DefaultImpersonationProvider"],
        true,
        "write its rules as hadoop.proxyuser keys, then remove this key",
    );
    check(
        "yarn.scheduler.configuration.mutation.acl-policy.class",
        &MUTATION_POLICIES,
        config.console.trusts_scripts,
        "list who may change queues in heddle.console.configurator.acl, then remove this key",
    );
    let help = "keep Hadoop's ResourceManager or, to run without it, remove this key";
    check(
        "hadoop.security.saslproperties.resolver.class",
        &["org.apache.hadoop.security.SaslPropertiesResolver"],
        true,
        help,
    );
    check(
        "yarn.webapp.custom.webservice.class",
        &["org.apache.hadoop.yarn.server.resourcemanager.webapp.RMWebServices"],
        true,
        help,
    );
}
