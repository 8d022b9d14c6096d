//! Names that must not be mistaken for one another. All are case-sensitive and cheap to clone.

use std::borrow::Borrow;
use std::fmt;
use std::sync::Arc;

macro_rules! name {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(Arc<str>);

        impl $name {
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

impl QueuePath {
    pub fn root() -> QueuePath {
        "root".into()
    }

    pub fn child(&self, name: &str) -> QueuePath {
        format!("{self}.{name}").into()
    }

    pub fn parent(&self) -> Option<QueuePath> {
        self.0.rsplit_once('.').map(|(parent, _)| parent.into())
    }

    /// The last component.
    pub fn name(&self) -> &str {
        self.0.rsplit_once('.').map_or(&self.0, |(_, name)| name)
    }
}
