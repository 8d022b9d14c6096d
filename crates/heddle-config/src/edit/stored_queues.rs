//! The Capacity Scheduler's settings as Hadoop keeps them in a store: all its keys, with their values.

use std::collections::BTreeMap;
use std::path::Path;

use heddle_model::settings::CAPACITY_PREFIX;

use super::draft::usable;
use super::{Draft, EditError, Updates};
use crate::properties::{CAPACITY_FILE, YARN_FILE};
use crate::{Entry, Properties, UnwritableError, to_xml};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StoredQueues(pub BTreeMap<String, String>);

impl StoredQueues {
    /// `name` is the file's, for messages.
    pub fn from_xml(name: &str, bytes: &[u8]) -> Result<StoredQueues, EditError> {
        let overlay = [(Path::new(name).join(CAPACITY_FILE), bytes.into())].into();
        let all = usable(Properties::read_through(Path::new(name), &overlay))?;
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
    pub fn take_stored(&mut self, stored: &StoredQueues) -> Result<(), EditError> {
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
        self.set_keys(&old, updates)
    }
}
