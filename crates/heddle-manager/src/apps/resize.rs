//! An AM changing the size of its containers.

use std::mem::take;

use heddle_model::{Resize, ResizeFault, Resized, Resources};
use heddle_scheduler::{ContainerKey, ContainerState, Resizing, UnconfirmedGrowth};

use super::containers::find;
use super::live::GOES_ON;
use super::{LiveApp, Step};
use crate::context::Context;
use crate::nodes::Nodes;
use crate::timers::Timer;

fn unconfirmed(key: ContainerKey, cx: &Context) -> Option<&UnconfirmedGrowth> {
    cx.scheduler.containers()[key].lifecycle.resizing.as_ref()?.unconfirmed.as_ref()
}

impl LiveApp {
    /// The part of a container's record that has its changes of size, which this makes if need be.
    fn resizing_mut<'a>(&mut self, key: ContainerKey, cx: &'a mut Context) -> &'a mut Resizing {
        self.resizing.insert(cx.scheduler.containers()[key].number, key);
        cx.scheduler.lifecycle_mut(key).resizing.get_or_insert_default()
    }

    fn resizing_keys(&self) -> Vec<ContainerKey> {
        self.resizing.values().copied().collect()
    }

    /// A container shrinks at once, and grows when its node and its limits have the room.
    pub fn resize(&mut self, resize: Resize, nodes: &mut Nodes, cx: &mut Context) {
        let (key, new) = match self.check_resize(&resize, cx) {
            Ok(checked) => checked,
            Err(fault) => return self.attempt.refused_resizes.push((resize, fault)),
        };
        let more = &new - &cx.scheduler.containers()[key].size;
        if !resize.grows {
            self.shrink(key, new, nodes, cx);
        } else if more.is_zero() {
            self.note_resized(key, true, nodes, cx);
        } else {
            let request = cx.scheduler.ask_to_grow(key, more);
            self.attempt.growing.insert(request, key);
            self.resizing_mut(key, cx).request = Some(request);
        }
    }

    /// Returns the container, and the size that it is to get.
    fn check_resize(
        &self,
        resize: &Resize,
        cx: &Context,
    ) -> Result<(ContainerKey, Resources), ResizeFault> {
        let containers = cx.scheduler.containers();
        let key = Some(resize.id)
            .filter(|id| id.app() == self.id())
            .and_then(|id| find(self.key, id, cx))
            .filter(|&key| containers[key].lifecycle.state != ContainerState::Allocated)
            .ok_or(ResizeFault::UnknownContainer)?;
        let (old, own) = (&containers[key].size, &containers[key].lifecycle);
        if own
            .resizing
            .iter()
            .any(|change| change.request.is_some() || change.unannounced.is_some())
        {
            return Err(ResizeFault::UnderWay);
        }
        if resize.version != own.version {
            return Err(ResizeFault::WrongVersion(own.version));
        }
        let is_as_said =
            |new: &Resources| if resize.grows { old.fits_in(new) } else { new.fits_in(old) };
        let new = cx.scheduler.reports().allowed_size(self.key, &resize.size).filter(is_as_said);
        Ok((key, new.ok_or(ResizeFault::OutOfRange)?))
    }

    fn shrink(&mut self, key: ContainerKey, new: Resources, nodes: &mut Nodes, cx: &mut Context) {
        self.meter.add(cx.now(), &(&new - &cx.scheduler.containers()[key].size));
        // The node is told the new size with its next heartbeat.
        self.resizing_mut(key, cx).unconfirmed = None;
        cx.scheduler.resize(key, new);
        self.note_resized(key, false, nodes, cx);
    }

    /// Adds the new container `extra` to the one that asked for it.
    pub(super) fn grow(
        &mut self,
        key: ContainerKey,
        extra: ContainerKey,
        nodes: &mut Nodes,
        cx: &mut Context,
    ) {
        let confirmed = cx.scheduler.containers()[key].size.clone();
        let am_tells_node = !cx.settings().announces_growth;
        let resizing = self.resizing_mut(key, cx);
        resizing.request = None;
        if am_tells_node {
            resizing.unconfirmed.get_or_insert(UnconfirmedGrowth { confirmed, acquired: None });
        }
        cx.scheduler.merge(key, extra);
        self.note_resized(key, true, nodes, cx);
    }

    fn note_resized(&mut self, key: ContainerKey, grew: bool, nodes: &mut Nodes, cx: &mut Context) {
        let version = &mut cx.scheduler.lifecycle_mut(key).version;
        *version = version.wrapping_add(1);
        self.resizing_mut(key, cx).unannounced = Some(grew);
        if !grew || cx.settings().announces_growth {
            self.tell_node_of_size(key, nodes, cx);
        }
    }

    fn tell_node_of_size(&self, key: ContainerKey, nodes: &mut Nodes, cx: &Context) {
        let grant = self.grant(key, nodes, cx);
        nodes[cx.scheduler.containers()[key].node].session.resize_container(grant, self.grantee());
    }

    /// The containers whose size has changed since the AM's last reply. The AM has one expiry
    /// interval in which to pass each growth on to the node.
    pub(super) fn announce_resizes(&mut self, nodes: &Nodes, cx: &mut Context) -> Vec<Resized> {
        let (now, mut resized) = (cx.now(), Vec::new());
        for key in self.resizing_keys() {
            let resizing = self.resizing_mut(key, cx);
            let unannounced = resizing.unannounced.take();
            if let (Some(true), Some(growth)) = (unannounced, &mut resizing.unconfirmed) {
                growth.acquired = Some(now);
            }
            if resizing.request.is_none() && resizing.unconfirmed.is_none() {
                self.end_resizing(key, cx);
            }
            resized.extend(
                unannounced.map(|grew| Resized { grant: self.grant(key, nodes, cx), grew }),
            );
        }
        if resized.iter().any(|change| change.grew) {
            cx.arm_after(Timer::Growth(self.id()), cx.settings().container_expiry.value);
        }
        resized
    }

    /// The container's node says that it now lets the container use `size`.
    pub fn confirm_growth(
        &mut self,
        key: ContainerKey,
        size: &Resources,
        nodes: &mut Nodes,
        cx: &mut Context,
    ) {
        let charged = cx.scheduler.containers()[key].size.clone();
        if cx.scheduler.reports().fits(&charged, size) {
            self.resizing_mut(key, cx).unconfirmed = None;
            if !cx.scheduler.reports().fits(size, &charged) {
                // The AM has used a token from before the container shrank.
                self.tell_node_of_size(key, nodes, cx);
            }
        } else if let Some(growth) = &mut self.resizing_mut(key, cx).unconfirmed {
            growth.confirmed = growth.confirmed.max_each(size).min_each(&charged);
        }
    }

    /// Undoes each growth that the AM has not passed on to the node in time.
    pub fn check_growth(&mut self, nodes: &mut Nodes, cx: &mut Context) -> Step {
        for key in self.resizing_keys() {
            if let Some(UnconfirmedGrowth { confirmed, acquired: Some(since) }) =
                unconfirmed(key, cx)
            {
                let deadline = *since + cx.settings().container_expiry.value;
                if cx.now() < deadline {
                    cx.timers.arm(Timer::Growth(self.id()), deadline);
                } else {
                    self.shrink(key, confirmed.clone(), nodes, cx);
                }
            }
        }
        GOES_ON
    }

    fn end_resizing(&mut self, key: ContainerKey, cx: &mut Context) -> Option<Box<Resizing>> {
        let resizing = cx.scheduler.lifecycle_mut(key).resizing.take()?;
        self.resizing.remove(&cx.scheduler.containers()[key].number);
        Some(resizing)
    }

    /// Withdraws whatever change of size is under way for a container that is about to end.
    pub(super) fn abandon_resize(&mut self, key: ContainerKey, cx: &mut Context) {
        if let Some(request) = self.end_resizing(key, cx).and_then(|resizing| resizing.request) {
            self.attempt.growing.remove(&request);
            cx.scheduler.withdraw_request(self.key, request);
        }
    }

    /// The attempt's requests are being withdrawn, and those for growth with them.
    pub(super) fn forget_growth_requests(&mut self, cx: &mut Context) {
        for key in take(&mut self.attempt.growing).into_values() {
            self.resizing_mut(key, cx).request = None;
        }
    }

    /// A new attempt is told the present sizes when it registers, and has one expiry interval in
    /// which to pass each growth on.
    pub(super) fn inherit_resizes(&mut self, cx: &mut Context) {
        let now = cx.now();
        for key in self.resizing_keys() {
            let resizing = self.resizing_mut(key, cx);
            (resizing.request, resizing.unannounced) = (None, None);
            if let Some(growth) = &mut resizing.unconfirmed {
                growth.acquired.get_or_insert(now);
            }
        }
        cx.timers.arm(Timer::Growth(self.id()), now);
    }
}
