//! Every container that is alive: one record each, found by its handle, its number or its node.

mod container;
mod lifecycle;

use std::ops::Index;

use heddle_model::Resources;
use rustc_hash::FxHashMap;
use slotmap::{SecondaryMap, SlotMap};

pub use container::Container;
pub(crate) use container::NewContainer;
pub use lifecycle::{ContainerState, Lifecycle, Resizing, UnconfirmedGrowth};

use crate::demand::AppKey;
use crate::nodes::NodeKey;
use crate::preemption::PlanKey;

slotmap::new_key_type! {
    /// Valid until the container is released. It never names a later container.
    pub struct ContainerKey;
}

#[derive(Clone, Default)]
pub struct Containers {
    slab: SlotMap<ContainerKey, Container>,
    /// Each application's containers by number. An application that has none has no entry.
    by_app: SecondaryMap<AppKey, FxHashMap<u64, ContainerKey>>,
    by_node: SecondaryMap<NodeKey, Vec<ContainerKey>>,
}

impl Containers {
    pub fn find(&self, app: AppKey, number: u64) -> Option<ContainerKey> {
        self.by_app.get(app)?.get(&number).copied()
    }

    /// `None` if the container has been released.
    pub fn get(&self, key: ContainerKey) -> Option<&Container> {
        self.slab.get(key)
    }

    /// An application's containers, in an order that nothing may depend on.
    pub fn of_app(&self, app: AppKey) -> impl Iterator<Item = ContainerKey> + Clone {
        self.by_app.get(app).into_iter().flat_map(|numbers| numbers.values().copied())
    }

    /// A node's containers, in an order that nothing may depend on.
    pub fn on_node(&self, node: NodeKey) -> impl Iterator<Item = ContainerKey> + Clone {
        self.by_node.get(node).map_or(&[][..], Vec::as_slice).iter().copied()
    }

    pub fn count(&self) -> usize {
        self.slab.len()
    }

    pub fn count_of(&self, app: AppKey) -> usize {
        self.by_app.get(app).map_or(0, FxHashMap::len)
    }

    pub fn count_on(&self, node: NodeKey) -> usize {
        self.by_node.get(node).map_or(0, Vec::len)
    }

    /// The sum of the sizes of those of `keys` that `counts`.
    pub(crate) fn sum(
        &self,
        keys: &[ContainerKey],
        counts: impl Fn(&Container) -> bool,
    ) -> Resources {
        keys.iter()
            .map(|&key| &self[key])
            .filter(|container| counts(container))
            .map(|c| &c.size)
            .sum()
    }

    pub(crate) fn insert(&mut self, new: NewContainer) -> ContainerKey {
        let (app, number, node) = (new.app, new.number, new.node);
        let key = self.slab.insert(new.into());
        let numbers = self.by_app.entry(app).expect("the application exists").or_default();
        let earlier = numbers.insert(number, key);
        debug_assert!(earlier.is_none(), "container {number} exists already");
        self.by_node.entry(node).expect("the node exists").or_default().push(key);
        key
    }

    pub(crate) fn remove(&mut self, key: ContainerKey) -> Container {
        let container = self.slab.remove(key).expect("the container is alive");
        let numbers = &mut self.by_app[container.app];
        numbers.remove(&container.number);
        if numbers.is_empty() {
            self.by_app.remove(container.app);
        }
        let on_node = &mut self.by_node[container.node];
        let place = on_node.iter().position(|&other| other == key).expect("its node lists it");
        on_node.swap_remove(place);
        container
    }

    pub(crate) fn lifecycle_mut(&mut self, key: ContainerKey) -> &mut Lifecycle {
        &mut self.slab[key].lifecycle
    }

    pub(crate) fn set_size(&mut self, key: ContainerKey, size: Resources) {
        self.slab[key].size = size;
    }

    pub(crate) fn set_marked_by(&mut self, key: ContainerKey, plan: Option<PlanKey>) {
        self.slab[key].marked_by = plan;
    }

    pub(crate) fn set_observed(&mut self, key: ContainerKey) {
        self.slab[key].observed = true;
    }
}

impl Index<ContainerKey> for Containers {
    type Output = Container;

    fn index(&self, key: ContainerKey) -> &Container {
        &self.slab[key]
    }
}
