//! Versions of Hadoop, such as `3.3.6`, `3.4.0-SNAPSHOT` or `3.3.3-amzn-1`.

use std::cmp::Ordering;
use std::fmt;

/// The qualifiers of a version that comes before its release, in their order.
const EARLY: [&str; 5] = ["alpha", "beta", "milestone", "rc", "snapshot"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Version(String);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Early(usize),
    /// The same as a part that is left out.
    Zero,
    /// A vendor's name, whose build comes after the release that it is made from.
    Word(String),
    Number(u64),
}

impl Version {
    /// The Hadoop whose behaviour Heddle has.
    pub const OF_HADOOP: &str = "3.4.2";

    pub fn new(text: &str) -> Version {
        Version(text.to_owned())
    }

    fn parts(&self) -> Vec<Part> {
        let text = self.0.to_ascii_lowercase();
        let runs = text.as_bytes().chunk_by(|a, b| {
            (a.is_ascii_digit(), a.is_ascii_alphabetic())
                == (b.is_ascii_digit(), b.is_ascii_alphabetic())
        });
        let part = |run: &str| match (run.parse(), EARLY.iter().position(|early| *early == run)) {
            (Ok(0), _) => Part::Zero,
            (Ok(number), _) => Part::Number(number),
            (_, Some(place)) => Part::Early(place),
            _ => Part::Word(run.to_owned()),
        };
        runs.filter(|run| run[0].is_ascii_alphanumeric())
            .flat_map(str::from_utf8)
            .map(part)
            .collect()
    }

    pub fn is_before(&self, other: &Version) -> bool {
        let (own, other) = (self.parts(), other.parts());
        let at = |parts: &[Part], i: usize| parts.get(i).cloned().unwrap_or(Part::Zero);
        let mut orders = (0..own.len().max(other.len())).map(|i| at(&own, i).cmp(&at(&other, i)));
        orders.find(|order| order.is_ne()) == Some(Ordering::Less)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::Version;

    #[test]
    fn versions_are_in_the_order_of_their_releases() {
        let rising = [
            "",
            "2.10.2",
            "3.0.0-alpha1",
            "3.0.0-beta1",
            "3.3.6-SNAPSHOT",
            "3.3.6",
            "3.3.6-amzn-1",
            "3.3.6.7.2",
            "3.4",
            "3.10.0",
        ];
        for (i, a) in rising.map(Version::new).iter().enumerate() {
            for (j, b) in rising.map(Version::new).iter().enumerate() {
                assert_eq!(a.is_before(b), i < j, "{a} and {b}");
            }
        }
        assert!(!Version::new("3.4").is_before(&Version::new("3.4.0")));
    }
}
