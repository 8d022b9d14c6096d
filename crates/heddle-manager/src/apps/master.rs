//! An AM's session: its registration, its `allocate` calls and their replies, and its unregistration.

use std::mem::take;
use std::sync::Arc;

use heddle_model::settings::Calculator;
use heddle_model::{
    AllocateReply, AllocateRequest, AttemptId, Grantee, Location, Master, MasterRegistration,
    Moment, Refusal, RefusalKind, RegisterResponse, UnregisterRequest,
};
use heddle_scheduler::{AppKey, ContainerState};

use super::attempt::{Session, Stage};
use super::containers::in_order;
use super::live::{GOES_ON, Outcome};
use super::{Apps, LiveApp, Step};
use crate::context::Context;
use crate::events::Event;
use crate::nodes::{Nodes, next_response_id};
use crate::text::{clip, clip_to};
use crate::trail;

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

impl Apps {
    /// The application whose current attempt is `id`.
    pub fn of_attempt(&self, id: AttemptId) -> Result<AppKey, Refusal> {
        self.key_of(id.app).filter(|&key| self[key].attempt.id == id).ok_or_else(|| not_running(id))
    }
}

impl LiveApp {
    fn hear_master(&mut self, now: Moment) {
        // An AM that has unregistered has one expiry in which to exit, however often it calls.
        if !self.is_finishing() {
            self.attempt.last_heard = now;
        }
    }

    pub fn register_master(
        &mut self,
        mut registration: MasterRegistration,
        nodes: &Nodes,
        cx: &mut Context,
    ) -> Result<RegisterResponse, Refusal> {
        self.hear_master(cx.now());
        let id = self.attempt.id;
        // A service that runs an unmanaged AM may restart, and come back for its containers.
        let may_return = *self.master == Master::Unmanaged && self.keeps_containers;
        match self.attempt.stage {
            Stage::Scheduled | Stage::Allocated(_) => return Err(not_running(id)),
            Stage::Launched => cx.master_delays.register.add(cx.now().since(self.attempt.since)),
            Stage::Running(_) if may_return => self.attempt.repeat_last_reply(),
            Stage::Running(_) | Stage::Finishing { .. } => {
                // Hadoop's clients look for these words.
                let message = format!("Application Master is already registered : {}", id.app);
                return Err(RefusalKind::InvalidMasterRequest.because(message));
            }
        }
        self.confirm_alive(cx);
        registration.host = clip(registration.host);
        registration.tracking_url = clip(registration.tracking_url);
        let session = Session {
            registration,
            last_reply: Arc::default(),
            reply_due: false,
            refused_asks: None,
        };
        self.attempt.stage = Stage::Running(session);
        cx.events.note(|| Event::Registered(self.attempt.to_record().into()));
        let inherited = self.containers(cx).into_iter().filter(|&key| {
            let own = &cx.scheduler.containers()[key].lifecycle;
            own.attempt != id.number || (may_return && own.state != ContainerState::Allocated)
        });
        Ok(RegisterResponse {
            queue: self.info.queue.path_or_root(),
            view_acl: self.retained.view_acl.clone(),
            modify_acl: self.retained.modify_acl.clone(),
            inherited: inherited.map(|key| self.grant(key, nodes, cx)).collect(),
            largest_container: cx.scheduler.reports().largest_container_of(self.key),
            schedules_vcores: cx.scheduler.settings().calculator == Calculator::Dominant,
            profiles: cx.settings().profiles.clone(),
        })
    }

    /// Checks an `allocate` call, and takes in all but its releases and changes of size. Returns
    /// false if the call is a repeated one, of which nothing is to be done again.
    pub fn take_allocate(
        &mut self,
        request: &mut AllocateRequest,
        nodes: &mut Nodes,
        cx: &mut Context,
    ) -> Result<bool, Refusal> {
        self.hear_master(cx.now());
        let id = self.attempt.id;
        let session = self.attempt.session().ok_or_else(|| not_registered(id))?;
        let (sent, expected) = (request.response_id, session.last_reply.response_id);
        if next_response_id(sent) == expected || (sent == expected && session.reply_due) {
            // The reply was lost, or is still on its way.
            return Ok(false);
        }
        if sent != expected {
            // Hadoop's clients read the number out of these words, to get back in step.
            let message =
                format!("{id} is out of step; expect responseId to be {expected} but get {sent}");
            return Err(RefusalKind::InvalidMasterRequest.because(message));
        }
        let is_own =
            |attempt: AttemptId| attempt == id || (self.keeps_containers && attempt.app == id.app);
        if let Some(foreign) = request.releases.iter().find(|release| !is_own(release.attempt)) {
            let message = format!("{id} cannot release {foreign}, which is not its own");
            return Err(RefusalKind::InvalidRelease.because(message));
        }
        check_names(request)?;
        if self.attempt.is_running() {
            let before = trail::requests_before(self.key, request, cx);
            let outcome = cx.scheduler.update_asks(self.key, request);
            trail::note_asks((self.key, self.id()), before, cx);
            if outcome.is_err() || !request.asks.is_empty() {
                let why =
                    outcome.as_ref().err().map(|refusal| clip(refusal.message.clone()).into());
                self.attempt.session_mut().refused_asks = why;
            }
            outcome?;
        } else {
            // An AM that has unregistered may only give containers back.
            request.resizes.clear();
        }
        self.attempt.progress = request.progress;
        self.attempt.completions.confirm(nodes);
        let session = self.attempt.session_mut();
        session.reply_due = true;
        if let Some(url) = request.tracking_url.take() {
            session.registration.tracking_url = clip(url);
        }
        Ok(true)
    }

    /// The reply to the `allocate` call that was taken in last.
    pub fn reply(&mut self, nodes: &mut Nodes, cx: &mut Context) -> Result<MasterReply, Refusal> {
        let session = self.attempt.session().ok_or_else(|| not_registered(self.attempt.id))?;
        if !session.reply_due {
            return Ok(MasterReply { grantee: self.grantee(), reply: session.last_reply.clone() });
        }
        let response_id = next_response_id(session.last_reply.response_id);
        let inherited = in_order(take(&mut self.attempt.newly_inherited), cx);
        let reply = Arc::new(AllocateReply {
            response_id,
            granted: self.acquire_new(nodes, cx),
            inherited: inherited.into_iter().map(|key| self.grant(key, nodes, cx)).collect(),
            finished: self.attempt.completions.send(),
            headroom: cx.scheduler.reports().headroom(self.key),
            node_count: cx.scheduler.reports().node_count_for(self.key),
            updated_nodes: nodes.read_news(&mut self.news_read, cx),
            priority: self.info.priority,
            preemption: self.preemption_notice(cx),
            resized: self.announce_resizes(nodes, cx),
            refused_resizes: take(&mut self.attempt.refused_resizes),
            rejected: cx.scheduler.reject_unplaced(self.key),
        });
        self.hear_master(cx.now());
        let session = self.attempt.session_mut();
        (session.last_reply, session.reply_due) = (reply.clone(), false);
        Ok(MasterReply { grantee: self.grantee(), reply })
    }

    /// An unmanaged AM's application ends now, and a managed one's when the AM has exited.
    pub fn unregister_master(
        &mut self,
        request: UnregisterRequest,
        cx: &mut Context,
    ) -> Result<Step, Refusal> {
        self.hear_master(cx.now());
        let mut session = match &self.attempt.stage {
            Stage::Running(session) => session.clone(),
            Stage::Finishing { .. } => return Ok(GOES_ON),
            _ => return Err(not_registered(self.attempt.id)),
        };
        session.registration.tracking_url = clip(request.tracking_url);
        let diagnostics = clip_to(request.diagnostics, cx.settings().diagnostics_limit);
        let outcome = Outcome::finished(request.status, diagnostics);
        let step = match *self.master {
            Master::Unmanaged => Step::Break(outcome.clone()),
            Master::Managed { .. } => GOES_ON,
        };
        self.attempt.stage = Stage::Finishing { session, outcome, date: cx.date() };
        self.forget_growth_requests(cx);
        cx.scheduler.withdraw_asks(self.key);
        cx.writes.save_app(self.id());
        Ok(step)
    }
}
