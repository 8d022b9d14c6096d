//! The nodes, applications and events of a random scenario, under either scheduler.
//!
//! AMs start first. Then all ask at one instant, just after a *plug* has asked for everything.
//! Heddle serves the plug at once, stock has no heartbeat in which to, and the plug is killed. So
//! both start to fill the cluster at the same heartbeat, with the whole backlog known.

use std::ops::Range;

use super::dice::Dice;
use super::draft::{Account, Action, App, Draft, NodeGroup, PLUG, Settings, Size, Tasks};
use super::plan::{Plan, Queue, Sequel, USERS};

pub const SUBMISSION: u64 = 1;
pub const FIRST_PLUG: &str = "plug-first";
const FIRST_PLUG_GOES: u64 = 3;
pub const ASKS: u64 = 9;
/// Longer than any node takes to fill, at one container a heartbeat.
const FILLING: u64 = 20;
/// What turnover, a locality delay or preemption may add to that.
const DELAY: u64 = 16;
pub const SMALLEST: Size = Size { gib: 1, vcores: 1, gpus: 0 };

/// Adds a partition's nodes, in two racks.
pub fn add_nodes(draft: &mut Draft, dice: &mut Dice, plan: &Plan, label: &'static str) {
    let (gib, vcores) = (dice.pick(&[8, 10, 12]), dice.pick(&[8, 12, 16]));
    for rack in ["/r1", "/r2"] {
        let count = if label.is_empty() { dice.between(3, 6) } else { dice.between(2, 3) };
        let has_gpus = plan.has_gpus && (rack == "/r1" || dice.chance(50));
        let size = Size { gib, vcores, gpus: if has_gpus { dice.pick(&[2, 4]) } else { 0 } };
        draft.nodes.push(NodeGroup { count, size, label, rack });
    }
}

/// Fills every node until all is submitted. Each AM then meets the shares of all active queues.
pub fn hold_masters_back(draft: &mut Draft) {
    if draft.apps.iter().any(|app| app.master.is_some()) {
        // Stock fills the nodes a heartbeat after the plug has asked.
        let early = draft.apps.iter_mut().filter(|app| app.at == SUBMISSION);
        early.for_each(|app| app.at += 1);
    }
    let count = draft.nodes.iter().map(|group| group.count).sum();
    let size = Size { gib: draft.nodes[0].size.gib, ..SMALLEST };
    let tasks = vec![Tasks { count, size, ..Tasks::default() }];
    add_plug(draft, FIRST_PLUG.to_owned(), "", tasks, 0..FIRST_PLUG_GOES);
}

/// Adds a plug that takes all which Heddle would give out at once, at the second `asks`.
pub fn plug_asks(draft: &mut Draft, name: String, label: &'static str, asks: u64) {
    let count = draft.room(label).gib;
    let tasks = Tasks { count, size: SMALLEST, at: asks, ..Tasks::default() };
    add_plug(draft, name, label, vec![tasks], asks - 1..asks + 1);
}

fn add_plug(
    draft: &mut Draft,
    name: String,
    label: &'static str,
    tasks: Vec<Tasks>,
    life: Range<u64>,
) {
    let (user, queue) = (name.clone(), format!("root.{PLUG}{label}"));
    draft.events.push((life.end, Action::Kill(name.clone())));
    draft.apps.insert(0, App { name, at: life.start, user, queue, label, tasks, ..App::default() });
}

fn filled(plan: &Plan) -> u64 {
    ASKS + FILLING + if plan.has_turnover || plan.has_locality { DELAY } else { 0 }
}

/// Adds applications to most of `tips`, which together want more than the partition has.
pub fn add_backlog(
    draft: &mut Draft,
    dice: &mut Dice,
    plan: &Plan,
    tips: &[&Queue],
    label: &'static str,
) {
    let room = draft.room(label);
    plug_asks(draft, format!("{PLUG}{label}"), label, ASKS);

    let is_late = |dice: &mut Dice| plan.sequel == Sequel::Preemption && dice.chance(45);
    let late = Vec::from_iter((0..tips.len()).map(|index| index > 0 && is_late(dice)));
    let mut wanted = 0;
    while wanted <= room.gib * 3 / 2 {
        for (tip, is_late) in tips.iter().zip(&late) {
            for _ in 0..dice.pick(&[0, 1, 1, 2, 3]) {
                let is_late = *is_late || (plan.sequel == Sequel::Preemption && dice.chance(10));
                let app = draw_app(draft, dice, plan, tip, label, is_late);
                let lasting = app.tasks.iter().filter(|tasks| tasks.duration.is_none() && !is_late);
                wanted += lasting.map(|tasks| tasks.count * tasks.size.gib).sum::<u64>();
                if !draft.accounts.iter().any(|a| a.queue == app.queue && a.label == label) {
                    draft.accounts.push(Account { queue: app.queue.clone(), label });
                }
                draft.apps.push(app);
            }
        }
    }
}

fn draw_app(
    draft: &Draft,
    dice: &mut Dice,
    plan: &Plan,
    tip: &Queue,
    label: &'static str,
    is_late: bool,
) -> App {
    let (user, room) = (dice.pick(&USERS), draft.room(label));
    let is_mixed = plan.task_sizes.len() > 1;
    let size = Size {
        gib: dice.pick(plan.task_sizes),
        vcores: if is_mixed { dice.pick(&[1, 1, 2]) } else { 1 },
        gpus: u64::from(plan.has_gpus && dice.chance(30)),
    };
    let at = if is_late { filled(plan) + 1 } else { ASKS };
    let count = (room.gib / dice.pick(&[1, 1, 2, 4, 16]) / size.gib).max(1);
    let mut lasting = Tasks { count, size, at, ..Tasks::default() };
    if plan.has_locality && label.is_empty() && dice.chance(50) {
        let nodes = draft.nodes.iter().filter(|group| group.label.is_empty());
        let nodes = nodes.map(|group| group.count).sum();
        lasting.hosts = (0..dice.between(1, 3)).map(|_| dice.between(1, nodes)).collect();
        lasting.is_strict = dice.chance(25);
    }
    let mut tasks = vec![lasting];
    if plan.has_turnover && !is_late && dice.chance(50) {
        let (count, duration) = (dice.between(2, 8), Some(dice.between(1, 4)));
        tasks.insert(0, Tasks { count, size, at, duration, ..Tasks::default() });
        if dice.chance(40) {
            tasks.truncate(1);
        }
    }
    let master = Size { gib: if is_mixed { dice.between(1, 2) } else { 1 }, ..SMALLEST };
    App {
        name: format!("app{}", draft.backlog().count() + 1),
        at: if is_late && dice.chance(50) { at } else { SUBMISSION },
        user: user.to_owned(),
        queue: if tip.makes_leaves { format!("{}.{user}", tip.path) } else { tip.path.clone() },
        label,
        priority: if plan.has_priorities { dice.between(0, 3) } else { 0 },
        master: (plan.has_masters && dice.chance(85)).then_some(master),
        tasks,
    }
}

/// A move or a refresh is followed by the end of some applications, whose room shows its effect.
pub fn add_sequel(draft: &mut Draft, dice: &mut Dice, plan: &Plan, refreshed: Settings) {
    let start = filled(plan);
    draft.looks.push(start);
    let lasts = |app: &&App| app.tasks.iter().any(|tasks| tasks.duration.is_none());
    let mut apps = Vec::from_iter(draft.backlog().filter(lasts).cloned());
    dice.shuffle(&mut apps);
    let leaves = Vec::from_iter(plan.root.tips().into_iter().filter(|tip| tip.is_leaf()));
    match plan.sequel {
        Sequel::Nothing => return,
        Sequel::Preemption => return draft.looks.push(start + FILLING + DELAY),
        Sequel::Refresh => draft.events.push((start + 1, Action::Refresh(refreshed))),
        Sequel::Move => {
            let others = leaves.iter().filter(|leaf| leaf.path != apps[0].queue);
            let others = Vec::from_iter(others);
            if !others.is_empty() {
                let (app, to) = (apps[0].name.clone(), dice.pick(&others).path.clone());
                draft.events.push((start + 1, Action::Move { app, to }));
            }
        }
    }
    let ended = apps.iter().skip(1).take(apps.len().div_ceil(3));
    draft.events.extend(ended.map(|app| (start + 4, Action::Kill(app.name.clone()))));
    draft.looks.push(start + 4 + FILLING);
}
