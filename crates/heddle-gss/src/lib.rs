//! Kerberos through the system's GSSAPI library, which is MIT's.
//!
//! The library is loaded at its first use, so the program builds and starts without it. It finds its
//! settings as usual, in `/etc/krb5.conf` or through `KRB5_CONFIG`. Every call but [`Context::wrap`]
//! and [`Context::unwrap`] may read files or wait for a KDC.

mod context;
mod credentials;
mod error;
mod handles;
mod library;

pub use context::Context;
pub use credentials::{Acceptor, Initiator, Mechanism, Target};
pub use error::{Cause, Error};
pub use library::{default_realm, host_realm};
