//! Settings that stop the start, since to ignore them would leave open a cluster that its operator
//! believes closed.

use heddle_model::Acl;
use heddle_model::settings::{
    FairRule, FairRuleKind, ManagerSettings, PlacementRule, RuleAction, RuleMatch,
    SchedulerSettings,
};

use crate::diagnostic::quote;
use crate::reader::Reader;
use crate::{Diagnostic, java};

/// Filters that keep nobody out. Those for authentication do what
/// `hadoop.http.authentication.type` says, which has its own check.
const HARMLESS_FILTERS: [&str; 5] = [
    "org.apache.hadoop.http.lib.StaticUserWebFilter",
    "org.apache.hadoop.security.AuthenticationFilterInitializer",
    "org.apache.hadoop.security.HttpCrossOriginFilterInitializer",
    "org.apache.hadoop.yarn.server.security.http.RMAuthenticationFilterInitializer",
    "org.apache.hadoop.yarn.server.webproxy.amfilter.AmFilterInitializer",
];

const SYSTEM_GROUP_MAPPINGS: [&str; 3] = [
    "org.apache.hadoop.security.JniBasedUnixGroupsMappingWithFallback",
    "org.apache.hadoop.security.JniBasedUnixGroupsMapping",
    "org.apache.hadoop.security.ShellBasedUnixGroupsMapping",
];

pub(crate) fn check_server(reader: &Reader, manager: &ManagerSettings) {
    let only = |key: &str, open: &str, lacks: &str| {
        let Some(text) = reader.trimmed(key) else { return };
        if java::list(&text.value).iter().any(|item| !item.eq_ignore_ascii_case(open)) {
            let problem = format!("is {}, but Heddle has no {lacks} yet", quote(&text.value));
            reader.refuse(&text.origin, problem, run_open_help(open));
        }
    };
    only("hadoop.security.authentication", "simple", "Kerberos or other authentication");
    only("hadoop.rpc.protection", "authentication", "signing or encryption of calls");
    only("hadoop.http.authentication.type", "simple", "web authentication");
    only("yarn.http.policy", "HTTP_ONLY", "TLS");
    only("yarn.resourcemanager.application-https.policy", "NONE", "TLS");
    for (key, lacks) in
        [("hadoop.ssl.enabled", "TLS"), ("hadoop.security.authorization", "service authorization")]
    {
        if reader.security_flag(key) {
            let problem = format!("is on, but Heddle has no {lacks} yet");
            reader.refuse(&reader.origin(key), problem, run_open_help("false"));
        }
    }
    web_filters(reader);
    identity_plug_ins(reader, manager);
}

pub(crate) fn check_client(reader: &Reader) {
    let help = "use Hadoop's own yarn command for this cluster";
    if let Some(method) = reader.trimmed("hadoop.security.authentication")
        && !method.value.eq_ignore_ascii_case("simple")
    {
        let problem =
            format!("is {}, and Heddle cannot talk to such a cluster yet", quote(&method.value));
        reader.refuse(&method.origin, problem, help);
    }
}

fn run_open_help(value: &str) -> String {
    format!("keep Hadoop's ResourceManager or, to run without this protection, set it to {value}")
}

fn web_filters(reader: &Reader) {
    let Some(filters) = reader.text("hadoop.http.filter.initializers") else { return };
    for class in java::list(&filters.value) {
        if !HARMLESS_FILTERS.contains(&class) {
            let problem = format!("has {}, a web filter that Heddle cannot run", quote(class));
            let help = "keep Hadoop's ResourceManager or, to serve the web without it, remove it";
            reader.refuse(&filters.origin, problem, help);
        }
    }
}

/// Classes that decide who is in which group, and who may do what.
fn identity_plug_ins(reader: &Reader, manager: &ManagerSettings) {
    // Hadoop checks who may run admin commands even while ACLs are off.
    let groups_matter = manager.scheduler.acls_enabled
        || names_groups(&manager.admins.value)
        || fair_uses_groups(&manager.scheduler)
        || manager.scheduler.placement.rules.iter().any(uses_groups);
    let check = |key: &str, known: &[&str], matters: bool, help: &str| {
        let Some(class) = reader.trimmed(key).filter(|class| !known.contains(&&*class.value))
        else {
            return;
        };
        let problem = format!("names {}, which Heddle does not have", quote(&class.value));
        if matters {
            let problem = format!("{problem}, so ACLs and mappings would change their meaning");
            reader.refuse(&class.origin, problem, help);
        } else {
            let warning = Diagnostic::warning(format!("{key} {problem}")).at(class.origin.place);
            reader.report(warning.help(help).unsupported());
        }
    };
    check(
        "hadoop.security.group.mapping",
        &SYSTEM_GROUP_MAPPINGS,
        groups_matter,
        "have the operating system serve the groups (with SSSD, say) or list them in \
         hadoop.user.group.static.mapping.overrides, then remove this key",
    );
    check(
        "yarn.authorization-provider",
        &["org.apache.hadoop.yarn.security.ConfiguredYarnAuthorizer"],
        true,
        "write its policies as queue ACLs and yarn.admin.acl, then remove this key",
    );
}

fn uses_groups(rule: &PlacementRule) -> bool {
    let names_group =
        |text: &str| text.contains("%primary_group") || text.contains("%secondary_group");
    matches!(rule.matches, RuleMatch::Group(_))
        || match &rule.action {
            RuleAction::Place { target, .. } | RuleAction::SetDefault(target) => {
                names_group(target)
            }
            RuleAction::Reject => false,
        }
}

fn names_groups(acl: &Acl) -> bool {
    matches!(acl, Acl::Only { groups, .. } if !groups.is_empty())
}

/// The Fair Scheduler checks submissions even while ACLs are off.
fn fair_uses_groups(settings: &SchedulerSettings) -> bool {
    let Some(fair) = &settings.fair else { return false };
    let is_by_group = |rule: &FairRule| {
        matches!(rule.kind, FairRuleKind::PrimaryGroup | FairRuleKind::SecondaryGroup)
    };
    let mut acls = settings.root.flatten().into_iter().flat_map(|queue| queue.acls());
    acls.any(|acl| names_groups(&acl.value))
        || fair
            .rules
            .iter()
            .any(|rule| is_by_group(rule) || rule.parent.as_deref().is_some_and(is_by_group))
}
