//! Loading a conf directory away from its cluster, to judge it and not to serve it.

use std::path::Path;

use heddle_model::settings::{CAPACITY_PREFIX, Calculator, SchedulerSettings};

use crate::edit::ConfCopy;
use crate::properties::CAPACITY_FILE;
use crate::{
    ALLOCATION_FILE, Cause, Config, Diagnostic, Environment, Loaded, Properties, Severity, java,
};

/// The keys that name a file, often by a path that only the manager's machine has.
const FILE_KEYS: [&str; 6] = [
    ALLOCATION_FILE,
    "yarn.scheduler.capacity.mapping-rule-json-file",
    "yarn.resourcemanager.nodes.include-path",
    "yarn.resourcemanager.nodes.exclude-path",
    "net.topology.table.file.name",
    "heddle.zk-jaas-file",
];

pub struct Review {
    /// What only Heddle cannot serve is a warning here.
    pub diagnostics: Vec<Diagnostic>,
    /// The configuration, with defaults in place of what is wrong. It is `None` if errors left out
    /// the queues.
    pub config: Option<Config>,
    /// The properties as the files have them.
    pub properties: Properties,
    /// The configuration as it was loaded, to try changes on.
    pub copy: ConfCopy,
    /// What was assumed.
    pub notes: Vec<String>,
    /// What is valid, and often not what users expect.
    pub surprises: Vec<String>,
}

impl Review {
    pub fn of(dir: &Path, env: &Environment) -> Review {
        let (read, mut notes) = (Properties::read(dir), Vec::new());
        let properties = read.best_effort().cloned().unwrap_or_default();
        let is_empty = read.best_effort().is_some() && !Properties::has_files(dir);
        let mut loaded_from = Properties::new();
        let loaded = read.and_then(|mut properties| {
            notes.extend(
                FILE_KEYS.iter().filter_map(|key| localise(&mut properties, key, dir, env)),
            );
            assume_an_id(&mut properties, env);
            loaded_from = properties;
            Config::from_properties(&loaded_from, env)
        });
        let has_queues = |config: &&Config| !config.manager.scheduler.root.is_leaf();
        let config = loaded.best_effort().filter(has_queues).filter(|_| !is_empty).cloned();
        let mut diagnostics: Vec<Diagnostic> = loaded.diagnostics.into_iter().map(soften).collect();
        if is_empty {
            let error = Diagnostic::error(format!("{} has none of Hadoop's files", dir.display()));
            diagnostics.push(error.help("name the directory that holds yarn-site.xml"));
        } else if config.is_none() && !diagnostics.iter().any(Diagnostic::is_error) {
            let message = "the queues were not checked, as Heddle cannot read them";
            diagnostics.push(Diagnostic::warning(message).unsupported());
        }
        let mut surprises = Vec::new();
        if let Some(settings) =
            config.as_ref().map(|own| &own.manager.scheduler).filter(|own| own.fair.is_none())
        {
            // A file of queues that is not read has a finding of its own.
            let is_misplaced =
                diagnostics.iter().any(|found| found.message.contains(" is not read, "));
            diagnostics.extend(no_queues(dir, &properties).filter(|_| !is_misplaced));
            surprises.extend(surprises_in(settings));
        }
        let copy = ConfCopy::new(loaded_from.into(), env);
        let diagnostics = Loaded::<()>::new(None, diagnostics).diagnostics;
        Review { diagnostics, config, properties, copy, notes, surprises }
    }

    /// Adds findings that loading alone cannot make.
    pub fn add(&mut self, findings: Vec<Diagnostic>) {
        self.diagnostics.extend(findings.into_iter().map(soften));
        self.diagnostics.sort();
    }

    pub fn has_errors(&self) -> bool {
        self.diagnostics.iter().any(Diagnostic::is_error)
    }
}

/// Heddle then has one queue, and Hadoop's Capacity Scheduler does not start.
fn no_queues(dir: &Path, properties: &Properties) -> Option<Diagnostic> {
    let key = format!("{CAPACITY_PREFIX}root.queues");
    let cause = match properties.capacity_file() {
        _ if properties.get(&key).is_some() => return None,
        Some(_) => format!("{key} is not set"),
        None => format!("there is no {}", dir.join(CAPACITY_FILE).display()),
    };
    let message = format!(
        "{cause}, so Hadoop's ResourceManager would not start; Heddle makes the one queue root.default"
    );
    let help = format!(
        "in {CAPACITY_FILE}, set {key} to default and {CAPACITY_PREFIX}root.default.capacity to 100"
    );
    Some(Diagnostic { cause: Cause::Unportable, ..Diagnostic::warning(message).help(help) })
}

/// What is valid under the Capacity Scheduler, and often not what its users expect.
fn surprises_in(settings: &SchedulerSettings) -> impl Iterator<Item = String> {
    let has_default = settings
        .root
        .flatten()
        .iter()
        .any(|queue| queue.is_leaf() && queue.path.name() == "default");
    let unless =
        if settings.placement.rules.is_empty() { "" } else { ", unless a mapping rule places it" };
    let no_default = (!has_default).then(|| format!("there is no leaf named default, so an application that names no queue is refused{unless}"));
    let no_vcores = (settings.calculator != Calculator::Dominant).then(|| {
        format!(
            "only memory is scheduled, so every container counts as 1 vcore whatever it asks for; to schedule vcores \
             too, set {CAPACITY_PREFIX}resource-calculator to org.apache.hadoop.yarn.util.resource.DominantResourceCalculator"
        )
    });
    no_default.into_iter().chain(no_vcores)
}

fn soften(mut found: Diagnostic) -> Diagnostic {
    if found.is_error() && found.cause == Cause::Unsupported {
        found.severity = Severity::Warning;
        found.message += "; `heddle serve` would not start";
    }
    found
}

/// Points `key` at the file of its name in `dir` if its own is not here. Gives a note if there are
/// two files that it could mean.
fn localise(
    properties: &mut Properties,
    key: &str,
    dir: &Path,
    env: &Environment,
) -> Option<String> {
    let value = properties.expanded(key, env).ok()??;
    let value = java::trim(&value);
    let named =
        Path::new(value.strip_prefix("file://").or(value.strip_prefix("file:")).unwrap_or(value));
    let name = named.file_name().filter(|_| named.is_absolute())?.to_str()?;
    let beside = dir.join(name);
    let real = beside.canonicalize().ok()?;
    let (named_text, beside) = (named.display(), beside.display());
    match named.canonicalize() {
        Ok(other) if other == real => None,
        Ok(_) => Some(format!("{key} names {named_text}, so that was read and {beside} was not")),
        Err(_) => {
            let place = properties.get(key)?.place.clone();
            properties.set(key, name, place);
            Some(format!("{named_text} is not on this machine, so {beside} was read in its place"))
        }
    }
}

/// A manager finds its id by its own addresses, which this machine need not have.
fn assume_an_id(properties: &mut Properties, env: &Environment) {
    const ID: &str = "yarn.resourcemanager.ha.id";
    if let Ok(Some(ids)) = properties.expanded("yarn.resourcemanager.ha.rm-ids", env)
        && let Some(first) = java::list(&ids).first()
        && properties.get(ID).is_none()
    {
        properties.set(ID, first, None);
    }
}
