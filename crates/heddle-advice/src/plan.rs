//! Proposals that are to be carried out together.

use heddle_model::{Remedy, RemedyKind, SettingChange};

/// Any changes of settings, and then at most one action of another kind.
#[derive(Clone)]
pub(crate) struct Plan {
    /// Each was proposed for what was still in the way after those before it.
    steps: Vec<Remedy>,
}

pub(crate) fn is_action(remedy: &Remedy) -> bool {
    !matches!(remedy.kind, RemedyKind::Set | RemedyKind::Refresh)
}

/// Two actions as one, if they are more of the same.
fn joined(first: &Remedy, second: &Remedy) -> Option<Remedy> {
    let is_alike =
        (first.kind, &first.size, &first.label) == (second.kind, &second.size, &second.label);
    let adds_up = matches!(first.kind, RemedyKind::EndApps | RemedyKind::AddNodes);
    (is_alike && adds_up).then(|| Remedy {
        apps: [&first.apps[..], &second.apps].concat(),
        count: first.count.zip(second.count).map(|(first, second)| 2 * first + second),
        ..first.clone()
    })
}

impl Plan {
    pub fn of(proposal: Remedy) -> Plan {
        Plan { steps: vec![proposal] }
    }

    pub fn step_count(&self) -> usize {
        self.steps.len()
    }

    pub fn has_action(&self) -> bool {
        self.steps.iter().any(is_action)
    }

    /// `None` if that would take two different actions.
    pub fn then(&self, proposal: Remedy) -> Option<Plan> {
        let mut steps = self.steps.clone();
        match steps.iter_mut().find(|step| is_action(step) && is_action(&proposal)) {
            Some(action) => *action = joined(action, &proposal)?,
            None => steps.push(proposal),
        }
        Some(Plan { steps })
    }

    pub fn without(&self, step: usize) -> Plan {
        let mut plan = self.clone();
        plan.steps.remove(step);
        plan
    }

    pub fn with_node_count(&self, count: u32) -> Plan {
        let mut plan = self.clone();
        plan.steps.iter_mut().for_each(|step| step.count = step.count.and(Some(count)));
        plan
    }

    /// All of it as one remedy. A later value for a setting replaces an earlier one.
    pub fn remedy(&self) -> Remedy {
        let mut changes = Vec::<SettingChange>::new();
        for change in self.steps.iter().flat_map(|step| &step.changes) {
            match changes.iter_mut().find(|known| known.setting.key == change.setting.key) {
                Some(known) => known.value.clone_from(&change.value),
                None => changes.push(change.clone()),
            }
        }
        let kind = if changes.is_empty() { RemedyKind::Refresh } else { RemedyKind::Set };
        let action = self.steps.iter().find(|step| is_action(step)).cloned();
        Remedy { changes, ..action.unwrap_or_else(|| Remedy::of(kind)) }
    }
}
