//! A directory's XML files, layered into one set of properties.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use heddle_model::Place;

use super::parse::{Declaration, Parser};
use super::{Properties, Property, known};
use crate::diagnostic::quote;
use crate::files::Overlay;
use crate::spelling::{SLIP, edits};
use crate::{Diagnostic, Loaded, SCHEDULES_FILE, files, java};

pub(crate) const YARN_FILE: &str = "yarn-site.xml";
const SITE_FILES: [&str; 4] =
    ["core-site.xml", YARN_FILE, "resource-types.xml", "dynamic-resources.xml"];
pub(crate) const CAPACITY_FILE: &str = "capacity-scheduler.xml";

const FAIR_FILE: &str = "fair-scheduler.xml";
const POLICY_FILE: &str = "hadoop-policy.xml";
const JOBS_FILE: &str = "mapred-site.xml";

/// How the keys start that no job reads.
const ONLY_FOR_MANAGER: [&str; 6] = [
    "yarn.acl.enable",
    "yarn.admin.acl",
    "yarn.resourcemanager.monitor.",
    "yarn.resourcemanager.scheduler.class",
    "yarn.resourcemanager.scheduler.monitor.",
    "yarn.scheduler.",
];

/// How the keys start that Hadoop has already acted on when it opens the scheduler's file.
const READ_EARLIER: [&str; 3] = [
    "yarn.resource-types",
    "yarn.resourcemanager.scheduler.class",
    "yarn.scheduler.minimum-allocation-",
];

/// How the keys start that say who is let in.
const SECURITY: [&str; 4] =
    ["hadoop.security.", "hadoop.rpc.protection", "security.", "yarn.nodemanager.principal"];

impl Properties {
    /// These properties with those of `hadoop-policy.xml` over them, which only service ACLs see.
    pub(crate) fn with_policy_file(&self) -> Loaded<Properties> {
        let mut layers = Layers { properties: self.clone(), ..Layers::default() };
        if let Some(dir) = self.dir.as_ref().filter(|dir| !is_absent(&dir.join(POLICY_FILE))) {
            let overlay = Overlay::new();
            let mut parser = Parser::new(dir, &overlay);
            for declaration in parser.parse(&dir.join(POLICY_FILE)) {
                layers.add(declaration, false);
            }
            layers.warnings.extend(parser.diagnostics);
        }
        let is_complete = !layers.warnings.iter().any(Diagnostic::is_error);
        Loaded::new(is_complete.then_some(layers.properties), layers.warnings)
    }

    /// A file that must have been meant for the queues, when there is none of the right name.
    pub(crate) fn misnamed_capacity_file(&self) -> Option<Place> {
        let has_queues = self.get("yarn.scheduler.capacity.root.queues").is_some();
        let dir = self.dir.as_ref().filter(|_| self.capacity_file.is_none() && !has_queues)?;
        let files =
            dir.read_dir().ok()?.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
        let is_near = |name: &String| {
            name.starts_with(CAPACITY_FILE) || edits(&name.to_lowercase(), CAPACITY_FILE) <= SLIP
        };
        Some(Place::new(dir.join(files.filter(is_near).min()?), 1))
    }
}

/// A link that leads nowhere is not an absent file: someone meant it to be read.
fn is_absent(path: &Path) -> bool {
    path.symlink_metadata().is_err_and(|error| error.kind() == std::io::ErrorKind::NotFound)
}

pub(super) fn directory(dir: &Path, with_scheduler: bool, overlay: &Overlay) -> Loaded<Properties> {
    if let Err(error) = dir.read_dir() {
        let message = format!("cannot read the conf directory {}: {error}", dir.display());
        let help = "name the directory that holds yarn-site.xml";
        return Loaded::new(None, vec![Diagnostic::error(message).help(help)]);
    }
    let mut parser = Parser::new(dir, overlay);
    let mut layers = Layers::default();
    layers.properties.dir = Some(dir.to_owned());
    for name in SITE_FILES.into_iter().chain(with_scheduler.then_some(CAPACITY_FILE)) {
        let path: PathBuf = dir.join(name);
        if overlay.get(&path).map_or_else(|| is_absent(&path), |bytes| bytes.is_empty()) {
            continue;
        }
        let is_scheduler = name == CAPACITY_FILE;
        if is_scheduler {
            layers.properties.capacity_file = Some(Place::new(Arc::from(&*path), 1));
        }
        for declaration in parser.parse(&path) {
            layers.add(declaration, is_scheduler);
        }
    }
    if with_scheduler {
        let fair = dir.join(FAIR_FILE);
        layers.properties.fair_file = fair.is_file().then(|| Place::new(fair, 1));
        layers.check_jobs_file(dir);
        let path = dir.join(SCHEDULES_FILE);
        let text = match overlay.get(&path) {
            Some(bytes) => (!bytes.is_empty()).then(|| Ok(files::text_of(bytes))),
            None => (!is_absent(&path)).then(|| files::read_text(&path)),
        };
        match text {
            Some(Ok(text)) => layers.properties.set_schedules(&text, Place::new(path, 1)),
            Some(Err(error)) => parser
                .diagnostics
                .push(Diagnostic::error(format!("cannot read {}: {error}", path.display()))),
            None => {}
        }
    }
    layers.properties.files = std::mem::take(&mut parser.paths);
    layers.properties.finals = layers.finals.into_keys().collect();
    // A server keeps the properties, and a map that is built at once has full nodes.
    layers.properties.values = layers.properties.values.into_iter().collect();
    // Settings made from half of the files would only bring errors that follow from these.
    let complete = !parser.diagnostics.iter().any(Diagnostic::is_error);
    layers.warnings.extend(parser.diagnostics);
    Loaded::new(complete.then_some(layers.properties), layers.warnings)
}

pub(super) fn one_file(dir: Option<&Path>, name: &str) -> Loaded<Properties> {
    match dir.filter(|dir| dir.join(name).symlink_metadata().is_ok()) {
        Some(dir) => file_through(dir, &dir.join(name), &Overlay::new()),
        None => {
            let none = Properties { dir: dir.map(Path::to_owned), ..Properties::default() };
            Loaded::new(Some(none), Vec::new())
        }
    }
}

pub(super) fn file_through(dir: &Path, path: &Path, overlay: &Overlay) -> Loaded<Properties> {
    let (mut layers, mut parser) = (Layers::default(), Parser::new(dir, overlay));
    layers.properties.dir = Some(dir.to_owned());
    for declaration in parser.parse(path) {
        layers.add(declaration, false);
    }
    Loaded::new(Some(layers.properties), parser.diagnostics)
}

pub(super) fn has_files(dir: &Path) -> bool {
    SITE_FILES.into_iter().chain([CAPACITY_FILE, FAIR_FILE]).any(|name| dir.join(name).exists())
}

#[derive(Default)]
struct Layers {
    properties: Properties,
    finals: BTreeMap<String, Place>,
    warnings: Vec<Diagnostic>,
}

impl Layers {
    fn add(&mut self, declaration: Declaration, in_scheduler_file: bool) {
        let Declaration { name, value, is_final, place } = declaration;
        let key = known::current_name(&name);
        if java::trim(key) != key {
            let message = format!("{} is ignored: a name attribute keeps its spaces", quote(key));
            self.warnings.push(Diagnostic::warning(message).at(Some(place)).help("remove them"));
            return;
        }
        match value {
            Some(value) => self.assign(key, value, &place, in_scheduler_file),
            None => drop(self.properties.blanks.insert(key.to_owned(), place.clone())),
        }
        if is_final {
            self.finals.entry(key.to_owned()).or_insert(place);
        }
    }

    /// The manager does not read that file, so its faults, and its absence, are no findings.
    fn check_jobs_file(&mut self, dir: &Path) {
        for Declaration { name, value, place, .. } in
            Parser::new(dir, &Overlay::new()).parse(&dir.join(JOBS_FILE))
        {
            let in_force = self.properties.get(&name).map(|set| &set.value);
            if ONLY_FOR_MANAGER.iter().any(|start| name.starts_with(start))
                && value.is_some()
                && value.as_ref() != in_force
            {
                let message =
                    format!("{name} is ignored, as the manager does not read {JOBS_FILE}");
                let warning = Diagnostic::warning(message).at(Some(place));
                self.warnings.push(warning.help("move it to yarn-site.xml"));
            }
        }
    }

    fn assign(&mut self, key: &str, value: String, place: &Place, in_scheduler_file: bool) {
        let earlier = self.properties.values.get(key);
        let changes = earlier.is_none_or(|earlier| earlier.value != value);
        let mut warn = |message: String, help: &str| {
            if changes {
                self.warnings.push(Diagnostic::warning(message).at(Some(place.clone())).help(help));
            }
        };
        if let Some(fixed) = self.finals.get(key) {
            let message = format!("this value of {key} is ignored: the key is final at {fixed}");
            return warn(message, "change the value there, or take away its <final>");
        }
        // The scheduler's file cannot switch off the security that the others ask for.
        let too_late = READ_EARLIER.iter().any(|start| key.starts_with(start))
            || (SECURITY.iter().any(|start| key.starts_with(start)) && earlier.is_some());
        if in_scheduler_file && too_late {
            let message = format!("{key} is ignored in {CAPACITY_FILE}");
            return warn(message, "move it to yarn-site.xml");
        }
        if let Some(Property { value: lost, place: Some(first) }) = earlier
            && first.file() == place.file()
        {
            let lost = if key.contains("password") { "the value".to_owned() } else { quote(lost) };
            let line = first.line();
            let message = format!("{key} is set again, so {lost} on line {line} has no effect");
            let is_list = key.ends_with(".queues") || key.ends_with("-mappings");
            let help = if is_list {
                "join the values in one property, with commas between them"
            } else {
                "keep only one of the two"
            };
            warn(message, help);
        }
        let property = Property { value, place: Some(place.clone()) };
        self.properties.values.insert(key.into(), property);
    }
}
