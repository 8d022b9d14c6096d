//! What a run showed, as text and as JSON.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use heddle_config::Diagnostic;
use serde_json::{Map, Value, json};

use crate::{Error, Scenario};

/// The result of a check. The variants go from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Passed,
    /// Nothing failed, but something could not be seen.
    Skipped,
    Failed,
}

#[derive(Clone, Debug)]
pub struct Outcome {
    pub file: PathBuf,
    pub title: Option<String>,
    /// The events, in the order in which they happened.
    pub events: Vec<EventOutcome>,
    /// The outcome of each `[[expect]]`, in file order.
    pub expectations: Vec<ExpectationOutcome>,
    pub totals: Totals,
    /// If the scenario lists them: by application, then in the order of granting.
    pub tasks: Option<Vec<TaskOutcome>>,
    /// About the configuration.
    pub warnings: Vec<Diagnostic>,
    /// Over the wire, the most by which a second of the scenario started late.
    pub worst_lag: Option<Duration>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    pub duration: Duration,
    pub applications: u64,
    /// How many containers were started.
    pub containers: u64,
    pub node_heartbeats: u64,
}

/// One task container, with the times at which its AM heard of it.
#[derive(Clone, Debug)]
pub struct TaskOutcome {
    pub app: String,
    pub host: String,
    pub memory: i64,
    pub started: Duration,
    pub preempted: Option<Duration>,
}

#[derive(Clone, Debug)]
pub struct EventOutcome {
    pub at: Duration,
    pub line: u32,
    /// What was done, such as `kill hog by bo`.
    pub action: String,
    /// How the manager's answer differed from the one that the file demands.
    pub problem: Option<&'static str>,
    /// The manager's words, if it refused.
    pub refusal: Option<String>,
}

#[derive(Clone, Debug)]
pub struct ExpectationOutcome {
    pub at: Duration,
    pub line: u32,
    /// What was checked, such as `queue root.a, user ana`.
    pub subject: String,
    pub checks: Vec<CheckOutcome>,
    /// Why the work in question was waiting, if the expectation failed.
    pub reasons: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct CheckOutcome {
    pub key: &'static str,
    pub status: Status,
    /// Null if there was nothing to see.
    pub observed: Value,
    pub expected: String,
    /// Why it was skipped.
    pub note: Option<String>,
}

impl Status {
    fn word(self) -> &'static str {
        match self {
            Status::Passed => "ok",
            Status::Skipped => "skip",
            Status::Failed => "FAIL",
        }
    }

    fn passed(self) -> Option<bool> {
        (self != Status::Skipped).then_some(self == Status::Passed)
    }
}

impl TaskOutcome {
    fn to_json(&self) -> Value {
        json!({
            "app": self.app,
            "host": self.host,
            "memory": self.memory,
            "started_s": self.started.as_secs(),
            "preempted_s": self.preempted.map(|time| time.as_secs()),
        })
    }
}

impl EventOutcome {
    pub fn status(&self) -> Status {
        if self.problem.is_some() { Status::Failed } else { Status::Passed }
    }
}

impl ExpectationOutcome {
    pub fn status(&self) -> Status {
        self.checks.iter().map(|check| check.status).max().unwrap_or(Status::Passed)
    }

    fn to_json(&self) -> Value {
        let observed = self.checks.iter().map(|c| (c.key.to_owned(), c.observed.clone()));
        let faults = self.checks.iter().filter(|check| check.status != Status::Passed);
        let why: Vec<String> =
            faults.map(ToString::to_string).chain(self.reasons.clone()).collect();
        let mut entry = json!({
            "passed": self.status().passed(),
            "observed": observed.collect::<Map<_, _>>(),
        });
        if !why.is_empty() {
            (entry["line"], entry["why"]) = (self.line.into(), why.into());
        }
        entry
    }
}

impl Outcome {
    pub(crate) fn new(
        scenario: &Scenario,
        events: Vec<EventOutcome>,
        expectations: Vec<ExpectationOutcome>,
        totals: Totals,
    ) -> Outcome {
        let (file, title) = (scenario.file.to_path_buf(), scenario.title.clone());
        Outcome {
            file,
            title,
            events,
            expectations,
            totals,
            tasks: None,
            warnings: Vec::new(),
            worst_lag: None,
        }
    }

    pub fn status(&self) -> Status {
        let events = self.events.iter().map(EventOutcome::status);
        let expectations = self.expectations.iter().map(ExpectationOutcome::status);
        events.chain(expectations).max().unwrap_or(Status::Passed)
    }

    pub fn to_json(&self) -> Value {
        let event = |event: &EventOutcome| {
            let passed = event.problem.is_none();
            json!({"passed": passed, "line": event.line, "what": event.to_string()})
        };
        let mut object = json!({
            "file": self.file.to_string_lossy(),
            "passed": self.status().passed(),
            "expectations": Vec::from_iter(self.expectations.iter().map(|e| e.to_json())),
            "events": Vec::from_iter(self.events.iter().map(event)),
        });
        if let Some(tasks) = &self.tasks {
            object["tasks"] = tasks.iter().map(TaskOutcome::to_json).collect();
        }
        if let Some(lag) = self.worst_lag {
            object["worst_lag_ms"] = (lag.as_millis() as u64).into();
        }
        object
    }
}

impl Error {
    /// What stands in for [`Outcome::to_json`] when `file` could not be played.
    pub fn to_json(&self, file: &Path) -> Value {
        let (file, error) = (file.to_string_lossy(), self.to_string());
        json!({"file": file, "passed": false, "expectations": [], "error": error})
    }
}

impl fmt::Display for CheckOutcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let CheckOutcome { key, expected, .. } = self;
        let observed = match &self.observed {
            Value::Null => "nothing".to_owned(),
            Value::String(text) => text.clone(),
            other => other.to_string(),
        };
        match (&self.note, self.status) {
            (Some(why), _) => write!(f, "{key} is not checked: {why}"),
            (None, Status::Failed) => write!(f, "{key} = {observed} (expected {expected})"),
            (None, _) => write!(f, "{key} = {observed}"),
        }
    }
}

impl fmt::Display for EventOutcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.action)?;
        match (self.problem, &self.refusal) {
            (Some(problem), Some(why)) => write!(f, " {problem}: {why}"),
            (Some(problem), None) => write!(f, " {problem}"),
            (None, Some(_)) => f.write_str(" was refused, as it must be"),
            (None, None) => Ok(()),
        }
    }
}

/// Events and expectations in the order of time, then a summary.
impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let file = self.file.display();
        match &self.title {
            Some(title) => writeln!(f, "{file}: {title}")?,
            None => writeln!(f, "{file}")?,
        }
        let events = self.events.iter().map(|e| (e.at, e.status(), e.line, e.to_string(), &[][..]));
        let expectations = self.expectations.iter().map(|e| {
            let checks: Vec<String> = e.checks.iter().map(ToString::to_string).collect();
            let text = format!("{}: {}", e.subject, checks.join(", "));
            (e.at, e.status(), e.line, text, &e.reasons[..])
        });
        let mut rows: Vec<_> = events.chain(expectations).collect();
        rows.sort_by_key(|(at, ..)| *at);
        let indented = |text: &str| text.trim_end().replace('\n', &format!("\n{:17}", ""));
        for (at, status, line, text, reasons) in &rows {
            let at = humantime::format_duration(*at).to_string();
            writeln!(f, "  {:4} {at:>8}  {}", status.word(), indented(text))?;
            if *status == Status::Failed {
                writeln!(f, "{:17}at {file}:{line}", "")?;
            }
            reasons.iter().try_for_each(|reason| writeln!(f, "{:17}{}", "", indented(reason)))?;
        }
        let count = |wanted| rows.iter().filter(|(_, status, ..)| *status == wanted).count();
        let Totals { duration, applications, containers, node_heartbeats } = self.totals;
        write!(
            f,
            "  {} passed, {} failed, {} skipped in {} (applications: {applications}, containers \
             started: {containers}, node heartbeats: {node_heartbeats})",
            count(Status::Passed),
            count(Status::Failed),
            count(Status::Skipped),
            humantime::format_duration(duration),
        )?;
        match self.worst_lag {
            Some(lag) => writeln!(f, ", at worst {} ms behind the clock", lag.as_millis()),
            None => writeln!(f),
        }
    }
}
