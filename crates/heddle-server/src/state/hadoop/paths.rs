//! Where each record lies in Hadoop's tree. A path here starts below the tree's root.

use heddle_model::AppId;

pub(super) const VERSION: &str = "RMVersionNode";
pub(super) const EPOCH: &str = "EpochNode";
/// Holds the epoch of the state that a single Heddle has read. While that is the epoch, the state is old.
pub(super) const TAKEN: &str = "HeddleTookEpoch";
pub(super) const AMRM_KEYS: &str = "AMRMTokenSecretManagerRoot";
pub(super) const APPS: &str = "RMAppRoot";
pub(super) const DELEGATION: &str = "RMDTSecretManagerRoot";
pub(super) const DELEGATION_KEY: &str = "RMDTSecretManagerRoot/RMDTMasterKeysRoot/DelegationKey_";
pub(super) const DELEGATION_TOKENS: &str = "RMDTSecretManagerRoot/RMDelegationTokensRoot";
pub(super) const DELEGATION_SEQUENCE: &str = "RMDTSecretManagerRoot/RMDTSequentialNumber";

pub(super) const TOKEN_NAME: &str = "RMDelegationToken_";
const HIERARCHIES: &str = "HIERARCHIES";

/// A record may lie under any of these numbers of digits split off, whatever the setting is now.
pub(super) const SPLITS: [usize; 5] = [0, 1, 2, 3, 4];

fn split_off(name: &str, digits: usize) -> String {
    let (folder, rest) = name.split_at(name.len() - digits);
    format!("{digits}/{folder}/{rest}")
}

pub(super) fn app(id: AppId, split: usize) -> String {
    match split {
        0 => format!("{APPS}/{id}"),
        _ => format!("{APPS}/{HIERARCHIES}/{}", split_off(&id.to_string(), split)),
    }
}

pub(super) fn token(number: i32, split: usize) -> String {
    match split {
        0 => format!("{DELEGATION_TOKENS}/{TOKEN_NAME}{number}"),
        _ => {
            format!("{DELEGATION_TOKENS}/{}", split_off(&format!("{TOKEN_NAME}{number:04}"), split))
        }
    }
}

/// The id of the application whose own record is at this path below [`APPS`], if one's is.
pub(super) fn app_at(path: &str) -> Option<String> {
    let parts = Vec::from_iter(path.split('/'));
    let name = match parts[..] {
        [name] => name.to_owned(),
        [HIERARCHIES, _, start, end] => [start, end].concat(),
        _ => return None,
    };
    name.starts_with("application_").then_some(name)
}

/// The number of the token whose record is at this path below [`DELEGATION_TOKENS`], if one's is.
pub(super) fn token_at(path: &str) -> Option<i32> {
    let parts = Vec::from_iter(path.split('/'));
    let name = match parts[..] {
        [name] => name.to_owned(),
        [_, start, end] => [start, end].concat(),
        _ => return None,
    };
    name.strip_prefix(TOKEN_NAME)?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_is_found_under_every_split() {
        let id = AppId { cluster: 17, number: 1 };
        assert_eq!(app(id, 2), "RMAppRoot/HIERARCHIES/2/application_17_00/01");
        assert!(token(6, 1).ends_with("Root/1/RMDelegationToken_000/6"));
        for split in SPLITS {
            assert_eq!(app_at(&app(id, split)[APPS.len() + 1..]), Some(id.to_string()));
            assert_eq!(token_at(&token(6, split)[DELEGATION_TOKENS.len() + 1..]), Some(6));
        }
        assert_eq!(
            (app_at("HIERARCHIES/2/application_17_00"), token_at("1/RMDelegationToken_000")),
            (None, None)
        );
    }
}
