//! The changes that have been applied, as they are stored.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::SystemTime;

use heddle_config::edit::FileChange;
use heddle_model::Timestamp;
use serde::{Deserialize, Serialize};

use crate::stored::Entry;

const KEPT: usize = 200;
/// So many revisions are kept while a manager has yet to be given them.
const MOST_KEPT: usize = 10_000;

/// This is stored, so a field keeps its name and its meaning.
#[derive(Debug, Serialize, Deserialize)]
pub struct Revision {
    /// The first revision has number 1.
    pub number: u64,
    /// When it was applied, in milliseconds since 1970.
    pub time: u64,
    pub user: String,
    /// A line for each edit.
    pub summary: Vec<String>,
    pub changes: Vec<FileChange>,
    /// The fingerprint of the draft that was reviewed, if one was.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reviewed: String,
}

impl Revision {
    /// One that is applied now.
    pub(super) fn new(
        number: u64,
        user: &str,
        summary: Vec<String>,
        changes: Vec<FileChange>,
    ) -> Revision {
        let time = Timestamp::from(SystemTime::now()).0;
        Revision { number, time, user: user.to_owned(), summary, changes, reviewed: String::new() }
    }

    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        // It fails only for a file's name that is not UTF-8, and none is: each comes from XML text.
        serde_json::to_vec(self).unwrap_or_default()
    }
}

#[derive(Default)]
pub(crate) struct History {
    pub revisions: BTreeMap<u64, Arc<Revision>>,
    /// Each manager's id, and the latest revision that its files have been given.
    pub seen: BTreeMap<String, u64>,
}

impl History {
    pub(super) fn latest(&self) -> u64 {
        self.revisions.keys().next_back().copied().unwrap_or_default()
    }

    /// Returns the revisions that the files of the manager `id` lack, oldest first.
    pub(crate) fn unseen_by(&self, id: &str) -> Vec<Arc<Revision>> {
        let seen = self.seen.get(id).copied().unwrap_or_default();
        self.revisions.range(seen + 1..).map(|(_, revision)| revision.clone()).collect()
    }

    /// Returns all the revisions, oldest first.
    pub(super) fn all(&self) -> Vec<Arc<Revision>> {
        self.revisions.values().cloned().collect()
    }

    /// Adds a revision that the files of the manager `id` have. Gives what is to be stored beside it.
    pub(super) fn add(&mut self, revision: Arc<Revision>, id: &str) -> Vec<Entry> {
        let number = revision.number;
        self.seen.insert(id.to_owned(), number);
        self.revisions.insert(number, revision);
        let dropped = self.prune().into_iter().map(|old| Entry::Revision(old, None));
        dropped.chain([Entry::Seen(id.to_owned(), number)]).collect()
    }

    /// Drops the oldest, and gives their numbers.
    fn prune(&mut self) -> Vec<u64> {
        let seen_by_all = self.seen.values().copied().min().unwrap_or_default();
        let by_age = self.revisions.keys().copied().rev().enumerate().skip(KEPT);
        let old = by_age.filter(|(later, number)| *number <= seen_by_all || *later >= MOST_KEPT);
        let old: Vec<u64> = old.map(|(_, number)| number).collect();
        old.iter().for_each(|number| drop(self.revisions.remove(number)));
        old
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_revision_of_format_1_opens_whole() {
        let revision = r#"{"number":7,"time":1,"user":"cy","summary":["k = b"],"changes":[{"name":"yarn-site.xml","patch":"@@ -1 +1 @@\n-a\n+b\n","digests":["0a","0b"],"keys":{"k":[null,"b"]},"is_allocations":false}]}"#;
        let records = [("format", "1"), ("revision:7", revision), ("revision-seen:rm1", "6")];
        let contents = records.map(|(key, value)| (key.to_owned(), value.into())).into();
        let history =
            crate::stored::Stored::decode(&contents, &Default::default()).unwrap().history;
        assert_eq!(history.revisions[&7].to_bytes(), revision.as_bytes());
        assert_eq!(history.seen["rm1"], 6);
    }

    #[test]
    fn what_a_standby_lacks_is_kept() {
        let revision =
            |number| (number, Arc::new(Revision::new(number, "", Vec::new(), Vec::new())));
        let seen = BTreeMap::from([("rm1".to_owned(), 300), ("rm2".to_owned(), 2)]);
        let mut history = History { revisions: (1..=300).map(revision).collect(), seen };
        assert_eq!(history.prune(), [2, 1]);
        history.seen.insert("rm2".to_owned(), 300);
        assert_eq!(history.prune().len(), 98);
        assert_eq!((history.revisions.len(), history.latest()), (KEPT, 300));
    }
}
