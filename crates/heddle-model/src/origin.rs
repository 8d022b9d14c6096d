//! Where a setting came from, so that a message can point at the line to change.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use crate::SettingKey;

/// A line of a configuration file. It is one pointer, since most origins have none.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place(Arc<(Arc<Path>, u32)>);

impl Place {
    pub fn new(file: impl Into<Arc<Path>>, line: u32) -> Place {
        Place(Arc::new((file.into(), line)))
    }

    pub fn file(&self) -> &Arc<Path> {
        &self.0.0
    }

    /// The line's number, which counts from 1.
    pub fn line(&self) -> u32 {
        self.0.1
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    /// The key that gave the value or, for a default, the key that would change it.
    pub key: SettingKey,
    /// The line that sets the key, or `None` for a default.
    pub place: Option<Place>,
}

/// A value that can be the reason for a refusal, with its origin.
#[derive(Clone, Debug, PartialEq)]
pub struct Setting<T> {
    pub value: T,
    pub origin: Origin,
}

impl<T> Setting<T> {
    /// The default of `key`.
    pub fn unset(key: &str, value: T) -> Setting<T> {
        Setting { value, origin: Origin { key: key.into(), place: None } }
    }

    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Setting<U> {
        Setting { value: change(self.value), origin: self.origin }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file().display(), self.line())
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Some(place) => write!(f, "{} at {place}", self.key),
            None => write!(f, "{}, not set", self.key),
        }
    }
}
