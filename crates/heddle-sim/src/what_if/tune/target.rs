//! What a configuration is to achieve, such as `root.adhoc: p95 wait < 5m`.

use std::str::FromStr;

use heddle_config::when;

use crate::what_if::{Figures, Run};

const EXAMPLES: &str = "write one such as 'root.adhoc: p95 wait < 5m', 'root: mean task wait < 30s' or 'user ana: median finish < 1h'";

#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    /// As it was written.
    pub text: String,
    pub(super) subject: Subject,
    /// `None` is the mean.
    percentile: Option<f64>,
    /// The place in [`Figures::times`].
    measure: usize,
    /// Seconds.
    pub(super) limit: f64,
    allows_limit: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Subject {
    /// A full path, once it has been resolved.
    Queue(String),
    User(String),
}

impl FromStr for Target {
    type Err = String;

    fn from_str(text: &str) -> Result<Target, String> {
        let bad = |why: &str| format!("{why}; {EXAMPLES}");
        let plain = text.replace('≤', "<=");
        let (left, limit) = plain.split_once('<').ok_or_else(|| bad("it has no `<`"))?;
        let without_colon =
            left.trim().split_once(' ').filter(|(first, _)| first.starts_with("root"));
        let (subject, what) = left.rsplit_once(':').or(without_colon).unwrap_or(("root", left));
        let subject = match subject.trim().split_once(char::is_whitespace) {
            Some((kind, name)) if kind.eq_ignore_ascii_case("user") => {
                Subject::User(name.trim().to_owned())
            }
            Some((kind, name)) if kind.eq_ignore_ascii_case("queue") => {
                Subject::Queue(name.trim().to_owned())
            }
            None if !subject.trim().is_empty() => Subject::Queue(subject.trim().to_owned()),
            _ => return Err(bad("it must begin with a queue, or with `user NAME`")),
        };
        let what = what.to_lowercase().replace(['_', '-'], " ");
        let mut words = what
            .split_whitespace()
            .filter(|word| !["percentile", "of", "the", "time", "to", "for", "a"].contains(word));
        let percentile = match words.next().unwrap_or_default() {
            "mean" | "average" | "avg" => None,
            "median" => Some(50.0),
            "max" | "maximum" | "longest" => Some(100.0),
            word => {
                let number = word
                    .trim_start_matches('p')
                    .trim_end_matches(['t', 'h', 's', 'n', 'r', 'd', '%'])
                    .parse()
                    .ok();
                Some(number.filter(|number| *number >= 1.0 && *number <= 100.0).ok_or_else(
                    || bad("it must go by the mean, the median, or a percentile from p1 to p100"),
                )?)
            }
        };
        let measure = match &Vec::from_iter(words)[..] {
            ["wait"] | ["wait", "start"] | ["start", "wait"] => 0,
            ["task", "wait"] | ["wait", "task"] => 1,
            ["finish"] => 2,
            _ => return Err(bad("it must be on `wait`, `task wait` or `finish`")),
        };
        let time = when::length(limit.trim_start_matches('='))
            .map_err(|_| bad("its limit must be a time with a unit"))?;
        Ok(Target {
            text: text.trim().to_owned(),
            subject,
            percentile,
            measure,
            limit: time.as_secs_f64(),
            allows_limit: limit.starts_with('='),
        })
    }
}

impl Target {
    pub(super) fn figures<'r>(&self, run: &'r Run) -> Option<&'r Figures> {
        match &self.subject {
            Subject::Queue(path) if path == "root" => Some(&run.cluster),
            Subject::Queue(path) => run.queues.get(path),
            Subject::User(name) => run.users.get(name),
        }
    }

    /// The applications that it would count if they had finished.
    pub(super) fn unfinished(&self, run: &Run) -> u64 {
        self.figures(run)
            .filter(|_| self.measure == 2)
            .map_or(0, |own| own.applications - own.finished)
    }

    /// In seconds. `None` if nothing in the run counts for it.
    pub(super) fn value(&self, run: &Run) -> Option<f64> {
        let times = &self.figures(run)?.times[self.measure];
        self.percentile.map_or_else(|| times.mean(), |percent| times.percentile(percent))
    }

    pub(super) fn allows(&self, value: f64) -> bool {
        value < self.limit || (self.allows_limit && value == self.limit)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_is_taken_as_people_write_it() {
        let read = |text: &str| {
            text.parse().map(|own: Target| (own.subject, own.percentile, own.measure, own.limit))
        };
        let queue = |name: &str| Subject::Queue(name.to_owned());
        assert_eq!(
            read("root.adhoc: p95 wait < 5m"),
            Ok((queue("root.adhoc"), Some(95.0), 0, 300.0))
        );
        assert_eq!(read(" Adhoc:P99.9 Task_Wait<=90 S"), Ok((queue("Adhoc"), Some(99.9), 1, 90.0)));
        assert_eq!(
            read("90th percentile wait to start ≤ 1h 30m"),
            Ok((queue("root"), Some(90.0), 0, 5400.0))
        );
        assert_eq!(
            read("user ana: mean time to finish < 2 hours"),
            Ok((Subject::User("ana".to_owned()), None, 2, 7200.0))
        );
        for text in [
            "",
            "a: p95 wait > 5m",
            "a: wait < 5m",
            "a: p101 wait < 5m",
            "a: p0.95 wait < 5m",
            "a: p95 speed < 5m",
            "a: p95 wait < 5",
            ": mean wait < 1s",
        ] {
            assert!(read(text).unwrap_err().contains("'root.adhoc: p95 wait < 5m'"), "{text}");
        }
    }
}
