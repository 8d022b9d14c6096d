//! The searches that find a user's groups. Every value in a filter is escaped.

use std::collections::HashSet;

use heddle_config::{LdapFilter, LdapSettings, Membership, NoSuchValue, leading_value};
use ldap3::{SearchEntry, ldap_escape};

use super::connection::{Connection, LdapFault, MOST_GROUPS, Wanted};

/// In a filter's pattern, this stands for the user's distinguished name.
const USER_DN: &str = "userDN";

#[derive(Debug, thiserror::Error)]
pub(crate) enum FilterError {
    #[error(transparent)]
    Value(#[from] NoSuchValue),
    #[error("the filter {0} is malformed")]
    Malformed(String),
}

/// Tries the filters on a made-up user, without a server.
pub(crate) fn check_filters(settings: &LdapSettings) -> Result<(), FilterError> {
    let (groups, attributes) = group_filter(settings);
    for (filter, values) in [(&settings.user_filter, 1), (&groups, attributes.len())] {
        let filled = filter.filled(&vec!["value"; values])?;
        ldap3::parse_filter(filled).map_err(|()| FilterError::Malformed(filter.to_string()))?;
    }
    Ok(())
}

/// The groups are in the order in which the server gives them, with their parents after them.
pub(super) async fn groups_of(
    connection: &mut Connection<'_>,
    settings: &LdapSettings,
    user: &str,
) -> Result<Vec<String>, LdapFault> {
    let (group_filter, needed) = group_filter(settings);
    // An empty list would ask for every attribute.
    let attributes = needed.iter().copied().filter(|name| !name.eq_ignore_ascii_case(USER_DN));
    let attributes = attributes.chain(settings.member_of.as_deref());
    let attributes: Vec<_> = attributes.chain([settings.name_attribute.as_str()]).collect();
    let filter = settings.user_filter.filled(&[ldap_escape(user)])?;
    let found = connection.search(&settings.user_base, &filter, &attributes, Wanted::First).await?;
    let Some(entry) = found.first() else { return Ok(Vec::new()) };
    if let Some(groups) = listed_groups(settings, entry).filter(|_| settings.levels == 0) {
        return Ok(groups);
    }
    let values = needed.iter().map(|name| value(entry, name).map(ldap_escape));
    let Some(values) = values.collect::<Option<Vec<_>>>() else { return Ok(Vec::new()) };
    let groups = with_parents(connection, settings, group_filter.filled(&values)?).await?;
    let names =
        groups.iter().map(|group| value(group, &settings.name_attribute).map(str::to_owned));
    Ok(names.collect::<Option<_>>().unwrap_or_default())
}

/// The filter that finds a user's own groups, and the user's attributes that go into it.
fn group_filter(settings: &LdapSettings) -> (LdapFilter, Vec<&str>) {
    let (groups, member) = (&settings.group_filter, &settings.member_attribute);
    match &settings.membership {
        Membership::ByName => {
            (LdapFilter::new(&format!("(&{groups}({member}={{0}}))")), vec![USER_DN])
        }
        Membership::Posix { uid_attribute: uid, gid_attribute: gid } => {
            let filter = format!("(&{groups}(|({gid}={{0}})({member}={{1}})))");
            (LdapFilter::new(&filter), vec![gid, uid])
        }
        Membership::Pattern { attributes, .. } => {
            (groups.clone(), attributes.iter().map(String::as_str).collect())
        }
    }
}

/// The groups in the user's own entry. Gives `None` unless it has some, and tells all their names.
fn listed_groups(settings: &LdapSettings, user: &SearchEntry) -> Option<Vec<String>> {
    let groups = values(user, settings.member_of.as_ref()?).filter(|groups| !groups.is_empty())?;
    groups.iter().map(|group| leading_value(group, &settings.name_attribute)).collect()
}

/// The groups that `filter` finds, and then those that contain them, level by level.
async fn with_parents(
    connection: &mut Connection<'_>,
    settings: &LdapSettings,
    mut filter: String,
) -> Result<Vec<SearchEntry>, LdapFault> {
    let levels = match settings.membership {
        Membership::Posix { .. } | Membership::Pattern { is_posix: true, .. } => 0,
        _ => settings.levels,
    };
    let (mut groups, mut seen) = (Vec::new(), HashSet::new());
    let (attributes, member) = ([settings.name_attribute.as_str()], &settings.member_attribute);
    for _ in 0..=levels {
        let mut found =
            connection.search(&settings.group_base, &filter, &attributes, Wanted::All).await?;
        // Groups may contain each other.
        found.retain(|group| seen.insert(group.dn.clone()));
        if found.is_empty() {
            break;
        } else if seen.len() > MOST_GROUPS {
            return Err(LdapFault::TooMany);
        }
        let has = |group: &SearchEntry| format!("({member}={})", ldap_escape(&group.dn));
        filter =
            format!("(&{}(|{}))", settings.group_filter, String::from_iter(found.iter().map(has)));
        groups.extend(found);
    }
    Ok(groups)
}

/// A server may spell an attribute's name in any case.
fn values<'a>(entry: &'a SearchEntry, attribute: &str) -> Option<&'a [String]> {
    let found = entry.attrs.iter().find(|(name, _)| name.eq_ignore_ascii_case(attribute));
    found.map(|(_, values)| values.as_slice())
}

/// As in Hadoop, a user has no groups at all if an entry lacks a value that is needed.
fn value<'a>(entry: &'a SearchEntry, attribute: &str) -> Option<&'a str> {
    if attribute.eq_ignore_ascii_case(USER_DN) {
        return Some(&entry.dn);
    }
    let value = values(entry, attribute).and_then(<[_]>::first);
    if value.is_none() {
        tracing::warn!(
            "a user gets no groups, as the LDAP entry {:?} has no {attribute}",
            entry.dn
        );
    }
    value.map(String::as_str)
}
