//! Files to workloads. Whatever a file does not say is assumed here, and written down.

mod capture;
mod cluster;
mod demand;
mod groups;
mod json;
mod rumen;
mod shape;
mod sls;
mod swim;

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use heddle_config::Diagnostic;
use heddle_model::Place;

use super::recorded::History;
use super::setup::Basis;
use super::workload::{Workload, empty_stage};
use super::{DEMAND_FILE, Options, Work, counted};
use crate::scenario::{AppSpec, MOST_TASKS, OnPreempt, Pace, Size, TaskGroup, read_text_up_to};
use crate::{Error, Scenario};
use cluster::Cluster;
pub use demand::add_nodes_of_capture;
pub use json::Whole;

const LARGEST_FILE_MIB: u64 = 2048;
const MOST_APPS: u64 = 1_000_000;
/// The longest that a task or a whole history may last.
const LONGEST_DAYS: u64 = 400;
const LONGEST: Duration = Duration::from_secs(LONGEST_DAYS * 24 * 3600);
const USUAL_TASK_TIME: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Scenario,
    Capture,
    History,
    Rumen,
    Sls,
    Swim,
}

impl Format {
    pub fn name(self) -> &'static str {
        match self {
            Format::Scenario => "scenario",
            Format::Capture => "capture",
            Format::History => "history",
            Format::Rumen => "Rumen trace",
            Format::Sls => "SLS trace",
            Format::Swim => "SWIM trace",
        }
    }
}

/// A file that has been read.
struct Source<'a> {
    file: &'a Path,
    text: String,
}

/// What an importer makes of its file.
#[derive(Default)]
struct Import {
    apps: Vec<AppSpec>,
    cluster: Cluster,
    history: Option<History>,
    /// The date of the first submission, if that is known.
    starts: Option<String>,
    assumptions: Vec<String>,
}

impl<'a> Source<'a> {
    fn read(file: &'a Path) -> Result<Source<'a>, Diagnostic> {
        let unreadable =
            |why: String| Diagnostic::error(format!("cannot read {}: {why}", file.display()));
        if file.extension().is_some_and(|ending| ending == "gz") {
            return Err(unreadable("it is compressed".to_owned()).help("unpack it with gunzip"));
        }
        let text =
            read_text_up_to(file, LARGEST_FILE_MIB).map_err(|e| unreadable(e.to_string()))?;
        Ok(Source { file, text })
    }

    fn error(&self, problem: impl AsRef<str>) -> Diagnostic {
        Diagnostic::error(format!("{} {}", self.file.display(), problem.as_ref()))
    }

    fn error_on(&self, line: usize, message: impl Into<String>) -> Diagnostic {
        let line = u32::try_from(line.max(1)).unwrap_or(u32::MAX);
        Diagnostic::error(message).at(Some(Place::new(self.file, line)))
    }

    fn format(&self) -> Result<Format, Diagnostic> {
        let is_toml = self.file.extension().is_some_and(|end| end.eq_ignore_ascii_case("toml"));
        Ok(match json::format(self) {
            _ if is_toml => Format::Scenario,
            Some(format) => format?,
            None if self.text.contains("[[nodes]]") => Format::Scenario,
            None if self.text.lines().take(100).any(|line| line.starts_with('{')) => {
                return Err(self.error("has other text before its JSON").help("remove that text"));
            }
            None => Format::Swim,
        })
    }
}

/// A directory is a capture.
pub fn read(work: &Work, basis: &Basis, options: &Options) -> Result<Workload, Error> {
    let path = match work {
        Work::File(path) => path,
        Work::Demand(all) => {
            let source = Source { file: work.path(), text: String::new() };
            check_options(Format::History, options)?;
            let import = demand::read(all, Place::new(source.file, 1), basis);
            return finish(&source, Format::History, import, basis, options);
        }
    };
    let inside = [DEMAND_FILE, capture::APPS_FILE].map(|name| path.join(name));
    let file = if path.is_dir() { &inside[usize::from(!inside[0].exists())] } else { path };
    let source = Source::read(file)?;
    let format = source.format()?;
    check_options(format, options)?;
    let import = match format {
        Format::Scenario => return Ok(Workload::of_scenario(Scenario::load(file)?)),
        Format::Capture => capture::read(&source, basis, options)?,
        Format::History => {
            demand::read(&demand::parse(&source)?, Place::new(source.file, 1), basis)
        }
        Format::Rumen => rumen::read(&source)?,
        Format::Sls => sls::read(&source)?,
        Format::Swim => swim::read(&source, basis, options)?,
    };
    finish(&source, format, import, basis, options)
}

/// Applies the options to what an importer has made.
fn finish(
    source: &Source,
    format: Format,
    import: Import,
    basis: &Basis,
    options: &Options,
) -> Result<Workload, Error> {
    let Import { mut apps, cluster, history, starts, mut assumptions } = import;
    let first = apps.iter().map(|app| app.at).min();
    let first = first.ok_or_else(|| source.error("has no application that can be played"))?;
    apps.iter_mut().for_each(|app| app.at -= first);
    if let Some(late) = apps.iter().find(|app| app.at > LONGEST) {
        let problem = format!("has {} over {LONGEST_DAYS} days after the first job", late.name);
        return Err(source.error(problem).help("correct the times, or split the file").into());
    }
    if !options.queues.is_empty() {
        for (app, queue) in apps.iter_mut().zip(options.queues.iter().cycle()) {
            app.queue.clone_from(queue);
        }
        assumptions.push(format!("The applications go to {} in turn.", options.queues.join(", ")));
    }
    if let Some(memory) = options.am_memory {
        apps.iter_mut()
            .filter_map(|app| app.master.as_mut())
            .for_each(|am| am.memory = memory.into());
        assumptions.push(format!("Every AM asks for {memory} MiB."));
    }
    let groups =
        options.groups.as_deref().map(|file| groups::read(&Source::read(file)?)).transpose()?;
    assumptions.extend(match &groups {
        None => Some("Users' groups are unknown (--groups): queue ACLs are not checked, and placement rules see only the groups in the configuration.".to_owned()),
        Some(groups) => {
            let users: BTreeSet<_> = apps.iter().map(|app| &app.user).collect();
            let unlisted = users.into_iter().filter(|user| !groups.contains_key(*user)).count();
            (unlisted > 0).then(|| format!("The file of groups lacks {}.", counted(unlisted, "user")))
        }
    });
    let mut stage =
        Scenario { starts: starts.map(|date| (date, None)), ..empty_stage(source.file) };
    cluster.set_up(&mut stage, &apps, basis, options, &mut assumptions)?;
    let has_own_queues = options.queues.is_empty();
    let workload =
        Workload { format, has_own_queues, stage, apps, groups, end: None, history, assumptions };
    if workload.applications() > MOST_APPS || workload.tasks() > MOST_TASKS {
        let help = format!(
            "play a part of it; the limits are {MOST_APPS} applications and {MOST_TASKS} tasks"
        );
        return Err(source.error("is too large a workload").help(help).into());
    }
    Ok(workload)
}

/// An option that would change nothing must not look as if it had been tried.
fn check_options(format: Format, options: &Options) -> Result<(), Diagnostic> {
    use Format::{Capture, History, Rumen, Sls, Swim};
    let imported = &[Capture, History, Rumen, Sls, Swim][..];
    let uses = [
        ("--nodes", options.nodes.is_some(), imported),
        ("--node-memory", options.node_memory.is_some(), imported),
        ("--node-vcores", options.node_vcores.is_some(), imported),
        ("--am-memory", options.am_memory.is_some(), imported),
        ("--queues", !options.queues.is_empty(), imported),
        ("--groups", options.groups.is_some(), imported),
        ("--task-time", options.task_time.is_some(), &[Capture, Swim]),
        ("--demand", options.demand.is_some(), &[Capture]),
        ("--users", options.users.is_some(), &[Swim]),
    ];
    match uses.iter().find(|(_, is_given, formats)| *is_given && !formats.contains(&format)) {
        None => Ok(()),
        Some((flag, ..)) => {
            let message = format!("{flag} would change nothing for this {}", format.name());
            Err(Diagnostic::error(message).help("leave it out"))
        }
    }
}

fn size(memory: i64, vcores: i64) -> Size {
    Size { memory, vcores, custom: Vec::new() }
}

fn app(name: String, at: Duration, user: &str, queue: &str, master: Option<Size>) -> AppSpec {
    AppSpec {
        tags: Default::default(),
        name,
        at,
        user: user.into(),
        queue: queue.to_owned(),
        copies: 1,
        priority: None,
        label: None,
        master,
        on_preempt: OnPreempt::Retry,
        tasks: Vec::new(),
    }
}

fn tasks(count: u32, size: Size, duration: Duration) -> TaskGroup {
    TaskGroup {
        count,
        size,
        duration: Some(duration),
        after: Duration::ZERO,
        at: Duration::ZERO,
        priority: 0,
        label: None,
        hosts: Default::default(),
        racks: Default::default(),
        relax_locality: true,
        terms: None,
        pace: Pace::default(),
    }
}

/// Tasks that each have a time of their own.
fn timed_tasks(size: Size, durations: Vec<Duration>, follows: usize) -> TaskGroup {
    let count = u32::try_from(durations.len()).unwrap_or(u32::MAX);
    TaskGroup {
        pace: Pace { durations, follows, ..Pace::default() },
        ..tasks(count, size, Duration::ZERO)
    }
}
