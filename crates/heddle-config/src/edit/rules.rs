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

/// For each of the `new` rules, the old one that it is or was made from.
fn origins(old: &[Rule], new: &[Rule]) -> Vec<Option<usize>> {
    let mut origins = vec![None; new.len()];
    let likenesses: [fn(&Rule, &Rule) -> bool; 2] = [|a, b| a == b, |a, b| a.name == b.name];
    for is_like in likenesses {
        for (place, rule) in new.iter().enumerate() {
            let is_free = |at: &usize| !origins.contains(&Some(*at));
            let like = (0..old.len()).filter(is_free).find(|&at| is_like(&old[at], rule));
            origins[place] = origins[place].or(like);
        }
    }
    // One of another kind has taken the place of the rule that followed its predecessor.
    for place in 0..new.len() {
        let next = origins[..place].iter().flatten().next_back().map_or(0, |before| before + 1);
        let is_free = next < old.len() && !origins.contains(&Some(next));
        origins[place] = origins[place].or(is_free.then_some(next));
    }
    origins
}

/// A rule that is moved or edited takes its comments along, and those of a removed one stay.
pub(super) fn set(splices: &mut Splices, policy: Node, json: &str) -> Result<(), EditError> {
    let (new, old) = (Rule::parse_list(json)?, Vec::from_iter(inner(policy)));
    let (text, rules) =
        (policy.document().input_text(), Vec::from_iter(old.iter().map(|own| Rule::of(*own))));
    let origins = origins(&rules, &new);
    let is_kept = |at: &usize| origins.contains(&Some(*at));
    (0..old.len()).filter(|at| !is_kept(at)).for_each(|at| splices.remove_setting(old[at]));
    let kept = Vec::from_iter((0..new.len()).filter_map(|place| Some((place, origins[place]?))));
    let first = kept.first().map_or(new.len(), |(place, _)| *place);
    splices.insert_in(policy, |_| false, &lines(&new[..first], 0)?);
    for (index, slot) in (0..old.len()).filter(is_kept).map(|at| old[at]).enumerate() {
        let ((place, at), next) =
            (kept[index], kept.get(index + 1).map_or(new.len(), |next| next.0));
        let (whole, own) = (splices.with_comments(old[at]), old[at].range());
        let rule = if rules[at] == new[place] {
            text[own.clone()].to_owned()
        } else {
            let lines = [splices.comments_in(old[at]), new[place].lines(0)?].concat();
            splices.lay_out_like(slot, &lines).trim_start().to_owned()
        };
        let added = splices.lay_out_like(slot, &lines(&new[place + 1..next], 0)?);
        let parts = [&text[whole.start..own.start], &rule, &text[own.end..whole.end], &added];
        splices.replace(splices.with_comments(slot), parts.concat());
    }
    Ok(())
}
