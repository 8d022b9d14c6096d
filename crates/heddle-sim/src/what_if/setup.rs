//! One conf directory, made ready for a workload.

use std::collections::BTreeSet;
use std::path::{self, Path, PathBuf};

use heddle_config::{ALLOCATION_FILE, Config, Diagnostic, Properties};
use heddle_model::{Acl, Place, QueuePath, Resources};

use super::workload::{self, Workload};
use crate::conf::{self, Conf, RULES_FILE};
use crate::scenario::Edit;
use crate::{Error, Scenario};

pub struct Setup {
    pub name: String,
    /// The workload's cluster and events, with this directory for all its settings.
    pub stage: Scenario,
    pub conf: Conf,
    pub config: Config,
    pub warnings: Vec<Diagnostic>,
    pub notes: Vec<String>,
}

/// What importers take from the configuration that the cluster has now.
pub struct Basis {
    /// What the memory of containers is rounded up to a multiple of, and the least that they get.
    pub memory_increment: i64,
    pub least_memory: i64,
    pub largest: Resources,
    pub leaves: Vec<QueuePath>,
    /// `yarn.nodemanager.resource.*`, where it is set.
    pub node_memory: Option<i64>,
    pub node_vcores: Option<i64>,
}

pub fn basis(dir: &Path) -> Result<Basis, Error> {
    Ok(basis_of(&Setup::on(dir, workload::empty_stage(dir), Edit::default())?, &read(dir)?))
}

pub fn basis_of(setup: &Setup, properties: &Properties) -> Basis {
    let scheduler = &setup.config.manager.scheduler;
    let node = |name: &str| {
        let key = format!("yarn.nodemanager.resource.{name}");
        let value = properties.expanded(&key, &conf::environment()).ok()??;
        value.trim().parse::<i32>().ok().filter(|amount| *amount > 0).map(i64::from)
    };
    let increment =
        scheduler.fair.as_ref().map_or(&scheduler.minimum_allocation, |fair| &fair.increment);
    Basis {
        memory_increment: increment.memory.max(1),
        least_memory: scheduler.minimum_allocation.memory.max(increment.memory).max(1),
        largest: scheduler.largest_container.value.clone(),
        leaves: setup.leaves().cloned().collect(),
        node_memory: node("memory-mb"),
        node_vcores: node("cpu-vcores"),
    }
}

fn read(dir: &Path) -> Result<Properties, Error> {
    if !["yarn-site.xml", "capacity-scheduler.xml"].iter().any(|name| dir.join(name).exists()) {
        let problem = if dir.is_dir() {
            "has neither yarn-site.xml nor capacity-scheduler.xml"
        } else {
            "is not a directory"
        };
        let help = "give --conf a copy of the ResourceManager's conf directory";
        return Err(Diagnostic::error(format!("{} {problem}", dir.display())).help(help).into());
    }
    Ok(Properties::read(dir).into_result()?.0)
}

impl Setup {
    /// `all` are the directories that its name must tell it from.
    pub fn new(dir: &Path, all: &[PathBuf], workload: &Workload) -> Result<Setup, Error> {
        let mut setup = Setup::changed(dir, Edit::default(), workload)?;
        let names: BTreeSet<_> = all.iter().filter_map(|dir| dir.file_name()).collect();
        if let Some(name) = dir.file_name().filter(|_| names.len() == all.len()) {
            setup.name = name.display().to_string();
        }
        Ok(setup)
    }

    /// The directory with `settings` over its own.
    pub fn changed(dir: &Path, settings: Edit, workload: &Workload) -> Result<Setup, Error> {
        Ok(Setup::on(dir, workload.stage.clone(), settings)?.fitted_to(workload))
    }

    pub fn fitted_to(self, workload: &Workload) -> Setup {
        let mut setup = self;
        let scheduler = &setup.config.manager.scheduler;
        let fair = scheduler.fair.as_ref().map(|fair| &fair.preemption.enabled);
        if fair.unwrap_or(&scheduler.preemption.enabled).value {
            let note =
                "Preemption is Heddle's. With the same settings, stock Hadoop may kill more.";
            setup.notes.push(note.to_owned());
        }
        setup.config.groups.overrides.extend(workload.groups.clone().unwrap_or_default());
        if workload.is_imported() && workload.groups.is_none() {
            let Config { manager, schedules, .. } = &mut setup.config;
            for settings in schedules.settings_mut().chain([manager]) {
                settings.scheduler.root.submit_acl.value = Acl::Everyone;
            }
        }
        if !setup.config.schedules.all().is_empty() && setup.stage.starts.is_none() {
            let note = "For the schedules, the run starts on a Monday at midnight (--start).";
            setup.notes.push(note.to_owned());
        }
        setup
    }

    /// `properties` stand for the files of `dir`, and have the allocation file's text.
    pub fn in_memory(
        dir: &Path,
        properties: Properties,
        mut stage: Scenario,
    ) -> Result<Setup, Error> {
        stage.settings = Edit { allocations: properties.allocations().cloned(), ..Edit::default() };
        (stage.schedules, stage.conf) = (None, Some((dir.to_owned(), Place::new(dir, 1))));
        let conf = Conf::on(properties, Vec::new(), &stage)?;
        Setup::load(dir, stage, conf, Vec::new())
    }

    /// The scenario's own settings.
    pub fn of_scenario(stage: Scenario) -> Result<Setup, Error> {
        let (file, conf) = (stage.file.clone(), Conf::of(&stage)?);
        Setup::load(&file, stage, conf, Vec::new())
    }

    fn on(dir: &Path, mut stage: Scenario, settings: Edit) -> Result<Setup, Error> {
        let (properties, mut notes) = (read(dir)?, Vec::new());
        let start = Place::new(dir, 1);
        (stage.settings, stage.schedules) = (settings, None);
        // Copies of one directory all name the same file, and the edit is in the copy beside them.
        for key in [ALLOCATION_FILE, RULES_FILE] {
            let Some(property) = properties.get(key) else { continue };
            let named = property.value.trim();
            let Some(copy) = Path::new(named).file_name().map(|name| dir.join(name)) else {
                continue;
            };
            if (named.starts_with(['/', '$']) || named.contains(":/"))
                && let Ok(whole) = path::absolute(&copy)
                && copy.is_file()
                && whole != Path::new(named.trim_start_matches("file://"))
            {
                notes.push(format!("{} was read in place of {named}.", copy.display()));
                let place = property.place.clone().unwrap_or_else(|| start.clone());
                stage.settings.properties.push((
                    key.to_owned(),
                    whole.display().to_string(),
                    place,
                ));
            }
        }
        stage.conf = Some((dir.to_owned(), start));
        let conf = Conf::of(&stage)?;
        Setup::load(dir, stage, conf, notes)
    }

    fn load(dir: &Path, stage: Scenario, conf: Conf, notes: Vec<String>) -> Result<Setup, Error> {
        let loaded = Config::for_simulation(&conf.properties, &conf::environment());
        let (config, warnings) = loaded.into_result()?;
        conf.check(&stage, &config.manager.scheduler.resource_types)?;
        let warnings = [conf.warnings.clone(), warnings].concat();
        Ok(Setup { name: dir.display().to_string(), stage, conf, config, warnings, notes })
    }

    /// The leaves that the files declare.
    pub fn leaves(&self) -> impl Iterator<Item = &QueuePath> {
        let queues = self.config.manager.scheduler.root.flatten().into_iter().skip(1);
        queues.filter(|queue| queue.is_leaf()).map(|queue| &queue.path)
    }
}
