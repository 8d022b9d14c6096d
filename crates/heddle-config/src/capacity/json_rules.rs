//! Queue mappings in the JSON format.

use std::path::Path;
use std::sync::Arc;

use heddle_model::settings::{PlacementRule, RuleAction, RuleFallback, RuleMatch};
use heddle_model::{Origin, Place};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::global;
use super::mappings::{app_match, user_match};
use crate::diagnostic::quote;
use crate::files;
use crate::reader::Reader;

pub(super) const INLINE: &str = "mapping-rule-json";
pub(super) const FILE: &str = "mapping-rule-json-file";

const FIELDS: [&str; 8] = [
    "type",
    "matches",
    "policy",
    "parentQueue",
    "fallbackResult",
    "create",
    "value",
    "customPlacement",
];
const POLICIES: &str = "specified, reject, defaultQueue, user, primaryGroup, secondaryGroup, \
    primaryGroupUser, secondaryGroupUser, applicationName, setDefaultQueue or custom";

/// Rules stay raw at first so that each has a position, and its own error.
#[derive(Deserialize)]
#[serde(expecting = "an object with a list of rules")]
struct Document<'a> {
    #[serde(borrow, default)]
    rules: Vec<&'a RawValue>,
}

pub(super) fn read(reader: &Reader) -> Vec<PlacementRule> {
    if let Some(json) = reader.text(&global(INLINE)).filter(|json| !json.value.is_empty()) {
        return parse(reader, &json.value, &json.origin, None);
    }
    let Some(name) = reader.trimmed(&global(FILE)) else { return Vec::new() };
    let path = reader.properties.path(&name.value);
    match files::read_text(&path) {
        Ok(json) => parse(reader, &json, &name.origin, Some(path.into())),
        Err(error) => {
            let problem = format!("names {}, which cannot be read: {error}", path.display());
            reader.reject(&name.origin, problem, "correct the path");
            Vec::new()
        }
    }
}

fn parse(reader: &Reader, json: &str, key: &Origin, file: Option<Arc<Path>>) -> Vec<PlacementRule> {
    let origin_at = |line: usize| {
        let place = file.clone().map(|file| Place::new(file, line.max(1) as u32));
        Origin { key: key.key.clone(), place: place.or_else(|| key.place.clone()) }
    };
    let help = r#"write {"rules": [{"type": ..., "matches": ..., "policy": ...}]}"#;
    if json.trim_start().starts_with('[') {
        reader.reject(&origin_at(1), "has a bare list, not an object", help);
        return Vec::new();
    }
    // Like Hadoop, this does not look past the end of the first value.
    let raw_rules = match Document::deserialize(&mut serde_json::Deserializer::from_str(json)) {
        Ok(Document { rules }) if !rules.is_empty() => rules,
        Ok(_) => {
            reader.warn(&origin_at(1), "has no rules, so nothing is mapped", help);
            return Vec::new();
        }
        Err(error) => {
            reader.reject(&origin_at(error.line()), format!("has bad JSON: {error}"), help);
            return Vec::new();
        }
    };
    let (mut line, mut counted, mut rules) = (1, 0, Vec::new());
    for (number, raw) in (1..).zip(raw_rules) {
        let offset = raw.get().as_ptr().addr() - json.as_ptr().addr();
        line += json[counted..offset].matches('\n').count();
        counted = offset;
        let origin = origin_at(line);
        match serde_json::from_str(raw.get()) {
            Ok(fields) => rules.extend(Rule { reader, origin, number, fields }.read()),
            Err(_) => reader.reject(&origin, format!("has no object as rule {number}"), help),
        }
    }
    rules
}

struct Rule<'a> {
    reader: &'a Reader<'a>,
    origin: Origin,
    number: usize,
    fields: Map<String, Value>,
}

impl Rule<'_> {
    fn read(self) -> Option<PlacementRule> {
        for field in self.fields.keys().filter(|field| !FIELDS.contains(&field.as_str())) {
            let problem = format!("has {} in rule {}, which is ignored", quote(field), self.number);
            self.reader.warn(
                &self.origin,
                problem,
                format!("the fields are {}", FIELDS.join(", ")),
            );
        }
        let is_nested = |field: &&str| {
            self.fields.get(*field).is_some_and(|value| value.is_array() || value.is_object())
        };
        if let Some(field) = FIELDS.into_iter().find(is_nested) {
            return self.bad(field, "one value, not a list or an object");
        }
        let (matches, action) = self.matches().zip(self.action())?;
        let [kind, name, policy] =
            ["type", "matches", "policy"].map(|field| self.text(field).unwrap_or_default());
        let text = format!("rule {} ({kind} {name}: {policy})", self.number);
        Some(PlacementRule { matches, action, text, origin: self.origin })
    }

    /// A number or a boolean counts as its text.
    fn text(&self, field: &str) -> Option<String> {
        match self.fields.get(field)? {
            Value::String(text) => Some(text.clone()),
            value @ (Value::Number(_) | Value::Bool(_)) => Some(value.to_string()),
            _ => None,
        }
    }

    fn bad<T>(&self, field: &str, expected: &str) -> Option<T> {
        let problem = match self.text(field) {
            Some(text) => format!("has {} as \"{field}\" of rule {}", quote(&text), self.number),
            None => format!("lacks the text \"{field}\" in rule {}", self.number),
        };
        self.reader.reject(&self.origin, problem, format!("write {expected}"));
        None
    }

    fn matches(&self) -> Option<RuleMatch> {
        let Some(name) = self.text("matches").filter(|name| !name.is_empty()) else {
            return self.bad("matches", "a name, or * for every user");
        };
        match (self.text("type").as_deref(), name.as_str()) {
            (Some("user"), "*") => Some(RuleMatch::Everyone),
            (Some("user"), user) => Some(user_match(user)),
            (Some("group"), "*") => self.bad("matches", "a group's name; * is only for users"),
            (Some("group"), group) => Some(RuleMatch::Group(group.into())),
            (Some("application"), name) => {
                if name == "*" {
                    let problem =
                        format!("matches only applications named * in rule {}", self.number);
                    self.reader.warn(&self.origin, problem, "to match all, use the type user");
                }
                Some(app_match(name))
            }
            _ => self.bad("type", "user, group or application"),
        }
    }

    fn action(&self) -> Option<RuleAction> {
        let fallback = match self.text("fallbackResult").as_deref() {
            None | Some("skip") => Some(RuleFallback::Skip),
            Some("placeDefault") => Some(RuleFallback::PlaceDefault),
            Some("reject") => Some(RuleFallback::Reject),
            _ => self.bad("fallbackResult", "skip, placeDefault or reject"),
        };
        let mut create = match self.text("create").map(|text| text.to_ascii_lowercase()).as_deref()
        {
            None | Some("true" | "1" | "") => Some(true),
            Some("false" | "0") => Some(false),
            _ => self.bad("create", "true or false"),
        };
        let queue = |field: &str| self.text(field).or_else(|| self.bad(field, "a queue's path"));
        let under_parent = |rest: &str| match self.text("parentQueue") {
            Some(parent) => format!("{parent}.{rest}"),
            None => rest.to_owned(),
        };
        let target = match self.text("policy").unwrap_or_default().as_str() {
            "reject" => return Some(RuleAction::Reject),
            "setDefaultQueue" => return queue("value").map(RuleAction::SetDefault),
            "custom" => queue("customPlacement")?,
            "specified" => "%specified".to_owned(),
            "defaultQueue" => {
                create = Some(false);
                "%default".to_owned()
            }
            "user" => under_parent("%user"),
            "primaryGroup" => under_parent("%primary_group"),
            "secondaryGroup" => under_parent("%secondary_group"),
            "primaryGroupUser" => under_parent("%primary_group.%user"),
            "secondaryGroupUser" => under_parent("%secondary_group.%user"),
            "applicationName" => under_parent("%application"),
            _ => return self.bad("policy", POLICIES),
        };
        Some(RuleAction::Place { target, create: create?, fallback: fallback? })
    }
}
