//! A preview for a person: with what the draft comes to when it is tried.

use std::cell::LazyCell;
use std::collections::BTreeSet;

use heddle_advice::{Finding, probe};
use heddle_config::edit::{ConfCopy, Draft};
use heddle_wire::RemoteError;

use super::Preview;
use super::preview::{gist, spare_steps};
use crate::Shared;

impl Shared {
    /// Adds the findings of `check`'s probes at the cluster's own size, and the harm to its work.
    pub async fn review(&self, draft: Draft) -> Result<Preview, RemoteError> {
        let mut preview = self.preview(draft.clone()).await?;
        if !preview.can_apply() {
            return Ok(preview);
        }
        let schedule = self.conf.lock().await.schedule().cloned();
        self.try_out(move |cluster, in_force| {
            let Ok(conf) = draft.copy() else { return preview };
            let conf = schedule.iter().fold(conf, ConfCopy::under);
            let mut partitions = cluster.manager().partition_reports().into_iter();
            let size = partitions
                .find(|own| own.label.is_default() && own.size.memory > 0)
                .map(|own| own.size);
            let known = [&preview.new_findings[..], &preview.old_findings].concat();
            let old_findings = preview.old_findings.clone();
            let before = LazyCell::new(|| {
                let all = probe(in_force, size.as_ref(), &old_findings).findings;
                BTreeSet::from_iter(all.iter().map(|found| gist(&found.warning)))
            });
            for Finding { warning, may_be_meant } in probe(&conf, size.as_ref(), &known).findings {
                if !before.contains(&gist(&warning)) {
                    preview.new_findings.push(warning);
                } else if !may_be_meant {
                    preview.old_findings.push(warning);
                }
            }
            if let (Ok(old), Ok(mut new)) = (in_force.settings_with(&[]), conf.settings_with(&[])) {
                spare_steps(&old.scheduler, &mut new.scheduler);
                preview.harms = heddle_advice::impact(cluster, new);
            }
            preview
        })
        .await
    }
}
