//! The delegation tokens that are in force, and the keys that have signed them. It has no I/O and
//! no clock: each change notes the records that must be stored.

use std::collections::BTreeMap;

use heddle_config::DelegationSettings;
use heddle_model::Timestamp;
use heddle_wire::proto::TokenProto;
use heddle_wire::{DelegationId, MasterKey, RM_DELEGATION_TOKEN};

use super::records::{DelegationKey, DelegationRecord, DelegationRecords, IssuedToken};
use super::{Renewer, TokenError};

/// Each token is a record in the store, which a new manager must read before it serves.
const MOST_TOKENS: usize = 100_000;
/// So that one user cannot keep all others from getting any.
const MOST_TOKENS_OF_AN_OWNER: usize = 20_000;

pub(super) struct Table {
    settings: DelegationSettings,
    records: DelegationRecords,
    counts: BTreeMap<String, usize>,
    /// The id of the key that signs new tokens, and until when it does. Each term makes its own.
    signing: Option<(i32, Timestamp)>,
    changes: Vec<DelegationRecord>,
}

/// Hadoop's numbers are positive. One that has wrapped round passes over those still in use.
fn next_free<V>(mut number: i32, in_use: &BTreeMap<i32, V>) -> i32 {
    loop {
        number = number.max(0).checked_add(1).unwrap_or(1);
        if !in_use.contains_key(&number) {
            return number;
        }
    }
}

impl Table {
    pub fn new(settings: DelegationSettings, records: DelegationRecords) -> Table {
        let mut counts = BTreeMap::new();
        for token in records.tokens.values() {
            *counts.entry(token.id.owner.clone()).or_default() += 1;
        }
        Table { settings, records, counts, signing: None, changes: Vec::new() }
    }

    pub fn count(&self) -> usize {
        self.records.tokens.len()
    }

    /// What must be stored, in an order that may be cut off anywhere.
    pub fn take_changes(&mut self) -> Vec<DelegationRecord> {
        std::mem::take(&mut self.changes)
    }

    fn change(&mut self, record: DelegationRecord) {
        self.records.apply(record.clone());
        self.changes.push(record);
    }

    /// Only the three names of `names` are read.
    pub fn issue(
        &mut self,
        names: DelegationId,
        now: Timestamp,
    ) -> Result<(TokenProto, IssuedToken), TokenError> {
        if self.counts.get(&names.owner).is_some_and(|count| *count >= MOST_TOKENS_OF_AN_OWNER) {
            return Err(TokenError::TooMany {
                holder: names.owner,
                limit: MOST_TOKENS_OF_AN_OWNER,
            });
        }
        if self.count() >= MOST_TOKENS {
            return Err(TokenError::TooMany {
                holder: "the cluster".to_owned(),
                limit: MOST_TOKENS,
            });
        }
        let key = self.signing_key(now);
        let id = DelegationId {
            issued: now,
            max_date: now + self.settings.max_lifetime,
            sequence: next_free(self.records.sequence, &self.records.tokens),
            key_id: key.id(),
            ..names
        };
        *self.counts.entry(id.owner.clone()).or_default() += 1;
        self.change(DelegationRecord::Sequence(id.sequence));
        Ok((key.delegation_token(&id), self.extend(id, now)))
    }

    fn signing_key(&mut self, now: Timestamp) -> MasterKey {
        let current = self.signing.filter(|(_, until)| now <= *until);
        if let Some(current) = current.and_then(|(id, _)| self.records.keys.get(&id)) {
            return current.key.clone();
        }
        let keys = &self.records.keys;
        let key = MasterKey::generate(next_free(keys.keys().last().map_or(0, |id| *id), keys));
        let until = now + self.settings.key_update_interval;
        self.signing = Some((key.id(), until));
        let stored = DelegationKey { key: key.clone(), expiry: until + self.settings.max_lifetime };
        self.change(DelegationRecord::Key(key.id(), Some(stored)));
        key
    }

    fn extend(&mut self, id: DelegationId, now: Timestamp) -> IssuedToken {
        let token = IssuedToken { expiry: id.max_date.min(now + self.settings.renew_interval), id };
        self.change(DelegationRecord::Token(token.id.sequence, Some(token.clone())));
        token
    }

    fn find(&self, identifier: &[u8]) -> Result<(&IssuedToken, &MasterKey), TokenError> {
        let id = DelegationId::from_protobuf(identifier).map_err(TokenError::Malformed)?;
        let token = self.records.tokens.get(&id.sequence).filter(|known| known.id == id);
        let key = self.records.keys.get(&id.key_id).map(|stored| &stored.key);
        token.zip(key).ok_or(TokenError::Unknown { sequence: id.sequence })
    }

    /// The token with this identifier, with its password, if it may be used now.
    pub fn in_force(
        &self,
        identifier: &[u8],
        now: Timestamp,
    ) -> Result<(&DelegationId, TokenProto), TokenError> {
        let (IssuedToken { id, expiry }, key) = self.find(identifier)?;
        if *expiry < now {
            return Err(TokenError::Expired { sequence: id.sequence, at: *expiry });
        }
        Ok((id, key.delegation_token(id)))
    }

    /// The identifier of a token that is in the table and has the right password.
    pub fn genuine(&self, token: &TokenProto) -> Result<&DelegationId, TokenError> {
        let (IssuedToken { id, .. }, key) = self.find(&token.identifier)?;
        if token.kind != RM_DELEGATION_TOKEN || !key.has_signed(token) {
            return Err(TokenError::WrongPassword { sequence: id.sequence });
        }
        Ok(id)
    }

    /// As in Hadoop, a token that has expired can be renewed until it is removed.
    pub fn renew(
        &mut self,
        token: &TokenProto,
        by: Renewer,
        now: Timestamp,
    ) -> Result<Timestamp, TokenError> {
        let id = self.genuine(token)?.clone();
        if id.max_date < now {
            return Err(TokenError::Expired { sequence: id.sequence, at: id.max_date });
        }
        if !by.is_renewer_of(&id) {
            return Err(TokenError::NotRenewer { sequence: id.sequence, renewer: id.renewer });
        }
        Ok(self.extend(id, now).expiry)
    }

    /// As in Hadoop, the password is not needed, so an owner can cancel a token that they have lost.
    pub fn cancel(
        &mut self,
        identifier: &[u8],
        may_cancel: impl FnOnce(&DelegationId) -> bool,
    ) -> Result<(), TokenError> {
        let id = &self.find(identifier)?.0.id;
        if !may_cancel(id) {
            return Err(TokenError::NotOwner { sequence: id.sequence });
        }
        self.remove(id.clone());
        Ok(())
    }

    fn remove(&mut self, id: DelegationId) {
        self.change(DelegationRecord::Token(id.sequence, None));
        if let Some(count @ 2..) = self.counts.remove(&id.owner) {
            self.counts.insert(id.owner, count - 1);
        }
    }

    pub fn remove_expired(&mut self, now: Timestamp) {
        let tokens = self.records.tokens.values().filter(|token| token.expiry < now);
        for id in Vec::from_iter(tokens.map(|token| token.id.clone())) {
            self.remove(id);
        }
        let keys = self.records.keys.iter().filter(|(_, key)| key.expiry < now);
        for id in Vec::from_iter(keys.map(|(id, _)| *id)) {
            self.change(DelegationRecord::Key(id, None));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    const SETTINGS: DelegationSettings = DelegationSettings {
        renew_interval: Duration::from_millis(100),
        max_lifetime: Duration::from_millis(250),
        key_update_interval: Duration::from_millis(50),
        remove_scan_interval: Duration::from_millis(10),
    };

    fn issue(table: &mut Table, owner: &str, now: u64) -> Result<TokenProto, TokenError> {
        let names =
            DelegationId { owner: owner.into(), renewer: "bob".into(), ..Default::default() };
        Ok(table.issue(names, Timestamp(now))?.0)
    }

    fn empty() -> Table {
        Table::new(SETTINGS, DelegationRecords::default())
    }

    #[test]
    fn a_token_lives_by_its_renewals_up_to_its_maximum_date() {
        let mut table = empty();
        let token = issue(&mut table, "alice", 0).unwrap();
        let check = |table: &Table, now| Ok(table.in_force(&token.identifier, Timestamp(now))?.1);
        let renew =
            |table: &mut Table, now| table.renew(&token, Renewer::User("bob"), Timestamp(now));
        assert_eq!(check(&table, 100), Ok(token.clone()));
        assert_eq!(
            check(&table, 101),
            Err(TokenError::Expired { sequence: 1, at: Timestamp(100) })
        );
        assert_eq!(renew(&mut table, 110), Ok(Timestamp(210)));
        assert_eq!(renew(&mut table, 200), Ok(Timestamp(250)));
        assert!(check(&table, 250).is_ok());
        assert!(matches!(renew(&mut table, 251), Err(TokenError::Expired { .. })));
    }

    #[test]
    fn a_forged_token_and_a_stranger_are_refused() {
        let mut table = empty();
        let token = issue(&mut table, "alice", 0).unwrap();
        let mut renew =
            |token: &TokenProto, by| table.renew(token, Renewer::User(by), Timestamp(1));
        assert!(matches!(renew(&token, "alice"), Err(TokenError::NotRenewer { .. })));
        let guessed = TokenProto { password: vec![0; 20], ..token.clone() };
        assert_eq!(renew(&guessed, "bob"), Err(TokenError::WrongPassword { sequence: 1 }));
        let id = DelegationId::from_protobuf(&token.identifier).unwrap();
        let forged =
            MasterKey::generate(1).delegation_token(&DelegationId { owner: "x".into(), ..id });
        assert_eq!(renew(&forged, "bob"), Err(TokenError::Unknown { sequence: 1 }));
        assert!(table.in_force(&forged.identifier, Timestamp(1)).is_err());
        let refused = table.cancel(&token.identifier, |_| false);
        assert_eq!(refused, Err(TokenError::NotOwner { sequence: 1 }));
    }

    #[test]
    fn keys_roll_and_the_records_bring_back_exactly_what_was_in_force() {
        let mut table = empty();
        let tokens = [0, 50, 51].map(|now| issue(&mut table, "alice", now).unwrap());
        let key_of =
            |token: &TokenProto| DelegationId::from_protobuf(&token.identifier).unwrap().key_id;
        assert_eq!(tokens.each_ref().map(key_of), [1, 1, 2]);
        table.cancel(&tokens[2].identifier, |_| true).unwrap();
        let mut records = DelegationRecords::default();
        for (key, bytes) in table.take_changes().into_iter().map(DelegationRecord::encode) {
            match bytes {
                Some(bytes) => {
                    records.add(key.strip_prefix("delegation:").unwrap(), &bytes).unwrap()
                }
                None => records.apply(DelegationRecord::Token(3, None)),
            }
        }
        let mut next = Table::new(SETTINGS, records);
        let is_good = |token: &TokenProto| next.genuine(token).is_ok();
        assert_eq!(tokens.each_ref().map(is_good), [true, true, false]);
        let new = DelegationId::from_protobuf(&issue(&mut next, "alice", 60).unwrap().identifier);
        assert_eq!(new.map(|id| (id.sequence, id.key_id)), Ok((4, 3)));

        next.remove_expired(Timestamp(101));
        assert_eq!((next.count(), next.records.keys.len()), (2, 3));
        next.remove_expired(Timestamp(352));
        assert_eq!((next.count(), next.records.keys.len(), next.counts.len()), (0, 1, 0));
    }

    #[test]
    fn one_owner_cannot_fill_the_table() {
        let mut table = empty();
        let first = issue(&mut table, "alice", 0).unwrap();
        (1..MOST_TOKENS_OF_AN_OWNER).for_each(|_| drop(issue(&mut table, "alice", 0).unwrap()));
        assert!(matches!(issue(&mut table, "alice", 0), Err(TokenError::TooMany { .. })));
        assert!(issue(&mut table, "carol", 0).is_ok());
        table.cancel(&first.identifier, |_| true).unwrap();
        assert!(issue(&mut table, "alice", 0).is_ok());
    }
}
