//! Warnings for what Hadoop accepts, but the author cannot have meant. They change no setting.

pub(crate) mod acl_text;
mod acls;
mod labels;
mod limits;
mod mappings;
mod names;
pub(crate) mod near_misses;
mod preemption;
mod queue_keys;
mod site_keys;
mod switches;
mod vocabulary;

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;

use heddle_model::settings::{ManagerSettings, QueueSettings, SchedulerSettings};
use heddle_model::words::some_of;
use heddle_model::{Origin, Setting};

use crate::Diagnostic;
use crate::diagnostic::quote;
use crate::reader::Reader;

/// Each costs a search for the right one, and nobody reads more.
const MOST_STRAY_KEYS: usize = 200;

struct Lint<'a> {
    reader: &'a Reader<'a>,
    manager: &'a ManagerSettings,
    settings: &'a SchedulerSettings,
    /// Keys that another value refers to, which may have any name.
    variables: BTreeSet<&'a str>,
    /// Keys that a finding already tells the author to set. What follows from their absence would
    /// be the same mistake again.
    meant: RefCell<BTreeSet<String>>,
    stray_keys: Cell<usize>,
}

pub(crate) fn run(reader: &Reader, manager: &ManagerSettings) {
    let references = reader.properties.iter().flat_map(|(_, set)| set.value.split("${").skip(1));
    let variables = references.filter_map(|rest| Some(rest.split_once('}')?.0)).collect();
    let (settings, meant, stray_keys) = (&manager.scheduler, RefCell::default(), Cell::new(0));
    let lint = Lint { reader, manager, settings, variables, meant, stray_keys };
    let is_capacity = settings.fair.is_none();
    site_keys::check(&lint);
    if is_capacity {
        queue_keys::check(&lint);
    }
    if let more @ 1.. = lint.stray_keys.get().saturating_sub(MOST_STRAY_KEYS) {
        let warning = Diagnostic::warning(format!("{more} more keys are ignored"));
        reader.report(warning.help("correct those that are shown, and check again"));
    }
    switches::check_fractions(&lint);
    if !lint.has_tree() {
        return;
    }
    switches::check(&lint);
    acls::check(&lint);
    names::check(&lint);
    mappings::check(&lint);
    limits::check(&lint);
    preemption::check(&lint);
    if is_capacity {
        labels::check(&lint);
    }
}

impl<'a> Lint<'a> {
    /// Whether the queue tree was read. Errors can leave it out.
    fn has_tree(&self) -> bool {
        !self.settings.root.is_leaf()
    }

    fn is_stated<T>(&self, setting: &Setting<T>) -> bool {
        setting.origin.place.is_some() || self.reader.is_set(&setting.origin.key.text())
    }

    fn is_meant(&self, key: &str) -> bool {
        self.meant.borrow().contains(key)
    }

    fn warn_at(&self, origin: &Origin, message: String, help: impl Into<String>) {
        self.reader.report(Diagnostic::warning(message).at(origin.place.clone()).help(help));
    }

    /// Counts a key that nothing reads, and says whether it is still worth a finding.
    fn admits_stray(&self) -> bool {
        self.stray_keys.set(self.stray_keys.get() + 1);
        self.stray_keys.get() <= MOST_STRAY_KEYS
    }

    /// `why` continues "KEY is ignored, as".
    fn stray(&self, key: &str, why: &str, right: Option<String>) {
        let mut result = String::new();
        let help = match right {
            Some(right) if self.reader.is_set(&right) => {
                format!("remove it, or give its value to {right}, which is set too")
            }
            Some(right) => {
                self.meant.borrow_mut().insert(right.clone());
                result = format!(", and {right} stays unset");
                format!("did you mean {right}?")
            }
            None => "remove it".to_owned(),
        };
        let is_plain = key.len() < 300 && key.chars().all(|c| c.is_ascii_graphic());
        let shown = if is_plain { key.to_owned() } else { quote(key) };
        self.warn_at(
            &self.reader.origin(key),
            format!("{shown} is ignored, as {why}{result}"),
            help,
        );
    }

    /// Each declared queue, last in a list that starts at the root.
    fn walk(&self, mut visit: impl FnMut(&[&'a QueueSettings])) {
        descend(&mut vec![&self.settings.root], false, &mut visit);
    }

    /// As [`Lint::walk`], and the templates of queues that are made on demand too.
    fn walk_with_templates(&self, mut visit: impl FnMut(&[&'a QueueSettings])) {
        descend(&mut vec![&self.settings.root], true, &mut visit);
    }
}

fn descend<'a>(
    line: &mut Vec<&'a QueueSettings>,
    with_templates: bool,
    visit: &mut impl FnMut(&[&'a QueueSettings]),
) {
    visit(line);
    let queue = last(line);
    let makers = queue.auto_create.iter().filter(|_| with_templates);
    let templates = makers.flat_map(|maker| maker.leaves.iter().chain(&maker.parents));
    for child in queue.children.iter().chain(templates) {
        line.push(child);
        descend(line, with_templates, visit);
        line.pop();
    }
}

fn last<'a>(line: &[&'a QueueSettings]) -> &'a QueueSettings {
    line[line.len() - 1]
}

fn is_stopped(line: &[&QueueSettings]) -> bool {
    line.iter().any(|queue| queue.stopped.value == Some(true))
}
