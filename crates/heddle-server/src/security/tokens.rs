//! Ties what the server keeps for applications' tokens to the applications' lives.

use std::collections::BTreeMap;
use std::sync::Arc;

use heddle_config::Config;
use heddle_manager::Manager;
use heddle_model::{AppId, Submission};
use tokio::sync::mpsc;

use super::{ClientKey, DelegationRecords, KerberosLogin, Renewer};
use crate::Shared;
use crate::stored::Entry;

/// What a new term takes over from the last.
pub(crate) struct RecoveredTokens {
    pub delegation: DelegationRecords,
    pub client_keys: BTreeMap<AppId, ClientKey>,
    pub submissions: BTreeMap<AppId, Arc<Submission>>,
}

impl RecoveredTokens {
    /// Drops what belongs to applications that have not gone on. Returns the records to remove.
    pub fn keep_live(&mut self, manager: &Manager) -> Vec<Entry> {
        let stale = self.client_keys.extract_if(.., |id, _| manager.grantee(*id).is_none());
        stale.map(|(id, _)| Entry::ClientKey(id, None)).collect()
    }

    /// A renewer that has the tokens of the applications that have gone on.
    pub fn renewer(
        &self,
        manager: &Manager,
        config: &Config,
        login: &KerberosLogin,
    ) -> Arc<Renewer> {
        let renewer = Renewer::new(config, login, manager.term());
        for (id, submission) in &self.submissions {
            if let Some(grantee) = manager.grantee(*id) {
                renewer.recover(submission, &grantee.user);
            }
        }
        Arc::new(renewer)
    }
}

/// Runs until the manager's thread has ended.
pub(crate) async fn follow_ends(shared: Arc<Shared>, mut ended: mpsc::UnboundedReceiver<AppId>) {
    while let Some(app) = ended.recv().await {
        shared.client_keys.forget(app);
        shared.renewer.iter().for_each(|renewer| renewer.end(app));
    }
}
