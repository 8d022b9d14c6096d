//! The messages of `proto/`, under Hadoop's names.

pub use common::TokenProto;
pub use yarn::*;

/// Package `hadoop.common`: RPC headers and credentials.
#[allow(clippy::enum_variant_names)]
pub mod common {
    include!(concat!(env!("OUT_DIR"), "/hadoop.common.rs"));
}

#[allow(clippy::enum_variant_names)]
mod yarn {
    include!(concat!(env!("OUT_DIR"), "/hadoop.yarn.rs"));
}
