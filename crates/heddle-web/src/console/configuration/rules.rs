//! The Fair Scheduler's placement rules, a row each.

use heddle_config::edit::{Change, Holder, RULES, Rule};
use heddle_server::editing::{Amendment, Merged};
use maud::{Markup, html};

use super::controls::{self, hidden, json};
use super::submit::from_json;
use crate::answer::Failure;
use crate::console::parts;
use crate::request_context::Query;

const KINDS: [(&str, &str); 7] = [
    ("specified", "The queue that the job names"),
    ("user", "The user's name"),
    ("primaryGroup", "The user's primary group"),
    ("secondaryGroupExistingQueue", "Another group that has a queue"),
    ("nestedUserQueue", "The user's name, below…"),
    ("default", "A fixed queue"),
    ("reject", "Refuse the job"),
];

/// `key` is `rule`, or `inner` for the rule inside that. `none` is the choice of no rule.
fn controls_of(rule: Option<&Rule>, key: &str, none: &str) -> Markup {
    let name = rule.map_or("", |rule| &rule.name);
    let odd = Some((name, name))
        .filter(|_| !name.is_empty() && KINDS.iter().all(|(known, _)| *known != name));
    html! {
        div.rule {
            select name=(key)
                aria-label=(if key == "rule" { "Rule" } else { "Rule that gives the parent" }) {
                option value="" { (none) }
                @for (value, text) in KINDS.into_iter().chain(odd) {
                    option value=(value) selected[value == name] { (text) }
                }
            }
            input name="fixed" value=[rule.and_then(|rule| rule.queue.as_deref())] placeholder="root.default"
                aria-label="The fixed queue" spellcheck="false";
            label.tick {
                input type="checkbox" name="create" value="true"
                    checked[rule.is_none_or(|rule| rule.create)]; "Make it if it is missing"
            }
        }
    }
}

pub fn in_words(rule: &Rule) -> String {
    let kind =
        KINDS.iter().find(|(name, _)| *name == rule.name).map_or(&*rule.name, |(_, words)| words);
    let queue = rule.queue.as_ref().map(|queue| format!(", {queue}")).unwrap_or_default();
    let parent =
        rule.parent.as_deref().map(|parent| format!(" ({})", in_words(parent))).unwrap_or_default();
    format!("{kind}{queue}{parent}{}", if rule.create { "" } else { ", if it exists" })
}

pub fn card(merged: &Merged) -> Result<Markup, Failure> {
    let (declared, key) = (merged.declared(), Holder::Cluster.key(RULES));
    let text = declared.get(&key);
    let rules = text
        .map(Rule::parse_list)
        .transpose()
        .map_err(Failure::bad_request)?
        .unwrap_or_else(|| declared.implied_rules().to_vec());
    let rows = html! {
        @for (index, rule) in rules.iter().map(Some).chain([None]).enumerate() {
            tr {
                th scope="row" { @if rule.is_some() { (index + 1) } @else { "New" } }
                td {
                    (controls_of(
                        rule,
                        "rule",
                        if rule.is_some() { "Remove this rule" } else { "Add a rule…" },
                    ))
                    (controls_of(
                        rule.and_then(|rule| rule.parent.as_deref()),
                        "inner",
                        "Directly below the root",
                    ))
                }
                td.figure {
                    @if index > 0 && rule.is_some() { button name="raise" value=(index) { "Move up" } }
                }
            }
        }
    };
    Ok(html! {
        section.card {
            header { h2 { "Placement rules" } (controls::mark(merged, &key)) }
            p.soft {
                "The first rule that gives a queue decides, and the last must always decide. A new rule goes before the first that always decides."
                @if text.is_none() { " The file has no rules yet, and these are the ones that yarn-site.xml implies." }
            }
            (hidden("rules", &json(&(text, &rules))))
            (parts::table(&["Order", "Rule", "Move#"], rows))
        }
    })
}

fn always_decides(rule: &Rule) -> bool {
    let may_pass =
        ["specified", "secondaryGroupExistingQueue"].contains(&&*rule.name) || !rule.create;
    rule.name == "reject" || (!may_pass && rule.parent.as_deref().is_none_or(always_decides))
}

fn rules_in(form: &Query) -> Vec<Rule> {
    let mut rows = Vec::<Vec<Rule>>::new();
    for (key, text) in &form.0 {
        let new = || Rule { name: text.clone(), create: false, queue: None, parent: None };
        match (&**key, rows.last_mut()) {
            ("rule", _) => rows.push(vec![new()]),
            ("inner", Some(row)) => row.push(new()),
            ("create", Some(row)) => row.last_mut().into_iter().for_each(|rule| rule.create = true),
            ("fixed", Some(row)) => {
                let takes_queue =
                    row.last_mut().filter(|rule| rule.name == "default" && !text.trim().is_empty());
                takes_queue.into_iter().for_each(|rule| rule.queue = Some(text.trim().to_owned()));
            }
            _ => {}
        }
    }
    let whole = |row: Vec<Rule>| {
        let mut row = row.into_iter();
        let (outer, inner) = (row.next()?, row.next().filter(|inner| !inner.name.is_empty()));
        (!outer.name.is_empty()).then(|| Rule { parent: inner.map(Box::new), ..outer })
    };
    let mut rows: Vec<Option<Rule>> = rows.into_iter().map(whole).collect();
    let new = rows.pop().flatten();
    if let Some(index) = form
        .get("raise")
        .and_then(|index| index.parse().ok())
        .filter(|index| (1..rows.len()).contains(index))
    {
        rows.swap(index - 1, index);
    }
    let mut rules: Vec<Rule> = rows.into_iter().flatten().collect();
    if let Some(new) = new {
        rules.insert(rules.iter().position(always_decides).unwrap_or(rules.len()), new);
    }
    rules
}

/// The form has the setting's value and the rules that it showed, which may be the implied ones.
pub fn amendment(form: &Query) -> Result<Option<Amendment>, Failure> {
    let Some(shown) = form.get("rules") else { return Ok(None) };
    let ((from, shown), rules): ((_, Vec<Rule>), _) = (from_json(shown)?, rules_in(form));
    let change = Change { from, to: Rule::list_text(&rules) };
    Ok((rules != shown).then(|| Amendment::Set(Holder::Cluster.key(RULES), change)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rules_are_moved_removed_and_added_before_the_one_that_always_decides() {
        let row = |outer: &str, inner: &str| {
            format!("rule={outer}&fixed=x&create=true&inner={inner}&fixed=&")
        };
        let rows = [
            ("specified", ""),
            ("", ""),
            ("user", ""),
            ("reject", ""),
            ("nestedUserQueue", "default"),
        ];
        let form = rows
            .map(|(outer, inner)| row(outer, inner))
            .concat()
            .replace("rule=&fixed=x&create=true&inner=&fixed=&", "rule=&");
        let text = Rule::list_text(&rules_in(&Query::of(Some(&form)))).unwrap();
        let nested = r#"{"name":"nestedUserQueue","create":true,"parent":{"name":"default","create":false}}"#;
        assert!(
            text.contains(&format!(
                r#"{nested},{{"name":"user","create":true}},{{"name":"reject""#
            )),
            "{text}"
        );
        let raised = rules_in(&Query::of(Some(
            &(row("specified", "") + &row("user", "") + "rule=&raise=1"),
        )));
        assert_eq!(
            raised.iter().map(|rule| &*rule.name).collect::<Vec<_>>(),
            ["user", "specified"]
        );
    }
}
