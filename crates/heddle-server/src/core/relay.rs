//! Takes the calls of an I/O thread to the manager in batches. Waking another thread costs more
//! than a heartbeat does, so a batch wakes each of the two threads once.

use std::cell::RefCell;
use std::mem::take;
use std::task::{Poll, Waker};
use std::time::Duration;

use heddle_manager::input::{Input, Reply};
use tokio::sync::oneshot;

use super::{CALLS_PER_TURN, Core};

/// A reply, and the time that its turn took.
type Answer = (Reply, Duration);

/// What the calls of one thread share with its relay.
#[derive(Default)]
struct Relay {
    inputs: Vec<Input>,
    callers: Vec<oneshot::Sender<Answer>>,
    /// The relay's task, while it has no batch with the manager.
    idle: Option<Waker>,
    has_answered: bool,
}

thread_local! {
    static RELAY: RefCell<Option<Relay>> = const { RefCell::new(None) };
}

/// Adds an input to this thread's next batch. A thread that has no relay gets a batch of one back.
pub(super) fn join(input: Input) -> Result<oneshot::Receiver<Answer>, Vec<Input>> {
    RELAY.with_borrow_mut(|relay| {
        let Some(relay) = relay else { return Err(vec![input]) };
        let (reply_to, reply) = oneshot::channel();
        relay.inputs.push(input);
        relay.callers.push(reply_to);
        // The relay runs after the tasks that are ready now, so their calls join the batch.
        relay.idle.take().into_iter().for_each(Waker::wake);
        Ok(reply)
    })
}

/// Whether this thread has finished a batch since it last asked, and has none with the manager.
pub(super) fn has_finished_batch() -> bool {
    RELAY.with_borrow_mut(|relay| {
        relay.as_mut().is_some_and(|relay| relay.idle.is_some() && take(&mut relay.has_answered))
    })
}

/// Relays the calls of this thread, to which it must be bound.
pub(super) async fn run(core: Core) {
    RELAY.set(Some(Relay::default()));
    loop {
        let (inputs, callers) = std::future::poll_fn(|cx| {
            RELAY.with_borrow_mut(|relay| {
                let relay = relay.get_or_insert_default();
                let count = relay.inputs.len().min(CALLS_PER_TURN);
                if count == 0 {
                    relay.idle = Some(cx.waker().clone());
                    return Poll::Pending;
                }
                relay.has_answered = true;
                let inputs = Vec::from_iter(relay.inputs.drain(..count));
                Poll::Ready((inputs, Vec::from_iter(relay.callers.drain(..count))))
            })
        })
        .await;
        // A caller who gets no reply finds that the manager is stopping.
        let (replies, turn) = core.exchange(inputs).await.unwrap_or_default();
        for (caller, reply) in callers.into_iter().zip(replies) {
            // The caller may have left.
            let _ = caller.send((reply, turn));
        }
    }
}
