//! The fresh tokens that nodes are given in their heartbeats, for localization and for logs.

use std::collections::BTreeMap;
use std::time::Duration;

use heddle_model::{AppId, NodeId, Term};
use heddle_wire::Credentials;
use heddle_wire::proto::{NodeHeartbeatResponseProto, SystemCredentialsForAppsProto, TokenProto};
use parking_lot::RwLock;
use tokio::sync::watch;

/// An AM's launch waits no longer for its node, which may be of a kind that takes no tokens.
const LONGEST_WAIT: Duration = Duration::from_secs(10);

pub(crate) struct NodeTokens {
    given: RwLock<Given>,
    /// The sequence number that each node has last shown.
    nodes: watch::Sender<BTreeMap<NodeId, i64>>,
}

struct Given {
    /// A node that has this number has all the tokens.
    sequence: i64,
    /// Each application's encoded tokens, and the number that came with them.
    apps: BTreeMap<AppId, (Vec<u8>, i64)>,
}

impl NodeTokens {
    /// Nodes keep their number through a failover, so each term begins far above the last.
    pub(super) fn new(term: Term) -> NodeTokens {
        let sequence = (term.cluster_timestamp << 20).cast_signed();
        let given = RwLock::new(Given { sequence, apps: BTreeMap::new() });
        NodeTokens { given, nodes: watch::Sender::default() }
    }

    pub(super) fn set(&self, app: AppId, tokens: Vec<TokenProto>) {
        let given = &mut *self.given.write();
        if tokens.is_empty() {
            given.apps.remove(&app);
            return;
        }
        let mut credentials = Credentials::default();
        tokens.into_iter().for_each(|token| credentials.add_token(token));
        given.sequence = given.sequence.wrapping_add(1);
        given.apps.insert(app, (credentials.encode(), given.sequence));
    }

    /// A node replaces all that it has with what it is sent, so it is sent everything or nothing.
    pub fn add_news(&self, node: NodeId, known: i64, response: &mut NodeHeartbeatResponseProto) {
        self.nodes.send_if_modified(|nodes| nodes.insert(node, known) != Some(known));
        let given = self.given.read();
        response.token_sequence_no = Some(given.sequence);
        if known != given.sequence {
            let apps =
                given.apps.iter().map(|(app, (credentials, _))| SystemCredentialsForAppsProto {
                    app_id: Some((*app).into()),
                    credentials_for_app: Some(credentials.clone()),
                });
            response.system_credentials_for_apps = apps.collect();
        }
    }

    /// Waits until a node has an application's tokens. Hadoop needs no such wait, as it places an AM
    /// in the very heartbeat that brings them.
    pub async fn reach(&self, node: &NodeId, app: AppId) {
        let Some(needed) = self.given.read().apps.get(&app).map(|(_, number)| *number) else {
            return;
        };
        let mut nodes = self.nodes.subscribe();
        let has_them =
            nodes.wait_for(|nodes| nodes.get(node).is_some_and(|known| *known >= needed));
        let _ = tokio::time::timeout(LONGEST_WAIT, has_them).await;
    }
}
