//! Containers' logs: on disk, over HTTP, and a client that reads them.

mod access;
mod client;
mod http;
mod store;

pub use access::LogAccess;
pub use client::{LogClient, LogError, LogFile, LogReader};
pub(crate) use http::serve;
pub(crate) use store::{LogStore, Ownership};

/// A file's name as one segment of a URL's path.
fn segment(name: &str) -> impl std::fmt::Display {
    const ESCAPED: &percent_encoding::AsciiSet =
        &percent_encoding::NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');
    percent_encoding::utf8_percent_encode(name, ESCAPED)
}
