//! The filters of `getApplications`.

use heddle_model::{AppReport, AppState, Timestamp, UserName};
use heddle_wire::proto::{ApplicationsRequestScopeProto, GetApplicationsRequestProto};

/// An empty list of choices admits everything.
fn is_among<T>(choices: &[T], matches: impl FnMut(&T) -> bool) -> bool {
    choices.is_empty() || choices.iter().any(matches)
}

fn is_between(time: Option<Timestamp>, first: Option<i64>, last: Option<i64>) -> bool {
    let time = time.map_or(0, |time| time.0.cast_signed());
    (first.unwrap_or(0)..=last.unwrap_or(i64::MAX)).contains(&time)
}

pub(super) fn admits(
    filter: &GetApplicationsRequestProto,
    caller: &UserName,
    app: &AppReport,
) -> bool {
    let mut states = filter.application_states().map(AppState::from);
    (filter.scope() != ApplicationsRequestScopeProto::Own || app.user == *caller)
        && (filter.application_states.is_empty() || states.any(|state| state == app.state))
        && is_among(&filter.application_types, |kind| kind.eq_ignore_ascii_case(&app.app_type))
        && is_among(&filter.users, |user| user == app.user.as_str())
        && is_among(&filter.queues, |queue| {
            queue == app.queue.as_str() || queue == app.queue.name()
        })
        && is_among(&filter.application_tags, |tag| app.tags.contains(&tag.to_lowercase()))
        && filter.name.as_ref().is_none_or(|name| *name == app.name)
        && is_between(Some(app.submitted), filter.start_begin, filter.start_end)
        && is_between(app.finished, filter.finish_begin, filter.finish_end)
}
