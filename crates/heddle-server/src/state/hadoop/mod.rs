//! What Heddle shares with Hadoop's manager, so that either can take over from the other.

mod attributes;
mod files;
mod java_map;
mod labels;
mod layout;
mod leveldb;
mod mirror;
mod outbox;
mod paths;
mod queues;
mod single;

use std::path::PathBuf;

use heddle_config::{Config, HadoopStores};
use heddle_store::{Ensemble, Grant};

pub(crate) use attributes::AttributeSet;
pub(crate) use labels::LabelSet;
pub use layout::Layout;
pub(crate) use mirror::Mirrors;
pub(crate) use outbox::Outbox;
pub use single::{Exported, export};
pub(crate) use single::{SingleState, merge_import};

use super::StateError;
use crate::security::ensemble_of;
use crate::{ConfSource, own_principal};

/// The way to Hadoop's stores, in the manager's name.
#[derive(Clone)]
pub(crate) struct Stores {
    settings: HadoopStores,
    conf_dir: PathBuf,
    user: String,
    /// The manager's principal and keytab, if it has Kerberos.
    keytab: Option<(String, PathBuf)>,
}

impl Stores {
    pub async fn new(config: &Config, conf: &ConfSource) -> Result<Stores, StateError> {
        let mut keytab = None;
        if let Some(kerberos) = &config.security.kerberos {
            let principal =
                own_principal(&kerberos.principal.value, &config.addresses.client.value).await;
            let principal =
                principal.map_err(|why| StateError(format!("cannot expand _HOST: {why}")))?;
            keytab = Some((principal, kerberos.keytab.value.clone()));
        }
        let (settings, user) = (config.hadoop.clone(), config.server_user.to_string());
        Ok(Stores { settings, conf_dir: conf.dir.clone(), user, keytab })
    }

    /// ZooKeeper, and the ACL for new nodes there.
    fn zookeeper(&self) -> Result<(Ensemble, Vec<Grant>), StateError> {
        let settings =
            self.settings.zookeeper.clone().expect("a store in ZooKeeper has its settings");
        let settings =
            crate::with_provided_logins(settings).map_err(|why| StateError(why.to_string()))?;
        Ok((ensemble_of(&settings), super::grants(&settings.private_grants())))
    }
}
