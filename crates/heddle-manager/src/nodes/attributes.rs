//! The attributes of hosts: those that administrators have given, and those that nodes report.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use heddle_model::{Attributes, Host};

use crate::context::Context;

/// A host that has none has no entry.
#[derive(Clone, Default)]
pub(crate) struct HostAttributes {
    /// These are stored, and hold whether or not the host has a node.
    given: Arc<BTreeMap<Host, Attributes>>,
    /// These go with the host's last node.
    reported: Arc<BTreeMap<Host, Attributes>>,
}

fn set(all: &mut Arc<BTreeMap<Host, Attributes>>, host: &Host, attributes: Attributes) {
    if all.get(host).unwrap_or(&Attributes::default()) != &attributes {
        let all = Arc::make_mut(all);
        all.remove(host);
        all.extend((!attributes.is_empty()).then(|| (host.clone(), attributes)));
    }
}

impl HostAttributes {
    pub fn restore(&mut self, given: BTreeMap<Host, Attributes>) {
        self.given = Arc::new(given);
    }

    pub fn given(&self, host: &Host) -> Option<&Attributes> {
        self.given.get(host)
    }

    pub fn of(&self, host: &Host) -> Attributes {
        match (self.given.get(host), self.reported.get(host)) {
            (Some(given), Some(reported)) => given.with(reported),
            (given, reported) => given.or(reported).cloned().unwrap_or_default(),
        }
    }

    pub fn all(&self) -> BTreeMap<Host, Attributes> {
        let hosts = BTreeSet::from_iter(self.given.keys().chain(self.reported.keys()));
        hosts.into_iter().map(|host| (host.clone(), self.of(host))).collect()
    }

    pub fn give(&mut self, host: &Host, attributes: Attributes, cx: &mut Context) {
        set(&mut self.given, host, attributes);
        cx.writes.save_attributes(host);
        self.tell_scheduler(host, cx);
    }

    pub fn take_report(&mut self, host: &Host, attributes: Attributes, cx: &mut Context) {
        set(&mut self.reported, host, attributes);
        self.tell_scheduler(host, cx);
    }

    fn tell_scheduler(&self, host: &Host, cx: &mut Context) {
        for node in cx.scheduler.reports().nodes_on(host) {
            cx.scheduler.set_attributes(node, self.of(host));
        }
    }
}
