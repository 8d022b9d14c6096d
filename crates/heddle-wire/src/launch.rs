//! Additions to a launch context that leave the rest of it untouched.
//!
//! Protobuf reads two encoded messages in a row as one: the later single field wins, and lists are
//! joined. Nodes let the later of two variables or ACLs win. So appending keeps unknown fields.

use heddle_model::{LaunchContext, Refusal, RefusalKind};
use prost::Message;

use crate::Credentials;
use crate::proto::{ContainerLaunchContextProto, StringStringMapProto, TokenProto};

/// The launch context to send in `startContainers` for an AM: the submitted one, with the AMRM
/// token among its credentials and with `environment` set.
pub fn prepare_master_launch(
    launch: &LaunchContext,
    amrm_token: TokenProto,
    environment: &[(&str, &str)],
) -> Result<Vec<u8>, Refusal> {
    let mut credentials = Credentials::decode(decode(&launch.0)?.tokens())
        .map_err(|error| RefusalKind::Other.because(error.to_string()))?;
    credentials.add_token(amrm_token);
    let variable = |&(name, value): &(&str, &str)| StringStringMapProto {
        key: Some(name.to_owned()),
        value: Some(value.to_owned()),
    };
    let additions = ContainerLaunchContextProto {
        tokens: Some(credentials.encode()),
        environment: environment.iter().map(variable).collect(),
        ..Default::default()
    };
    Ok(append(&launch.0, &additions))
}

pub(crate) fn append(launch: &[u8], additions: &ContainerLaunchContextProto) -> Vec<u8> {
    [launch, &additions.encode_to_vec()].concat()
}

pub(crate) fn decode(launch: &[u8]) -> Result<ContainerLaunchContextProto, Refusal> {
    ContainerLaunchContextProto::decode(launch).map_err(|error| {
        RefusalKind::Other.because(format!("the launch context is malformed: {error}"))
    })
}
