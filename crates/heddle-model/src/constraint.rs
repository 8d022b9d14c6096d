//! Placement constraints: on which nodes a container may run, by their attributes and by the tags of
//! the containers that are there.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use crate::attributes::checked_value;
use crate::{AppId, AttributeKey, Label, Refusal, RefusalKind, Tag};

/// The tags that the containers of a request bear. Most have none, which costs nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct AllocationTags(Option<Arc<[Tag]>>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Constraint {
    Cardinality(Cardinality),
    /// The node has one of these values or, if not `is_among`, none of them.
    Attribute {
        key: AttributeKey,
        values: BTreeSet<String>,
        is_among: bool,
    },
    Partition(Label),
    All(Vec<Constraint>),
    Any(Vec<Constraint>),
}

/// How many containers with each of some tags there must already be. Affinity is at least one, and
/// anti-affinity is at most none.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cardinality {
    pub scope: Scope,
    pub namespace: Namespace,
    /// No tags stand for each of those that are there.
    pub tags: AllocationTags,
    pub least: u32,
    pub most: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    Node,
    Rack,
}

/// The applications whose containers count.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Namespace {
    Own,
    Others,
    All,
    App(AppId),
    /// Those that were submitted with this application tag.
    Tagged(String),
}

impl AllocationTags {
    const MOST: usize = 64;
    const LONGEST: usize = 255;

    pub fn new<'a>(names: impl IntoIterator<Item = &'a str>) -> Result<AllocationTags, Refusal> {
        let names = BTreeSet::from_iter(names);
        if names.len() > Self::MOST || names.iter().any(|name| name.len() > Self::LONGEST) {
            let (most, longest) = (Self::MOST, Self::LONGEST);
            let message =
                format!("a list of allocation tags may have {most}, of {longest} bytes each");
            return Err(RefusalKind::Other.because(message));
        }
        Ok(AllocationTags((!names.is_empty()).then(|| names.into_iter().map(Tag::from).collect())))
    }
}

impl std::ops::Deref for AllocationTags {
    type Target = [Tag];

    fn deref(&self) -> &[Tag] {
        self.0.as_deref().unwrap_or_default()
    }
}

impl Scope {
    pub fn parse(text: &str) -> Result<Scope, Refusal> {
        let known = [Scope::Node, Scope::Rack]
            .into_iter()
            .find(|scope| scope.as_str().eq_ignore_ascii_case(text));
        known.ok_or_else(|| {
            RefusalKind::Other
                .because(format!("a constraint's scope is node or rack, not {text:.100}"))
        })
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Scope::Node => "node",
            Scope::Rack => "rack",
        }
    }
}

impl Namespace {
    pub fn parse(text: &str) -> Result<Namespace, Refusal> {
        let known = match Vec::from_iter(text.split('/').filter(|part| !part.is_empty()))[..] {
            [] | ["self"] => Some(Namespace::Own),
            ["not-self"] => Some(Namespace::Others),
            ["all"] => Some(Namespace::All),
            ["app-id", id] => id.parse().ok().map(Namespace::App),
            ["app-tag", tag] => Some(Namespace::Tagged(tag.to_owned())),
            _ => None,
        };
        known.ok_or_else(|| {
            RefusalKind::Other.because(format!(
                "{text:.100} is no namespace of allocation tags; use self, not-self, all, \
                 app-id/APPLICATION or app-tag/TAG"
            ))
        })
    }
}

impl fmt::Display for Namespace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Namespace::Own => f.write_str("self"),
            Namespace::Others => f.write_str("not-self"),
            Namespace::All => f.write_str("all"),
            Namespace::App(id) => write!(f, "app-id/{id}"),
            Namespace::Tagged(tag) => write!(f, "app-tag/{tag}"),
        }
    }
}

impl Cardinality {
    pub fn counts(&self, tag: &Tag) -> bool {
        self.tags.is_empty() || self.tags.contains(tag)
    }
}

impl Constraint {
    /// The most conditions that one constraint may have.
    pub const MOST_CONDITIONS: usize = 256;

    /// A condition on an attribute. A value that no node can have is a mistake.
    pub fn attribute<'a>(
        key: AttributeKey,
        values: impl IntoIterator<Item = &'a str>,
        is_among: bool,
    ) -> Result<Constraint, Refusal> {
        let values = values.into_iter().map(|text| Ok(checked_value(text)?.to_string()));
        Ok(Constraint::Attribute { key, values: values.collect::<Result<_, Refusal>>()?, is_among })
    }

    /// What holds where all of `parts` do. `None` if that is everywhere.
    pub fn all(parts: impl IntoIterator<Item = Constraint>) -> Option<Constraint> {
        let flat = parts.into_iter().flat_map(|part| match part {
            Constraint::All(inner) => inner,
            single => vec![single],
        });
        let mut parts = Vec::from_iter(BTreeSet::from_iter(flat));
        if parts.len() > 1 { Some(Constraint::All(parts)) } else { parts.pop() }
    }

    /// Whether it holds, given whether each single condition does.
    pub fn holds(&self, condition: &impl Fn(&Constraint) -> bool) -> bool {
        match self {
            Constraint::All(parts) => parts.iter().all(|part| part.holds(condition)),
            Constraint::Any(parts) => parts.iter().any(|part| part.holds(condition)),
            single => condition(single),
        }
    }

    /// Its single conditions, at any depth.
    pub fn conditions(&self) -> Vec<&Constraint> {
        match self {
            Constraint::All(parts) | Constraint::Any(parts) => {
                parts.iter().flat_map(Constraint::conditions).collect()
            }
            single => vec![single],
        }
    }

    pub fn cardinalities(&self) -> impl Iterator<Item = &Cardinality> {
        self.conditions().into_iter().filter_map(|condition| match condition {
            Constraint::Cardinality(cardinality) => Some(cardinality),
            _ => None,
        })
    }

    /// The partition that it insists on.
    pub fn partition(&self) -> Option<&Label> {
        match self {
            Constraint::Partition(label) => Some(label),
            Constraint::All(parts) => parts.iter().find_map(Constraint::partition),
            _ => None,
        }
    }
}

fn joined<T: ToString>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(separator)
}

/// The constraint in words.
impl fmt::Display for Constraint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let part = |part: &Constraint| match part {
            Constraint::All(_) | Constraint::Any(_) => format!("({part})"),
            _ => part.to_string(),
        };
        match self {
            Constraint::Cardinality(Cardinality { scope, namespace, tags, least, most }) => {
                let count = match (least, most) {
                    (0, Some(0)) => "no container".to_owned(),
                    (1, None) => "a container".to_owned(),
                    (least, None) => format!("at least {least} containers"),
                    (least, Some(most)) => format!("{least} to {most} containers"),
                };
                let whose = match namespace {
                    Namespace::Own => "of its own",
                    Namespace::Others => "of other applications",
                    Namespace::All => "of any application",
                    Namespace::App(id) => &format!("of {id}"),
                    Namespace::Tagged(tag) => &format!("of applications tagged {tag}"),
                };
                let tags = match &**tags {
                    [] => "any tag".to_owned(),
                    [tag] => format!("the tag {tag}"),
                    tags => format!("each of the tags {}", joined(tags, ", ")),
                };
                write!(f, "the {} has {count} {whose} with {tags}", scope.as_str())
            }
            Constraint::Attribute { key, values, is_among } => {
                let values = joined(values.iter().map(|value| format!("{value:?}")), " or ");
                write!(f, "{key} is {}{values}", if *is_among { "" } else { "not " })
            }
            Constraint::Partition(label) if label.is_default() => {
                f.write_str("the node has no label")
            }
            Constraint::Partition(label) => write!(f, "the node has the label {label}"),
            Constraint::All(parts) => f.write_str(&joined(parts.iter().map(part), " and ")),
            Constraint::Any(parts) => f.write_str(&joined(parts.iter().map(part), " or ")),
        }
    }
}
