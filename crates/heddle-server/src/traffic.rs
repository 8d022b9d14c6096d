//! How many calls each port has answered, and how long they took.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use heddle_model::Timings;
use heddle_wire::{Delegation, Peer, RemoteError, Reply, Service, TokenId, TokenKind};

#[derive(Default)]
pub struct Stopwatch {
    buckets: [AtomicU64; Timings::BUCKETS],
    microseconds: AtomicU64,
}

impl Stopwatch {
    pub(crate) fn add(&self, time: Duration) {
        self.add_each(1, time);
    }

    /// Adds `count` spans that were as long as each other.
    pub(crate) fn add_each(&self, count: usize, time: Duration) {
        self.buckets[Timings::bucket_of(time)].fetch_add(count as u64, Relaxed);
        self.microseconds.fetch_add(count as u64 * time.as_micros() as u64, Relaxed);
    }

    pub fn timings(&self) -> Timings {
        let total = Duration::from_micros(self.microseconds.load(Relaxed));
        Timings { buckets: self.buckets.each_ref().map(|count| count.load(Relaxed)), total }
    }
}

pub struct Traffic {
    pub port: u16,
    /// The time from each call's decoding to its reply.
    pub calls: Stopwatch,
    pub refused_calls: AtomicU64,
}

impl Traffic {
    pub(crate) fn new(port: u16) -> Traffic {
        Traffic { port, calls: Stopwatch::default(), refused_calls: AtomicU64::new(0) }
    }
}

pub(crate) struct Metered<S> {
    pub service: S,
    pub traffic: Arc<Traffic>,
}

impl<S: Service> Service for Metered<S> {
    type Call = S::Call;
    const TOKEN_KIND: Option<TokenKind> = S::TOKEN_KIND;
    const TAKES_DELEGATION_TOKENS: bool = S::TAKES_DELEGATION_TOKENS;

    async fn delegation(&self, identifier: &[u8]) -> Result<Delegation, RemoteError> {
        self.service.delegation(identifier).await
    }

    async fn password(&self, token: &TokenId) -> Result<Vec<u8>, RemoteError> {
        self.service.password(token).await
    }

    async fn call(&self, peer: &Peer, call: S::Call) -> Result<Reply, RemoteError> {
        let start = Instant::now();
        let outcome = self.service.call(peer, call).await;
        self.traffic.calls.add(start.elapsed());
        outcome.inspect_err(|_| _ = self.traffic.refused_calls.fetch_add(1, Relaxed))
    }
}
