//! What is played, whichever kind of file it came from.

use std::collections::BTreeMap;
use std::mem::take;
use std::path::Path;
use std::time::Duration;

use heddle_model::{GroupName, UserName};

use super::import::{self, Format};
use super::recorded::History;
use super::setup::Basis;
use super::{Options, Work, WorkloadSummary};
use crate::play::QUIET_LIMIT;
use crate::scenario::{AppSpec, NodeSpec};
use crate::{Error, Scenario};

#[derive(Clone)]
pub struct Workload {
    pub format: Format,
    /// Whether the queues are those that a history names, and not the user's choice.
    pub has_own_queues: bool,
    /// The nodes, labels and events. It has the applications only if it is a scenario file's.
    pub stage: Scenario,
    pub apps: Vec<AppSpec>,
    /// What `--groups` gives.
    pub groups: Option<BTreeMap<UserName, Vec<GroupName>>>,
    /// When to stop, if tasks run for ever.
    pub end: Option<Duration>,
    pub history: Option<History>,
    pub assumptions: Vec<String>,
}

pub fn empty_stage(file: &Path) -> Scenario {
    Scenario {
        title: None,
        differs: None,
        lists_tasks: false,
        file: file.into(),
        conf: None,
        settings: Default::default(),
        schedules: None,
        starts: None,
        labels: Vec::new(),
        groups: BTreeMap::new(),
        nodes: Vec::new(),
        apps: Vec::new(),
        events: Vec::new(),
        expectations: Vec::new(),
    }
}

impl Workload {
    pub fn load(work: &Work, basis: &Basis, options: &Options) -> Result<Workload, Error> {
        let mut workload = import::read(work, basis, options)?;
        if let Some(start) = &options.start {
            workload.stage.starts = Some((start.clone(), None));
        }
        let pace = "Nodes and AMs heartbeat once a second, and a container starts at once.";
        workload.assumptions.push(pace.to_owned());
        Ok(workload)
    }

    pub fn of_scenario(mut stage: Scenario) -> Workload {
        let mut assumptions = Vec::new();
        let (settings, expectations) = (&stage.settings, take(&mut stage.expectations));
        if stage.conf.is_some() || !settings.properties.is_empty() || settings.allocations.is_some()
        {
            let own = "The scenario's own conf, properties and allocations are not used.";
            assumptions.push(own.to_owned());
        }
        let mut groups = stage.apps.iter().flat_map(|app| &app.tasks);
        let end = groups.any(|group| group.count > 0 && group.duration.is_none()).then(|| {
            let last_app = stage.apps.iter().map(|app| app.at).max().unwrap_or_default();
            let events = stage.events.iter().map(|event| event.at);
            let last = events.chain(expectations.iter().map(|check| check.at)).max();
            let end = last.filter(|last| *last > last_app).unwrap_or(last_app + QUIET_LIMIT);
            assumptions.push(format!(
                "Some tasks run for ever, so each run ends at {} (--until).",
                humantime::format_duration(end),
            ));
            end
        });
        let (format, apps) = (Format::Scenario, stage.apps.clone());
        Workload {
            has_own_queues: false,
            format,
            stage,
            apps,
            groups: None,
            end,
            history: None,
            assumptions,
        }
    }

    /// The first two thirds of the applications and the last, if there are `fewest`, and nothing ties them.
    pub fn split(&self, fewest: usize) -> Option<(Workload, Workload)> {
        if self.apps.len() < fewest || !self.stage.events.is_empty() || self.end.is_some() {
            return None;
        }
        let mut apps = self.apps.clone();
        apps.sort_by_key(|app| app.at);
        let last = apps.split_off(apps.len() * 2 / 3);
        let part = |apps| Workload { apps, history: None, ..self.clone() };
        Some((part(apps), part(last)))
    }

    /// The same with more nodes, in the same mix.
    pub fn with_nodes(&self, count: usize) -> Workload {
        let (mut larger, old) = (self.clone(), &self.stage.nodes);
        let more = count.saturating_sub(old.len());
        let node = |index: usize| NodeSpec {
            host: format!("added-{index}").into(),
            ..old[index * old.len() / more].clone()
        };
        larger.stage.nodes.extend((0..more).map(node));
        larger
    }

    pub fn is_imported(&self) -> bool {
        self.format != Format::Scenario
    }

    pub fn tasks(&self) -> u64 {
        let own = |app: &AppSpec| app.tasks.iter().map(|group| u64::from(group.count)).sum::<u64>();
        self.apps
            .iter()
            .map(|app| own(app).saturating_mul(app.copies as u64))
            .fold(0, u64::saturating_add)
    }

    pub fn applications(&self) -> u64 {
        self.apps.iter().map(|app| app.copies as u64).sum()
    }

    pub fn summary(&self, file: &Path) -> WorkloadSummary {
        let sizes = || self.stage.nodes.iter().map(|node| &node.size);
        WorkloadSummary {
            file: file.display().to_string(),
            format: self.format.name(),
            applications: self.applications(),
            tasks: self.tasks(),
            nodes: self.stage.nodes.len(),
            memory: sizes().map(|size| size.memory).sum(),
            vcores: sizes().map(|size| size.vcores).sum(),
            assumptions: self.assumptions.clone(),
        }
    }
}
