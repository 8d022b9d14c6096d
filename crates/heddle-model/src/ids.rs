//! Identifiers, with the text forms that Hadoop prints and parses.

use std::fmt;
use std::str::FromStr;

use crate::Host;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AppId {
    /// When the manager that issued the id started, in milliseconds since 1970.
    pub cluster: u64,
    pub number: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AttemptId {
    pub app: AppId,
    /// The attempt's number, which counts from 1.
    pub number: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ContainerId {
    pub attempt: AttemptId,
    /// The low 40 bits count from 1 within the attempt. The rest are the manager's epoch.
    pub number: u64,
}

/// A NodeManager's container-management address, which is also its name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId {
    pub host: Host,
    pub port: u16,
}

const EPOCH_SHIFT: u32 = 40;

impl ContainerId {
    pub fn app(&self) -> AppId {
        self.attempt.app
    }

    /// The number of the first container that an attempt gets in an epoch.
    pub fn first_number(epoch: u64) -> u64 {
        // An id has room for 23 bits of it.
        ((epoch % (1 << (63 - EPOCH_SHIFT))) << EPOCH_SHIFT) + 1
    }

    pub fn epoch(&self) -> u64 {
        self.number >> EPOCH_SHIFT
    }

    /// The number without the epoch.
    pub fn serial(&self) -> u64 {
        self.number & ((1 << EPOCH_SHIFT) - 1)
    }
}

impl fmt::Display for AppId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "application_{}_{:04}", self.cluster, self.number)
    }
}

impl fmt::Display for AttemptId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let AppId { cluster, number } = self.app;
        write!(f, "appattempt_{cluster}_{number:04}_{:06}", self.number)
    }
}

impl fmt::Display for ContainerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("container_")?;
        if self.epoch() > 0 {
            write!(f, "e{:02}_", self.epoch())?;
        }
        let AppId { cluster, number } = self.app();
        let (attempt, serial) = (self.attempt.number, self.serial());
        write!(f, "{cluster}_{number:04}_{attempt:02}_{serial:06}")
    }
}

impl fmt::Display for NodeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{text:?} is not {what}; it should look like {example}")]
pub struct ParseIdError {
    text: String,
    what: &'static str,
    example: &'static str,
}

fn or_error<T>(
    parsed: Option<T>,
    text: &str,
    what: &'static str,
    example: &'static str,
) -> Result<T, ParseIdError> {
    parsed.ok_or_else(|| ParseIdError { text: text.to_owned(), what, example })
}

/// Exactly `N` numbers joined by underscores.
fn numbers<const N: usize>(text: &str) -> Option<[u64; N]> {
    let parts: Option<Vec<u64>> = text.split('_').map(|part| part.parse().ok()).collect();
    parts?.try_into().ok()
}

fn app(cluster: u64, number: u64) -> Option<AppId> {
    Some(AppId { cluster, number: number.try_into().ok()? })
}

fn attempt(cluster: u64, app_number: u64, number: u64) -> Option<AttemptId> {
    Some(AttemptId { app: app(cluster, app_number)?, number: number.try_into().ok()? })
}

fn container(text: &str) -> Option<ContainerId> {
    let [epoch, cluster, app, attempt_number, serial] = match text.strip_prefix('e') {
        Some(rest) => numbers(rest)?,
        None => numbers(&format!("0_{text}"))?,
    };
    let in_range = serial < 1 << EPOCH_SHIFT && epoch < 1 << (63 - EPOCH_SHIFT);
    in_range.then_some(ContainerId {
        attempt: attempt(cluster, app, attempt_number)?,
        number: (epoch << EPOCH_SHIFT) | serial,
    })
}

impl FromStr for AppId {
    type Err = ParseIdError;

    fn from_str(text: &str) -> Result<Self, ParseIdError> {
        let parts = text.strip_prefix("application_").and_then(numbers);
        let id = parts.and_then(|[cluster, number]| app(cluster, number));
        or_error(id, text, "an application id", "application_1700000000000_0001")
    }
}

impl FromStr for AttemptId {
    type Err = ParseIdError;

    fn from_str(text: &str) -> Result<Self, ParseIdError> {
        let parts = text.strip_prefix("appattempt_").and_then(numbers);
        let id = parts.and_then(|[cluster, app, number]| attempt(cluster, app, number));
        or_error(id, text, "an attempt id", "appattempt_1700000000000_0001_000001")
    }
}

impl FromStr for ContainerId {
    type Err = ParseIdError;

    fn from_str(text: &str) -> Result<Self, ParseIdError> {
        let id = text.strip_prefix("container_").and_then(container);
        or_error(id, text, "a container id", "container_1700000000000_0001_01_000002")
    }
}

impl FromStr for NodeId {
    type Err = ParseIdError;

    fn from_str(text: &str) -> Result<Self, ParseIdError> {
        let id = text
            .rsplit_once(':')
            .filter(|(host, _)| !host.is_empty())
            .and_then(|(host, port)| Some(NodeId { host: host.into(), port: port.parse().ok()? }));
        or_error(id, text, "a node id", "host:8041")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_forms_are_hadoops_and_parse_back() {
        let app = AppId { cluster: 1700000000000, number: 1 };
        let attempt = AttemptId { app, number: 1 };
        assert_eq!(app.to_string(), "application_1700000000000_0001");
        assert_eq!(attempt.to_string(), "appattempt_1700000000000_0001_000001");
        assert_eq!(app.to_string().parse(), Ok(app));
        assert_eq!(attempt.to_string().parse(), Ok(attempt));
        for (number, text) in [
            (2, "container_1700000000000_0001_01_000002"),
            ((3 << 40) | 2, "container_e03_1700000000000_0001_01_000002"),
        ] {
            let id = ContainerId { attempt, number };
            assert_eq!(id.to_string(), text);
            assert_eq!(text.parse(), Ok(id));
        }
    }

    #[test]
    fn a_bad_id_is_shown_beside_a_good_one() {
        let error = "application_12".parse::<AppId>().unwrap_err().to_string();
        assert!(error.contains("\"application_12\"") && error.contains("_0001"), "{error}");
        assert!("application_1_99999999999".parse::<AppId>().is_err());
        assert!("container_e9999999999_1_1_1_1".parse::<ContainerId>().is_err());
        assert!(":8041".parse::<NodeId>().is_err());
    }
}
