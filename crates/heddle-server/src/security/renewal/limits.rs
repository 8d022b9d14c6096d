//! How many calls to tokens' servers run at once.
//!
//! A server that does not answer can use up only its own share of a user's calls, and a user only
//! their own share of all.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use heddle_model::UserName;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

const OF_A_USER_TO_A_SERVICE: usize = 8;
const OF_A_USER: usize = 32;
const OF_ALL: usize = 512;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Share {
    /// Submissions have a share of their own, so they do not wait behind the renewals of a recovery.
    Service {
        user: UserName,
        service: String,
        is_awaited: bool,
    },
    User(UserName),
    All,
}

#[derive(Default)]
pub(super) struct Limits(Mutex<Shares>);

#[derive(Default)]
struct Shares {
    all: BTreeMap<Share, Weak<Semaphore>>,
    /// How many were in use when the others were last removed.
    in_use: usize,
}

impl Limits {
    /// The call may run for as long as the result is kept.
    pub async fn wait(
        &self,
        user: &UserName,
        service: &str,
        is_awaited: bool,
    ) -> Vec<OwnedSemaphorePermit> {
        let service =
            Share::Service { user: user.clone(), service: service.to_owned(), is_awaited };
        let shares = [
            (service, OF_A_USER_TO_A_SERVICE),
            (Share::User(user.clone()), OF_A_USER),
            (Share::All, OF_ALL),
        ];
        let mut permits = Vec::new();
        for (share, size) in shares {
            // No semaphore is ever closed.
            permits.extend(self.semaphore(share, size).acquire_owned().await);
        }
        permits
    }

    fn semaphore(&self, share: Share, size: usize) -> Arc<Semaphore> {
        let mut shares = self.0.lock();
        if let Some(known) = shares.all.get(&share).and_then(Weak::upgrade) {
            return known;
        }
        if shares.all.len() > 2 * shares.in_use {
            shares.all.retain(|_, semaphore| semaphore.strong_count() > 0);
            shares.in_use = shares.all.len();
        }
        let new = Arc::new(Semaphore::new(size));
        shares.all.insert(share, Arc::downgrade(&new));
        new
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;
    use std::task::{Context, Poll, Waker};

    use super::*;

    #[test]
    fn a_silent_server_and_a_greedy_user_leave_room_for_others() {
        let limits = Limits::default();
        let call = |user: &str, service: &str| {
            let user = user.into();
            let wait = pin!(limits.wait(&user, service, false));
            match wait.poll(&mut Context::from_waker(Waker::noop())) {
                Poll::Ready(permits) => Some(permits),
                Poll::Pending => None,
            }
        };
        let stuck = Vec::from_iter((0..100).filter_map(|_| call("alice", "down")));
        let more = Vec::from_iter((0..100).filter_map(|port| call("alice", &port.to_string())));
        assert_eq!((stuck.len(), more.len()), (8, 24));
        assert!(call("bob", "down").is_some());
        drop(stuck);
        assert!(call("alice", "down").is_some());
    }
}
