//! Playing the cluster's recent demand under the settings in force, and under a draft.
//!
//! One trial runs at a time, on a thread of its own. Its work and its time are bounded.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use heddle_history::demand::Demand;
use heddle_model::{RefusalKind, Timestamp, UserName};
use heddle_sim::what_if::{self, Options, Report, Work};
use heddle_wire::RemoteError;
use parking_lot::Mutex;

use super::Editor;
use crate::Shared;
use crate::conf_error::{ConfError, off_thread};

const HOUR: u64 = 3600;
/// The longest of these that is not too much to play is played.
const PERIODS: [Duration; 3] =
    [Duration::from_secs(7 * 24 * HOUR), Duration::from_secs(24 * HOUR), Duration::from_secs(HOUR)];
/// An application weighs as much as ten containers. So many take a few hundred MiB.
const MOST_WEIGHT: usize = 2_000_000;
const WEIGHT_OF_APP: usize = 10;
const LONGEST_TRIAL: Duration = Duration::from_secs(600);
/// So many editors' results are kept.
const MOST_KEPT: usize = 16;

#[derive(Clone)]
pub enum Trial {
    /// How far it is, from 0 to 1.
    Running(f64),
    /// The first run is under the settings in force, and the second under the draft.
    Done {
        period: Duration,
        report: Arc<Report>,
    },
    Failed(String),
}

/// Each editor's latest trial, with its draft's fingerprint.
#[derive(Default)]
pub(super) struct Trials(Mutex<HashMap<UserName, (String, Trial)>>);

impl Trials {
    /// Returns whether the trial is to be run, which it is not if it is under way.
    fn begin(&self, user: &UserName, fingerprint: &str) -> Result<bool, RemoteError> {
        let mut all = self.0.lock();
        match all.iter().find(|(_, (_, trial))| matches!(trial, Trial::Running(_))) {
            Some((own, (seen, _))) if own == user && seen == fingerprint => return Ok(false),
            Some((other, _)) => {
                let why =
                    format!("a draft of {other} is being tried; try again when that has ended");
                return Err(RefusalKind::Other.because(why).into());
            }
            None if all.len() >= MOST_KEPT => all.clear(),
            None => {}
        }
        all.insert(user.clone(), (fingerprint.to_owned(), Trial::Running(0.0)));
        Ok(true)
    }

    fn note(&self, user: &UserName, trial: Trial) {
        self.0.lock().get_mut(user).into_iter().for_each(|own| own.1 = trial.clone());
    }
}

impl Shared {
    /// The editor's latest trial, if it is of the draft with this fingerprint.
    pub fn trial(&self, editor: &Editor, fingerprint: &str) -> Option<Trial> {
        let all = self.editing.trials.0.lock();
        all.get(&editor.0.user)
            .filter(|(seen, _)| seen == fingerprint)
            .map(|(_, trial)| trial.clone())
    }

    pub async fn start_trial(self: &Arc<Self>, editor: &Editor) -> Result<(), RemoteError> {
        let draft = self.merged(Some(editor)).await?.draft().clone();
        let conf = self.conf.lock().await.clone();
        if !self.editing.trials.begin(&editor.0.user, &draft.fingerprint())? {
            return Ok(());
        }
        let (shared, editor) = (self.clone(), editor.clone());
        tokio::spawn(async move {
            let outcome = async {
                let (period, demand) = shared.recent_demand(&editor).await?;
                let (shared, user) = (shared.clone(), editor.0.user.clone());
                let play = off_thread(move || {
                    let confs = [conf.copy.whole(), draft.copy().map_err(ConfError::from)?.whole()];
                    let options = Options {
                        deadline: Some(Instant::now() + LONGEST_TRIAL),
                        ..Options::default()
                    };
                    let progress = |part| {
                        shared.editing.trials.note(&user, Trial::Running(part));
                        std::thread::yield_now();
                    };
                    Ok(what_if::compare_in_turn(
                        &Work::Demand(demand),
                        &conf.dir,
                        confs,
                        &options,
                        &progress,
                    ))
                });
                Ok::<_, RemoteError>(match play.await? {
                    Ok(report) => Trial::Done { period, report: report.into() },
                    Err(error) => Trial::Failed(error.to_string()),
                })
            };
            let outcome = outcome.await.unwrap_or_else(|error| Trial::Failed(error.message));
            shared.editing.trials.note(&editor.0.user, outcome);
        });
        Ok(())
    }

    async fn recent_demand(&self, editor: &Editor) -> Result<(Duration, Demand), RemoteError> {
        let now = Timestamp::from(SystemTime::now()).millis();
        for period in PERIODS {
            let (span, mut all, mut weight) =
                ((now - period.as_millis() as i64, i64::MAX), Demand::default(), 0);
            while weight <= MOST_WEIGHT {
                let page = self.demand(span, all.next.clone(), editor.0.clone()).await?;
                let requests = page.apps.iter().flat_map(|app| &app.requests);
                weight += page.apps.len() * WEIGHT_OF_APP
                    + requests.map(|own| own.containers.len()).sum::<usize>();
                all.extend(page);
                if all.next.is_none() {
                    return Ok((period, all));
                }
            }
        }
        let why = "even the last hour is too much to play here; use `heddle what-if --history` on another machine";
        Err(RefusalKind::Other.because(why).into())
    }
}
