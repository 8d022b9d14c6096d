//! Asking each provider of a group mapping in turn.

use std::collections::HashSet;
use std::io;

use heddle_config::{GroupMapping, GroupProvider};
use heddle_model::GroupName;

use super::ldap::LdapDirectory;
use super::system;

pub struct GroupProviders {
    providers: Vec<Provider>,
    is_combined: bool,
}

enum Provider {
    System,
    Ldap(LdapDirectory),
}

impl GroupProviders {
    pub fn new(mapping: &GroupMapping) -> GroupProviders {
        let provider = |provider: &GroupProvider| match provider {
            GroupProvider::System => Provider::System,
            GroupProvider::Ldap(settings) => Provider::Ldap(LdapDirectory::new(settings)),
        };
        let providers = mapping.providers.iter().map(provider).collect();
        GroupProviders { providers, is_combined: mapping.is_combined }
    }

    /// One provider's failure fails the whole, since a user with some of their groups could pass
    /// a list of blocked ones, or land in the wrong queue.
    pub async fn groups_of(&self, user: &str) -> io::Result<Vec<GroupName>> {
        let (mut groups, mut seen) = (Vec::new(), HashSet::new());
        for provider in &self.providers {
            let found = match provider {
                Provider::System => {
                    let user = user.to_owned();
                    tokio::task::spawn_blocking(move || system::groups_of(&user)).await??
                }
                Provider::Ldap(directory) => {
                    directory.groups_of(user).await.map_err(io::Error::other)?
                }
            };
            groups.extend(found.into_iter().filter(|group| seen.insert(group.clone())));
            if !self.is_combined && !groups.is_empty() {
                break;
            }
        }
        Ok(groups)
    }
}
