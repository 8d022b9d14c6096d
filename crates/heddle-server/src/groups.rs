//! Users' groups, from the configuration or the operating system.

use std::collections::HashMap;
use std::ffi::CString;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use heddle_config::GroupSettings;
use heddle_model::{GroupName, UserName};
use nix::unistd::{Group, User};
use tokio::sync::OnceCell;

/// Anyone can claim any name, so the cache starts afresh past this many.
const MAX_CACHED: usize = 100_000;

type GroupList = Arc<[GroupName]>;
/// Shared by callers who come at once.
type LookUp = Arc<OnceCell<(Instant, GroupList)>>;

pub(crate) struct Groups {
    settings: GroupSettings,
    cache: Mutex<HashMap<UserName, LookUp>>,
}

impl Groups {
    pub fn new(settings: GroupSettings) -> Groups {
        Groups { settings, cache: Mutex::default() }
    }

    /// The primary group comes first. A user with no account has none.
    pub async fn of(&self, user: &UserName) -> GroupList {
        if let Some(groups) = self.settings.overrides.get(user) {
            return groups.as_slice().into();
        }
        let name = user.clone();
        let look_up = async move {
            let found = tokio::task::spawn_blocking(move || ask_system(name.as_str())).await;
            (Instant::now(), found.ok().flatten().unwrap_or_default())
        };
        self.cell(user).get_or_init(|| look_up).await.1.clone()
    }

    fn cell(&self, user: &UserName) -> LookUp {
        let mut cache = self.cache.lock().unwrap_or_else(PoisonError::into_inner);
        if cache.len() >= MAX_CACHED {
            cache.clear();
        }
        let cell = cache.entry(user.clone()).or_default();
        let is_old = cell.get().is_some_and(|(at, groups)| match groups.is_empty() {
            true => at.elapsed() >= self.settings.negative_cache_time,
            false => at.elapsed() >= self.settings.cache_time,
        });
        if is_old {
            *cell = Arc::default();
        }
        cell.clone()
    }
}

/// The primary group comes first. `None` for a user with no account.
pub fn ask_system(name: &str) -> Option<GroupList> {
    let primary = User::from_name(name).ok()??.gid;
    let all = nix::unistd::getgrouplist(&CString::new(name).ok()?, primary).ok()?;
    let ids = std::iter::once(primary).chain(all.into_iter().filter(|&id| id != primary));
    Some(ids.filter_map(|id| Some(Group::from_gid(id).ok()??.name.into())).collect())
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;
    use std::time::Duration;

    use super::*;

    #[tokio::test]
    async fn the_configuration_goes_before_the_system() {
        let groups = |overrides| {
            let cache_time = Duration::from_secs(60);
            Groups::new(GroupSettings { overrides, cache_time, negative_cache_time: cache_time })
        };
        let (root, plain) = (UserName::from("root"), groups(BTreeMap::new()));
        assert_eq!(plain.of(&root).await[0].as_str(), "root");
        assert!(plain.of(&"no such\0user".into()).await.is_empty());
        let overridden = groups(BTreeMap::from([(root.clone(), vec!["ops".into()])]));
        assert_eq!(*overridden.of(&root).await, ["ops".into()]);
    }
}
