//! The calls of administrators. This file has those that change the settings.

mod attributes;
mod labels;
mod nodes;

use heddle_model::settings::{ManagerSettings, SchedulerSettings};
use heddle_model::{Acl, Caller, Refusal, RefusalKind, Setting};

pub use nodes::Removal;

use crate::Manager;

fn refuse(message: impl Into<String>) -> Result<(), Refusal> {
    Err(RefusalKind::Other.because(message))
}

impl Manager {
    /// `action` is the verb for the refusal.
    pub fn check_admin(&self, caller: &Caller, action: &str) -> Result<(), Refusal> {
        self.admins().check_admin(caller, action)
    }

    /// Applies new settings whole, or changes nothing.
    pub fn refresh(&mut self, settings: ManagerSettings, caller: &Caller) -> Result<(), Refusal> {
        self.check_admin(caller, "refresh the queues")?;
        self.apply_settings(settings)
    }

    pub(crate) fn apply_settings(&mut self, mut settings: ManagerSettings) -> Result<(), Refusal> {
        if let Some(objection) = self.own_objection(&settings) {
            return refuse(objection);
        }
        if let Err(objections) = self.cx.scheduler.refresh(std::mem::take(&mut settings.scheduler))
        {
            return refuse(objections.join("\n"));
        }
        *self.cx.settings_mut() = settings;
        self.watch_idle_queues();
        Ok(())
    }

    /// All that would keep [`Manager::refresh`] from applying `settings` now.
    pub fn objections(&self, settings: &ManagerSettings) -> Vec<String> {
        let of_scheduler = self.cx.scheduler.objections(&settings.scheduler);
        self.own_objection(settings).into_iter().chain(of_scheduler).collect()
    }

    fn own_objection(&self, new: &ManagerSettings) -> Option<String> {
        let old = self.cx.settings();
        let fixed = [
            (new.label_source != old.label_source, "yarn.node-labels.*"),
            (new.recovers_apps != old.recovers_apps, "yarn.resourcemanager.recovery.enabled"),
        ];
        let (_, what) = fixed.into_iter().find(|(changed, _)| *changed)?;
        Some(format!("{what} cannot change while running; undo that, or restart"))
    }

    /// The scheduler's settings in force, without the queues below the root.
    pub fn scheduler_settings(&self) -> &SchedulerSettings {
        self.cx.scheduler.settings()
    }

    pub fn admins(&self) -> &Setting<Acl> {
        &self.cx.settings().admins
    }

    pub fn set_admins(&mut self, admins: Setting<Acl>) {
        self.cx.settings_mut().admins = admins;
    }

    pub fn set_max_priority(&mut self, priority: i32) {
        self.cx.scheduler.set_max_priority(priority);
    }
}
