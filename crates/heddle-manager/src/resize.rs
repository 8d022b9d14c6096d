//! An AM changing the size of its containers.

use heddle_model::{
    AppId, ContainerId, Moment, RequestKey, Resize, ResizeFault, Resized, Resources,
};

use heddle_scheduler::NodeKey;

use crate::Manager;
use crate::app::{Growth, LiveApp, Resizes};
use crate::containers::ByNumber;
use crate::timers::Timer;

impl Resizes {
    pub fn version_of(&self, number: u64) -> u32 {
        self.versions.get(&number).copied().unwrap_or(0)
    }

    /// For a container that has ended. Gives the request by which it was to grow, if there is one.
    pub fn forget(&mut self, number: u64) -> Option<RequestKey> {
        self.versions.remove(&number);
        self.done.remove(&number);
        self.unconfirmed.remove(&number);
        let request = self.request_of(number)?;
        self.growing.remove(&request);
        Some(request)
    }

    /// The AM is being told of the changes. It has so long to pass each growth on to the node.
    pub fn hand_over(&mut self, now: Moment) {
        for (number, grew) in std::mem::take(&mut self.done) {
            if let Some(growth) = self.unconfirmed.get_mut(&number).filter(|_| grew) {
                growth.handed_over = Some(now);
            }
        }
    }

    fn request_of(&self, number: u64) -> Option<RequestKey> {
        self.growing.iter().find(|(_, growing)| **growing == number).map(|(request, _)| *request)
    }
}

impl Manager {
    /// A container shrinks at once, and grows when its node and its limits have the room.
    pub(crate) fn resize(&mut self, app: AppId, resize: Resize) {
        let Some(live) = self.live(app) else { return };
        let checked = self.check_resize(live, &resize);
        let Some(live) = self.apps.get_mut(&app).and_then(|app| app.live.as_mut()) else { return };
        let (resizes, number) = (&mut live.attempt.resizes, resize.id.number);
        match checked {
            Err(fault) => resizes.refused.push((resize, fault)),
            Ok((old, new)) if resize.grows && old != new => {
                let request = self
                    .scheduler
                    .ask_to_grow(self.scheduler.key_of(live.key, number), &new - &old);
                resizes.growing.insert(request, number);
            }
            Ok(_) if resize.grows => drop(self.note_resized(app, number, true)),
            Ok((_, new)) => drop(self.shrink(app, number, new)),
        }
    }

    fn shrink(&mut self, app: AppId, number: u64, new: Resources) -> Option<()> {
        let live = self.apps.get_mut(&app)?.live.as_mut()?;
        live.meter.add(self.now, &(&new - &self.scheduler.container(live.key, number)?.size));
        // The node is told the new size with its next heartbeat.
        live.attempt.resizes.unconfirmed.remove(&number);
        self.scheduler.resize(self.scheduler.key_of(live.key, number), new);
        self.note_resized(app, number, false)
    }

    /// Adds the new container `extra` to the one that asked for it.
    pub(crate) fn grow(&mut self, app: AppId, number: u64, extra: u64) {
        let Some(live) = self.apps.get_mut(&app).and_then(|app| app.live.as_mut()) else { return };
        if !self.settings.announces_growth
            && let Some(container) = self.scheduler.container(live.key, number)
        {
            let growth = Growth { confirmed: container.size.clone(), handed_over: None };
            live.attempt.resizes.unconfirmed.entry(number).or_insert(growth);
        }
        self.scheduler
            .merge(self.scheduler.key_of(live.key, number), self.scheduler.key_of(live.key, extra));
        self.note_resized(app, number, true);
    }

    /// A node says that it now lets a container use `size`.
    pub(crate) fn confirm_growth(
        &mut self,
        id: ContainerId,
        size: &Resources,
        node: NodeKey,
    ) -> Option<()> {
        self.is_on(id, node).then_some(())?;
        let live = self.apps.get_mut(&id.app())?.live.as_mut()?;
        let charged = &self.scheduler.container(live.key, id.number)?.size;
        let unconfirmed = &mut live.attempt.resizes.unconfirmed;
        if !self.scheduler.fits(charged, size) {
            let growth = unconfirmed.get_mut(&id.number)?;
            growth.confirmed = growth.confirmed.max_each(size).min_each(charged);
            return Some(());
        }
        unconfirmed.remove(&id.number);
        if !self.scheduler.fits(size, charged) {
            // The AM has used a token from before the container shrank.
            self.tell_node_of_size(id.app(), id.number);
        }
        Some(())
    }

    /// Undoes each growth that its AM has not passed on to the node in time.
    pub(crate) fn check_growth(&mut self, app: AppId) {
        let Some(live) = self.live(app) else { return };
        let expiry = self.settings.container_expiry.value;
        let deadlines = live.attempt.resizes.unconfirmed.iter().filter_map(|(&number, growth)| {
            Some((number, growth.handed_over? + expiry, growth.confirmed.clone()))
        });
        for (number, deadline, confirmed) in Vec::from_iter(deadlines) {
            if self.now < deadline {
                self.timers.arm(Timer::Growth(app), deadline);
            } else {
                self.shrink(app, number, confirmed);
            }
        }
    }

    /// The size that it has, and the one that it is to get.
    fn check_resize(
        &self,
        live: &LiveApp,
        resize: &Resize,
    ) -> Result<(Resources, Resources), ResizeFault> {
        let (attempt, number) = (&live.attempt, resize.id.number);
        let is_known = attempt.names(resize.id) && !attempt.undelivered.contains(&number);
        let container = self.scheduler.container(live.key, number).filter(|_| is_known);
        let old = &container.ok_or(ResizeFault::UnknownContainer)?.size;
        let resizes = &attempt.resizes;
        if resizes.done.contains_key(&number) || resizes.request_of(number).is_some() {
            return Err(ResizeFault::UnderWay);
        }
        if resize.version != resizes.version_of(number) {
            return Err(ResizeFault::WrongVersion(resizes.version_of(number)));
        }
        let is_as_said =
            |new: &Resources| if resize.grows { old.fits_in(new) } else { new.fits_in(old) };
        let new = self.scheduler.allowed_size(live.key, &resize.size).filter(is_as_said);
        Ok((old.clone(), new.ok_or(ResizeFault::OutOfRange)?))
    }

    fn note_resized(&mut self, app: AppId, number: u64, grew: bool) -> Option<()> {
        let resizes = &mut self.live_mut(app)?.attempt.resizes;
        *resizes.versions.entry(number).or_default() += 1;
        resizes.done.insert(number, grew);
        if !grew || self.settings.announces_growth {
            self.tell_node_of_size(app, number);
        }
        Some(())
    }

    fn tell_node_of_size(&mut self, app: AppId, number: u64) -> Option<()> {
        let (grant, grantee) = (self.grant(self.live(app)?, number)?, self.grantee(app)?);
        let node = self.node_of(grant.id)?;
        let waiting = &mut self.nodes[node].resized;
        waiting.retain(|(earlier, _)| earlier.id != grant.id);
        waiting.push((grant, grantee));
        Some(())
    }

    pub(crate) fn resized(&self, live: &LiveApp) -> Vec<Resized> {
        let resized = |(&number, &grew)| Some(Resized { grant: self.grant(live, number)?, grew });
        live.attempt.resizes.done.iter().filter_map(resized).collect()
    }
}
