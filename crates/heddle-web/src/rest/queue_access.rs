//! `queues/QUEUE/access`: what a user may do in a queue, for those who administer it.

use axum::extract::Path;
use heddle_manager::input::{GetPathsOf, GetQueueRights};
use heddle_model::{Caller, QueuePath};

use crate::answer::{Answer, Answered, Failure};
use crate::request_context::{RequestContext, check_length, choice};
use crate::response_body::object;

const ILLEGAL_ARGUMENT: &str = "java.lang.IllegalArgumentException";
const SUBMIT: &str = "SUBMIT_APPLICATIONS";
const ADMINISTER: &str = "ADMINISTER_QUEUE";

/// The Capacity Scheduler judges a full path that is not there by the nearest queue above it.
async fn has_right(
    context: &RequestContext,
    caller: Caller,
    name: &str,
    right: &str,
) -> Result<bool, Failure> {
    let (rights, is_fair) =
        (context.survey(GetQueueRights { caller }).await?, context.server.is_fair);
    let mut paths = context.ask(GetPathsOf { queues: vec![name.to_owned()] }).await?;
    let of = |path: &str| rights.iter().find(|(own, ..)| own.as_str() == path);
    let by_short_name = || of(paths.pop()?.ok()?.as_str());
    let from_above = || QueuePath::parse(name).ok().filter(|_| !is_fair)?.upward().find_map(of);
    let found = of(name).or_else(by_short_name).or_else(from_above);
    Ok(found.is_some_and(
        |&(_, submits, administers)| if right == SUBMIT { submits } else { administers },
    ))
}

pub async fn check(context: RequestContext, Path(queue): Path<String>) -> Answered {
    let ask = |caller, right| has_right(&context, caller, &queue, right);
    if !ask(context.caller.clone(), ADMINISTER).await? {
        return Err(Failure::forbidden(format!(
            "there is no queue {queue:.200?} that {} may administer, which it takes to ask about it",
            context.caller.user
        )));
    }
    let nameless =
        || Failure::bad_request("name the user with ?user=NAME").with_class(ILLEGAL_ARGUMENT);
    let user = check_length(context.query.get("user").ok_or_else(nameless)?)?;
    let right = context.query.get("queue-acl-type").unwrap_or(SUBMIT);
    let right = choice("queue-acl-type", right, &[SUBMIT, ADMINISTER])?;
    let is_allowed = ask(context.caller_named(user.clone()).await?, right).await?;
    let why = format!("{user} lacks the right {right} in the queue {queue}");
    let body = object! {
        "allowed": is_allowed,
        "user": &user,
        "diagnostics": if is_allowed { "" } else { &why },
    };
    Ok(Answer::bare("rmQueueAclInfo", body.loosened()))
}
