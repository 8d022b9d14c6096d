//! Each reason for a wait, and that doing what the explanation says ends the wait.

mod attempts;
mod constraints;
mod deadlocks;
mod disclosure;
mod limits;
mod masters;
mod nodes;
mod order;
mod overview;
mod preemption;
mod random;
mod reported;
pub mod site;
pub mod world;

use heddle_manager::Manager;
use heddle_model::Explanation;

use crate::cluster::user;

/// An explanation, with what must hold of every one.
pub fn checked(manager: &Manager, explanation: Explanation) -> Explanation {
    let diagnostics = &manager.app_report(explanation.app, &user("yarn")).unwrap().diagnostics;
    if explanation.is_waiting {
        assert!(explanation.summary.starts_with(diagnostics), "{explanation:#?}");
        assert!(
            diagnostics.contains(&explanation.waits[0].obstacles[0].text[1..]),
            "{explanation:#?}"
        );
    }
    let reasons =
        explanation.waits.iter().flat_map(|wait| wait.obstacles.iter().chain(&wait.preemption));
    for reason in reasons {
        let manual = include_str!("../../../../../docs/explain.md");
        assert!(manual.contains(&format!("`{}`", reason.code)), "the manual lacks {}", reason.code);
        let values =
            reason.remedies.iter().flat_map(|remedy| &remedy.changes).map(|change| &change.value);
        assert!(
            values.into_iter().all(|value| !["NaN", "inf"].iter().any(|bad| value.contains(bad))),
            "{reason:#?}"
        );
    }
    explanation
}
