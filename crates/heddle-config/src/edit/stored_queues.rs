//! The Capacity Scheduler's settings as Hadoop keeps them in a store: all its keys, with their values.

use std::collections::BTreeMap;
use std::path::Path;

use heddle_model::settings::{CAPACITY_PREFIX, MONITOR_POLICIES, MONITOR_SWITCH};

use super::draft::usable;
use super::limits::is_editable_key;
use super::{Draft, EditError, Updates};
use crate::diagnostic::quote;
use crate::properties::YARN_FILE;
use crate::{Entry, Properties, UnwritableError, to_xml};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StoredQueues(pub BTreeMap<String, String>);

impl StoredQueues {
    /// `name` is the file's, for messages.
    pub fn from_xml(name: &str, bytes: &[u8]) -> Result<StoredQueues, EditError> {
        let all = usable(Properties::from_bytes(Path::new(name), bytes))?;
        Ok(StoredQueues(all.iter().map(|(key, set)| (key.to_owned(), set.value.clone())).collect()))
    }

    pub fn to_xml(&self) -> Result<String, UnwritableError> {
        to_xml(self.0.iter().map(|(key, value)| Entry::new(key, value)))
    }

    /// These, with the scheduler's keys as they are in `properties`.
    pub fn updated(&self, properties: &Properties) -> StoredQueues {
        let mut all = self.0.clone();
        all.retain(|key, _| !key.starts_with(CAPACITY_PREFIX));
        let own = properties.iter().filter(|(key, _)| key.starts_with(CAPACITY_PREFIX));
        all.extend(own.map(|(key, set)| (key.to_owned(), set.value.clone())));
        StoredQueues(all)
    }
}

impl Draft {
    /// Makes the files say what the store does. As in Hadoop, keys of `yarn-site.xml` hold too.
    /// It returns a sentence for each key that the files change in, or that is passed over.
    pub fn take_stored(&mut self, stored: &StoredQueues) -> Result<Vec<String>, EditError> {
        let old = self.properties()?;
        let is_of_site = |key: &str| {
            old.get(key)
                .and_then(|set| set.place.as_ref())
                .is_some_and(|place| place.file().ends_with(YARN_FILE))
        };
        let gone = old
            .iter()
            .map(|(key, _)| key)
            .filter(|key| key.starts_with(CAPACITY_PREFIX) && !is_of_site(key));
        let mut updates = Updates::from_iter(gone.map(|key| (key.to_owned(), None)));
        let set = stored.0.iter().filter(|(_, value)| !value.is_empty());
        updates.extend(set.map(|(key, value)| (key.clone(), Some(value.clone()))));
        let mut notes = Vec::new();
        updates.retain(|key, new| {
            let old = old.get(key).map(|set| &set.value);
            if old == new.as_ref() {
                return false;
            }
            // Hadoop's manager starts its monitors from `yarn-site.xml`, whatever the store says.
            let is_taken = is_editable_key(key) && ![MONITOR_SWITCH, MONITOR_POLICIES].contains(&&**key);
            let shown = |value: Option<&String>| value.map_or("not set".to_owned(), |value| quote(value));
            notes.push(if is_taken {
                let (old, new) = (shown(old), shown(new.as_ref()));
                format!("{key} is {old} in the files and {new} in Hadoop's store of queues, which holds")
            } else {
                format!("{} in Hadoop's store of queues is passed over; if it should hold, set it in {YARN_FILE}", quote(key))
            });
            is_taken
        });
        self.set_keys(&old, updates)?;
        Ok(notes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_written_is_read_back_and_a_cut_file_is_refused() {
        let stored = StoredQueues([(format!("{CAPACITY_PREFIX}root.queues"), "a<b".into())].into());
        let xml = stored.to_xml().unwrap();
        assert_eq!(StoredQueues::from_xml("hdfs://nn/q.1", xml.as_bytes()).unwrap(), stored);
        let cut = StoredQueues::from_xml("hdfs://nn/q.1", &xml.as_bytes()[..xml.len() - 9]);
        assert!(cut.unwrap_err().to_string().contains("hdfs://nn/q.1"));
    }
}
