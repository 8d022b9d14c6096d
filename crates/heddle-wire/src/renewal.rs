//! The tokens that a submission carries, and the calls by which a NameNode looks after its own.

use heddle_model::{LaunchContext, Master, Submission};
use prost::Message;

use crate::proto::common::{
    CancelDelegationTokenResponseProto, GetDelegationTokenResponseProto,
    RenewDelegationTokenResponseProto,
};
use crate::proto::{ContainerLaunchContextProto, TokenProto};
use crate::writable::{Malformed, Reader};
use crate::{Credentials, Method};

#[derive(Debug, Default)]
pub struct SubmittedTokens {
    pub tokens: Vec<TokenProto>,
    /// The settings that the client has sent for reaching the tokens' servers, as it encoded them.
    pub tokens_conf: Option<Vec<u8>>,
}

impl SubmittedTokens {
    pub fn of(submission: &Submission) -> Result<SubmittedTokens, Malformed> {
        let context = match &submission.master {
            Master::Managed { launch, .. } => Some(launch),
            Master::Unmanaged => submission.unmanaged_tokens.as_ref(),
        };
        let Some(LaunchContext(context)) = context else { return Ok(SubmittedTokens::default()) };
        let context = ContainerLaunchContextProto::decode(&**context)
            .or(Err(Malformed("the launch context is malformed")))?;
        let credentials = Credentials::decode(context.tokens())
            .or(Err(Malformed("the credentials are not in Hadoop's token storage format")))?;
        let tokens = credentials.tokens.into_values().collect();
        Ok(SubmittedTokens { tokens, tokens_conf: context.tokens_conf })
    }

    /// The names and values in `tokens_conf`, if there is one.
    pub fn conf(&self) -> Result<Option<Vec<(String, String)>>, Malformed> {
        self.tokens_conf.as_deref().map(|bytes| read_conf(Reader(bytes))).transpose()
    }
}

fn read_conf(mut reader: Reader) -> Result<Vec<(String, String)>, Malformed> {
    let mut properties = Vec::new();
    for _ in 0..reader.count()? {
        properties.push((reader.text()?, reader.text()?));
        // The names of the files that set it follow. They are compressed, and nothing needs them.
        for _ in 0..reader.fixed()? {
            let length = reader.fixed()?;
            reader.take(length.try_into().unwrap_or(0))?;
        }
    }
    Ok(properties)
}

/// A NameNode takes the same messages as a ResourceManager, under another protocol's name.
macro_rules! name_node_calls {
    ($($request:ident { $($field:tt)+ } = $name:literal => $response:ident;)+) => {$(
        #[derive(Clone, Message)]
        pub struct $request { $($field)+ }

        impl Method for $request {
            const PROTOCOL: &'static str = "org.apache.hadoop.hdfs.protocol.ClientProtocol";
            const NAME: &'static str = $name;
            type Response = $response;
        }
    )+};
}

name_node_calls! {
    GetHdfsToken { #[prost(string, required, tag = "1")] pub renewer: String }
        = "getDelegationToken" => GetDelegationTokenResponseProto;
    RenewHdfsToken { #[prost(message, required, tag = "1")] pub token: TokenProto }
        = "renewDelegationToken" => RenewDelegationTokenResponseProto;
    CancelHdfsToken { #[prost(message, required, tag = "1")] pub token: TokenProto }
        = "cancelDelegationToken" => CancelDelegationTokenResponseProto;
}
