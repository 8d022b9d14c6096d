//! An AM changing the size of its containers.

use heddle_model::{AppId, RequestKey, Resize, ResizeFault, Resized, Resources};

use crate::Manager;
use crate::app::{LiveApp, Resizes};

impl Resizes {
    pub fn version_of(&self, number: u64) -> u32 {
        self.versions.get(&number).copied().unwrap_or(0)
    }

    /// For a container that has ended. Gives the request by which it was to grow, if there is one.
    pub fn forget(&mut self, number: u64) -> Option<RequestKey> {
        self.versions.remove(&number);
        self.done.remove(&number);
        let request = self.request_of(number)?;
        self.growing.remove(&request);
        Some(request)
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
                let request = self.scheduler.ask_to_grow(live.key, number, &new - &old);
                resizes.growing.extend(request.map(|request| (request, number)));
            }
            Ok((old, new)) => {
                live.meter.add(self.now, &(&new - &old));
                self.scheduler.resize(live.key, number, new);
                self.note_resized(app, number, resize.grows);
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

    pub(crate) fn note_resized(&mut self, app: AppId, number: u64, grew: bool) -> Option<()> {
        let resizes = &mut self.live_mut(app)?.attempt.resizes;
        *resizes.versions.entry(number).or_default() += 1;
        resizes.done.insert(number, grew);
        if !grew || self.settings.announces_growth {
            let (grant, grantee) = (self.grant(self.live(app)?, number)?, self.grantee(app)?);
            let node = self.node_of(grant.id)?;
            let waiting = &mut self.nodes[node].resized;
            waiting.retain(|(earlier, _)| earlier.id != grant.id);
            waiting.push((grant, grantee));
        }
        Some(())
    }

    pub(crate) fn resized(&self, live: &LiveApp) -> Vec<Resized> {
        let resized = |(&number, &grew)| Some(Resized { grant: self.grant(live, number)?, grew });
        live.attempt.resizes.done.iter().filter_map(resized).collect()
    }
}
