//! A preview for a person: with what the draft comes to when it is tried.

use std::cell::LazyCell;
use std::collections::BTreeSet;

use heddle_advice::{Finding, probe};
use heddle_config::edit::{ConfCopy, Draft};
use heddle_model::Resources;
use heddle_wire::RemoteError;

use super::Preview;
use super::preview::{gist, spare_steps};
use crate::Shared;

impl Preview {
    /// `sides` are the configuration in force and the draft's, with no schedule applied.
    fn add_probes(&mut self, sides: [&ConfCopy; 2], size: Option<&Resources>) {
        let known = [&self.new_findings[..], &self.old_findings].concat();
        let (known_before, mut told) = (self.old_findings.clone(), BTreeSet::new());
        for (place, period) in self.periods.iter().enumerate() {
            let before = LazyCell::new(|| {
                let conf = period.old.iter().fold(sides[0].clone(), ConfCopy::under);
                let all = probe(&conf, size, &known_before).findings;
                BTreeSet::from_iter(all.iter().map(|found| gist(&found.warning)))
            });
            let conf = period.new.iter().fold(sides[1].clone(), ConfCopy::under);
            let found = probe(&conf, size, &known).findings.into_iter();
            for Finding { mut warning, may_be_meant } in
                found.filter(|own| told.insert(gist(&own.warning)))
            {
                let is_new = !before.contains(&gist(&warning));
                if place > 0 {
                    warning.message = format!("{}, {}", period.words(), warning.message);
                }
                if is_new {
                    self.new_findings.push(warning);
                } else if !may_be_meant {
                    self.old_findings.push(warning);
                }
            }
        }
    }
}

impl Shared {
    /// Adds the findings of `check`'s probes at the cluster's own size, and the harm to its work.
    pub async fn review(&self, draft: Draft) -> Result<Preview, RemoteError> {
        let mut preview = self.preview(draft.clone()).await?;
        if !preview.can_apply() {
            return Ok(preview);
        }
        let unscheduled = self.conf.lock().await.copy.clone();
        self.try_out(move |cluster, in_force| {
            let Ok(conf) = draft.copy() else { return preview };
            let mut partitions = cluster.manager().partition_reports().into_iter();
            let size = partitions
                .find(|own| own.label.is_default() && own.size.memory > 0)
                .map(|own| own.size);
            preview.add_probes([&unscheduled, &conf], size.as_ref());
            let conf = preview.periods[0].new.iter().fold(conf, ConfCopy::under);
            if let (Ok(old), Ok(mut new)) = (in_force.settings_with(&[]), conf.settings_with(&[])) {
                spare_steps(&old.scheduler, &mut new.scheduler);
                preview.harms = heddle_advice::impact(cluster, new);
            }
            preview
        })
        .await
    }
}
