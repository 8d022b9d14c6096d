//! What the renewer makes of the credentials that an application was submitted with.

use std::sync::Arc;

use heddle_config::TokenServers;
use heddle_config::token_route::Kind;
use heddle_model::{Submission, UserName};
use heddle_wire::proto::TokenProto;
use heddle_wire::{DelegationId, Malformed, SubmittedTokens};

/// Each is a call at the submission, to a server of the user's choice.
const MOST_RENEWABLE_TOKENS: usize = 128;

/// Kinds that Hadoop's manager renews if their projects' jars are on its class path.
const UNSUPPORTED_KINDS: [&str; 3] = ["MR_DELEGATION_TOKEN", "OzoneToken", "ABFS delegation"];

fn read_identifier(kind: Kind, bytes: &[u8]) -> Result<DelegationId, Malformed> {
    match kind {
        Kind::Timeline | Kind::Manager => DelegationId::from_protobuf(bytes),
        _ => DelegationId::from_writable(bytes),
    }
}

/// A token of a kind that the manager can renew.
#[derive(Debug)]
pub(super) struct Renewable {
    pub token: TokenProto,
    pub kind: Kind,
    pub id: DelegationId,
    /// The user of the first application that had it.
    pub user: UserName,
    /// That application's `tokens_conf`.
    pub servers: Option<Arc<TokenServers>>,
}

/// How messages name a token. The user has chosen both parts, so they are cut and escaped.
pub(super) fn describe(token: &TokenProto) -> String {
    let shown = |text: &str| format!("{text:.200}").escape_debug().to_string();
    format!("Kind: {}, Service: {}", shown(&token.kind), shown(&token.service))
}

impl Renewable {
    /// Returns `None` for a kind that the manager cannot renew.
    pub fn new(
        token: &TokenProto,
        user: &UserName,
        servers: Option<&Arc<TokenServers>>,
    ) -> Result<Option<Renewable>, BadTokens> {
        let Some(kind) = Kind::named(&token.kind) else { return Ok(None) };
        let id = read_identifier(kind, &token.identifier);
        let id = id.map_err(|why| BadTokens::Identifier(describe(token), why))?;
        let (token, user, servers) = (token.clone(), user.clone(), servers.cloned());
        Ok(Some(Renewable { token, kind, id, user, servers }))
    }
}

/// Why an application's tokens cannot be taken on.
#[derive(Debug, thiserror::Error)]
pub(super) enum BadTokens {
    #[error("Failed to renew token: {0}: its identifier cannot be read: {1}")]
    Identifier(String, Malformed),
    #[error("its tokens or their tokens_conf cannot be read: {0}")]
    Unreadable(Malformed),
    #[error(
        "it has more than {MOST_RENEWABLE_TOKENS} tokens to renew; leave out those that it does \
         not need"
    )]
    TooMany,
}

/// All that the renewer keeps of a submission.
pub(super) struct AppTokens {
    pub user: UserName,
    pub cancels_at_end: bool,
    pub renewable: Vec<Renewable>,
    /// Whether it has a token of HDFS, even one that names no renewer.
    pub has_hdfs_token: bool,
    /// The descriptions of its tokens that Hadoop's manager would renew, and this one cannot.
    pub unsupported: Vec<String>,
}

impl AppTokens {
    pub fn of(submission: &Submission, user: &UserName) -> Result<AppTokens, BadTokens> {
        let submitted = SubmittedTokens::of(submission).map_err(BadTokens::Unreadable)?;
        let conf = submitted.conf().map_err(BadTokens::Unreadable)?;
        let servers = conf.map(|conf| Arc::new(TokenServers::new(conf)));
        let mut app = AppTokens {
            user: user.clone(),
            cancels_at_end: submission.cancels_tokens,
            renewable: Vec::new(),
            has_hdfs_token: false,
            unsupported: Vec::new(),
        };
        for token in &submitted.tokens {
            if UNSUPPORTED_KINDS.contains(&&*token.kind) {
                app.unsupported.push(describe(token));
            }
            if let Some(token) = Renewable::new(token, user, servers.as_ref())? {
                app.has_hdfs_token |= token.kind == Kind::Hdfs;
                // An empty renewer is how a client asks for its token to be left alone.
                app.renewable.extend(Some(token).filter(|token| !token.id.renewer.is_empty()));
            }
            if app.renewable.len() + app.unsupported.len() > MOST_RENEWABLE_TOKENS {
                return Err(BadTokens::TooMany);
            }
        }
        Ok(app)
    }
}
