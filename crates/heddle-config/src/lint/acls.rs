//! ACLs that keep nobody out, and queues that let nobody in.

use std::collections::BTreeMap;

use heddle_model::settings::{CAPACITY_PREFIX, QueueSettings};
use heddle_model::{Acl, Origin, QueuePath, Setting};

use super::{Lint, is_stopped, last, some_of};

const SWITCH: &str = "yarn.acl.enable";

pub(super) fn check(lint: &Lint) {
    check_blanks(lint);
    let (mut narrow, mut narrow_admins) = (None, None);
    lint.walk_with_templates(|line| {
        let queue = last(line);
        narrow = narrow.or(Some(&queue.submit_acl).filter(|acl| narrows(lint, acl)));
        narrow_admins = narrow_admins.or(Some(&queue.administer_acl).filter(|a| narrows(lint, a)));
    });
    check_openings(lint);
    let is_fair = lint.settings.fair.is_some();
    if lint.settings.acls_enabled {
        narrow_admins.into_iter().for_each(|acl| check_cluster_admins(lint, &acl.origin));
    } else if let Some(acl) = narrow.filter(|_| !is_fair).or(narrow_admins) {
        report_off(lint, &acl.origin);
    }
    if lint.settings.acls_enabled || is_fair {
        check_locked(lint);
    }
}

fn narrows(lint: &Lint, acl: &Setting<Acl>) -> bool {
    acl.value != Acl::Everyone && lint.is_stated(acl)
}

/// Both lists of each queue from the root down. Each of them lets its holders submit.
pub(super) fn along<'a>(line: &[&'a QueueSettings]) -> impl Iterator<Item = &'a Setting<Acl>> {
    line.iter().flat_map(|queue| queue.acls())
}

/// Where the default is everyone, an empty value is the opposite of what it looks like.
fn check_blanks(lint: &Lint) {
    let of_root = |name: &str| format!("{CAPACITY_PREFIX}root.{name}");
    let queue_keys = ["acl_submit_applications", "acl_administer_queue"].map(of_root);
    let queue_keys = queue_keys.into_iter().filter(|_| lint.settings.fair.is_none());
    for key in queue_keys.chain(["yarn.admin.acl".to_owned()]) {
        if let Some(place) = lint.reader.properties.blank(&key) {
            let origin = Origin { key: key.as_str().into(), place: Some(place.clone()) };
            let problem = "is empty, which counts as not set, and so as everyone";
            lint.reader.warn(&origin, problem, "write one space for nobody, or * for everyone");
            lint.meant.borrow_mut().insert(key);
        }
    }
}

/// A list that is open to all, and the queues whose own lists it defeats.
struct Opening<'a> {
    acl: &'a Setting<Acl>,
    administers: bool,
    first_defeated: &'a Origin,
    queues: Vec<&'a QueuePath>,
}

fn check_openings(lint: &Lint) {
    let mut openings: BTreeMap<String, Opening> = BTreeMap::new();
    lint.walk_with_templates(|line| {
        let queue = last(line);
        let own = queue.acls();
        for (index, acl) in along(line).enumerate().filter(|(_, acl)| acl.value == Acl::Everyone) {
            let administers = index % 2 == 1;
            let mut defeated = own.iter().take(if administers { 2 } else { 1 });
            let Some(defeated) = defeated.find(|own| narrows(lint, own)) else { continue };
            let (first_defeated, queues) = (&defeated.origin, Vec::new());
            let opening = Opening { acl, administers, first_defeated, queues };
            openings.entry(acl.origin.key.to_string()).or_insert(opening).queues.push(&queue.path);
        }
    });
    for (key, opening) in openings.into_iter().filter(|(key, _)| !lint.is_meant(key)) {
        let (state, place) = if lint.is_stated(opening.acl) {
            ("is *", &opening.acl.origin)
        } else {
            ("is not set, which on the root is *", opening.first_defeated)
        };
        let (right, lists) = if opening.administers {
            ("kill and submit", "ACLs")
        } else {
            ("submit", "submit ACLs")
        };
        let message = format!(
            "{key} {state}: everyone may {right} there and below, so the {lists} of {} keep nobody out",
            some_of(opening.queues)
        );
        let help = if opening.administers {
            format!("set {key} to the administrators, or to one space for nobody")
        } else {
            format!("set {key} to one space, and * on each queue that is for everyone")
        };
        lint.warn_at(place, message, help);
    }
}

fn report_off(lint: &Lint, first: &Origin) {
    if lint.is_meant(SWITCH) || lint.reader.is_rejected(SWITCH) {
        return;
    }
    let state = if lint.reader.is_set(SWITCH) { "false" } else { "not set" };
    let result = match lint.settings.fair {
        Some(_) => "keeps nobody from killing an application",
        None => "keeps nobody from submitting or killing, nor does any other ACL",
    };
    let problem = format!("{result}, as {SWITCH} is {state}");
    lint.reader.warn(first, problem, format!("set {SWITCH} to true in yarn-site.xml"));
}

fn check_cluster_admins(lint: &Lint, first: &Origin) {
    let admins = &lint.manager.admins;
    let key = &admins.origin.key.text();
    if admins.value != Acl::Everyone || lint.is_meant(key) {
        return;
    }
    let (state, place) =
        if lint.is_stated(admins) { ("*", &admins.origin) } else { ("not set, and so *", first) };
    let message =
        format!("{key} is {state}: everyone may kill any application, whatever {} says", first.key);
    lint.warn_at(place, message, format!("set {key} to the administrators in yarn-site.xml"));
}

/// A leaf that states an empty list of its own was closed on purpose.
fn check_locked(lint: &Lint) {
    let nobody = Acl::nobody();
    lint.walk(|line| {
        let (leaf, own) = (last(line), &last(line).submit_acl);
        let is_meant = |acl: &Setting<Acl>| lint.is_meant(&acl.origin.key.text());
        if leaf.is_leaf()
            && !is_stopped(line)
            && !line[1..].iter().any(|queue| lint.is_stated(&queue.submit_acl))
            && along(line).all(|acl| acl.value == nobody && !is_meant(acl))
        {
            let message = format!(
                "nobody may submit to {}, as no ACL on it or above it names anyone",
                leaf.path
            );
            let help = format!("set {} to its users, or to *", own.origin.key);
            lint.warn_at(&line[0].submit_acl.origin, message, help);
        }
    });
}
