//! The configuration that a scenario plays with, which is the same for both drivers.

use std::collections::BTreeSet;
use std::path::{self, Path};

use heddle_config::{ALLOCATION_FILE, Diagnostic, Environment, Properties};
use heddle_model::settings::{CAPACITY_PREFIX, FAIR_PREFIX, STARTUP_WAIT_KEY};
use heddle_model::{Acl, GroupName, Place, ResourceTypes, UserName};

use crate::scenario::{CONSTRAINT_HANDLER, Edit, Figure, Wanted, read_text, suggest};
use crate::{Error, Scenario};

pub(crate) const RULES_FILE: &str = "yarn.scheduler.capacity.mapping-rule-json-file";
const GROUPS: &str = "hadoop.user.group.static.mapping.overrides";
const TOP_QUEUES: &str = "yarn.scheduler.capacity.root.queues";

/// How the keys start that are taken from `conf`: those that shape scheduling. The others name a
/// real cluster's hosts, stores and secrets, which a scenario must never reach.
const SCHEDULING_KEYS: &[&str] = &[
    GROUPS,
    "heddle.scheduler.",
    "yarn.acl.enable",
    "yarn.admin.acl",
    "yarn.am.liveness-monitor.",
    "yarn.cluster.max-application-priority",
    "yarn.nm.liveness-monitor.",
    "yarn.node-labels.am.",
    "yarn.node-labels.enabled",
    "yarn.node-labels.exclusive-enforced-partitions",
    "yarn.resource-types",
    "yarn.resourcemanager.am.global.max-attempts",
    "yarn.resourcemanager.am.max-attempts",
    "yarn.resourcemanager.application-tag-based-placement.",
    "yarn.resourcemanager.max-completed-applications",
    "yarn.resourcemanager.monitor.",
    "yarn.resourcemanager.node-labels.am.",
    "yarn.resourcemanager.rm.container-allocation.",
    "yarn.resourcemanager.scheduler.class",
    "yarn.resourcemanager.scheduler.monitor.",
    STARTUP_WAIT_KEY,
    CAPACITY_PREFIX,
    FAIR_PREFIX,
    "yarn.scheduler.increment-allocation-",
    "yarn.scheduler.maximum-allocation-",
    "yarn.scheduler.minimum-allocation-",
];

/// The manager's surroundings, which do not depend on who runs the scenario.
pub(crate) fn environment() -> Environment {
    Environment::of_user("yarn")
}

pub(crate) struct Conf {
    pub properties: Properties,
    /// The allocation file's text, under the Fair Scheduler.
    pub allocations: Option<String>,
    pub warnings: Vec<Diagnostic>,
}

impl Conf {
    pub fn of(scenario: &Scenario) -> Result<Conf, Error> {
        let (all, warnings) = match &scenario.conf {
            Some((dir, place)) => read(dir, place)?,
            None => Default::default(),
        };
        Conf::on(all, warnings, scenario)
    }

    /// `all` stands for what the scenario's `conf` has.
    pub fn on(
        mut all: Properties,
        warnings: Vec<Diagnostic>,
        scenario: &Scenario,
    ) -> Result<Conf, Error> {
        let edit = &scenario.settings;
        apply(&mut all, edit, scenario);
        let mut conf = Conf { properties: Properties::new(), allocations: None, warnings };
        for (key, property) in all.iter() {
            let is_own =
                property.place.as_ref().is_some_and(|place| *place.file() == scenario.file);
            if is_own || SCHEDULING_KEYS.iter().any(|start| key.starts_with(start)) {
                let value = self_contained(&all, key).unwrap_or_else(|| property.value.clone());
                conf.properties.set(key, &value, property.place.clone());
            }
        }
        anchor_files(&mut conf.properties, scenario);
        if let Some((text, start)) = scenario.schedules.as_ref().or(all.schedules()) {
            conf.properties.set_schedules(text, start.clone());
        }
        conf.add_allocations(scenario)?;
        conf.add_default_queue(scenario);
        conf.add_groups(scenario);
        let has_terms =
            scenario.apps.iter().flat_map(|app| &app.tasks).any(|group| group.terms.is_some());
        if has_terms && conf.properties.get(CONSTRAINT_HANDLER).is_none() {
            conf.properties.set(CONSTRAINT_HANDLER, "scheduler", None);
        }
        if !scenario.labels.is_empty() {
            conf.properties.set("yarn.node-labels.enabled", "true", None);
            conf.properties.set("yarn.node-labels.configuration-type", "centralized", None);
        }
        if let Some((_, place)) = edit.allocations.as_ref().filter(|_| !conf.is_fair()) {
            let warning = Diagnostic::warning("only the Fair Scheduler reads `allocations`");
            let help = "select it with yarn.resourcemanager.scheduler.class";
            conf.warnings.push(warning.at(Some(place.clone())).help(help));
        }
        Ok(conf)
    }

    pub fn value(&self, key: &str) -> Option<&str> {
        self.properties.get(key).map(|property| property.value.as_str())
    }

    pub fn is_fair(&self) -> bool {
        let class = self.value("yarn.resourcemanager.scheduler.class");
        class.is_some_and(|class| class.trim().ends_with(".FairScheduler"))
    }

    /// A user whom `yarn.admin.acl` names. A manager's own user is always an administrator too.
    pub fn named_admin(&self) -> Option<UserName> {
        match Acl::parse(self.value("yarn.admin.acl")?) {
            Acl::Only { users, .. } => users.first().cloned(),
            Acl::Everyone => None,
        }
    }

    /// The allocations are always given as text, so that no manager looks for a file of its own.
    fn add_allocations(&mut self, scenario: &Scenario) -> Result<(), Error> {
        if !self.is_fair() {
            return Ok(());
        }
        let named = self.value(ALLOCATION_FILE).map(|name| name.trim_start_matches("file://"));
        let file = home(scenario).join(named.unwrap_or("fair-scheduler.xml"));
        let start = Place::new(file.as_path(), 1);
        let (text, start) = match &scenario.settings.allocations {
            Some(inline) => inline.clone(),
            None if named.is_none() && (scenario.conf.is_none() || !file.exists()) => {
                ("<allocations/>\n".to_owned(), start)
            }
            None => (
                read_text(&file).map_err(|error| {
                    let error = Diagnostic::error(match named.filter(|name| name.contains(":/")) {
                        Some(name) => format!("the allocation file {name} is not local"),
                        None => format!("cannot read {}: {error}", file.display()),
                    });
                    let place =
                        self.properties.get(ALLOCATION_FILE).and_then(|set| set.place.clone());
                    let help = format!(
                        "set {ALLOCATION_FILE} to a local copy, or give `allocations` inline"
                    );
                    error.at(place).help(help)
                })?,
                start,
            ),
        };
        self.properties.set_allocations(&text, start);
        self.allocations = Some(text);
        Ok(())
    }

    fn add_default_queue(&mut self, scenario: &Scenario) {
        let has_file = |(dir, _): &(path::PathBuf, _)| dir.join("capacity-scheduler.xml").exists();
        if self.is_fair() || scenario.conf.as_ref().is_some_and(has_file) {
            return;
        }
        if self.value(TOP_QUEUES).is_none() {
            self.properties.set(TOP_QUEUES, "default", None);
            let capacity = "yarn.scheduler.capacity.root.default.capacity";
            if self.value(capacity).is_none() {
                self.properties.set(capacity, "100", None);
            }
        }
    }

    /// Every user gets an entry, so that no manager asks its operating system. Later entries win.
    fn add_groups(&mut self, scenario: &Scenario) {
        let actors = scenario.events.iter().filter_map(|event| event.by.as_ref());
        let users: BTreeSet<_> = scenario.apps.iter().map(|app| &app.user).chain(actors).collect();
        let mut entries: Vec<String> = users.iter().map(|user| format!("{user}=")).collect();
        entries.extend(self.value(GROUPS).map(str::to_owned));
        for (user, groups) in &scenario.groups {
            let groups: Vec<&str> = groups.iter().map(GroupName::as_str).collect();
            entries.push(format!("{user}={}", groups.join(",")));
        }
        let place = self.properties.get(GROUPS).and_then(|property| property.place.clone());
        self.properties.set(GROUPS, &entries.join(";"), place);
    }

    /// Refuses what the scenario asks for and the configuration does not have.
    pub fn check(&self, scenario: &Scenario, types: &ResourceTypes) -> Result<(), Error> {
        let mut errors = BTreeSet::new();
        for (name, _, place) in scenario.sizes().flat_map(|size| &size.custom) {
            if types.index_of(name).is_none_or(|index| index < 2) {
                let custom = types.all()[2..].iter().map(|kind| kind.name.as_str());
                let message = format!("yarn.resource-types does not list {name:?}");
                let error = Diagnostic::error(message).help(suggest(name, custom));
                errors.insert(error.at(Some(place.clone())));
            }
        }
        for check in scenario.expectations.iter().flat_map(|expectation| &expectation.checks) {
            if matches!(check.wanted, Wanted::Figure(Figure::FairShare, _)) && !self.is_fair() {
                let error = Diagnostic::error("only the Fair Scheduler has a `fair_share`");
                errors.insert(error.at(Some(check.place.clone())).help("check `memory` instead"));
            }
        }
        if errors.is_empty() { Ok(()) } else { Err(Vec::from_iter(errors).into()) }
    }
}

fn read(dir: &Path, place: &Place) -> Result<(Properties, Vec<Diagnostic>), Error> {
    Properties::read(dir).into_result().map_err(|mut error| {
        for diagnostic in &mut error.diagnostics {
            diagnostic.place.get_or_insert_with(|| place.clone());
        }
        error.into()
    })
}

/// The expanded value, if it refers to keys that may be left behind. A reference to a scheduling
/// key stays, so that it follows a refresh of that key.
fn self_contained(all: &Properties, key: &str) -> Option<String> {
    let mut references = all.get(key)?.value.split("${").skip(1);
    let stays = |reference: &str| SCHEDULING_KEYS.iter().any(|start| reference.starts_with(start));
    if references.all(stays) { None } else { all.expanded(key, &environment()).ok()? }
}

/// Sets an edit's properties, each with its line in the scenario.
pub(crate) fn apply(properties: &mut Properties, edit: &Edit, scenario: &Scenario) {
    for (key, value, place) in &edit.properties {
        properties.set(key, value, Some(place.clone()));
    }
    if let Some((text, start)) = &edit.allocations {
        properties.set_allocations(text, start.clone());
    }
    anchor_files(properties, scenario);
}

/// Makes the paths of files hold wherever the properties are written.
fn anchor_files(properties: &mut Properties, scenario: &Scenario) {
    for key in [RULES_FILE, ALLOCATION_FILE] {
        if let Some(property) = properties.get(key).cloned()
            && !property.value.contains("://")
            && !property.value.trim_start().starts_with("${")
            && let Ok(file) = path::absolute(home(scenario).join(property.value.trim()))
        {
            properties.set(key, &file.to_string_lossy(), property.place);
        }
    }
}

/// Where the relative paths in properties start.
fn home(scenario: &Scenario) -> &Path {
    let beside = scenario.file.parent().unwrap_or(Path::new(""));
    scenario.conf.as_ref().map_or(beside, |(dir, _)| dir)
}
