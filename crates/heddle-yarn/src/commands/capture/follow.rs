//! `heddle capture --follow`: sampling what a manager's applications hold and wait for.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::pin::pin;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, bail};
use heddle_model::Timestamp;
use heddle_sim::what_if::{self, DEMAND_FILE, Follower};
use indicatif::ProgressBar;
use serde_json::Value;

use crate::output;
use crate::rest::{Rest, items};

/// What has been seen is saved this often, and less often once saving takes a while.
const SAVE_EVERY: Duration = Duration::from_secs(30);
const PAUSE_PER_SAVE: u32 = 50;
/// The manager's clock may be behind this machine's.
const OVERLAP: i64 = 60_000;

fn now() -> i64 {
    Timestamp::from(SystemTime::now()).0.cast_signed()
}

/// `ended_since` is the time of the last sample that worked.
async fn sample(rest: &Rest, follower: &mut Follower, ended_since: i64) -> Result<()> {
    let live = rest.get_where("apps", "states=ACCEPTED,RUNNING").await?;
    let is_hidden = |app: &&Value| app["state"] == "RUNNING" && app["runningContainers"] == -1;
    let hidden = items(&live["apps"]["app"]).iter().find(is_hidden).map(|app| &app["id"]);
    let time = now();
    let ended = rest
        .get_where(
            "apps",
            &format!("finishedTimeBegin={}&deSelects=resourceRequests", ended_since - OVERLAP),
        )
        .await?;
    let apps = [items(&live["apps"]["app"]), items(&ended["apps"]["app"])].concat();
    follower.take(time, &apps).context("the manager's list of applications cannot be read")?;
    hidden.map_or(Ok(()), |app| {
        bail!("you may not view {app}, so it is left out; add ?user.name=USER to the URL, with an administrator")
    })
}

/// Nodes come and go, so the listing that has the most running is kept. `most` is their number so far.
async fn keep_nodes(rest: &Rest, dir: &Path, most: &mut usize) -> Result<()> {
    let reply = rest.get_where("nodes", "states=RUNNING").await?;
    if items(&reply["nodes"]["node"]).len() > *most {
        fs::write(dir.join("nodes.json"), reply.to_string())?;
        *most = items(&reply["nodes"]["node"]).len();
    }
    Ok(())
}

/// A file is replaced whole, so that a crash leaves the last one.
fn save(follower: &Follower, dir: &Path) -> Result<()> {
    let mut demand = follower.demand(Vec::new());
    what_if::add_nodes_of_capture(&mut demand, dir);
    let (draft, file) = (dir.join("demand.tmp"), dir.join(DEMAND_FILE));
    let saved = fs::write(&draft, serde_json::to_vec(&BTreeMap::from([("demand", demand)]))?);
    saved
        .and_then(|()| fs::rename(&draft, &file))
        .with_context(|| format!("cannot write {}", file.display()))
}

/// Goes on until it is interrupted, or for `length`. Returns how many applications and nodes it has seen.
pub async fn run(
    rest: &Rest,
    dir: &Path,
    every: Duration,
    length: Option<Duration>,
) -> Result<(usize, usize)> {
    let (mut interrupted, start) = (pin!(super::super::interruption()?), Instant::now());
    let (mut follower, mut sampled, mut next_save) = (Follower::new(now()), now(), start);
    let (mut ticks, mut is_failing, bar) =
        (tokio::time::interval(every), false, ProgressBar::new_spinner());
    ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    let mut nodes = 0;
    output::note(format_args!("sampling every {every:?}; press Ctrl-C to end"));
    while length.is_none_or(|length| start.elapsed() < length) {
        let outcome = tokio::select! {
            _ = &mut interrupted => break,
            outcome = async { ticks.tick().await; sample(rest, &mut follower, sampled).await } => outcome,
        };
        match &outcome {
            Ok(()) => sampled = now(),
            Err(error) if !is_failing => {
                bar.suspend(|| output::note(format_args!("{error:#}; retrying")))
            }
            Err(_) => {}
        }
        is_failing = outcome.is_err();
        bar.set_message(format!("{} applications so far", follower.app_count()));
        if let Some(began) = Some(Instant::now()).filter(|now| *now >= next_save) {
            // A manager that does not answer has been reported.
            let _ = keep_nodes(rest, dir, &mut nodes).await;
            save(&follower, dir)?;
            next_save = Instant::now() + SAVE_EVERY.max(began.elapsed() * PAUSE_PER_SAVE);
        }
    }
    bar.finish_and_clear();
    let _ = tokio::time::timeout(every, keep_nodes(rest, dir, &mut nodes)).await;
    save(&follower, dir).map(|()| (follower.app_count(), nodes))
}
