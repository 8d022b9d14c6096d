//! The submission preprocessor: a queue, a label and a tag for what each host submits.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use heddle_model::{Place, Submission};
use regex_lite::Regex;

use crate::diagnostic::quote;
use crate::reader::Reader;
use crate::{Diagnostic, FileVersion, Loaded, files};

const ENABLED: &str = "yarn.resourcemanager.submission-preprocessor.enabled";
const FILE: &str = "yarn.resourcemanager.submission-preprocessor.file-path";
const INTERVAL: &str = "yarn.resourcemanager.submission-preprocessor.file-refresh-interval-ms";
const ANY_HOST: &str = "*";
const FORMAT: &str = "write a host, and then Q=QUEUE, NL=LABEL or TA=TAG, with spaces between them";

#[derive(Clone, Debug, PartialEq)]
pub struct PreprocessorSettings {
    pub file: PathBuf,
    /// How soon a change of the file is in force. `None`: at the next start.
    pub interval: Option<Duration>,
    /// The file's version just before `rules` were read from it.
    pub version: Option<FileVersion>,
    pub rules: SubmissionRules,
}

/// The lines of the preprocessor's file, by their first word.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SubmissionRules(BTreeMap<String, Rule>);

#[derive(Clone, Debug)]
struct Rule {
    line: u32,
    /// Its first word, if that is a regular expression.
    pattern: Option<Regex>,
    changes: Changes,
}

/// The pattern follows from the rule's key.
impl PartialEq for Rule {
    fn eq(&self, other: &Rule) -> bool {
        (self.line, &self.changes) == (other.line, &other.changes)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
struct Changes {
    queue: Option<String>,
    label: Option<String>,
    tag: Option<String>,
}

impl SubmissionRules {
    /// As in Hadoop, a file that cannot be read, or that has an unknown key, gives no rules.
    pub fn load(file: &Path) -> Loaded<SubmissionRules> {
        let mut findings = Vec::new();
        let rules = match files::read_text(file) {
            Ok(text) => parse(&text, file, &mut findings),
            Err(error) => {
                let message =
                    format!("{FILE} names {}, which cannot be read: {error}", file.display());
                findings.push(Diagnostic::warning(message).help("put the file there"));
                None
            }
        };
        Loaded::new(Some(rules.unwrap_or_default()), findings)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether it makes a difference which host submits.
    pub fn go_by_host(&self) -> bool {
        self.0.keys().any(|host| host != ANY_HOST)
    }

    /// Changes a submission from the host that has these `names`. One line applies: the one with
    /// the very name, or else the last whose pattern is found in it, or else the one for any host.
    pub fn apply(&self, names: &[String], submission: &mut Submission) {
        let is_found = |rule: &&Rule| {
            rule.pattern.as_ref().is_some_and(|own| names.iter().any(|name| own.is_match(name)))
        };
        let rule = (names.iter().find_map(|name| self.0.get(name)))
            .or_else(|| self.0.values().filter(is_found).max_by_key(|rule| rule.line))
            .or_else(|| self.0.get(ANY_HOST));
        let Changes { queue, label, tag } =
            rule.map(|rule| rule.changes.clone()).unwrap_or_default();
        if let Some(queue) = queue {
            submission.queue = queue;
        }
        if let Some(label) = label {
            submission.label = Some(label.into());
        }
        submission.tags.extend(tag);
    }
}

fn parse(text: &str, file: &Path, findings: &mut Vec<Diagnostic>) -> Option<SubmissionRules> {
    let mut rules = BTreeMap::new();
    for (line, row) in (1..).zip(text.lines().flat_map(|row| row.split('\r'))) {
        let mut words = row.split_whitespace().peekable();
        let Some(host) = words.next().filter(|host| !host.starts_with('#')) else { continue };
        let mut report = |found: Diagnostic| findings.push(found.at(Some(Place::new(file, line))));
        if words.peek().is_none() {
            let message =
                format!("{} has no changes after it, so the line is ignored", quote(host));
            report(Diagnostic::warning(message).help(FORMAT));
        }
        let mut changes = Changes::default();
        for word in words {
            let pair =
                word.split_once('=').filter(|(_, set)| !set.is_empty() && !set.contains('='));
            let (field, value) = match pair {
                Some(("Q", value)) => (&mut changes.queue, value),
                Some(("NL", value)) => (&mut changes.label, value),
                Some(("TA", value)) => (&mut changes.tag, value),
                Some((key, _)) => {
                    let message = format!("{} is no key, so the whole file is ignored", quote(key));
                    report(Diagnostic::warning(message).help(FORMAT));
                    return None;
                }
                None => {
                    let message = format!("{} is not KEY=VALUE, so it is ignored", quote(word));
                    report(Diagnostic::warning(message).help(FORMAT));
                    continue;
                }
            };
            *field = Some(value.to_owned());
        }
        if changes != Changes::default() {
            let pattern = pattern(host).unwrap_or_else(|found| {
                report(found);
                None
            });
            rules.insert(host.to_owned(), Rule { line, pattern, changes });
        }
    }
    Some(SubmissionRules(rules))
}

fn pattern(host: &str) -> Result<Option<Regex>, Diagnostic> {
    if host == ANY_HOST {
        return Ok(None);
    }
    if host.starts_with('*') {
        let message = format!("{} is no regular expression, so it matches no host", quote(host));
        return Err(Diagnostic::warning(message).help("write .* for any text"));
    }
    Regex::new(host).map(Some).map_err(|why| {
        let message = format!("Heddle cannot use the pattern {}: {why}", quote(host));
        let help = "write a regular expression without look-around, back-references and \\p{...}";
        Diagnostic::error(message).help(help).unsupported()
    })
}

pub(crate) fn read(reader: &Reader) -> Option<PreprocessorSettings> {
    if !reader.flag(ENABLED, false) {
        return None;
    }
    let Some(name) = reader.trimmed(FILE) else {
        reader.warn(&reader.origin(ENABLED), "is on, but has no rules", format!("set {FILE}"));
        return None;
    };
    let file = reader.properties.path(&name.value);
    let version = file.metadata().ok().as_ref().map(FileVersion::of);
    let loaded = SubmissionRules::load(&file);
    for found in &loaded.diagnostics {
        reader.report(found.clone().at(found.place.clone().or(name.origin.place.clone())));
    }
    let rules = loaded.best_effort().cloned().unwrap_or_default();
    if rules.is_empty() && loaded.diagnostics.is_empty() {
        reader.warn(&name.origin, "names a file that has no rules", FORMAT);
    }
    let interval = reader.millis(INTERVAL).map_or(Duration::from_secs(60), |set| set.value);
    Some(PreprocessorSettings {
        rules,
        interval: Some(interval).filter(|interval| !interval.is_zero()),
        version,
        file,
    })
}
