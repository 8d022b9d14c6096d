//! Who may edit queues, and whose word is taken for who a visitor is.

use heddle_model::{Acl, Caller, Setting};

use crate::diagnostic::quote;
use crate::reader::Reader;
use crate::{java, lint};

const CONFIGURATORS: &str = "heddle.console.configurator.acl";
const PROXY_HOSTS: &str = "heddle.console.trusted-proxy.hosts";
const PROXY_HEADER: &str = "heddle.console.trusted-proxy.header";

#[derive(Clone, Debug, PartialEq)]
pub struct ConsoleSettings {
    pub configurators: Setting<Acl>,
    /// Names, addresses and ranges.
    pub proxy_hosts: Vec<String>,
    /// The header in which a trusted proxy names the visitor.
    pub proxy_header: String,
    /// Whether `scheduler-conf` takes `user.name` on trust, as Hadoop does with a mutable store.
    pub trusts_scripts: bool,
    /// Whether the pages offer to kill and move applications.
    pub has_actions: bool,
}

impl ConsoleSettings {
    /// Hadoop makes everyone an administrator unless told otherwise, so that grants no edits.
    pub fn lets_edit(&self, caller: &Caller, admins: &Acl) -> bool {
        self.configurators.value.allows(caller) || *admins != Acl::Everyone && admins.allows(caller)
    }
}

pub(crate) fn read(reader: &Reader) -> ConsoleSettings {
    let configurators = reader.text(CONFIGURATORS).map(|text| lint::acl_text::parse(reader, text));
    let store = reader.trimmed("yarn.scheduler.configuration.store.class");
    ConsoleSettings {
        configurators: configurators.unwrap_or(Setting::unset(CONFIGURATORS, Acl::nobody())),
        proxy_hosts: proxy_hosts(reader),
        proxy_header: proxy_header(reader),
        trusts_scripts: store.is_some_and(|store| !store.value.eq_ignore_ascii_case("file")),
        has_actions: reader.flag("yarn.resourcemanager.webapp.ui-actions.enabled", true),
    }
}

fn proxy_hosts(reader: &Reader) -> Vec<String> {
    let Some(list) = reader.text(PROXY_HOSTS) else { return Vec::new() };
    let hosts = java::list(&list.value);
    if hosts.iter().any(|host| host.contains('*')) {
        let help = "list the proxy's host names, addresses or ranges, with commas between them";
        reader.reject(&list.origin, "cannot have *, as anyone could then be anyone", help);
    }
    hosts.into_iter().map(str::to_owned).collect()
}

fn proxy_header(reader: &Reader) -> String {
    let Some(name) = reader.trimmed(PROXY_HEADER) else { return "X-Forwarded-User".to_owned() };
    if !name.value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte)) {
        let problem = format!("cannot be {}", quote(&name.value));
        reader.reject(&name.origin, problem, "write a header's name, such as X-Forwarded-User");
    }
    if !reader.is_set(PROXY_HOSTS) {
        reader.warn(
            &name.origin,
            "has no effect, as no proxy is trusted",
            format!("set {PROXY_HOSTS}"),
        );
    }
    name.value
}
