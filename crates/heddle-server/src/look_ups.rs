//! Asking something outside about a name, when it may fail or never answer.
//!
//! A name has one look-up under way at most, which all its callers share, and all names together
//! have a bounded number. A caller who gets no answer in time gets the last good one.
//!
//! A cache such as moka's would share a look-up too, but it ties the look-up to one caller's future
//! and drops an entry that has expired. Here a look-up outlives its callers and keeps its place
//! under the bound while it hangs, and an expired answer is what serves during an outage.

use std::collections::{HashMap, HashSet};
use std::io;
use std::pin::pin;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::{Semaphore, SemaphorePermit, watch};
use tokio::time::{sleep, timeout};

/// Anyone can claim any name, so the names are bounded in size and in number.
const LONGEST_NAME: usize = 1024;
const MOST_NAMES: usize = 100_000;
/// How long a caller waits for a new answer when there is an old one to use.
const WAIT_WITH_OLD_ANSWER: Duration = Duration::from_secs(1);
/// A look-up that has failed is not made again for this long.
const REST: Duration = Duration::from_secs(1);
/// One name that hangs is that name's trouble. This many, with no answer between, are an outage.
const NAMES_IN_OUTAGE: usize = 3;
const OUTAGE_OUTLASTS_REFUSAL: Duration = Duration::from_secs(60);

/// A call into the system's name service cannot be cancelled. Here it takes no thread that other
/// work needs, and does not keep the process from ending.
static RUNTIME: LazyLock<io::Result<Runtime>> = LazyLock::new(|| {
    Builder::new_multi_thread().worker_threads(1).thread_name("look-up").enable_all().build()
});

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Unanswered {
    #[error("there was no answer within {0:?}")]
    TimedOut(Duration),
    #[error("{0}")]
    Failed(String),
}

/// How long an answer serves, and how long one is waited for.
#[derive(Clone, Copy)]
pub(crate) struct Times {
    /// An answer is used without asking again for this long, unless it is from before `not_before`.
    pub fresh: Duration,
    /// The answer that there is no such name is used for this long.
    pub fresh_if_missing: Duration,
    pub not_before: Option<Instant>,
    /// An answer stands in for one that cannot be had for this long.
    pub last_good: Duration,
    pub timeout: Duration,
}

/// `None` says that there is no such name.
type Outcome<V> = Result<Option<V>, Unanswered>;

struct Entry<V> {
    /// The last good answer, with the time at which it was asked for.
    answer: Option<(Instant, Option<V>)>,
    /// The look-up under way, which has an outcome once it has failed or is overdue.
    pending: Option<watch::Receiver<Option<Outcome<V>>>>,
    is_failing: bool,
}

struct State<V> {
    names: HashMap<String, Entry<V>>,
    /// Some of the names whose callers got nothing since the last answer, and when the last did.
    refused: (HashSet<String>, Option<Instant>),
}

pub(crate) struct LookUps<V> {
    /// What is looked up, for the log, as in "the groups of".
    what: String,
    turns: Semaphore,
    /// How many look-ups have ended within their time.
    timely: AtomicU64,
    state: Mutex<State<V>>,
}

impl<V: Clone + Send + Sync + 'static> LookUps<V> {
    pub fn new(what: impl Into<String>, at_once: usize) -> Arc<LookUps<V>> {
        let state = Mutex::new(State { names: HashMap::new(), refused: Default::default() });
        Arc::new(LookUps {
            what: what.into(),
            turns: Semaphore::new(at_once),
            timely: 0.into(),
            state,
        })
    }

    /// Whether the callers of several names have lately got nothing, and nothing has answered since.
    pub fn is_in_outage(&self) -> bool {
        let (names, last) = &self.state.lock().refused;
        names.len() >= NAMES_IN_OUTAGE
            && last.is_some_and(|at| at.elapsed() < OUTAGE_OUTLASTS_REFUSAL)
    }

    /// `ask` is called only if a look-up must begin. Its future is run to its end, however late.
    pub async fn get<F>(
        self: &Arc<Self>,
        name: &str,
        times: Times,
        ask: impl FnOnce() -> F,
    ) -> Outcome<V>
    where
        F: Future<Output = io::Result<Option<V>>> + Send + 'static,
    {
        if name.len() > LONGEST_NAME {
            return Ok(None);
        }
        let runtime = RUNTIME.as_ref().map_err(|error| Unanswered::Failed(error.to_string()))?;
        let (mut pending, last_good) = {
            let mut state = self.state.lock();
            if let Some(answer) = state.names.get(name).and_then(|entry| entry.fresh(times)) {
                return Ok(answer);
            }
            let entry = state.entry(name)?;
            let pending = entry.pending.get_or_insert_with(|| {
                let (outcome, pending) = watch::channel(None);
                runtime.spawn(self.clone().look_up(name.to_owned(), times.timeout, ask(), outcome));
                pending
            });
            let last_good = entry.answer.clone().filter(|(at, _)| at.elapsed() < times.last_good);
            (pending.clone(), last_good)
        };
        let outcome = async {
            let outcome =
                pending.wait_for(Option::is_some).await.ok().and_then(|told| told.clone());
            outcome.unwrap_or_else(|| Err(Unanswered::Failed("the look-up broke off".to_owned())))
        };
        let Some((asked, old)) = last_good else {
            return outcome.await.inspect_err(|_| self.state.lock().note_refusal(name));
        };
        // After a refresh the old answer may be known to be wrong, so the new one gets its full time.
        if times.not_before.is_some_and(|start| asked < start) {
            return Ok(outcome.await.unwrap_or(old));
        }
        Ok(timeout(WAIT_WITH_OLD_ANSWER, outcome).await.ok().and_then(Result::ok).unwrap_or(old))
    }

    async fn look_up(
        self: Arc<Self>,
        name: String,
        limit: Duration,
        ask: impl Future<Output = io::Result<Option<V>>> + Send + 'static,
        tell: watch::Sender<Option<Outcome<V>>>,
    ) {
        let fail = |why: Unanswered| {
            let was_failing =
                self.edit(&name, |entry| std::mem::replace(&mut entry.is_failing, true));
            if was_failing == Some(false) {
                tracing::warn!("cannot look up {} {name:?}: {why}", self.what);
            }
            tell.send_replace(Some(Err(why)));
        };
        let answer = async {
            let _turn = self.turn(limit).await?;
            // As a task of its own, a library that panics at a bad answer fails only this look-up.
            let (asked, mut ask) = (Instant::now(), tokio::spawn(ask));
            let answer = match timeout(limit, &mut ask).await {
                Ok(answer) => answer,
                Err(_) => {
                    fail(Unanswered::TimedOut(limit));
                    ask.await
                }
            };
            if asked.elapsed() < limit {
                self.timely.fetch_add(1, Ordering::Relaxed);
            }
            let answer =
                answer.unwrap_or_else(|_| Err(io::Error::other("the answer is malformed")));
            Ok((asked, answer.map_err(|error| Unanswered::Failed(error.to_string()))?))
        };
        match answer.await {
            Ok((asked, answer)) => {
                let entry = Entry {
                    answer: Some((asked, answer.clone())),
                    pending: None,
                    is_failing: false,
                };
                if self.edit(&name, |old| std::mem::replace(old, entry).is_failing) == Some(true) {
                    tracing::info!("{} {name:?} can be looked up again", self.what);
                }
                self.state.lock().refused.0.clear();
                tell.send_replace(Some(Ok(answer)));
            }
            Err(why) => {
                fail(why);
                sleep(REST).await;
                self.edit(&name, |entry| entry.pending = None);
            }
        }
    }

    /// Waits in line for as long as the line moves, so that a crowd of names is not taken for a hang.
    async fn turn(&self, limit: Duration) -> Result<SemaphorePermit<'_>, Unanswered> {
        let mut turn = pin!(self.turns.acquire());
        loop {
            let before = self.timely.load(Ordering::Relaxed);
            match timeout(limit, &mut turn).await {
                Ok(Ok(turn)) => return Ok(turn),
                Err(_) if self.timely.load(Ordering::Relaxed) != before => {}
                _ => return Err(Unanswered::TimedOut(limit)),
            }
        }
    }

    fn edit<T>(&self, name: &str, edit: impl FnOnce(&mut Entry<V>) -> T) -> Option<T> {
        self.state.lock().names.get_mut(name).map(edit)
    }
}

impl<V: Clone> Entry<V> {
    fn fresh(&self, times: Times) -> Option<Option<V>> {
        let (asked, answer) = self.answer.as_ref()?;
        let life = if answer.is_some() { times.fresh } else { times.fresh_if_missing };
        let is_fresh =
            asked.elapsed() < life && times.not_before.is_none_or(|start| start <= *asked);
        is_fresh.then(|| answer.clone())
    }
}

impl<V> State<V> {
    fn entry(&mut self, name: &str) -> Result<&mut Entry<V>, Unanswered> {
        if self.names.len() >= MOST_NAMES && !self.names.contains_key(name) {
            // Names that were made up must not push out the last good answers of real ones.
            let is_found = |entry: &Entry<V>| matches!(entry.answer, Some((_, Some(_))));
            self.names.retain(|_, entry| entry.pending.is_some() || is_found(entry));
            if self.names.len() >= MOST_NAMES * 9 / 10 {
                self.names.retain(|_, entry| entry.pending.is_some());
            }
            if self.names.len() >= MOST_NAMES {
                return Err(Unanswered::Failed(format!("{MOST_NAMES} other look-ups are waiting")));
            }
        }
        let unknown = || Entry { answer: None, pending: None, is_failing: false };
        Ok(self.names.entry(name.to_owned()).or_insert_with(unknown))
    }

    fn note_refusal(&mut self, name: &str) {
        if self.refused.0.len() < NAMES_IN_OUTAGE {
            self.refused.0.insert(name.to_owned());
        }
        self.refused.1 = Some(Instant::now());
    }
}

#[cfg(test)]
mod tests {
    use std::future::{pending, ready};

    use tokio::task::JoinSet;

    use super::*;

    const TIMES: Times = Times {
        fresh: Duration::ZERO,
        fresh_if_missing: Duration::ZERO,
        not_before: None,
        last_good: Duration::MAX,
        timeout: Duration::from_millis(200),
    };

    #[tokio::test]
    async fn a_look_up_that_panics_is_made_again() {
        let all = LookUps::<u8>::new("the number of", 1);
        assert!(all.get("a", TIMES, || async { panic!("a bad answer") }).await.is_err());
        let again = async {
            while all.get("a", TIMES, || ready(Ok(Some(1)))).await.is_err() {
                sleep(REST / 10).await;
            }
        };
        assert!(timeout(60 * REST, again).await.is_ok());
    }

    #[tokio::test]
    async fn names_that_hang_take_a_bounded_number_of_turns_and_are_an_outage() {
        let (all, begun) = (LookUps::<u8>::new("the number of", 4), Arc::new(AtomicU64::new(0)));
        let hang = |name: String| {
            let (all, begun) = (all.clone(), begun.clone());
            let ask = async move {
                begun.fetch_add(1, Ordering::SeqCst);
                pending().await
            };
            async move { all.get(&name, TIMES, || ask).await.is_err() }
        };
        let retries: JoinSet<_> = (0..50).map(|_| hang("ana".to_owned())).collect();
        assert_eq!(retries.join_all().await, [true; 50]);
        assert_eq!((begun.load(Ordering::SeqCst), all.is_in_outage()), (1, false));
        assert_eq!(all.get("bo", TIMES, || ready(Ok(Some(7)))).await.unwrap(), Some(7));

        let crowd: JoinSet<_> = (0..50).map(|number| hang(number.to_string())).collect();
        assert_eq!(crowd.join_all().await, [true; 50]);
        assert_eq!((begun.load(Ordering::SeqCst), all.is_in_outage()), (4, true));
        assert_eq!(all.get("bo", TIMES, || ready(Ok(Some(8)))).await.unwrap(), Some(7));
    }

    #[tokio::test]
    async fn an_error_gives_the_last_good_answer_and_a_missing_name_replaces_it() {
        let all = LookUps::new("the number of", 4);
        let (error, times) = (
            || ready(Err(io::Error::other("it is down"))),
            Times { timeout: Duration::from_secs(60), ..TIMES },
        );
        for name in ["ana", "bo"] {
            assert_eq!(all.get(name, times, || ready(Ok(Some(7)))).await.unwrap(), Some(7));
        }
        assert_eq!(all.get("ana", times, error).await.unwrap(), Some(7));
        let refreshed = Times { not_before: Some(Instant::now()), fresh: Duration::MAX, ..times };
        assert_eq!(all.get("bo", refreshed, || ready(Ok(None))).await.unwrap(), None);
        assert_eq!(all.get("cy", times, error).await.unwrap_err().to_string(), "it is down");
    }
}
