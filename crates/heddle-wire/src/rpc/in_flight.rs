//! The calls of one connection that have no answer yet.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::Poll;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;

/// Nodes and AMs make one call at a time, which then needs no waker or queue of its own.
pub struct InFlight<F> {
    first: Option<Pin<Box<F>>>,
    others: Option<FuturesUnordered<F>>,
}

impl<F: Future> InFlight<F> {
    pub fn new() -> InFlight<F> {
        InFlight { first: None, others: None }
    }

    pub fn len(&self) -> usize {
        usize::from(self.first.is_some()) + self.others.as_ref().map_or(0, FuturesUnordered::len)
    }

    pub fn push(&mut self, call: F) {
        match self.len() {
            0 => self.first = Some(Box::pin(call)),
            _ => self.others.get_or_insert_default().push(call),
        }
    }

    /// The next answer, or `None` at once if there is no call. Loses nothing if it is cancelled.
    pub async fn next(&mut self) -> Option<F::Output> {
        poll_fn(|cx| {
            if let Some(Poll::Ready(answer)) =
                self.first.as_mut().map(|call| call.as_mut().poll(cx))
            {
                self.first = None;
                return Poll::Ready(Some(answer));
            }
            match self.others.as_mut().map_or(Poll::Ready(None), |calls| calls.poll_next_unpin(cx))
            {
                Poll::Ready(None) if self.first.is_some() => Poll::Pending,
                next => next,
            }
        })
        .await
    }
}
