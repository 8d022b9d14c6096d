//! Where one user's applications land, by submitting them to the real scheduler.

use anyhow::Context;
use heddle_config::Config;
use heddle_model::{AppId, Caller, GroupName, Master, Resources, Submission};
use heddle_scheduler::{Rejection, Scheduler};
use serde::Serialize;

use super::stand_in;

#[derive(Serialize)]
pub struct Landings {
    pub name: String,
    pub groups: Vec<String>,
    /// `arguments`, `configuration` or `system`.
    pub groups_from: &'static str,
    pub submissions: Vec<Landing>,
}

#[derive(Serialize)]
pub struct Landing {
    /// The queue that the application names, if it names one.
    pub asks_for: Option<String>,
    /// The queue that it lands in, or `None` if it is refused.
    pub queue: Option<String>,
    pub why: String,
}

/// Tries no queue, then `also`, then each declared leaf.
pub fn of(
    config: &Config,
    size: Option<&Resources>,
    user: &str,
    groups: Option<&[String]>,
    also: Option<&str>,
) -> anyhow::Result<Landings> {
    let user = config.auth_to_local.short_name(&user.into())?;
    let user = user.as_str();
    let (groups, groups_from) = match (groups, config.groups.overrides.get(user)) {
        (Some(given), _) => {
            let names = given.iter().map(|name| name.trim()).filter(|name| !name.is_empty());
            (names.map(GroupName::from).collect(), "arguments")
        }
        (None, Some(listed)) => (listed.as_slice().into(), "configuration"),
        (None, None) => {
            let found = heddle_server::system_groups(user);
            (
                found
                    .context("cannot look up the user's groups; give them with --groups")?
                    .unwrap_or_default(),
                "system",
            )
        }
    };
    let caller = Caller { groups, ..Caller::without_groups(user) };
    let settings = &config.manager.scheduler;
    let mut scheduler = stand_in::for_intake(settings, size);
    let leaves = settings.root.flatten().into_iter().filter(|queue| queue.is_leaf());
    let leaves = leaves.map(|leaf| leaf.path.as_str()).filter(|path| Some(*path) != also);
    let asked = [None].into_iter().chain(also.into_iter().chain(leaves).map(Some));
    Ok(Landings {
        name: user.to_owned(),
        groups: caller.groups.iter().map(ToString::to_string).collect(),
        groups_from,
        submissions: asked.map(|queue| submit(&mut scheduler, &caller, queue)).collect(),
    })
}

fn submit(scheduler: &mut Scheduler, caller: &Caller, asks_for: Option<&str>) -> Landing {
    let mut submission = Submission::new(AppId { cluster: 0, number: 1 }, Master::Unmanaged);
    if let Some(queue) = asks_for {
        queue.clone_into(&mut submission.queue);
    }
    let (queue, why) = match scheduler.add_app(&submission, caller) {
        Err(Rejection::Refused(refusal)) => (None, refusal.message),
        Err(Rejection::Failed(why)) => (None, why),
        Ok(accepted) => {
            scheduler.remove_app(accepted.key);
            let mut why = placement(scheduler, accepted.placed_by.as_deref(), asks_for.is_some());
            if let Some(acl) = scheduler.access().admitted_by(&accepted.queue, caller) {
                why += &format!("; let in by {acl}");
            }
            (Some(accepted.queue.to_string()), why)
        }
    };
    Landing { asks_for: asks_for.map(str::to_owned), queue, why }
}

fn placement(scheduler: &Scheduler, rule: Option<&str>, names_a_queue: bool) -> String {
    let settings = scheduler.settings();
    let mappings = &settings.placement;
    let Some(rule) = rule else {
        return match (mappings.rules.is_empty(), names_a_queue) {
            (true, true) => "as asked",
            (true, false) => "the default queue",
            (false, true) if !mappings.overrides_choice => {
                "as asked, since mappings do not override"
            }
            (false, _) => "no mapping decides",
        }
        .to_owned();
    };
    let fair_rules = settings.fair.iter().flat_map(|fair| &fair.rules);
    let mut rules = (mappings.rules.iter().map(|rule| (&rule.text, &rule.origin)))
        .chain(fair_rules.map(|rule| (&rule.text, &rule.origin)));
    let place = rules.find(|(text, _)| *text == rule).and_then(|(_, origin)| origin.place.as_ref());
    let place = place.map(|place| format!(" at {place}")).unwrap_or_default();
    if names_a_queue && mappings.overrides_choice {
        format!("the rule {rule}{place}, since mappings override")
    } else {
        format!("the rule {rule}{place}")
    }
}
