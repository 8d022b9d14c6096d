//! What the JSON formats share.

use std::collections::BTreeMap;
use std::fmt;

use heddle_config::Diagnostic;
use serde::de::{self, DeserializeOwned, IgnoredAny, Visitor};
use serde::{Deserialize, Deserializer};

use super::{Format, Source};

const SAVE_AGAIN: &str =
    "save it again with `heddle capture URL`, or with curl -H 'Accept: application/json'";

/// Why a saved reply is not JSON, if it is one of the things that people save by mistake.
fn check_reply(source: &Source) -> Result<(), Diagnostic> {
    let problem = match source.text.trim_start() {
        "" => return Err(source.error("is empty")),
        text if text.starts_with('<') => {
            "starts with `<`, so it is XML or a web page, and no workload"
        }
        text if text.starts_with("HTTP/") => "starts with the headers of an HTTP reply",
        _ => return Ok(()),
    };
    Err(source.error(problem).help(SAVE_AGAIN))
}

/// The file's format, or `None` if the file does not set out to be JSON.
pub fn format(source: &Source) -> Option<Result<Format, Diagnostic>> {
    if let Err(error) = check_reply(source) {
        return Some(Err(error));
    }
    // The first object tells, also in an array.
    let start = source.text.trim_start();
    let object = start.strip_prefix('[').unwrap_or(start).trim_start();
    let skipped = source.text[..source.text.len() - object.len()].matches('\n').count();
    let mut objects =
        serde_json::Deserializer::from_str(object).into_iter::<BTreeMap<String, IgnoredAny>>();
    let keys = match object.starts_with('{').then(|| objects.next())?? {
        Ok(keys) => keys,
        Err(error) => return Some(Err(malformed(source, &error, skipped))),
    };
    let has = |key: &str| keys.contains_key(key);
    let unusable = |problem, help: &str| Err(source.error(problem).help(help));
    Some(match () {
        () if has("apps") => Ok(Format::Capture),
        () if has("demand") => Ok(Format::History),
        () if has("jobID") => Ok(Format::Rumen),
        () if ["job.tasks", "job.start.ms", "num.nodes"].into_iter().any(has) => Ok(Format::Sls),
        () if has("nodes") => {
            unusable("lists nodes", "give it to --nodes, and the applications as the workload")
        }
        () if has("RemoteException") => {
            unusable("holds an error that the manager sent", SAVE_AGAIN)
        }
        () if has("workloads") => {
            unusable("has settings for SLS's generator, not jobs", "write the load as a scenario")
        }
        () => unusable(
            "is JSON of no known kind",
            "give a /ws/v1/cluster/apps reply, a Rumen trace or an SLS trace",
        ),
    })
}

fn malformed(source: &Source, error: &serde_json::Error, skipped_lines: usize) -> Diagnostic {
    let help = match error {
        error if error.is_eof() => "the file is cut short; save it again",
        error if error.is_syntax() => "JSON has no comments, and no comma before a closing bracket",
        _ => "correct the value, or save the file again",
    };
    source
        .error_on(error.line() + skipped_lines, format!("this JSON cannot be used: {error}"))
        .help(help)
}

/// The objects of a file that has one after another, or an array of them.
pub fn objects<'s, T: DeserializeOwned + 's>(
    source: &'s Source,
) -> Result<Box<dyn Iterator<Item = Result<T, Diagnostic>> + 's>, Diagnostic> {
    check_reply(source)?;
    let unusable = |error| malformed(source, &error, 0);
    if source.text.trim_start().starts_with('[') {
        let all: Vec<T> = serde_json::from_str(&source.text).map_err(unusable)?;
        return Ok(Box::new(all.into_iter().map(Ok)));
    }
    let stream = serde_json::Deserializer::from_str(&source.text).into_iter();
    Ok(Box::new(stream.map(move |object| object.map_err(unusable))))
}

/// A whole number, which Hadoop writes in quotes in some replies and releases.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Whole(pub i64);

impl Whole {
    /// Hadoop has 0 or -1 for what is unknown.
    pub fn known(self) -> Option<u64> {
        u64::try_from(self.0).ok().filter(|number| *number > 0)
    }

    /// As memory or vcores, which are 32 bits wherever Hadoop reads them from a setting.
    pub fn amount(self) -> Option<i64> {
        (self.0 > 0).then(|| self.0.min(i32::MAX.into()))
    }
}

impl<'de> Deserialize<'de> for Whole {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Whole, D::Error> {
        deserializer.deserialize_any(Whole::default())
    }
}

impl Visitor<'_> for Whole {
    type Value = Whole;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a whole number")
    }

    fn visit_unit<E>(self) -> Result<Whole, E> {
        Ok(self)
    }

    fn visit_i64<E>(self, number: i64) -> Result<Whole, E> {
        Ok(Whole(number))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Whole, E> {
        Ok(Whole(number.try_into().unwrap_or(i64::MAX)))
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Whole, E> {
        let unexpected = || E::invalid_value(de::Unexpected::Float(number), &self);
        (number.fract() == 0.0).then_some(Whole(number as i64)).ok_or_else(unexpected)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Whole, E> {
        text.trim()
            .parse()
            .map(Whole)
            .map_err(|_| E::invalid_value(de::Unexpected::Str(text), &self))
    }
}
