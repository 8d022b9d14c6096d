//! Names that must not be mistaken for one another. All are case-sensitive and cheap to clone.
//!
//! A short one is stored in place, so that threads which pass it to each other share no counter.

use std::borrow::Borrow;
use std::fmt;
use std::sync::Arc;

use smol_str::SmolStr;

macro_rules! name {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(SmolStr);

        impl $name {
            #[inline]
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                Self(text.into())
            }
        }

        impl From<String> for $name {
            fn from(text: String) -> Self {
                Self(text.into())
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(&self.0, f)
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Debug::fmt(&self.0, f)
            }
        }
    };
}

name!(UserName);
name!(GroupName);
name!(Host);
name!(
    /// A rack's path, such as `/default-rack`.
    Rack
);
name!(
    /// A node label, which names a partition. The default partition's label is empty.
    Label
);
name!(
    /// An allocation tag, which an AM puts on containers so that placement constraints can count them.
    Tag
);
name!(
    /// A queue's full path, such as `root.prod.etl`.
    QueuePath
);

impl Rack {
    /// Where a host is when no topology is configured.
    pub const UNMAPPED: &str = "/default-rack";
}

impl Label {
    pub fn is_default(&self) -> bool {
        self.0.is_empty()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum QueuePathError {
    #[error(
        "a queue's path may have at most {} bytes and {} levels",
        QueuePath::LONGEST,
        QueuePath::DEEPEST
    )]
    TooLarge,
    #[error("a queue's path starts with root")]
    NotUnderRoot,
    #[error("no part of a queue's path may be empty or blank")]
    BlankPart,
}

impl QueuePath {
    /// The most bytes in a path.
    pub const LONGEST: usize = 1024;
    /// The most levels below the root.
    pub const DEEPEST: usize = 32;

    /// Reads a path that a user has written. White space around each part is dropped, as in Hadoop.
    pub fn parse(text: &str) -> Result<QueuePath, QueuePathError> {
        if text.len() > QueuePath::LONGEST || text.matches('.').count() > QueuePath::DEEPEST {
            return Err(QueuePathError::TooLarge);
        }
        let parts: Vec<&str> = text.split('.').map(str::trim).collect();
        if parts.contains(&"") {
            return Err(QueuePathError::BlankPart);
        }
        if parts[0] != "root" {
            return Err(QueuePathError::NotUnderRoot);
        }
        Ok(QueuePath(parts.join(".").into()))
    }

    pub fn root() -> QueuePath {
        "root".into()
    }

    pub fn child(&self, name: &str) -> QueuePath {
        format!("{self}.{name}").into()
    }

    pub fn parent(&self) -> Option<QueuePath> {
        self.0.rsplit_once('.').map(|(parent, _)| parent.into())
    }

    /// The path itself, then those of its ancestors up to the root.
    pub fn upward(&self) -> impl Iterator<Item = &str> {
        std::iter::successors(Some(self.as_str()), |path| Some(path.rsplit_once('.')?.0))
    }

    /// Whether this is the path `top`, or one below it.
    pub fn is_within(&self, top: &str) -> bool {
        QueuePath::is_text_within(&self.0, top)
    }

    /// The same of a path that is only at hand as text.
    pub fn is_text_within(path: &str, top: &str) -> bool {
        path.strip_prefix(top).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    }

    /// The last component.
    pub fn name(&self) -> &str {
        self.0.rsplit_once('.').map_or(&self.0, |(_, name)| name)
    }
}

/// The queue in an application's report. A submission that is rejected may have named anything, and
/// that stays text: nothing walks it as a path, or counts under it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum QueueName {
    Path(QueuePath),
    Text(Arc<str>),
}

impl QueueName {
    pub fn as_str(&self) -> &str {
        match self {
            QueueName::Path(path) => path.as_str(),
            QueueName::Text(text) => text,
        }
    }

    pub fn path(&self) -> Option<&QueuePath> {
        match self {
            QueueName::Path(path) => Some(path),
            QueueName::Text(_) => None,
        }
    }

    /// The queue whose administrators and counts the application falls under.
    pub fn path_or_root(&self) -> QueuePath {
        self.path().cloned().unwrap_or_else(QueuePath::root)
    }
}

impl From<&str> for QueueName {
    fn from(text: &str) -> QueueName {
        let path = QueuePath::parse(text).ok().filter(|path| path.as_str() == text);
        path.map_or_else(|| QueueName::Text(text.into()), QueueName::Path)
    }
}

impl From<QueuePath> for QueueName {
    fn from(path: QueuePath) -> QueueName {
        QueueName::Path(path)
    }
}

impl fmt::Display for QueueName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_bounded_and_has_no_blank_part() {
        assert_eq!(QueuePath::parse("root. a b .c").unwrap().as_str(), "root.a b.c");
        let (deep, long) =
            (format!("root{}", ".a".repeat(33)), format!("root.{}", "a".repeat(1020)));
        for (text, error) in [
            ("root.p. ", QueuePathError::BlankPart),
            ("root..a", QueuePathError::BlankPart),
            ("a.b", QueuePathError::NotUnderRoot),
            (&deep, QueuePathError::TooLarge),
            (&long, QueuePathError::TooLarge),
        ] {
            assert_eq!(QueuePath::parse(text), Err(error));
            assert_eq!(QueueName::from(text), QueueName::Text(text.into()));
        }
    }
}
