//! Why an application that has ended took as long as it did.

use std::cmp::Reverse;
use std::time::Duration;

use heddle_model::words::{all_of, both_ends, count, duration};
use heddle_model::{AppId, AppState, Explanation, Obstacle, QueueName, WaitReport};

use crate::database::Summary;

/// The summary names so many reasons.
const MOST_REASONS: usize = 3;

fn time(millis: i64) -> Duration {
    Duration::from_millis(millis.max(0).cast_unsigned())
}

/// Words that follow "waited for".
pub(crate) fn cause(reason: &str) -> String {
    let (name, queue) =
        reason.split_once(' ').map_or((reason, None), |(name, queue)| (name, Some(queue)));
    let of = queue.map(|queue| format!(" of {queue}"));
    let own = of.clone().unwrap_or_default();
    match name {
        "running_apps_limit" => {
            format!("the limit on running applications{}", of.unwrap_or(" of its user".to_owned()))
        }
        "am_limit" => format!("the AM limit{own}"),
        "user_limit" => format!("the user limit{own}"),
        "queue_maximum" => format!("the maximum{own}"),
        "label" => format!("access to a label{own}"),
        "no_nodes" => "a node that works".to_owned(),
        "partition_full" => "room in the cluster".to_owned(),
        "too_large" => "a node that is large enough".to_owned(),
        "locality" => "the nodes that it asked for".to_owned(),
        _ => "its turn".to_owned(),
    }
}

pub(crate) fn tell(app: AppId, summary: &Summary) -> Explanation {
    let Summary { facts, totals, waits, attempts, failed_containers, failures, .. } = summary;
    let mut waits =
        Vec::from_iter(waits.iter().filter(|(_, millis)| **millis >= 1000).map(|(key, millis)| {
            (time(*millis), key.split(' ').next().unwrap_or_default(), cause(key))
        }));
    waits.sort_by_key(|(time, ..)| Reverse(*time));
    let life = time(facts.finished.unwrap_or(summary.billed_until) - facts.submitted);
    let waited = waits.iter().map(|(time, ..)| *time).sum::<Duration>().min(life);
    let parts = waits
        .iter()
        .take(MOST_REASONS)
        .map(|(time, _, cause)| format!("{} for {cause}", duration(*time)));
    let story = match &waits[..] {
        [] if attempts.is_empty() && facts.launched.is_some() => {
            format!("It took {}. Its waits were not recorded.", duration(life))
        }
        [] => format!("It took {}, and no wait of a second or more was seen.", duration(life)),
        [(.., cause)] => {
            format!("It waited {} of its {}, for {cause}.", duration(waited), duration(life))
        }
        _ => {
            format!("It waited {} of its {}: {}.", duration(waited), duration(life), all_of(parts))
        }
    };
    let reason = |(time, name, cause): &(Duration, &str, String)| {
        Obstacle::new(
            &format!("waited_{name}"),
            format!("it waited {} for {cause}", duration(*time)),
        )
    };
    let mut obstacles = Vec::from_iter(waits.iter().map(reason));
    obstacles.extend((totals.preempted > 0).then(|| {
        let text = format!(
            "it lost {} to preemption, with {} MiB-seconds of work",
            count(totals.preempted, "container"),
            totals.lost_mib_s
        );
        Obstacle::new("was_preempted", text)
    }));
    obstacles.extend(failures.first().map(|(id, why)| {
        let text =
            format!("{} of its containers failed. The first was {id}. {why}", failed_containers);
        Obstacle::new("containers_failed", text.trim_end())
    }));
    obstacles.extend(attempts.iter().filter(|own| own.state == "FAILED").map(|own| {
        let lasted = duration(time(own.finished.unwrap_or(own.started) - own.started));
        Obstacle::new(
            "attempt_failed",
            format!(
                "attempt {} failed after {lasted}: {}",
                own.number,
                both_ends(&own.diagnostics, 600)
            ),
        )
    }));
    Explanation {
        app,
        user: facts.user.as_str().into(),
        queue: QueueName::Text(facts.queue.as_str().into()),
        state: AppState::named(&facts.state).unwrap_or(AppState::Failed),
        is_waiting: false,
        summary: format!("The application has ended. {story} {}", facts.diagnostics)
            .trim_end()
            .to_owned(),
        waited: (!waits.is_empty()).then_some(waited),
        holds: Default::default(),
        master: Default::default(),
        waits: Vec::from_iter(
            (!obstacles.is_empty()).then(|| WaitReport { obstacles, ..WaitReport::default() }),
        ),
        more_requests: 0,
    }
}
