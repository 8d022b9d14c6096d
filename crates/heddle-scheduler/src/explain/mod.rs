//! Why an application's requests are waiting, worked out only when someone asks.
//!
//! There are two depths. A [`Wait`] is the reason that binds, and is cheap enough for every row of
//! a listing. [`Inquiry::explain`] adds the reasons behind it, who has the room and what would
//! help, and may look at the whole cluster for that.

mod caps;
mod changes;
mod holders;
mod limits;
mod masters;
mod obstacles;
mod order;
mod reasons;
mod room;
mod shares;
mod siblings;

use std::cell::RefCell;
use std::collections::HashMap;

use heddle_model::{Origin, RequestKey, SettingChange, WaitReport, WaitingRequest};

pub(crate) use changes::{number, round_down};
pub use holders::Sight;
use holders::Viewer;

use crate::state::{App, AppKey, QueueKey, Request};
use crate::{Reason, Scheduler, Wait};

/// The most applications and requests that are added up for the value in a sentence.
const SHORT_LINE: usize = 256;

/// Questions about one instant. What takes a look at many nodes or applications is worked out once,
/// so that a listing does not repeat it for each row.
pub struct Inquiry<'a> {
    scheduler: &'a Scheduler,
    /// Both by partition and size of container.
    could_run: RefCell<HashMap<(usize, Vec<i64>), bool>>,
    rooms: RefCell<HashMap<(usize, Vec<i64>), reasons::Rooms>>,
    /// By queue and partition.
    only_masters: RefCell<HashMap<(QueueKey, usize), bool>>,
}

/// A reason as a sentence has it.
pub(crate) fn with_setting(text: String, setting: Option<&Origin>) -> String {
    match setting {
        Some(origin) => format!("{text} ({origin})"),
        None => text,
    }
}

fn waiting(app: &App) -> impl Iterator<Item = (RequestKey, &Request)> {
    app.requests.iter().filter(|(_, request)| request.count > 0).map(|(&key, r)| (key, r))
}

impl Scheduler {
    pub fn inquiry(&self) -> Inquiry<'_> {
        let (could_run, rooms, only_masters) = Default::default();
        Inquiry { scheduler: self, could_run, rooms, only_masters }
    }

    /// Each request that wants containers, most urgent first. For many applications, use one
    /// [`Inquiry`].
    pub fn waits(&self, key: AppKey) -> impl Iterator<Item = Wait<'_>> {
        let (inquiry, app) = (self.inquiry(), &self.apps[key]);
        waiting(app).map(move |(key, _)| inquiry.wait(app, key))
    }

    /// A sentence without its full stop.
    pub fn describe(&self, wait: &Wait<'_>) -> String {
        let (count, size) = (wait.count, self.measure.describe(wait.size));
        let what = if count == 1 { "container" } else { "containers" };
        let reason = wait.reason.describe(&self.measure);
        let reason = with_setting(reason, self.setting_of(&wait.reason).as_ref());
        let notes = wait.order.iter().chain(&wait.preemption).map(|note| format!("; {note}"));
        format!("waiting for {count} {what} of {size}: {reason}{}", notes.collect::<String>())
    }
}

impl<'a> Inquiry<'a> {
    fn wait(&self, app: &'a App, key: RequestKey) -> Wait<'a> {
        let (scheduler, request) = (self.scheduler, &app.requests[&key]);
        let reason = self.reason(app, key);
        let order = scheduler.ahead_of(app, request).filter(|_| reason.is_shortage());
        let order = order.map(|_| scheduler.order_obstacle(app));
        let preemption = scheduler.preemption_note(app, request, &reason);
        let preemption = preemption.map(|note| scheduler.note_obstacle(app, request, &note));
        let [order, preemption] = [order, preemption]
            .map(|note| note.map(|note| with_setting(note.text, note.setting.as_ref())));
        Wait { request: key, count: request.count, size: &request.size, reason, order, preemption }
    }

    /// What the application's most urgent request waits for.
    pub fn first_reason(&self, key: AppKey) -> Option<Reason<'a>> {
        let app = &self.scheduler.apps[key];
        waiting(app).next().map(|(request, _)| self.reason(app, request))
    }

    /// Words that follow "it is": the most urgent request's wait and, if a limit binds and few
    /// share it, the value that lifts it.
    pub fn sentence(&self, key: AppKey) -> Option<String> {
        let (scheduler, app) = (self.scheduler, &self.scheduler.apps[key]);
        let (request_key, request) = waiting(app).next()?;
        let wait = self.wait(app, request_key);
        let changes = match scheduler.has_short_line(app, &wait.reason) {
            true => scheduler.lift(app, request, &wait.reason),
            false => Vec::new(),
        };
        let is_plain = wait.order.is_none() && wait.preemption.is_none();
        let is_named = |own: &Origin| scheduler.setting_of(&wait.reason).as_ref() == Some(own);
        let advice = match &changes[..] {
            [] => String::new(),
            [only] if is_plain && is_named(&only.setting) => {
                format!(" Setting it to {} would lift this limit.", only.value)
            }
            all => format!(" Setting {} would lift this limit.", SettingChange::list(all)),
        };
        Some(format!("{}.{advice}", scheduler.describe(&wait)))
    }

    /// The `most` most urgent requests in full, and how many more there are. `sight` says what may
    /// be shown of each other application.
    pub fn explain(
        &self,
        key: AppKey,
        most: usize,
        sight: &dyn Fn(heddle_model::AppId) -> Sight,
    ) -> (Vec<WaitReport>, u32) {
        let (scheduler, app, viewer) = (self.scheduler, &self.scheduler.apps[key], Viewer(sight));
        let report = |(key, request): (RequestKey, &'a Request)| {
            let reasons = self.all_reasons(app, key);
            let each = reasons.iter().map(|reason| self.obstacle(app, request, reason, &viewer));
            let mut obstacles: Vec<_> = each.collect();
            let shortage = reasons.iter().find(|reason| reason.is_shortage());
            if shortage.is_some() {
                obstacles.extend(scheduler.explain_order(app, request, &viewer));
            }
            if reasons.iter().any(Reason::lacks_nodes) {
                obstacles.extend(scheduler.room_elsewhere(app, request));
            }
            let request_report = WaitingRequest {
                key,
                count: request.count,
                size: request.size.clone(),
                label: scheduler.partitions[request.partition].label.clone(),
                is_master: app.needs_master,
            };
            let preemption = scheduler.explain_preemption(app, request, &reasons[0], shortage);
            WaitReport { request: Some(request_report), obstacles, preemption }
        };
        let reports = waiting(app).take(most).map(report).collect();
        (reports, waiting(app).skip(most).count() as u32)
    }
}
