//! The Fair Scheduler's placement rules, as the value of one setting.

use roxmltree::Node;
use serde::{Deserialize, Serialize};

use super::limits::check_text;
use super::splice::{Line, Splices, attribute};

use super::EditError;

/// The setting whose value is a JSON list of [`Rule`]s.
pub const RULES: &str = "queuePlacementPolicy";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub name: String,
    #[serde(default = "yes")]
    pub create: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub queue: Option<String>,
    /// The rule inside it, which gives the parent queue.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<Box<Rule>>,
}

fn yes() -> bool {
    true
}

fn inner<'a, 'i>(element: Node<'a, 'i>) -> impl DoubleEndedIterator<Item = Node<'a, 'i>> {
    element.children().filter(|node| node.tag_name().name().eq_ignore_ascii_case("rule"))
}

impl Rule {
    pub fn parse_list(json: &str) -> Result<Vec<Rule>, EditError> {
        serde_json::from_str(json).map_err(EditError::BadRules)
    }

    /// The rules as JSON, or `None` if there are none.
    pub fn list_text(rules: &[Rule]) -> Option<String> {
        serde_json::to_string(rules).ok().filter(|_| !rules.is_empty())
    }

    fn of(element: Node) -> Rule {
        let create = element.attribute("create").unwrap_or_default();
        Rule {
            name: element.attribute("name").unwrap_or_default().to_owned(),
            create: create.is_empty() || create.eq_ignore_ascii_case("true"),
            queue: element.attribute("queue").map(str::to_owned),
            parent: inner(element).next_back().map(|inner| Rule::of(inner).into()),
        }
    }

    fn lines(&self, depth: usize) -> Result<Vec<Line>, EditError> {
        let create = (!self.create).then_some("false");
        let all =
            [("name", Some(&*self.name)), ("create", create), ("queue", self.queue.as_deref())];
        let mut tag = "<rule".to_owned();
        for (name, value) in all.into_iter().filter_map(|(name, value)| Some((name, value?))) {
            check_text("a placement rule", value)?;
            tag += &format!(" {}", attribute(name, value));
        }
        let Some(parent) = &self.parent else { return Ok(vec![(depth, tag + "/>")]) };
        Ok([vec![(depth, tag + ">")], parent.lines(depth + 1)?, vec![(depth, "</rule>".into())]]
            .concat())
    }
}

pub(super) fn read(policy: Node) -> Option<String> {
    Rule::list_text(&inner(policy).map(Rule::of).collect::<Vec<_>>())
}

fn lines(rules: &[Rule], depth: usize) -> Result<Vec<Line>, EditError> {
    Ok(rules.iter().map(|rule| rule.lines(depth)).collect::<Result<Vec<_>, _>>()?.concat())
}

pub(super) fn new_policy(json: &str) -> Result<Vec<Line>, EditError> {
    let rules = lines(&Rule::parse_list(json)?, 1)?;
    Ok([vec![(0, format!("<{RULES}>"))], rules, vec![(0, format!("</{RULES}>"))]].concat())
}

/// The rules that stay as they are at its start and its end are not touched, and those that only
/// move take their comments along.
pub(super) fn set(splices: &mut Splices, policy: Node, json: &str) -> Result<(), EditError> {
    let (new, old) = (Rule::parse_list(json)?, inner(policy).collect::<Vec<_>>());
    let is_same = |(old, new): &(&Node, &Rule)| Rule::of(**old) == **new;
    let head = old.iter().zip(&new).take_while(is_same).count();
    let tail = old[head..].iter().rev().zip(new[head..].iter().rev()).take_while(is_same).count();
    let (gone, changed) = (&old[head..old.len() - tail], &new[head..new.len() - tail]);
    if gone.len() == changed.len() {
        let text = policy.document().input_text();
        let mut unmoved = gone.to_vec();
        let moved = changed.iter().map(|rule| {
            let at = unmoved.iter().position(|old| Rule::of(*old) == *rule)?;
            Some(text[splices.with_comments(unmoved.remove(at))].to_owned())
        });
        if let Some(moved) = moved.collect::<Option<Vec<String>>>() {
            for (place, rule) in gone.iter().zip(moved) {
                splices.replace(splices.with_comments(*place), rule);
            }
            return Ok(());
        }
    }
    let added = lines(changed, 0)?;
    match gone {
        [first, rest @ ..] if !added.is_empty() => {
            splices.replace_element(*first, &[splices.comments_in(*first), added].concat());
            rest.iter().for_each(|rule| splices.remove_setting(*rule));
        }
        [] => splices.insert_in(policy, |rule| old[..head].contains(rule), &added),
        gone => gone.iter().for_each(|rule| splices.remove_setting(*rule)),
    }
    Ok(())
}
