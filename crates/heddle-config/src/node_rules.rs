//! The files that say which nodes may join, and which get another size than their own.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use heddle_model::settings::{DrainTime, NodeLists, NodeResize};
use heddle_model::{Host, NodeId, Place, Resources, Setting};

use crate::diagnostic::quote;
use crate::element::Element;
use crate::reader::Reader;
use crate::{Diagnostic, Environment, Loaded, Properties, files, java};

const DRAIN_TIME: &str = "yarn.resourcemanager.nodemanager-graceful-decommission-timeout-secs";
const SIZES: &str = "yarn.resource.dynamic.";

type Hosts = BTreeMap<Host, Option<DrainTime>>;

#[derive(Clone, Debug, PartialEq)]
pub struct NodeRules {
    pub lists: NodeLists,
    pub sizes: BTreeMap<NodeId, NodeResize>,
}

impl NodeRules {
    /// For a refresh of the nodes. What a start only warns of is an error here, since a list that
    /// cannot be read would otherwise count as empty.
    pub fn load(dir: &Path, env: &Environment) -> Loaded<NodeRules> {
        Properties::read_for_client(dir).and_then(|properties| {
            let reader = Reader::new(&properties, env);
            let rules = read(&reader);
            reader.finish(rules)
        })
    }
}

pub(crate) fn read(reader: &Reader) -> NodeRules {
    let default = NodeLists::default();
    let lists = NodeLists {
        include: hosts(reader, &default.include.origin.key)
            .map(|hosts| hosts.into_keys().collect()),
        exclude: hosts(reader, &default.exclude.origin.key),
        drain_time: reader
            .int(DRAIN_TIME)
            .map_or(default.drain_time, |set| DrainTime::of_seconds(set.value)),
    };
    NodeRules { lists, sizes: sizes(reader) }
}

fn hosts(reader: &Reader, key: &str) -> Setting<Hosts> {
    let Some(name) = reader.trimmed(key) else { return Setting::unset(key, Hosts::new()) };
    let path = reader.properties.path(name.value.trim_start_matches("file://"));
    let unreadable = |error| {
        let message = format!("{key} names {}, which cannot be read: {error}", path.display());
        Diagnostic::error(message)
            .at(name.origin.place.clone())
            .help("create the file; it may be empty")
    };
    let found = match path.extension().is_some_and(|end| end.eq_ignore_ascii_case("xml")) {
        true => files::read(&path).map_err(unreadable).and_then(|bytes| from_xml(&bytes, &path)),
        false => files::read_text(&path).map_err(unreadable).map(|text| from_text(&text)),
    };
    name.map(|_| found.map_err(|error| reader.report(error)).unwrap_or_default())
}

/// Names between spaces and line breaks. A word that starts with `#` ends its line.
fn from_text(text: &str) -> Hosts {
    let lines = text.split(['\n', '\r']).map(str::split_whitespace);
    let words = lines.flat_map(|words| words.take_while(|word| !word.starts_with('#')));
    words.map(|host| (host.into(), None)).collect()
}

/// `<hosts><host><name>a,b</name><timeout>60</timeout></host></hosts>`
fn from_xml(bytes: &[u8], path: &Path) -> Result<Hosts, Diagnostic> {
    let mut hosts = Hosts::new();
    let top = Element::parse(bytes, &Place { file: path.into(), line: 1 }, "hosts")?;
    for host in top.children.iter().filter(|element| element.name == "host") {
        let text =
            |name: &str| Some(java::trim(&host.children.iter().find(|e| e.name == name)?.text));
        let fault = |message: String| {
            let help = "write <host><name>HOST</name><timeout>SECONDS</timeout></host>";
            Diagnostic::error(message).at(Some(host.place.clone())).help(help)
        };
        let names = text("name").ok_or_else(|| fault("this <host> has no <name>".to_owned()))?;
        let seconds = text("timeout").map(|text| {
            text.parse().map_err(|_| fault(format!("<timeout> cannot be {}", quote(text))))
        });
        let time = seconds.transpose()?.map(DrainTime::of_seconds);
        hosts.extend(java::fields(names, &[',']).into_iter().map(|name| (name.into(), time)));
    }
    Ok(hosts)
}

fn sizes(reader: &Reader) -> BTreeMap<NodeId, NodeResize> {
    let Some(nodes) = reader.text(&format!("{SIZES}nodes")) else { return BTreeMap::new() };
    let resize = |node: &str| {
        let number = |name: &str| {
            reader.int(&format!("{SIZES}{node}.{name}")).map(|set| i64::from(set.value))
        };
        let (Ok(id), Some(memory @ 0..), Some(vcores @ 0..)) =
            (node.parse(), number("memory"), number("vcores"))
        else {
            let help = format!("list HOST:PORT, and set {SIZES}HOST:PORT.memory and .vcores");
            reader.reject(&nodes.origin, format!("has {}, which has no size", quote(node)), help);
            return None;
        };
        let grace = number("overcommittimeout").and_then(|millis| u64::try_from(millis).ok());
        Some((
            id,
            NodeResize {
                size: Resources::new(memory, vcores),
                grace: grace.map(Duration::from_millis),
            },
        ))
    };
    java::fields(&nodes.value, &[',']).into_iter().filter_map(resize).collect()
}
