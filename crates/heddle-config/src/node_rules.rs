//! The files that say which nodes may join, and which get another size than their own.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::time::Duration;

use heddle_model::settings::{DrainTime, NodeLists, NodeResize};
use heddle_model::{Host, NodeId, Place, Resources, Setting};

use crate::diagnostic::quote;
use crate::element::Element;
use crate::reader::Reader;
use crate::{Diagnostic, Environment, Loaded, Properties, Severity, files, java};

const UNTRACKS: &str = "yarn.resourcemanager.enable-node-untracked-without-include-path";
const DRAIN_TIME: &str = "yarn.resourcemanager.nodemanager-graceful-decommission-timeout-secs";
const SIZES: &str = "yarn.resource.dynamic.";

type Hosts = BTreeMap<Host, Option<DrainTime>>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct NodeRules {
    pub lists: NodeLists,
    pub sizes: BTreeMap<NodeId, NodeResize>,
}

impl NodeRules {
    /// Loads the rules for a refresh of the nodes. What a start only warns of is an error here.
    pub fn load(dir: &Path, env: &Environment) -> Loaded<NodeRules> {
        Properties::read_for_client(dir).and_then(|properties| {
            let reader = Reader::new(&properties, env);
            let lists = lists(&reader, |_, fault| reader.report(fault.diagnostic));
            let rules = NodeRules { lists, sizes: sizes(&reader) };
            reader.finish(rules)
        })
    }
}

/// Why a list of hosts was not read.
struct Fault {
    diagnostic: Diagnostic,
    is_absent: bool,
}

/// Hadoop starts without a list that it cannot read, and so lets in the nodes that the list keeps
/// out. Only an exclude file that does not exist can be taken to name nobody.
pub(crate) fn read_at_start(reader: &Reader) -> NodeRules {
    let lists = lists(reader, |key, Fault { diagnostic, is_absent }| {
        if is_absent && key.ends_with("exclude-path") {
            let message = format!("{}; no node is excluded", diagnostic.message);
            reader.report(Diagnostic { severity: Severity::Warning, message, ..diagnostic });
        } else {
            reader.report(diagnostic.unsupported());
        }
    });
    NodeRules { lists, sizes: reader.leniently(|| sizes(reader)) }
}

fn lists(reader: &Reader, on_fault: impl Fn(&str, Fault)) -> NodeLists {
    let default = NodeLists::default();
    let list = |key: &str| {
        let Some(name) = reader.trimmed(key) else { return Setting::unset(key, Hosts::new()) };
        let found = hosts(reader, &name).map_err(|fault| on_fault(key, fault));
        let found = found.unwrap_or_default();
        if let Some(host) = found.keys().find(|host| has_port(host)) {
            let problem = format!("lists {}, which matches no node", quote(host.as_str()));
            reader.warn(&name.origin, problem, "write the host without the port");
        }
        name.map(|_| found)
    };
    NodeLists {
        include: list(&default.include.origin.key.text()).map(|hosts| hosts.into_keys().collect()),
        exclude: list(&default.exclude.origin.key.text()),
        drain_time: reader
            .leniently(|| reader.int(DRAIN_TIME))
            .map_or(default.drain_time, |set| DrainTime::of_seconds(set.value)),
        untracks_without_include: reader.flag(UNTRACKS, false)
            && reader.trimmed(&default.include.origin.key.text()).is_none(),
    }
}

/// An IPv6 address has more colons than one.
fn has_port(host: &Host) -> bool {
    host.as_str().split_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok())
}

fn hosts(reader: &Reader, name: &Setting<String>) -> Result<Hosts, Fault> {
    let path = reader.properties.path(name.value.trim_start_matches("file://"));
    let unreadable = |error: io::Error| {
        let (key, path) = (&name.origin.key.text(), path.display());
        let diagnostic =
            Diagnostic::error(format!("{key} names {path}, which cannot be read: {error}"))
                .at(name.origin.place.clone())
                .help("create the file, which may be empty, and let the manager's user read it");
        Fault { diagnostic, is_absent: error.kind() == io::ErrorKind::NotFound }
    };
    if path.extension().is_some_and(|end| end.eq_ignore_ascii_case("xml")) {
        let bytes = files::read(&path).map_err(unreadable)?;
        return from_xml(&bytes, &path)
            .map_err(|diagnostic| Fault { diagnostic, is_absent: false });
    }
    files::read_text(&path).map_err(unreadable).map(|text| from_text(&text))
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
    let top = Element::parse(bytes, &Place::new(path, 1), "hosts")?;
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
