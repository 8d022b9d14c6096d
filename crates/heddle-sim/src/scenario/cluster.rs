//! `[labels]`, `[groups]` and `[[nodes]]`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use heddle_model::{Attributes, GroupName, Host, Label, LabelInfo, Place, Rack, UserName};

use super::items::{Item, Table};
use super::{MOST_NODES, MOST_RACKS, Size};

/// What the names of users and groups may hold besides letters and digits.
pub const LOGIN_PUNCTUATION: &str = "._-";

#[derive(Clone, Debug)]
pub struct NodeSpec {
    pub host: Host,
    pub size: Arc<Size>,
    pub label: Label,
    pub attributes: Attributes,
    pub rack: Rack,
    pub at: Duration,
    pub place: Place,
}

pub fn labels(top: &Table) -> Vec<LabelInfo> {
    let entries = top.get("labels").map(Item::dotted_entries).unwrap_or_default();
    let label = |(name, item): (String, Item)| {
        item.check_name(&name, "_-");
        let exclusive = item.choice(&[("exclusive", true), ("shared", false)]).unwrap_or(true);
        LabelInfo { label: name.into(), exclusive }
    };
    entries.into_iter().map(label).collect()
}

pub fn groups(top: &Table) -> BTreeMap<UserName, Vec<GroupName>> {
    let entries = top.get("groups").map(Item::dotted_entries).unwrap_or_default();
    let user = |(user, item): (String, Item)| {
        item.check_name(&user, LOGIN_PUNCTUATION);
        let groups = item.list("[\"analysts\", \"staff\"]").unwrap_or_default().into_iter();
        let groups = groups.filter_map(|group| group.name(LOGIN_PUNCTUATION));
        (user.into(), groups.map(GroupName::from).collect())
    };
    entries.into_iter().map(user).collect()
}

pub fn nodes(top: &Table, labels: &[LabelInfo]) -> Vec<NodeSpec> {
    let names = Names::new(&[], labels);
    let mut nodes = Vec::new();
    let mut last_numbers: BTreeMap<&str, usize> = BTreeMap::new();
    let (mut hosts, mut racks) = (BTreeSet::new(), BTreeSet::new());
    for table in top.tables("nodes", "name count memory vcores resources label attributes rack at")
    {
        let name = table.get("name").and_then(host_prefix).unwrap_or("n");
        let count = table.get("count").and_then(|item| item.number(1..=MOST_NODES as i64));
        let count = count.unwrap_or(1) as usize;
        let size = Arc::new(Size::read(&table, None));
        let label = table.get("label").and_then(|item| names.label(item)).unwrap_or_default();
        let rack = table.get("rack").and_then(rack).unwrap_or_else(|| Rack::UNMAPPED.into());
        let at = table.get("at").and_then(Item::duration).unwrap_or_default();
        let attributes = super::constraint::attributes(&table);
        racks.insert(rack.clone());
        if nodes.len() + count > MOST_NODES || racks.len() > MOST_RACKS {
            let limit = format!("the limits are {MOST_NODES} nodes and {MOST_RACKS} racks");
            table.error("the cluster is too large", limit);
            break;
        }
        let last = last_numbers.entry(name).or_default();
        for number in *last + 1..=*last + count {
            let host = format!("{name}{number}");
            if !hosts.insert(host.to_lowercase()) {
                let help = "a host is a name and a number; choose a name that ends in a letter";
                table.error(format!("there is already a host {host}"), help);
            }
            let (size, label, rack) = (size.clone(), label.clone(), rack.clone());
            nodes.push(NodeSpec {
                host: host.into(),
                size,
                label,
                attributes: attributes.clone(),
                rack,
                at,
                place: table.place(),
            });
        }
        *last += count;
    }
    nodes
}

fn host_prefix(item: Item<'_>) -> Option<&str> {
    let name = item.name("-")?;
    if name.is_ascii() && name.starts_with(|c: char| c.is_ascii_alphabetic()) {
        Some(name)
    } else {
        item.refuse("is no host name", "start with a letter, and use only ASCII")
    }
}

fn rack(item: Item) -> Option<Rack> {
    let name = item.name("/._-")?;
    if name.starts_with('/') && !name.ends_with('/') {
        Some(name.into())
    } else {
        item.refuse("is no rack's path", "start with a slash, as in \"/r1\"")
    }
}

/// What the rest of the file may refer to.
pub struct Names<'a> {
    pub nodes: &'a [NodeSpec],
    hosts: BTreeMap<&'a str, usize>,
    racks: BTreeSet<&'a str>,
    labels: BTreeSet<&'a str>,
}

impl<'a> Names<'a> {
    pub fn new(nodes: &'a [NodeSpec], labels: &'a [LabelInfo]) -> Names<'a> {
        Names {
            nodes,
            hosts: nodes.iter().map(|node| node.host.as_str()).zip(0..).collect(),
            racks: nodes.iter().map(|node| node.rack.as_str()).collect(),
            labels: labels.iter().map(|info| info.label.as_str()).collect(),
        }
    }

    /// The node's index.
    pub fn node(&self, item: Item) -> Option<usize> {
        let name = item.text()?;
        let hosts = self.nodes.iter().map(|node| node.host.as_str());
        self.hosts.get(name).copied().or_else(|| item.unknown("host", name, hosts))
    }

    pub fn hosts(&self, item: Item) -> Vec<&'a NodeSpec> {
        let items = item.list("[\"n1\", \"n2\"]").unwrap_or_default().into_iter();
        items.filter_map(|item| Some(&self.nodes[self.node(item)?])).collect()
    }

    pub fn rack(&self, item: Item) -> Option<Rack> {
        match item.text()? {
            name if self.racks.contains(name) => Some(name.into()),
            name => item.unknown("rack", name, self.racks.iter().copied()),
        }
    }

    pub fn label(&self, item: Item) -> Option<Label> {
        match item.text()? {
            name if name.is_empty() || self.labels.contains(name) => Some(name.into()),
            name => item.unknown("entry in [labels] for", name, self.labels.iter().copied()),
        }
    }
}
