//! The memory that an empty queue takes in a running server.

use std::fs;
use std::path::Path;

use anyhow::Result;
use heddle_interop::write_site;

use super::{AMPLE_HEAP_MIB, Trial};
use crate::conf::Policy;
use crate::figures::Better::Less;
use crate::figures::Figures;

/// How many parents the small tree and the large one have below the root.
const PARENTS: [usize; 2] = [10, 210];
const LEAVES_IN_A_PARENT: usize = 99;

/// Starts a server on each tree, and divides the difference in resident memory among the queues.
pub async fn take(trial: &Trial, figures: &mut Figures) -> Result<()> {
    let [few, many] = PARENTS;
    let more_queues = (many - few) * (1 + LEAVES_IN_A_PARENT);
    for _ in 0..trial.pace.rounds {
        let (small, large) = (resident_mib(trial, few).await?, resident_mib(trial, many).await?);
        let bytes = (large - small) * f64::from(1 << 20);
        figures.add("bytes an empty queue", Less, bytes / more_queues as f64);
    }
    Ok(())
}

async fn resident_mib(trial: &Trial, parents: usize) -> Result<f64> {
    let site = trial.site(trial.conf())?;
    match trial.policy {
        Policy::Capacity => write_capacities(&site.conf_dir(), parents)?,
        Policy::Fair => write_allocations(&site.conf_dir(), parents)?,
    }
    let subject = site.start(AMPLE_HEAP_MIB)?;
    trial.warm_up().await;
    subject.process.resident_mib()
}

/// Each queue states a weight and a maximum.
fn write_capacities(dir: &Path, parents: usize) -> Result<()> {
    let mut properties = Vec::new();
    let mut declare = |parent: &str, children: usize| {
        let key = |name: &str| format!("yarn.scheduler.capacity.{parent}.{name}");
        let names: Vec<String> = (0..children).map(|child| format!("q{child}")).collect();
        properties.push((key("queues"), names.join(",")));
        for name in names {
            properties.push((key(&format!("{name}.capacity")), "2w".to_owned()));
            properties.push((key(&format!("{name}.maximum-capacity")), "50".to_owned()));
        }
    };
    declare("root", parents);
    (0..parents).for_each(|parent| declare(&format!("root.q{parent}"), LEAVES_IN_A_PARENT));
    write_site(&dir.join("capacity-scheduler.xml"), &properties)
}

/// Each queue states a weight and a maximum.
fn write_allocations(dir: &Path, parents: usize) -> Result<()> {
    let queues = |count: usize, inside: &str| -> String {
        let settings = "<weight>2</weight><maxResources>50%</maxResources>";
        (0..count).map(|n| format!("<queue name=\"q{n}\">{settings}{inside}</queue>\n")).collect()
    };
    let tree = queues(parents, &queues(LEAVES_IN_A_PARENT, ""));
    Ok(fs::write(dir.join("fair-scheduler.xml"), format!("<allocations>{tree}</allocations>"))?)
}
