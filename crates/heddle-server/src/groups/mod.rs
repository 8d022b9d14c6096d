//! Users' groups: from the configuration, the operating system or LDAP.

pub(crate) mod ldap;
mod providers;
mod system;

use std::sync::Arc;
use std::time::{Duration, Instant};

use heddle_config::{GroupMapping, GroupSettings};
use heddle_model::{GroupName, UserName};
use parking_lot::Mutex;

pub use providers::GroupProviders;

use crate::look_ups::{LookUps, Times, Unanswered};

const LOOK_UPS_AT_ONCE: usize = 32;
/// Hadoop keeps an answer that it cannot renew for this many times the cache's time. For longer, a
/// user who has been taken out of a group could keep its rights while LDAP is down.
const LIVES_OF_AN_LDAP_ANSWER: u32 = 10;

type GroupList = Arc<[GroupName]>;

/// The last good answers, and the bound on threads, must outlast a refresh and a failover.
static LATEST: Mutex<Option<Arc<Source>>> = Mutex::new(None);

/// A mapping with the answers that it has given, which never stand in for another mapping's.
struct Source {
    mapping: GroupMapping,
    providers: GroupProviders,
    look_ups: Arc<LookUps<GroupList>>,
}

impl Source {
    fn of(mapping: &GroupMapping) -> Arc<Source> {
        let mut latest = LATEST.lock();
        latest.take_if(|source| source.mapping != *mapping);
        let new = || {
            Arc::new(Source {
                mapping: mapping.clone(),
                providers: GroupProviders::new(mapping),
                look_ups: LookUps::new("the groups of user", LOOK_UPS_AT_ONCE),
            })
        };
        latest.get_or_insert_with(new).clone()
    }
}

pub(crate) struct Groups {
    settings: GroupSettings,
    source: Arc<Source>,
    made: Instant,
}

impl Groups {
    /// A new `Groups` asks afresh for each user.
    pub fn new(settings: GroupSettings) -> Groups {
        Groups { source: Source::of(&settings.mapping), settings, made: Instant::now() }
    }

    /// Returns the groups that the configuration gives the user, if it names them.
    pub fn listed(&self, user: &UserName) -> Option<GroupList> {
        self.settings.overrides.get(user).map(|groups| groups.as_slice().into())
    }

    /// The primary group comes first. A user with no account has none.
    pub async fn of(&self, user: &UserName) -> Result<GroupList, Unanswered> {
        if let Some(groups) = self.listed(user) {
            return Ok(groups);
        }
        let GroupSettings { mapping, cache_time, .. } = &self.settings;
        let times = Times {
            fresh: *cache_time,
            fresh_if_missing: self.settings.negative_cache_time,
            not_before: Some(self.made),
            last_good: if mapping.asks_ldap() {
                *cache_time * LIVES_OF_AN_LDAP_ANSWER
            } else {
                Duration::MAX
            },
            timeout: self.settings.timeout,
        };
        let ask = || {
            let (source, user) = (self.source.clone(), user.clone());
            async move {
                let groups = source.providers.groups_of(user.as_str()).await?;
                Ok((!groups.is_empty()).then(|| groups.into()))
            }
        };
        Ok(self.source.look_ups.get(user.as_str(), times, ask).await?.unwrap_or_default())
    }

    pub fn sources(&self) -> String {
        self.settings.mapping.sources()
    }

    pub fn are_in_outage(&self) -> bool {
        self.source.look_ups.is_in_outage()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[tokio::test]
    async fn the_configuration_goes_before_the_system() {
        let groups = |overrides| {
            let time = Duration::from_secs(60);
            Groups::new(GroupSettings {
                overrides,
                mapping: GroupMapping::default(),
                cache_time: time,
                negative_cache_time: time,
                timeout: time,
                are_needed: true,
            })
        };
        let (root, plain) = (UserName::from("root"), groups(BTreeMap::new()));
        assert_eq!(plain.of(&root).await.unwrap()[0].as_str(), "root");
        assert!(plain.of(&"no such\0user".into()).await.unwrap().is_empty());
        let overridden = groups(BTreeMap::from([(root.clone(), vec!["ops".into()])]));
        assert_eq!(*overridden.of(&root).await.unwrap(), ["ops".into()]);
    }
}
