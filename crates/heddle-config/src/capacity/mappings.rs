//! Queue mappings: the choice of format, and the legacy one.

use std::collections::BTreeSet;

use heddle_model::settings::{Placement, PlacementRule, RuleAction, RuleFallback, RuleMatch};

use super::{global, json_rules};
use crate::diagnostic::quote;
use crate::java;
use crate::reader::Reader;

const RULE_KINDS: &str = "yarn.scheduler.queue-placement-rules";
const BY_APP_NAME: &str = "yarn.scheduler.queue-placement-rules.app-name";

pub(super) fn read(reader: &Reader) -> Placement {
    check_rule_kinds(reader);
    let parse = |text: &str| ["legacy", "json"].into_iter().find(|format| *format == text);
    let (format_key, mappings_key) = (global("mapping-rule-format"), global("queue-mappings"));
    let format = reader.parsed(&format_key, "legacy or json", parse);
    let unread = |keys: [&str; 2], format: &str| {
        for text in keys.into_iter().filter_map(|key| reader.trimmed(key)) {
            let help = format!("set {format_key} to {format}, or remove this key");
            reader.warn(&text.origin, "is ignored, as the rules are in the other format", help);
        }
    };
    let rules = match format.map(|format| format.value) {
        _ if reader.is_rejected(&format_key) => Vec::new(),
        Some("json") => {
            unread([&mappings_key, BY_APP_NAME], "legacy");
            json_rules::read(reader)
        }
        _ => {
            unread([&global(json_rules::INLINE), &global(json_rules::FILE)], "json");
            let mut rules = legacy(reader, &mappings_key, "u:USER:QUEUE or g:GROUP:QUEUE", by_user);
            rules.extend(legacy(reader, BY_APP_NAME, "NAME:QUEUE", by_name));
            rules
        }
    };
    let overrides_choice = reader.flag(&global("queue-mappings-override.enable"), false);
    Placement { rules, overrides_choice }
}

/// Both names switch on the same rules. Anything else is a Java class.
fn check_rule_kinds(reader: &Reader) {
    let Some(kinds) = reader.text(RULE_KINDS) else { return };
    let mut seen = BTreeSet::new();
    for kind in kinds.value.split(',').filter(|kind| !kind.is_empty()) {
        if !seen.insert(kind) {
            reader.reject(&kinds.origin, format!("lists {} twice", quote(kind)), "list it once");
        } else if kind != "user-group" && kind != "app-name" {
            reader.unknown_choice(&kinds.origin, kind, "user-group or app-name, without spaces");
        }
    }
}

pub(super) fn user_match(name: &str) -> RuleMatch {
    if name == "%user" { RuleMatch::Everyone } else { RuleMatch::User(name.into()) }
}

pub(super) fn app_match(name: &str) -> RuleMatch {
    if name == "%application" { RuleMatch::Everyone } else { RuleMatch::AppName(name.to_owned()) }
}

fn by_user(fields: &[&str]) -> Option<RuleMatch> {
    match fields {
        ["u", user] => Some(user_match(user)),
        ["g", group] => Some(RuleMatch::Group((*group).into())),
        _ => None,
    }
}

fn by_name(fields: &[&str]) -> Option<RuleMatch> {
    if let [name] = fields { Some(app_match(name)) } else { None }
}

/// `matcher` reads the fields before the target.
fn legacy(
    reader: &Reader,
    key: &str,
    form: &str,
    matcher: fn(&[&str]) -> Option<RuleMatch>,
) -> Vec<PlacementRule> {
    let Some(list) = reader.text(key) else { return Vec::new() };
    let rule = |text: &str| {
        let mut fields = java::fields(text, &[':']);
        let Some((target, matches)) = fields.pop().zip(matcher(&fields)) else {
            let help = format!("write {form}, with commas between rules");
            reader.reject(&list.origin, format!("has the rule {}", quote(text)), help);
            return None;
        };
        let (target, fallback) = (target.to_owned(), RuleFallback::PlaceDefault);
        let action = RuleAction::Place { target, create: true, fallback };
        Some(PlacementRule { matches, action, text: text.to_owned(), origin: list.origin.clone() })
    };
    java::list(&list.value).into_iter().filter_map(rule).collect()
}
