use std::collections::BTreeSet;
use std::fmt;
use std::sync::{Arc, LazyLock};

use crate::{GroupName, Refusal, RefusalKind, Setting, Shared, UserName};

/// Who makes a call, with groups already looked up.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Caller {
    /// The short name, by which ACLs, queues and applications know the user.
    pub user: UserName,
    /// The primary group comes first.
    pub groups: Arc<[GroupName]>,
    /// The short name of the service that acts for `user`, if this is a proxied call.
    pub real_user: Option<UserName>,
    /// The name that `user` was made from, such as a principal. Tokens carry this one.
    pub full_name: UserName,
    pub real_full_name: Option<UserName>,
    /// In a proxied call, this is how the service proved itself.
    pub authentication: Authentication,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Authentication {
    /// Nothing proves the name.
    Simple,
    Kerberos,
    Token,
}

impl Caller {
    pub fn without_groups(user: impl Into<UserName>) -> Caller {
        let user = user.into();
        Caller {
            full_name: user.clone(),
            user,
            groups: Arc::default(),
            real_user: None,
            real_full_name: None,
            authentication: Authentication::Simple,
        }
    }
}

/// A Hadoop access control list.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Acl {
    Everyone,
    Only { users: Shared<BTreeSet<UserName>>, groups: Shared<BTreeSet<GroupName>> },
}

impl Acl {
    pub fn nobody() -> Acl {
        static NOBODY: LazyLock<Acl> =
            LazyLock::new(|| Acl::Only { users: Shared::default(), groups: Shared::default() });
        NOBODY.clone()
    }

    /// Reads `users groups`, each comma-separated. The text must not be trimmed: its first space
    /// is what ends the users. Every text is a valid list.
    pub fn parse(text: &str) -> Acl {
        fn names<'a, T: From<&'a str> + Ord>(list: &'a str) -> Shared<BTreeSet<T>> {
            let names = list.split([',', '\n']).map(str::trim);
            names.filter(|name| !name.is_empty()).map(T::from).collect()
        }
        let (users, groups) = text.split_once(' ').unwrap_or((text, ""));
        if users.trim() == "*" || groups.trim() == "*" {
            return Acl::Everyone;
        }
        Acl::Only { users: names(users), groups: names(groups) }
    }

    pub fn allows(&self, caller: &Caller) -> bool {
        let Acl::Only { users, groups } = self else { return true };
        users.contains(&caller.user)
            || caller.groups.iter().any(|group| groups.contains(group))
            || caller.real_user.as_ref().is_some_and(|real| users.contains(&*format!("~{real}")))
    }
}

impl Setting<Acl> {
    /// Refuses `action` unless the caller is in this list, which is that of the administrators.
    pub fn check_admin(&self, caller: &Caller, action: &str) -> Result<(), Refusal> {
        if self.value.allows(caller) {
            return Ok(());
        }
        Err(RefusalKind::AccessDenied.because(format!(
            "user {} may not {action}; that takes an administrator ({})",
            caller.user, self.origin,
        )))
    }
}

impl fmt::Display for Acl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Acl::Only { users, groups } = self else { return f.write_str("*") };
        let users: Vec<&str> = users.iter().map(UserName::as_str).collect();
        let groups: Vec<&str> = groups.iter().map(GroupName::as_str).collect();
        write!(f, "{} {}", users.join(","), groups.join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allows(acl: &str, user: &str, group: &str) -> bool {
        let caller = Caller { groups: [group.into()].into(), ..Caller::without_groups(user) };
        Acl::parse(acl).allows(&caller)
    }

    #[test]
    fn the_first_space_ends_the_users() {
        assert!(allows("ana,bo", "bo", "staff"));
        assert!(!allows("ana, bo", "bo", "staff"));
        assert!(allows("ana, bo", "cy", "bo"));
        assert!(allows(" ops", "cy", "ops"));
        assert!(!allows(" ops", "ops", "staff"));
        assert!(!allows(" ", "ana", "staff"));
    }

    #[test]
    fn a_star_means_everyone_only_on_its_own() {
        assert!(allows("*", "ana", "staff"));
        assert!(allows("bo *", "ana", "staff"));
        assert!(!allows("bo,*", "ana", "staff"));
    }

    #[test]
    fn a_tilde_admits_those_whom_a_service_acts_for() {
        let proxied = Caller { real_user: Some("livy".into()), ..Caller::without_groups("ana") };
        assert!(Acl::parse("~livy").allows(&proxied));
        assert!(!Acl::parse("livy").allows(&proxied));
    }
}
