//! The Fair Scheduler's placement rules, a row each.

use heddle_config::edit::{Declared, Edit, RULES, Rule};
use maud::{Markup, html};

use super::{controls, submit};
use crate::answer::Failure;
use crate::console::page::{Page, Posted, Shown};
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
            input name="queue" value=[rule.and_then(|rule| rule.queue.as_deref())] placeholder="root.default"
                aria-label="The fixed queue" spellcheck="false";
            label.tick {
                input type="checkbox" name="create" value="true"
                    checked[rule.is_none_or(|rule| rule.create)]; "Make it if it is missing"
            }
        }
    }
}

pub fn form(page: &Page, declared: &Declared) -> Result<Markup, Failure> {
    let text = declared.global.get(RULES);
    let rules = text
        .map(|text| Rule::parse_list(text))
        .transpose()
        .map_err(Failure::bad_request)?
        .unwrap_or_else(|| declared.implied_rules.clone());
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
            h2 { "Placement rules" }
            p.soft {
                "The first rule that gives a queue decides, and the last must always decide. A new rule goes before the first that always decides."
                @if text.is_none() { " The file has no rules yet, and these are the ones that yarn-site.xml implies." }
            }
            (controls::form(page, "/cluster/edit-rules", html! {
                // Enter presses a form's first button, which must not move a rule.
                button hidden {}
                input type="hidden" name="was" value=[text];
                (parts::table(&["Order", "Rule", "Move#"], rows))
                (controls::save_buttons(html! {}))
            }))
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
            ("queue", Some(row)) => {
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

pub async fn edit(posted: Posted) -> Shown {
    let (rules, mut declared) = (rules_in(&posted.form), submit::declared(&posted).await?);
    let (was, now) = (posted.form.get("was"), declared.global.remove(RULES));
    let new = Rule::list_text(&rules).filter(|_| was.is_some() || rules != declared.implied_rules);
    if new.as_deref() != was && now.as_deref() != was && now != new {
        return Err(submit::stale("the list of rules"));
    }
    let edit = (new.as_deref() != was).then(|| Edit::Global([(RULES.to_owned(), new)].into()));
    submit::save(&posted, Vec::from_iter(edit)).await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rules_are_moved_removed_and_added_before_the_one_that_always_decides() {
        let row = |outer: &str, inner: &str| {
            format!("rule={outer}&queue=x&create=true&inner={inner}&queue=&")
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
            .replace("rule=&queue=x&create=true&inner=&queue=&", "rule=&");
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
