//! Placement rules, as mapping rules in JSON.

use heddle_model::QueuePath;
use heddle_model::settings::{FairRule, FairRuleKind};
use serde_json::{Value, json};

use super::Translation;

/// The queue that a rule gives, with Capacity's variables. `None` if it rejects.
fn target(rule: &FairRule) -> Option<String> {
    let parent = rule.parent.as_deref().map_or(Some("root".to_owned()), target)?;
    Some(match &rule.kind {
        FairRuleKind::Specified => "%specified".to_owned(),
        FairRuleKind::User => format!("{parent}.%user"),
        FairRuleKind::PrimaryGroup => format!("{parent}.%primary_group"),
        FairRuleKind::SecondaryGroup => format!("{parent}.%secondary_group"),
        FairRuleKind::Default(path) => path.clone(),
        FairRuleKind::Reject => return None,
    })
}

fn mapping(rule: &FairRule) -> Value {
    let mut mapping = match target(rule) {
        None => json!({"policy": "reject"}),
        Some(_) if rule.kind == FairRuleKind::Specified => {
            json!({"policy": "specified", "create": rule.create})
        }
        Some(path) => json!({"policy": "custom", "customPlacement": path, "create": rule.create}),
    };
    (mapping["type"], mapping["matches"], mapping["fallbackResult"]) =
        ("user".into(), "*".into(), "skip".into());
    mapping
}

impl Translation<'_> {
    pub(super) fn rules(&mut self) {
        let mut rules = Vec::new();
        for rule in &self.fair.rules {
            rules.push(mapping(rule));
            // The Capacity Scheduler makes a queue only for a name that begins with its parent.
            if rule.kind == FairRuleKind::Specified && rule.create {
                let kind = FairRuleKind::Default("root.%specified".to_owned());
                rules.push(mapping(&FairRule { kind, ..rule.clone() }));
            }
        }
        // Where no rule applies, the Capacity Scheduler would take the queue that was asked for.
        if rules.last().is_none_or(|last| last["policy"] != "reject") {
            rules.push(json!({"type": "user", "matches": "*", "policy": "reject"}));
        }
        let lines = Vec::from_iter(rules.iter().map(|rule| format!("      {rule}")));
        self.set("mapping-rule-format", "json");
        self.set("mapping-rule-json", format!("{{\"rules\": [\n{}\n    ]}}", lines.join(",\n")));
        self.set("queue-mappings-override.enable", true);
    }

    /// Whether a rule could make a queue below this declared parent.
    pub(super) fn makes_queues_in(&self, parent: &QueuePath) -> bool {
        let could_be = |(part, name): (&str, &str)| part == name || part.starts_with('%');
        let is_declared =
            |path: &str| self.old.root.flatten().iter().any(|queue| queue.path.as_str() == path);
        self.fair.rules.iter().filter(|rule| rule.create).filter_map(target).any(|target| {
            let (parts, names) = (target.split('.'), parent.as_str().split('.'));
            let is_below = parts.clone().count() > names.clone().count()
                && parts.clone().zip(names.clone()).all(could_be);
            let child = Vec::from_iter(parts.take(names.count() + 1)).join(".");
            target.starts_with("%specified") || (is_below && !is_declared(&child))
        })
    }
}
