//! Users' groups, from the configuration or the operating system.

use std::ffi::CString;
use std::io;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use heddle_config::GroupSettings;
use heddle_model::{GroupName, UserName};
use nix::errno::Errno;
use nix::unistd::{Group, User};

use crate::look_ups::{LookUps, Times, Unanswered};

const LOOK_UPS_AT_ONCE: usize = 32;

type GroupList = Arc<[GroupName]>;

/// The last good answers, and the bound on threads, must outlast a refresh and a failover.
static SYSTEM: LazyLock<Arc<LookUps<GroupList>>> =
    LazyLock::new(|| LookUps::new("the groups of user", LOOK_UPS_AT_ONCE));

pub(crate) struct Groups {
    settings: GroupSettings,
    made: Instant,
}

impl Groups {
    /// A new `Groups` asks the system afresh for each user.
    pub fn new(settings: GroupSettings) -> Groups {
        Groups { settings, made: Instant::now() }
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
        let times = Times {
            fresh: self.settings.cache_time,
            fresh_if_missing: self.settings.negative_cache_time,
            not_before: Some(self.made),
            last_good: Duration::MAX,
            timeout: self.settings.timeout,
        };
        let name = user.clone();
        let ask =
            || async { tokio::task::spawn_blocking(move || ask_system(name.as_str())).await? };
        Ok(SYSTEM.get(user.as_str(), times, ask).await?.unwrap_or_default())
    }

    pub fn are_in_outage() -> bool {
        SYSTEM.is_in_outage()
    }
}

/// Some name services say "no such name" with one of these errors, as getpwnam(3) warns.
fn found<T>(outcome: nix::Result<Option<T>>) -> io::Result<Option<T>> {
    match outcome {
        Err(Errno::ENOENT | Errno::ESRCH | Errno::EBADF | Errno::EPERM) => Ok(None),
        outcome => Ok(outcome?),
    }
}

/// The primary group comes first. `None` for a user with no account. It may block for ever.
pub fn ask_system(name: &str) -> io::Result<Option<GroupList>> {
    let Ok(c_name) = CString::new(name) else { return Ok(None) };
    let Some(User { gid: primary, .. }) = found(User::from_name(name))? else { return Ok(None) };
    let others =
        nix::unistd::getgrouplist(&c_name, primary)?.into_iter().filter(|&id| id != primary);
    let groups = std::iter::once(primary).chain(others).map(|id| found(Group::from_gid(id)));
    let names = groups.filter_map(Result::transpose).map(|group| Ok(group?.name.into()));
    names.collect::<io::Result<_>>().map(Some)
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
