//! Where one user's applications land, by submitting them to the real scheduler.

use anyhow::Context;
use heddle_config::Config;
use heddle_model::{AppId, Caller, GroupName, Master, Resources, Submission, words};
use heddle_scheduler::{Rejection, Scheduler};
use heddle_server::GroupProviders;
use serde::Serialize;

use super::{Args, stand_in};

#[derive(Serialize)]
pub struct Landings {
    pub name: String,
    /// The name that was given, if the short name is another.
    pub principal: Option<String>,
    pub groups: Vec<String>,
    /// `arguments`, `configuration`, `system`, `ldap`, or `nowhere` if LDAP was not to be asked.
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

/// Tries no queue, then the one of `--queue`, then each declared leaf.
pub async fn of(
    config: &Config,
    size: Option<&Resources>,
    given_name: &str,
    args: &Args,
) -> anyhow::Result<Landings> {
    let user = config.auth_to_local.short_name(&given_name.into())?;
    let (user, also) = (user.as_str(), args.queue.as_deref());
    let (groups, groups_from) = groups_of(config, user, args).await?;
    let caller = Caller { groups: groups.into(), ..Caller::without_groups(user) };
    let settings = &config.manager.scheduler;
    let mut scheduler = stand_in::for_intake(settings, size);
    let leaves = settings.root.flatten().into_iter().filter(|queue| queue.is_leaf());
    let leaves = leaves.map(|leaf| leaf.path.as_str()).filter(|path| Some(*path) != also);
    let asked = [None].into_iter().chain(also.into_iter().chain(leaves).map(Some));
    Ok(Landings {
        name: user.to_owned(),
        principal: Some(given_name.to_owned()).filter(|given| given != user),
        groups: caller.groups.iter().map(ToString::to_string).collect(),
        groups_from,
        submissions: asked.map(|queue| submit(&mut scheduler, &caller, queue)).collect(),
    })
}

async fn groups_of(
    config: &Config,
    user: &str,
    args: &Args,
) -> anyhow::Result<(Vec<GroupName>, &'static str)> {
    let mapping = &config.groups.mapping;
    if let Some(given) = &args.groups {
        let names = given.iter().map(|name| name.trim()).filter(|name| !name.is_empty());
        return Ok((names.map(GroupName::from).collect(), "arguments"));
    } else if let Some(listed) = config.groups.overrides.get(user) {
        return Ok((listed.clone(), "configuration"));
    } else if mapping.asks_ldap() && !args.ask_ldap {
        // The configuration may be another site's, whose servers are not ours to call.
        return Ok((Vec::new(), "nowhere"));
    }
    let found = GroupProviders::new(mapping).groups_of(user).await;
    let groups = found.context("cannot look up the user's groups; give them with --groups")?;
    Ok((groups, if mapping.asks_ldap() { "ldap" } else { "system" }))
}

pub fn submit(scheduler: &mut Scheduler, caller: &Caller, asks_for: Option<&str>) -> Landing {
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
                why += &format!("; allowed by {acl}");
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
            (false, _) => "no queue mapping applies",
        }
        .to_owned();
    };
    let fair_rules = settings.fair.iter().flat_map(|fair| &fair.rules);
    let mut rules = (mappings.rules.iter().map(|rule| (&rule.text, &rule.origin)))
        .chain(fair_rules.map(|rule| (&rule.text, &rule.origin)));
    let place = rules.find(|(text, _)| *text == rule).and_then(|(_, origin)| origin.place.as_ref());
    let place = place.map(|place| format!(" at {place}")).unwrap_or_default();
    if names_a_queue && mappings.overrides_choice {
        format!("{}{place}, since mappings override", words::rule(rule))
    } else {
        format!("{}{place}", words::rule(rule))
    }
}
