//! Ties what the server keeps for applications' tokens to the applications' lives.

use std::collections::BTreeMap;
use std::sync::Arc;

use heddle_manager::Manager;
use heddle_model::AppId;
use tokio::sync::mpsc;

use super::{ClientKey, DelegationRecords};
use crate::Shared;
use crate::stored::Entry;

/// What a new term takes over from the last.
pub(crate) struct RecoveredTokens {
    pub delegation: DelegationRecords,
    pub client_keys: BTreeMap<AppId, ClientKey>,
}

impl RecoveredTokens {
    /// Drops what belongs to applications that have not gone on. Returns the records to remove.
    pub fn keep_live(&mut self, manager: &Manager) -> Vec<Entry> {
        let stale = self.client_keys.extract_if(.., |id, _| manager.grantee(*id).is_none());
        stale.map(|(id, _)| Entry::ClientKey(id, None)).collect()
    }
}

/// Runs until the manager's thread has ended.
pub(crate) async fn follow_ends(shared: Arc<Shared>, mut ended: mpsc::UnboundedReceiver<AppId>) {
    while let Some(app) = ended.recv().await {
        shared.client_keys.forget(app);
    }
}
