//! Keeps one of Hadoop's stores up to date in the background, so that it holds nothing up.

use std::time::Duration;

use tokio::sync::watch;
use tokio::task::JoinHandle;

use crate::state::StateError;

const RETRY_AFTER: Duration = Duration::from_secs(5);
/// A manager that stops waits this long for its last write.
const LAST_CHANCE: Duration = Duration::from_secs(5);

pub(crate) struct Outbox<T> {
    latest: watch::Sender<T>,
    /// It is taken when the outbox is closed.
    writer: parking_lot::Mutex<Option<JoinHandle<()>>>,
    is_closing: watch::Sender<bool>,
}

impl<T: Clone + Send + Sync + 'static> Outbox<T> {
    /// Has `first` and each later value written, or only the last of those that come meanwhile.
    /// `what` names the values in the log.
    pub fn start<F>(
        what: &'static str,
        first: T,
        write: impl Fn(T) -> F + Send + 'static,
    ) -> Outbox<T>
    where
        F: Future<Output = Result<(), StateError>> + Send,
    {
        let ((latest, mut values), (is_closing, mut closing)) =
            (watch::channel(first), watch::channel(false));
        let writer = tokio::spawn(async move {
            let mut is_failing = false;
            loop {
                let value = values.borrow_and_update().clone();
                let outcome = write(value).await;
                match &outcome {
                    Err(why) if !is_failing => tracing::error!(
                        "Hadoop's manager would not find the latest {what}, and this one will keep trying: {why}"
                    ),
                    Ok(()) if is_failing => {
                        tracing::info!("Hadoop's manager would find the latest {what} again")
                    }
                    _ => {}
                }
                is_failing = outcome.is_err();
                tokio::select! {
                    biased;
                    Ok(()) = values.changed() => {}
                    _ = closing.wait_for(|is_closing| *is_closing) => return,
                    () = tokio::time::sleep(RETRY_AFTER), if is_failing => {}
                }
            }
        });
        Outbox { latest, writer: Some(writer).into(), is_closing }
    }

    pub fn edit(&self, edit: impl FnOnce(&mut T)) {
        self.latest.send_modify(edit);
    }

    /// Waits a little for what has yet to be written.
    pub async fn close(&self) {
        self.is_closing.send_replace(true);
        let Some(mut writer) = self.writer.lock().take() else { return };
        let _ = tokio::time::timeout(LAST_CHANCE, &mut writer).await;
        writer.abort();
    }
}

/// A manager that has lost the lead must not write over its successor's values.
impl<T> Drop for Outbox<T> {
    fn drop(&mut self) {
        self.writer.get_mut().iter().for_each(JoinHandle::abort);
    }
}
