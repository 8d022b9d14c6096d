//! Placement rules: those of `<queuePlacementPolicy>`, and those that the site keys imply.

use heddle_model::Origin;
use heddle_model::settings::{FairRule, FairRuleKind};

use super::key;
use crate::diagnostic::quote;
use crate::element::Element;
use crate::reader::Reader;

const DEFAULT_QUEUE: &str = "root.default";
const NESTED: &str = "nestedUserQueue";
const NAMES: &str = "specified, user, primaryGroup, secondaryGroupExistingQueue, nestedUserQueue, default or reject";

pub(crate) fn implied(reader: &Reader) -> Vec<FairRule> {
    let create = reader.switch(&key("allow-undeclared-pools"), true);
    let by_user = reader.switch(&key("user-as-default-queue"), true);
    let rule = |kind, text: &str, create, origin: &Origin| FairRule {
        kind,
        create,
        parent: None,
        text: text.to_owned(),
        origin: origin.clone(),
    };
    let mut rules = vec![rule(FairRuleKind::Specified, "specified", create.value, &create.origin)];
    if by_user.value {
        rules.push(rule(FairRuleKind::User, "user", create.value, &by_user.origin));
    }
    if !(by_user.value && create.value) {
        let default = FairRuleKind::Default(DEFAULT_QUEUE.to_owned());
        rules.push(rule(default, "default", true, &by_user.origin));
    }
    rules
}

/// Reads the placement rules, or gives `None` if there is no rule to go by.
pub(super) fn read(reader: &Reader, policy: &Element) -> Option<Vec<FairRule>> {
    let origin = Origin { key: "<queuePlacementPolicy>".into(), place: Some(policy.place.clone()) };
    if policy.children.is_empty() && policy.text.is_empty() {
        reader.reject(&origin, "is empty", "add a <rule>, or remove it");
    }
    check_children(reader, policy);
    let read: Vec<Option<FairRule>> = inner_rules(policy).map(|e| rule(reader, e)).collect();
    let rules = read.into_iter().collect::<Option<Vec<_>>>().filter(|all| !all.is_empty())?;
    let Some(last) = rules.iter().position(always_decides) else {
        let help = "end it with <rule name=\"default\"/> or <rule name=\"reject\"/>";
        reader.reject(&origin, "can run out of rules without giving a queue", help);
        return None;
    };
    // Cloudera Manager writes such rules. They are kept, as a nested rule does pass where its
    // parent is a leaf.
    for unreachable in &rules[last + 1..] {
        let problem = format!(
            "{} is never reached, as {} always decides",
            unreachable.text, rules[last].text
        );
        let help = match unreachable.kind {
            FairRuleKind::Default(_) | FairRuleKind::Reject => "remove it".to_owned(),
            _ => format!("move it up, before {}, or remove it", rules[last].text),
        };
        reader.warn_unportable(
            &unreachable.origin,
            &problem,
            &format!("{help}; Hadoop 3.4 refuses the file"),
        );
    }
    Some(rules)
}

fn check_children(reader: &Reader, element: &Element) {
    for other in element.children.iter().filter(|child| !child.name.eq_ignore_ascii_case("rule")) {
        let origin =
            Origin { key: format!("<{}>", other.name).into(), place: Some(other.place.clone()) };
        reader.warn(&origin, "is no rule, and is ignored", "write <rule name=\"...\"/>");
    }
}

fn inner_rules(element: &Element) -> impl DoubleEndedIterator<Item = &Element> {
    element.children.iter().filter(|child| child.name.eq_ignore_ascii_case("rule"))
}

fn always_decides(rule: &FairRule) -> bool {
    let own = match rule.kind {
        FairRuleKind::Specified | FairRuleKind::SecondaryGroup => false,
        FairRuleKind::User | FairRuleKind::PrimaryGroup | FairRuleKind::Default(_) => rule.create,
        FairRuleKind::Reject => true,
    };
    own && rule.parent.as_deref().is_none_or(always_decides)
}

fn rule(reader: &Reader, element: &Element) -> Option<FairRule> {
    let origin = Origin { key: "<rule>".into(), place: Some(element.place.clone()) };
    let name = element.attribute("name");
    let kind = kind(reader, element, &origin)?;
    let attributes = ["name", "create", "queue"];
    element.check_markup(reader, &attributes[..if name == "default" { 3 } else { 2 }]);
    check_children(reader, element);
    let parent = match inner_rules(element).next_back() {
        Some(inner) => Some(Box::new(rule(reader, inner)?)),
        None => None,
    };
    let may_nest = matches!(
        kind,
        FairRuleKind::User | FairRuleKind::PrimaryGroup | FairRuleKind::SecondaryGroup
    );
    let fault = match &parent {
        None if name == NESTED => {
            Some("needs a rule inside it, which gives the parent queue".to_owned())
        }
        Some(_) if !may_nest => Some("cannot have a rule inside it".to_owned()),
        Some(inner)
            if inner.kind == kind
                || inner.kind == FairRuleKind::Reject
                || inner.parent.is_some() =>
        {
            Some(format!("cannot take its parent queue from {}", inner.text))
        }
        _ => None,
    };
    if let Some(fault) = fault {
        let help = "nest as in <rule name=\"nestedUserQueue\"><rule name=\"primaryGroup\"/></rule>";
        reader.reject(&origin, format!("{name} {fault}"), help);
        return None;
    }
    let create = match element.attribute("create") {
        "" => true,
        text => text.to_ascii_lowercase().parse().unwrap_or_else(|_| {
            let problem = format!("{name} has create={}, which counts as false", quote(text));
            reader.warn(&origin, problem, "write true or false");
            false
        }),
    };
    let text = parent.as_ref().map_or(name.to_owned(), |inner| format!("{name}({})", inner.text));
    Some(FairRule { kind, create, parent, text, origin })
}

fn kind(reader: &Reader, element: &Element, origin: &Origin) -> Option<FairRuleKind> {
    Some(match element.attribute("name") {
        "specified" => FairRuleKind::Specified,
        "user" | NESTED => FairRuleKind::User,
        "primaryGroup" => FairRuleKind::PrimaryGroup,
        "secondaryGroupExistingQueue" => FairRuleKind::SecondaryGroup,
        "reject" => FairRuleKind::Reject,
        "default" => FairRuleKind::Default(match element.attribute("queue") {
            "" => DEFAULT_QUEUE.to_owned(),
            queue if queue.trim().trim_matches('.') != queue => {
                let problem =
                    format!("default has queue={}, so it uses {DEFAULT_QUEUE}", quote(queue));
                reader.warn(origin, problem, "take the spaces and dots off the name's ends");
                DEFAULT_QUEUE.to_owned()
            }
            queue if queue == "root" || queue.starts_with("root.") => queue.to_owned(),
            queue => format!("root.{queue}"),
        }),
        other => {
            reader.reject(
                origin,
                format!("cannot have name={}", quote(other)),
                format!("use {NAMES}"),
            );
            return None;
        }
    })
}
