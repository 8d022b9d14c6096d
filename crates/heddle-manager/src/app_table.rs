//! The applications: found by hash, since every container's news looks one up, and listed in order.

use std::collections::BTreeSet;
use std::ops::Index;

use heddle_model::AppId;
use rustc_hash::FxHashMap;

use crate::app::{App, LiveApp};

#[derive(Clone, Default)]
pub(crate) struct AppTable {
    by_id: FxHashMap<AppId, App>,
    order: BTreeSet<AppId>,
}

impl AppTable {
    pub fn insert(&mut self, id: AppId, app: App) {
        self.order.insert(id);
        self.by_id.insert(id, app);
    }

    pub fn remove(&mut self, id: &AppId) {
        self.order.remove(id);
        self.by_id.remove(id);
    }

    pub fn contains_key(&self, id: &AppId) -> bool {
        self.by_id.contains_key(id)
    }

    pub fn get(&self, id: &AppId) -> Option<&App> {
        self.by_id.get(id)
    }

    pub fn get_mut(&mut self, id: &AppId) -> Option<&mut App> {
        self.by_id.get_mut(id)
    }

    /// In the order of their ids.
    pub fn values(&self) -> impl Iterator<Item = &App> {
        self.order.iter().map(|id| &self.by_id[id])
    }

    /// In an order that nothing may depend on.
    pub fn live_mut(&mut self) -> impl Iterator<Item = &mut LiveApp> {
        self.by_id.values_mut().filter_map(|app| app.live.as_deref_mut())
    }
}

impl Index<&AppId> for AppTable {
    type Output = App;

    fn index(&self, id: &AppId) -> &App {
        &self.by_id[id]
    }
}
