//! A scenario file, checked and typed.

mod cluster;
mod constraint;
mod events;
mod expect;
mod items;
mod workload;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use heddle_config::Diagnostic;
use heddle_model::{
    Attributes, GroupName, Host, LabelInfo, Place, ResourceTypes, Resources, UserName,
};

pub(crate) use cluster::NodeSpec;
pub(crate) use constraint::Terms;
pub(crate) use events::{Action, Edit, Event};
pub(crate) use expect::{Check, Expectation, Figure, Subject, Wanted};
pub(crate) use items::suggest;
pub(crate) use workload::{AppSpec, OnPreempt, Pace, Release, TaskGroup};

use crate::Error;
use items::{Item, Source, Table};

pub(crate) const CONSTRAINT_HANDLER: &str = "yarn.resourcemanager.placement-constraints.handler";
const LARGEST_FILE_MIB: u64 = 16;
pub(crate) const MOST_NODES: usize = 50_000;
const MOST_RACKS: usize = 2_500;
/// Copies included.
const MOST_APPS: usize = 100_000;
/// The most tasks that all applications together may have.
pub(crate) const MOST_TASKS: u64 = 100_000_000;
pub(crate) const LONGEST_TIME: Duration = Duration::from_secs(7 * 24 * 3600);

#[derive(Clone, Debug)]
pub struct Scenario {
    pub title: Option<String>,
    /// What stock Hadoop does instead, and why.
    pub differs: Option<String>,
    /// Whether the outcome is to list every task container. No key of the file sets it.
    pub lists_tasks: bool,
    pub(crate) file: Arc<Path>,
    pub(crate) conf: Option<(PathBuf, Place)>,
    /// The top-level `properties` and `allocations`.
    pub(crate) settings: Edit,
    /// The text of `schedules.toml`, in place of the conf directory's.
    pub(crate) schedules: Option<(String, Place)>,
    /// The date at time zero, by which schedules go.
    pub(crate) starts: Option<(String, Option<Place>)>,
    pub(crate) labels: Vec<LabelInfo>,
    pub(crate) groups: BTreeMap<UserName, Vec<GroupName>>,
    /// The nodes, one for each host.
    pub(crate) nodes: Vec<NodeSpec>,
    pub(crate) apps: Vec<AppSpec>,
    pub(crate) events: Vec<Event>,
    pub(crate) expectations: Vec<Expectation>,
}

/// An amount of resources, whose custom types have no meaning until the configuration is read.
#[derive(Clone, Debug, Default)]
pub(crate) struct Size {
    pub memory: i64,
    pub vcores: i64,
    pub custom: Vec<(String, i64, Place)>,
}

impl Scenario {
    pub fn load(file: &Path) -> Result<Scenario, Error> {
        let text = read_text(file).map_err(|error| {
            Diagnostic::error(format!("cannot read the scenario {}: {error}", file.display()))
        })?;
        Scenario::parse(&text, file)
    }

    /// `file` names the text in messages, and `conf` is relative to it. It need not exist.
    pub fn parse(text: &str, file: &Path) -> Result<Scenario, Error> {
        let source = Source::new(text, file.into());
        let scenario = source.document().map(|document| Scenario::read(&source, &document));
        source.finish(scenario)
    }

    fn read(source: &Source, document: &items::Document) -> Scenario {
        let keys = "title differs conf allocations schedules starts properties labels groups nodes apps events expect";
        let top = source.top(document, keys);
        let text = |key| top.get(key).and_then(Item::text).map(str::to_owned);
        let conf = top.get("conf").and_then(|item| {
            Some((source.file.parent().unwrap_or(Path::new("")).join(item.text()?), item.place()))
        });
        let labels = cluster::labels(&top);
        let nodes = cluster::nodes(&top, &labels);
        let names = cluster::Names::new(&nodes, &labels);
        let (settings, mut apps) = (events::edit(&top), workload::apps(&top, &names));
        let adds_up = settings.properties.iter().any(|(key, value, _)| {
            key == CONSTRAINT_HANDLER && value.trim() == "placement-processor"
        });
        for terms in
            apps.iter_mut().flat_map(|app| &mut app.tasks).filter_map(|group| group.terms.as_mut())
        {
            terms.adds_up = adds_up;
        }
        let app_names = workload::AppNames::new(&apps);
        if nodes.is_empty() && !source.has_errors() {
            top.error("the scenario has no nodes", "add [[nodes]] with memory and vcores");
        }
        Scenario {
            title: text("title"),
            differs: text("differs"),
            lists_tasks: false,
            file: source.file.clone(),
            conf,
            settings,
            schedules: top.get("schedules").and_then(Item::embedded_file),
            starts: top
                .get("starts")
                .and_then(|item| Some((item.text()?.to_owned(), Some(item.place())))),
            groups: cluster::groups(&top),
            events: events::events(&top, &names, &app_names),
            expectations: expect::expectations(&top, &names, &app_names),
            labels,
            nodes,
            apps,
        }
    }

    /// The hosts that have attributes.
    pub(crate) fn attributes(&self) -> impl Iterator<Item = (&Host, &Attributes)> {
        self.nodes
            .iter()
            .map(|node| (&node.host, &node.attributes))
            .filter(|(_, own)| !own.is_empty())
    }

    pub(crate) fn sizes(&self) -> impl Iterator<Item = &Size> {
        let tasks = self.apps.iter().flat_map(|app| &app.tasks).map(|group| &group.size);
        let masters = self.apps.iter().filter_map(|app| app.master.as_ref());
        self.nodes.iter().map(|node| &*node.size).chain(masters).chain(tasks)
    }
}

impl Size {
    /// Reads a size. The table must state the vcores unless there are `default_vcores`.
    fn read(table: &Table, default_vcores: Option<i64>) -> Size {
        let memory = table.require("memory", "1024").and_then(|item| item.memory());
        let vcores = match default_vcores {
            Some(_) => table.get("vcores"),
            None => table.require("vcores", "8"),
        };
        let vcores = vcores.and_then(|item| item.number(0..=i32::MAX.into()));
        let custom = table.get("resources").map(Item::dotted_entries).unwrap_or_default();
        let custom = custom.into_iter().filter_map(|(name, item)| {
            Some((name, item.number(0..=Resources::LARGEST_AMOUNT)?, item.place()))
        });
        Size {
            memory: memory.unwrap_or_default(),
            vcores: vcores.or(default_vcores).unwrap_or_default(),
            custom: custom.collect(),
        }
    }

    /// The configuration's check has refused any type that `types` lacks.
    pub fn resolve(&self, types: &ResourceTypes) -> Resources {
        let known = self.custom.iter().filter_map(|(name, n, _)| Some((types.index_of(name)?, *n)));
        known.fold(Resources::new(self.memory, self.vcores), |size, (index, n)| size.with(index, n))
    }
}

pub(crate) fn read_text(file: &Path) -> io::Result<String> {
    read_text_up_to(file, LARGEST_FILE_MIB)
}

pub(crate) fn read_text_up_to(file: &Path, most_mib: u64) -> io::Result<String> {
    if fs::metadata(file)?.is_dir() {
        return Err(io::Error::other("it is a directory; name the files in it"));
    }
    let mut bytes = Vec::new();
    File::open(file)?.take((most_mib << 20) + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > most_mib << 20 {
        return Err(io::Error::other(format!("it is larger than {most_mib} MiB")));
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        _ => Err(io::Error::other("it is not UTF-8 text; save it as UTF-8")),
    }
}
