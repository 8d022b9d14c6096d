//! How far the nodes have come with gathering an application's logs.

use heddle_model::{AppId, LogStatus, NodeId};

use crate::Manager;
use crate::app::App;

impl Manager {
    pub(crate) fn note_logs(&mut self, node: &NodeId, news: Vec<(AppId, LogStatus)>) {
        for (app, new) in news {
            let Some(app) = self.apps.get_mut(&app) else { continue };
            let status = app.logs.entry(node.clone()).or_insert(new);
            // One round that failed is not undone by the next.
            if (*status, new) != (LogStatus::RunningWithFailure, LogStatus::Running) {
                *status = new;
            }
        }
    }

    pub(crate) fn log_status(&self, app: &App) -> LogStatus {
        use LogStatus::{Failed, NotStarted, Running, RunningWithFailure, Succeeded, TimedOut};
        let Some(patience) = self.settings.log_gathering else { return LogStatus::Disabled };
        let any = |wanted| app.logs.values().any(|status| *status == wanted);
        let all_done = app.logs.values().all(|status| matches!(status, Succeeded | Failed));
        let ended = app.report.finished.filter(|_| app.live.is_none());
        match ended {
            _ if app.logs.is_empty() => NotStarted,
            Some(ended) if all_done || self.now > ended + patience => match any(Failed) {
                true => Failed,
                false if all_done => Succeeded,
                false => TimedOut,
            },
            _ if app.logs.values().all(|status| *status == NotStarted) => NotStarted,
            _ if any(RunningWithFailure) => RunningWithFailure,
            _ => Running,
        }
    }
}
