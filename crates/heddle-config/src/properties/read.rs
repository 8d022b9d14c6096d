//! A directory's XML files, layered into one set of properties.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use heddle_model::Place;

use super::parse::{Declaration, Parser};
use super::{Properties, Property, known};
use crate::diagnostic::quote;
use crate::{Diagnostic, Loaded, java};

const SITE_FILES: [&str; 4] =
    ["core-site.xml", "yarn-site.xml", "resource-types.xml", "dynamic-resources.xml"];
const CAPACITY_FILE: &str = "capacity-scheduler.xml";

/// How the keys start that Hadoop has already acted on when it opens the scheduler's file.
const READ_EARLIER: [&str; 3] = [
    "yarn.resource-types",
    "yarn.resourcemanager.scheduler.class",
    "yarn.scheduler.minimum-allocation-",
];

pub(super) fn directory(dir: &Path, with_scheduler: bool) -> Loaded<Properties> {
    if let Err(error) = dir.read_dir() {
        let message = format!("cannot read the conf directory {}: {error}", dir.display());
        let help = "name the directory that holds yarn-site.xml";
        return Loaded::new(None, vec![Diagnostic::error(message).help(help)]);
    }
    let mut parser = Parser::new(dir);
    let mut layers = Layers::default();
    layers.properties.dir = Some(dir.to_owned());
    for name in SITE_FILES.into_iter().chain(with_scheduler.then_some(CAPACITY_FILE)) {
        let path: PathBuf = dir.join(name);
        // A link that leads nowhere is not an absent file: someone meant it to be read.
        if path.symlink_metadata().is_err_and(|e| e.kind() == std::io::ErrorKind::NotFound) {
            continue;
        }
        let is_scheduler = name == CAPACITY_FILE;
        if is_scheduler {
            layers.properties.capacity_file = Some(Place { file: Arc::from(&*path), line: 1 });
        }
        for declaration in parser.parse(&path) {
            layers.add(declaration, is_scheduler);
        }
    }
    // Settings made from half of the files would only bring errors that follow from these.
    let complete = !parser.diagnostics.iter().any(Diagnostic::is_error);
    layers.warnings.extend(parser.diagnostics);
    Loaded::new(complete.then_some(layers.properties), layers.warnings)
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
        if let Some(value) = value {
            self.assign(key, value, &place, in_scheduler_file);
        }
        if is_final {
            self.finals.entry(key.to_owned()).or_insert(place);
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
            || (key.starts_with("hadoop.security.") && earlier.is_some());
        if in_scheduler_file && too_late {
            let message = format!("{key} is ignored in {CAPACITY_FILE}");
            return warn(message, "move it to yarn-site.xml");
        }
        if let Some(Property { value: lost, place: Some(first) }) = earlier
            && first.file == place.file
        {
            let (lost, line) = (quote(lost), first.line);
            let message = format!("{key} is set again, so {lost} on line {line} has no effect");
            warn(message, "keep only one of the two");
        }
        let property = Property { value, place: Some(place.clone()) };
        self.properties.values.insert(key.to_owned(), property);
    }
}
