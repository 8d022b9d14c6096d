//! The calls of an application's master.

use std::mem::take;
use std::sync::Arc;

use heddle_model::settings::Calculator;
use heddle_model::{
    AllocateReply, AllocateRequest, AttemptId, ExitStatus, Grantee, Location, MasterRegistration,
    Refusal, RefusalKind, RegisterResponse, UnregisterRequest,
};

use crate::Manager;
use crate::app::{AttemptStage, LiveApp, Session, clip};
use crate::containers::ByNumber;
use crate::containers::Ending;
use crate::node::next_response_id;
use crate::timers::Timer;

const LONGEST_LOCATION: usize = 512;

pub struct MasterReply {
    pub grantee: Grantee,
    pub reply: Arc<AllocateReply>,
}

fn not_running(id: AttemptId) -> Refusal {
    RefusalKind::AttemptNotFound.because(format!("{id} is not running; its AM should exit"))
}

fn not_registered(id: AttemptId) -> Refusal {
    RefusalKind::MasterNotRegistered.because(format!("the AM of {id} has not registered"))
}

/// The names of hosts and racks become keys that last as long as the attempt.
fn check_names(request: &AllocateRequest) -> Result<(), Refusal> {
    let asked = request.asks.iter().map(|ask| &ask.location);
    let is_too_long = |location: &Location| match location {
        Location::Host(host) => host.as_str().len() > LONGEST_LOCATION,
        Location::Rack(rack) => rack.as_str().len() > LONGEST_LOCATION,
        Location::Any => false,
    };
    if asked.chain(&request.blacklist_additions).any(is_too_long) {
        let message = format!("the name of a host or a rack may have {LONGEST_LOCATION} bytes");
        return Err(RefusalKind::InvalidResourceRequest.because(message));
    }
    Ok(())
}

impl Manager {
    /// The application whose current attempt is `id`, which has now been heard from.
    fn heard_from(&mut self, id: AttemptId) -> Result<&mut LiveApp, Refusal> {
        let now = self.now;
        let live = self.live_mut(id.app).filter(|live| live.attempt.id == id);
        let live = live.ok_or_else(|| not_running(id))?;
        // An AM that has unregistered has one expiry in which to exit, however often it calls.
        if !live.is_finishing() {
            live.attempt.last_heard = now;
        }
        Ok(live)
    }

    pub fn register_master(
        &mut self,
        id: AttemptId,
        registration: MasterRegistration,
    ) -> Result<RegisterResponse, Refusal> {
        let live = self.heard_from(id)?;
        // A service that runs an unmanaged AM may restart, and come back for its containers.
        let may_return = live.master.is_none() && live.keeps_containers;
        match live.attempt.stage {
            AttemptStage::Scheduled => return Err(not_running(id)),
            // A quick AM can get here before the news of its launch.
            AttemptStage::Allocated(_) => self.confirm_launch(id.app),
            AttemptStage::Launched => {}
            AttemptStage::Running(_) if may_return => {}
            AttemptStage::Running(_) | AttemptStage::Finishing(..) => {
                // Hadoop's clients look for these words.
                let message = format!("Application Master is already registered : {}", id.app);
                return Err(RefusalKind::InvalidMasterRequest.because(message));
            }
        }
        self.confirm_alive(id.app);
        let live = self.heard_from(id)?;
        let registration = MasterRegistration {
            host: clip(registration.host),
            tracking_url: clip(registration.tracking_url),
            ..registration
        };
        let session = Session { registration, last_reply: Arc::default(), reply_due: false };
        let attempt = &mut live.attempt;
        let earlier = std::mem::replace(&mut attempt.stage, AttemptStage::Running(session));
        let (key, launched) = (live.key, attempt.since);
        if let AttemptStage::Running(earlier) = earlier {
            // Its last reply may never have arrived.
            if !earlier.reply_due {
                attempt.finished.splice(..0, earlier.last_reply.finished.iter().cloned());
            }
            attempt.unheard.append(&mut attempt.unconfirmed);
        } else {
            self.master_delays[2].add(self.now.since(launched));
        }
        let app = &self.apps[&id.app];
        let inherited = app.live.iter().flat_map(|live| {
            let attempt = &live.attempt;
            let is_offered = move |number: &u64| {
                attempt.inherited.contains_key(number)
                    || (may_return && !attempt.undelivered.contains(number))
            };
            let numbers = self.scheduler.container_numbers(key).into_iter().filter(is_offered);
            numbers.filter_map(|number| self.grant(live, number))
        });
        Ok(RegisterResponse {
            queue: app.report.queue.path_or_root(),
            view_acl: app.view_acl.clone(),
            modify_acl: app.modify_acl.clone(),
            inherited: inherited.collect(),
            largest_container: self.scheduler.largest_container_of(key),
            schedules_vcores: self.scheduler.settings().calculator == Calculator::Dominant,
        })
    }

    /// Takes in an `allocate` call, whole or not at all. The answer is
    /// [`Manager::allocate_reply`], which after [`Manager::run`] has what this call asked for.
    pub fn allocate(&mut self, id: AttemptId, request: AllocateRequest) -> Result<(), Refusal> {
        let live = self.heard_from(id)?;
        let session = live.attempt.session().ok_or_else(|| not_registered(id))?;
        let (sent, expected) = (request.response_id, session.last_reply.response_id);
        if next_response_id(sent) == expected || (sent == expected && session.reply_due) {
            // The reply was lost, or is still on its way.
            return Ok(());
        }
        if sent != expected {
            // Hadoop's clients read the number out of these words, to get back in step.
            let message =
                format!("{id} is out of step; expect responseId to be {expected} but get {sent}");
            return Err(RefusalKind::InvalidMasterRequest.because(message));
        }
        let is_own =
            |attempt: AttemptId| attempt == id || (live.keeps_containers && attempt.app == id.app);
        if let Some(foreign) = request.releases.iter().find(|container| !is_own(container.attempt))
        {
            let message = format!("{id} cannot release {foreign}, which is not its own");
            return Err(RefusalKind::InvalidRelease.because(message));
        }
        check_names(&request)?;
        let is_running = matches!(live.attempt.stage, AttemptStage::Running(_));
        if is_running {
            let (key, ban, unban) =
                (live.key, &request.blacklist_additions, &request.blacklist_removals);
            self.scheduler.update_asks(key, &request.asks, ban, unban)?;
        }

        let attempt = &mut self.heard_from(id)?.attempt;
        attempt.progress = request.progress;
        let confirmed = take(&mut attempt.unconfirmed);
        if let Some(session) = attempt.session_mut() {
            session.reply_due = true;
            if let Some(url) = request.tracking_url {
                session.registration.tracking_url = clip(url);
            }
        }
        self.forget_containers(confirmed);
        for container in request.releases {
            let why = self.record_release(container);
            let why = why.unwrap_or_else(|| "The application released the container.".to_owned());
            self.release_unclaimed(container, why.clone());
            self.end_container(container, Ending::Imposed(ExitStatus::ABORTED, why));
        }
        if is_running {
            request.resizes.into_iter().for_each(|resize| self.resize(id.app, resize));
        }
        Ok(())
    }

    pub fn allocate_reply(&mut self, id: AttemptId) -> Result<MasterReply, Refusal> {
        let live = self
            .live(id.app)
            .filter(|live| live.attempt.id == id)
            .ok_or_else(|| not_running(id))?;
        let session = live.attempt.session().ok_or_else(|| not_registered(id))?;
        let report = &self.apps[&id.app].report;
        let grantee = self.grantee(id.app).ok_or_else(|| not_running(id))?;
        if !session.reply_due {
            return Ok(MasterReply { grantee, reply: session.last_reply.clone() });
        }
        let news_read = live.news_read;
        let mut reply = AllocateReply {
            response_id: next_response_id(session.last_reply.response_id),
            granted: live.attempt.undelivered.iter().filter_map(|&n| self.grant(live, n)).collect(),
            inherited: live
                .attempt
                .inherited_late
                .iter()
                .filter_map(|&n| self.grant(live, n))
                .collect(),
            finished: Vec::new(),
            headroom: self.scheduler.headroom(live.key),
            node_count: self.scheduler.node_count_for(live.key),
            updated_nodes: Vec::new(),
            priority: report.priority,
            preemption: self.preemption_notice(live),
            resized: self.resized(live),
            refused_resizes: Vec::new(),
        };

        if news_read < self.node_news.latest {
            let mut news = take(&mut self.node_news);
            reply.updated_nodes = news.after(news_read, self.now, |node| self.report_of_node(node));
            self.node_news = news;
        }

        let (now, news_read) = (self.now, self.node_news.latest);
        if !reply.granted.is_empty() {
            self.timers.arm(Timer::Containers(id.app), now + self.settings.container_expiry.value);
        }
        if reply.resized.iter().any(|resized| resized.grew) {
            self.timers.arm(Timer::Growth(id.app), now + self.settings.container_expiry.value);
        }
        let live = self.heard_from(id)?;
        live.news_read = news_read;
        let attempt = &mut live.attempt;
        attempt.inherited_late.clear();
        attempt
            .unstarted
            .extend(take(&mut attempt.undelivered).into_iter().map(|number| (number, now)));
        attempt.unconfirmed.append(&mut attempt.unheard);
        reply.finished = take(&mut attempt.finished);
        reply.refused_resizes = take(&mut attempt.resizes.refused);
        attempt.resizes.hand_over(now);
        let reply = Arc::new(reply);
        if let Some(session) = attempt.session_mut() {
            (session.last_reply, session.reply_due) = (reply.clone(), false);
        }
        Ok(MasterReply { grantee, reply })
    }

    /// Ends an application as its AM says. A managed AM is left to exit by itself.
    pub fn finish_master(
        &mut self,
        id: AttemptId,
        mut farewell: UnregisterRequest,
    ) -> Result<(), Refusal> {
        if self.apps.get(&id.app).is_some_and(|app| app.live.is_none()) {
            return Ok(());
        }
        let live = self.heard_from(id)?;
        let (key, unmanaged) = (live.key, live.master.is_none());
        let mut session = match std::mem::replace(&mut live.attempt.stage, AttemptStage::Launched) {
            AttemptStage::Running(session) => session,
            other => {
                let repeated = matches!(other, AttemptStage::Finishing(..));
                live.attempt.stage = other;
                return if repeated { Ok(()) } else { Err(not_registered(id)) };
            }
        };
        session.registration.tracking_url = clip(take(&mut farewell.tracking_url));
        farewell.diagnostics = clip(farewell.diagnostics);
        live.attempt.stage = AttemptStage::Finishing(session, farewell);
        live.attempt.resizes.growing.clear();
        self.scheduler.withdraw_asks(key);
        let date = self.date;
        self.edit_report(id.app, |report| report.finished = Some(date));
        if unmanaged {
            self.finish_app(id.app);
        }
        Ok(())
    }
}
