//! Two editors, edits by hand, reverts and failovers in a random order.
//!
//! `HEDDLE_SEEDS=100` plays that many seeds, of which half are the Fair Scheduler's. `HEDDLE_FIRST_SEED` skips
//! those before it.

use std::collections::{BTreeMap, BTreeSet};
use std::{env, fs};

use heddle_interop::*;

use super::settings::{Key, QueuesFile, REMARK, Settings};
use super::signed_in;
use crate::editing::{EDITORS, fields};
use crate::real::Site;
use crate::zookeeper::Pair;

const STEPS: usize = 150;
const SAVE: &str = "Save to draft";

type Changes = BTreeMap<Key, [Option<String>; 2]>;

#[derive(Default)]
struct Editor {
    /// Pages that were loaded earlier: a queue's, and the review.
    form: Option<(String, Page)>,
    review: Option<Page>,
    /// The values that they have seen, and chosen to replace.
    accepted: BTreeSet<(Key, String)>,
}

struct World {
    pair: Pair,
    servers: [Option<HeddleServer>; 2],
    active: usize,
    is_fair: bool,
    editors: [Editor; 2],
    random: fastrand::Rng,
    /// Every value is new, so that it tells where it came from.
    last_value: u32,
    by_hand: Vec<(Key, String)>,
    revisions: Vec<Changes>,
    /// How many of them the standby's files have had.
    followed: usize,
    counts: BTreeMap<&'static str, usize>,
}

fn between(old: &Settings, new: &Settings) -> Changes {
    let sides = |key: &Key| (key.clone(), [old, new].map(|side| side.get(key).cloned()));
    old.keys().chain(new.keys()).map(sides).filter(|(_, [old, new])| old != new).collect()
}

fn is_within(queue: &str, top: &str) -> bool {
    format!("{queue}.").starts_with(&format!("{top}."))
}

fn key_of(text: &str) -> Key {
    let (queue, name) = text.split_once(": ").unwrap_or((text, ""));
    (queue.to_owned(), name.to_owned())
}

fn in_words((_, name): &Key, value: &Option<String>) -> String {
    let kind = if name.starts_with("acl") { "users " } else { "" };
    match value.as_deref() {
        None => "not set".to_owned(),
        Some("") => "no one".to_owned(),
        Some(value) => format!("{kind}{value}"),
    }
}

fn latest(history: &Page) -> usize {
    let ids = history.attributes("main section", "id");
    ids.first().map_or(0, |id| id.trim_start_matches("change-").parse().unwrap())
}

/// Whether a review has a row for this change, with both its values.
fn shows(review: &Page, key: &Key, [old, new]: &[Option<String>; 2]) -> bool {
    review.attributes("[data-change]", "data-change").iter().any(|row| {
        let ((queue, name), cells) =
            (key_of(row), review.texts(&format!("[data-change='{row}'] td")));
        let named = format!("{}: {} = {}", key.0, key.1, in_words(key, old));
        match &*cells[0] {
            _ if !name.is_empty() => {
                (queue, name) == *key && cells[..2] == [old, new].map(|side| in_words(key, side))
            }
            "Add it" => {
                old.is_none() && queue == key.0 && (key.1.is_empty() || key.1.starts_with(REMARK))
            }
            along => {
                new.is_none()
                    && is_within(&key.0, &queue)
                    && (old.as_deref() == Some("") || along.contains(&named))
            }
        }
    })
}

impl World {
    fn new(seed: u64) -> World {
        let is_fair = seed % 2 == 1;
        let pair = Pair::new(&[EDITORS, FAIR_SCHEDULER][..1 + usize::from(is_fair)]);
        let (random, (servers, editors, by_hand, revisions, counts)) =
            (fastrand::Rng::with_seed(seed), Default::default());
        let mut world = World {
            pair,
            servers,
            active: 0,
            is_fair,
            editors,
            random,
            last_value: 0,
            by_hand,
            revisions,
            followed: 0,
            counts,
        };
        for number in 0..2 {
            let file = world.file(number);
            if is_fair {
                fs::write(
                    &file.path,
                    "<allocations>\n<queue name='a'/>\n<queue name='b'/>\n</allocations>\n",
                )
                .unwrap();
            } else {
                fs::write(&file.path, "<configuration>\n</configuration>\n").unwrap();
                file.set("root", "queues", "a,b");
                ["root.a", "root.b"].iter().for_each(|queue| file.set(queue, "capacity", "1w"));
            }
            file.remark("root.a", 0);
            world.servers[number] = Some(world.pair.heddle(number));
            world.pair.await_role(0, "ACTIVE");
        }
        world
    }

    fn file(&self, manager: usize) -> QueuesFile {
        let name = if self.is_fair { "fair-scheduler.xml" } else { "capacity-scheduler.xml" };
        QueuesFile { path: self.pair.conf(manager).join(name), is_fair: self.is_fair }
    }

    fn settings(&self) -> Settings {
        self.file(self.active).settings()
    }

    fn visitors(&self) -> [Visitor; 2] {
        let (data, web) = (format!("data{}", self.active), self.pair.ports[self.active].site());
        ["cy", "di"].map(|user| signed_in(&self.pair.site, &data, web, user))
    }

    fn number(&mut self) -> u32 {
        self.last_value += 1;
        self.last_value
    }

    /// Of the first `kinds`, which are a share, a limit and an ACL.
    fn any_setting(&mut self, kinds: usize) -> (&'static str, String) {
        let number = self.number() + 1;
        match (self.random.usize(..kinds), self.is_fair) {
            (0, true) => ("weight", number.to_string()),
            (0, false) => ("capacity", format!("{number}w")),
            (1, true) => ("maxRunningApps", number.to_string()),
            (1, false) => ("max-parallel-apps", number.to_string()),
            (_, true) => ("aclSubmitApps", format!("u{number}")),
            (_, false) => ("acl_submit_applications", format!("u{number}")),
        }
    }

    fn count(&mut self, what: &'static str) {
        *self.counts.entry(what).or_default() += 1;
    }

    /// A refusal changes nothing, and is as good an answer as any.
    fn edit(&mut self, who: usize, visitor: &Visitor) {
        let list = visitor.open("pools");
        let queues = list.attributes("[data-queue]", "data-queue");
        let queue = self.random.choice(&queues[1..]).unwrap_or(&queues[0]).clone();
        let fresh = (queue.clone(), visitor.open(&format!("pool/{queue}")));
        let (queue, page) = match self.editors[who].form.take() {
            None if self.random.u8(..3) == 0 => return self.editors[who].form = Some(fresh),
            old => old.unwrap_or(fresh),
        };
        let form = match self.random.u8(..8) {
            0 if page.has("[name=remove]") => {
                // It removes the queue as it is now, and the review lists all that goes.
                let now =
                    self.settings().into_iter().filter(|((own, _), _)| is_within(own, &queue));
                self.editors[who].accepted.extend(now);
                page.submission("main", &page.texts("[name=remove]").concat())
            }
            0..3 => {
                let parent = if queue.matches('.').count() == 1 && self.random.bool() {
                    &queue
                } else {
                    "root"
                };
                let list = list
                    .fill("[name=parent]", parent)
                    .fill("[name=add]", &self.random.char('a'..='d').to_string());
                list.fill("[name=share]", &self.any_setting(1).1).submission("main", "Add to draft")
            }
            choice => {
                let (name, value) = self.any_setting(3);
                let shown = page.value(&format!("[data-setting={name}]"));
                self.editors[who]
                    .accepted
                    .extend(shown.map(|value| ((queue, name.to_owned()), value)));
                page.set(name, if choice == 3 && name != "capacity" { "" } else { &value })
                    .submission("main", SAVE)
            }
        };
        assert!(visitor.submit(&form).status() < 500);
    }

    /// An edit by hand of a setting that a change has touched joins the history, once it is in force.
    fn note_overrulings(&mut self, visitor: &Visitor, up_to: usize) {
        let history = visitor.open("history");
        for number in self.revisions.len() + 1..=up_to.min(latest(&history)) {
            assert!(history.texts(&format!("#change-{number} li")).concat().ends_with("by hand"));
            let added = history.texts(&format!("#change-{number} ins")).concat();
            let kept = history.texts(&format!("#change-{number} del")).concat();
            let has = |text: &str, value: &str| text.contains(&format!(">{value}<"));
            let own =
                self.by_hand.iter().filter(|(_, value)| has(&added, value) && !has(&kept, value));
            self.revisions
                .push(own.map(|(key, value)| (key.clone(), [None, Some(value.clone())])).collect());
        }
    }

    fn revert(&mut self, who: usize, visitor: &Visitor) {
        self.note_overrulings(visitor, usize::MAX);
        let Some(latest) = self.revisions.len().checked_sub(1) else { return };
        let first = latest - self.random.usize(..=latest.min(5));
        let last = if self.random.bool() { latest } else { first };
        let undone = self.revisions[first..=last].iter().flatten();
        self.editors[who]
            .accepted
            .extend(undone.filter_map(|(key, [_, new])| Some((key.clone(), new.clone()?))));
        let button = if last > first { "Revert it and all later" } else { "Revert" };
        let form = visitor.open("history").submission(&format!("#change-{}", first + 1), button);
        assert!(visitor.submit(&form).status() < 500);
        self.count("reverts");
    }

    /// Presses a button of a review, which may have been loaded long before.
    fn review(&mut self, who: usize, visitor: &Visitor) {
        let review = match self.editors[who].review.take() {
            None if self.random.u8(..3) == 0 => {
                return self.editors[who].review = Some(visitor.open("review"));
            }
            old => old.unwrap_or_else(|| visitor.open("review")),
        };
        let (before, clash) =
            (self.settings(), review.attributes("[data-clash]", "data-clash").pop());
        let (part, button) = match &clash {
            Some(row) => (
                format!("[data-clash='{row}']"),
                if self.random.bool() { "Keep mine" } else { "Keep theirs" },
            ),
            None if !review.has("[data-change]") => return,
            None if review.has("[name=apply]") && self.random.u8(..8) > 0 => {
                ("main".to_owned(), "Apply")
            }
            None => ("main".to_owned(), if self.random.bool() { "Drop" } else { "Discard" }),
        };
        if let Some(row) = clash.filter(|_| button == "Keep mine") {
            let theirs = review.texts(&format!("{part} [data-title=Theirs]")).concat();
            self.editors[who].accepted.insert((key_of(&row), theirs.replace("users ", "")));
            self.count("clashes");
        }
        let next = visitor.submit(&review.submission(&part, button));
        let changes = between(&before, &self.settings());
        if !next.has("#applied") || latest(&next) == self.revisions.len() {
            return assert_eq!(changes, Changes::new(), "{button}: {}", next.text());
        }
        for (key, sides) in &changes {
            assert!(shows(&review, key, sides), "{key:?} {sides:?} is not in: {}", review.text());
            let replaced = sides[0].clone().filter(|old| !old.is_empty());
            let is_accepted =
                replaced.is_none_or(|old| self.editors[who].accepted.contains(&(key.clone(), old)));
            assert!(
                is_accepted,
                "{key:?} {sides:?} was overwritten with no clash: {}",
                review.text()
            );
        }
        assert!(!visitor.open("pools").has("#by-hand"));
        self.note_overrulings(visitor, latest(&next) - 1);
        self.revisions.push(changes);
        self.count("applied");
    }

    fn edit_by_hand(&mut self) {
        let queues = self.settings().into_keys().filter(|(_, name)| name.is_empty());
        let Some((queue, _)) = self.random.choice(Vec::from_iter(queues)) else { return };
        let ((name, value), file) = (self.any_setting(3), self.file(self.active));
        if self.random.bool() {
            file.set(&queue, name, &value);
            self.by_hand.push(((queue, name.to_owned()), value))
        } else {
            file.remark(&queue, self.number())
        }
    }

    /// The standby's own files get what was applied, and keep all else that they have.
    fn fail_over(&mut self, visitor: &Visitor) {
        self.note_overrulings(visitor, usize::MAX);
        let (old, new) = (self.active, 1 - self.active);
        let before = self.file(new).settings();
        self.servers[old].take().unwrap().stop().unwrap();
        self.pair.await_role(new, "ACTIVE");
        (self.active, self.servers[old]) = (new, Some(self.pair.heddle(old)));
        let missed = self.revisions[self.followed..].iter().flatten();
        let applied =
            BTreeMap::from_iter(missed.clone().map(|(key, [_, new])| (key, new.as_ref())));
        let removed =
            Vec::from_iter(missed.filter(|((_, name), [_, new])| name.is_empty() && new.is_none()));
        let after = self.settings();
        for (key, value) in applied.iter().filter(|(key, _)| !key.1.starts_with(REMARK)) {
            assert_eq!(after.get(key), *value, "{key:?}");
        }
        for (key, [_, new]) in between(&before, &after) {
            let went_along =
                new.is_none() && removed.iter().any(|((top, _), _)| is_within(&key.0, top));
            assert!(
                went_along || applied.get(&key) == Some(&new.as_ref()),
                "{key:?} became {new:?}"
            );
        }
        self.followed = self.revisions.len();
        // Its forms have the other manager's token.
        self.editors.iter_mut().for_each(|editor| (editor.form, editor.review) = (None, None));
    }

    fn play(&mut self) {
        let mut visitors = self.visitors();
        let failovers = [(); 2].map(|()| self.random.usize(..STEPS));
        for step in 0..STEPS {
            let (who, before) = (self.random.usize(..2), self.file(self.active).text());
            if failovers.contains(&step) {
                let sizes = |all: &[Visitor; 2]| {
                    all.each_ref().map(|own| own.open("pools").texts(".draft b"))
                };
                let drafts = sizes(&visitors);
                self.fail_over(&visitors[0]);
                visitors = self.visitors();
                assert_eq!(sizes(&visitors), drafts);
                continue;
            }
            match self.random.u8(..20) {
                0..8 => self.edit(who, &visitors[who]),
                8..10 => self.revert(who, &visitors[who]),
                10..13 => {
                    self.edit_by_hand();
                    continue;
                }
                _ => {
                    self.review(who, &visitors[who]);
                    continue;
                }
            }
            assert_eq!(self.file(self.active).text(), before);
        }
    }

    fn check_with_stock(self) {
        let site = Site::new(&[FAIR_SCHEDULER][..usize::from(self.is_fair)]);
        let (file, settings) = (self.file(self.active), self.settings());
        fs::write(site.conf.join(file.path.file_name().unwrap()), file.text()).unwrap();
        let (path, limit) =
            if self.is_fair { ("queueName", "maxApps") } else { ("queuePath", "maxParallelApps") };
        drop(self);
        let _stock = site.stock();
        let loaded = fields(&site.rest("scheduler"), path, &[limit]);
        for ((queue, name), value) in settings {
            let value =
                if name.ends_with("pps") && !name.starts_with("acl") { &*value } else { "" };
            let is_loaded = |line: &String| {
                line.starts_with(&format!("{queue} {limit} ")) && line.ends_with(value)
            };
            assert!(loaded.iter().any(is_loaded), "{queue} {name} {value}: {loaded:?}");
        }
    }
}

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn no_setting_changes_unless_a_review_showed_it() {
    let number = |name, usual| env::var(name).map_or(usual, |text| text.parse().unwrap());
    let mut counts = BTreeMap::<_, usize>::new();
    for seed in number("HEDDLE_FIRST_SEED", 0)..number("HEDDLE_SEEDS", 2) {
        eprintln!("seed {seed}");
        let mut world = World::new(seed);
        world.play();
        world.counts.iter().for_each(|(what, count)| *counts.entry(*what).or_default() += count);
        world.check_with_stock();
    }
    eprintln!("{counts:?}");
    assert_eq!(counts.len(), 3);
}
