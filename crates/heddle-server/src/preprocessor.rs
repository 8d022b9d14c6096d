//! Changes each submission by the rules for the host that it comes from, and keeps those current.

use std::net::IpAddr;
use std::sync::Arc;

use heddle_config::{Colour, PreprocessorSettings, SubmissionRules, render};
use heddle_model::Submission;
use heddle_wire::{RemoteError, class};
use parking_lot::RwLock;

use crate::Network;
use crate::file_watch::FileWatch;

pub(crate) struct Preprocessor {
    at_start: PreprocessorSettings,
    rules: RwLock<Arc<SubmissionRules>>,
}

impl Preprocessor {
    pub fn new(mut at_start: PreprocessorSettings) -> Arc<Preprocessor> {
        let rules = RwLock::new(std::mem::take(&mut at_start.rules).into());
        Arc::new(Preprocessor { at_start, rules })
    }

    /// A submission whose host has no known name must be tried again, since it could go to the
    /// wrong queue.
    pub async fn process(
        &self,
        submission: &mut Submission,
        from: IpAddr,
        network: &Network,
    ) -> Result<(), RemoteError> {
        let (rules, from) = (self.rules.read().clone(), from.to_canonical());
        let mut names = Vec::new();
        if rules.go_by_host() {
            names = network.names_of(from).await.map_err(|why| {
                let message = format!(
                    "the submission preprocessor cannot look up the name of {from}: {why}; try \
                     again, and check the resolver of the manager's machine"
                );
                RemoteError::new(class::RETRIABLE, message)
            })?;
        }
        if names.is_empty() {
            names.push(from.to_string());
        }
        rules.apply(&names, submission);
        Ok(())
    }

    /// Reads the file again whenever it changes. As in Hadoop, one that gives no rules leaves the
    /// old ones in force.
    pub async fn watch(self: Arc<Self>) {
        let PreprocessorSettings { ref file, interval, version: mut loaded, .. } = self.at_start;
        let Some(interval) = interval else { return };
        let mut watch = FileWatch::default();
        loop {
            FileWatch::pause(interval).await;
            let Some(version) = watch.look(file, loaded).await else { continue };
            loaded = version;
            let path = file.clone();
            let load = move || {
                let loaded = SubmissionRules::load(&path);
                let findings = render(&loaded.diagnostics, Colour::Plain);
                (loaded.into_result().ok().filter(|(rules, _)| !rules.is_empty()), findings)
            };
            // A panic has been reported.
            let Ok((new, findings)) = tokio::task::spawn_blocking(load).await else { continue };
            if !findings.is_empty() {
                tracing::warn!("the submission preprocessor's file has faults:\n{findings}");
            }
            if let Some((rules, _)) = new {
                *self.rules.write() = rules.into();
                tracing::info!("reloaded {}", file.display());
            } else {
                tracing::warn!("{} gives no rules, so the old ones stay in force", file.display());
            }
        }
    }
}
