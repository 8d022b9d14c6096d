//! Java's keystores and Hadoop's credential providers, as settings for rustls.
//!
//! Nothing here opens a connection. Most of it reads files and derives keys, and so blocks.

mod certificate;
mod client;
mod ec_key;
mod error;
mod java_store;
mod key_protection;
mod passwords;
mod reloading;
mod server;
mod store;

pub use certificate::{CertificateInfo, describe};
pub use client::{ClientTrust, client_config};
pub use error::{FormatError, TlsError};
pub use passwords::reveal;
pub use rustls;
pub use server::ServerIdentity;
pub use store::{KeyPair, Store, key_pair, trusted};

/// The ciphers for rustls. It prefers aws-lc for its post-quantum key exchange, which Java 17 lacks
/// too, but that would make the build much slower.
#[allow(deprecated)]
pub fn crypto_provider() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}
