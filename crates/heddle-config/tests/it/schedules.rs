//! `schedules.toml`.

use heddle_config::{Config, Environment, Loaded, Properties, when};
use heddle_model::Place;

fn load(is_fair: bool, text: &str) -> Loaded<Config> {
    let mut properties = Properties::new();
    if is_fair {
        properties.set(
            "yarn.resourcemanager.scheduler.class",
            "org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler",
            None,
        );
        properties.set_allocations(
            "<allocations><queue name='a'/><queue name='b'/></allocations>",
            Place::new("f.xml".as_ref() as &std::path::Path, 1),
        );
    } else {
        for (key, value) in [("queues", "a,b"), ("a.capacity", "50"), ("b.capacity", "50")] {
            properties.set(&format!("yarn.scheduler.capacity.root.{key}"), value, None);
        }
    }
    properties.set_schedules(text, Place::new("schedules.toml".as_ref() as &std::path::Path, 1));
    Config::for_simulation(&properties, &Environment::of_user("yarn"))
}

/// Each change of schedule from `from` on, found as the server finds them.
fn changes(schedules: &str, from: &str, count: usize) -> Vec<String> {
    let all = load(false, &format!("time_zone = 'Europe/Berlin'\n{schedules}"))
        .into_result()
        .unwrap()
        .0
        .schedules;
    let (mut time, mut found) = (when::fixed_instant(from, all.zone()).unwrap(), Vec::new());
    let name = |time| all.at(time).map_or("-", |own| &own.name);
    while found.len() < count {
        let before = name(time);
        time = all.next_look(time).unwrap();
        found.extend(
            (name(time) != before)
                .then(|| format!("{} {}", when::to_jiff(time).strftime("%d %H:%M"), name(time))),
        );
    }
    found
}

#[test]
fn the_first_that_applies_wins_and_a_night_belongs_to_the_day_that_it_begins_on() {
    let all = "[[schedule]]\nname = 'closing'\ndates = ['9 Jan 2027 to 2027-01-09']\nfrom = '3am'\nuntil = 'noon'\n\
        [[schedule]]\nname = 'night'\ndays = 'Thu-Fri'\nfrom = 22:00:00\nuntil = '06:00'\n";
    let wanted = [
        "07 21:00 night",
        "08 05:00 -",
        "08 21:00 night",
        "09 02:00 closing",
        "09 11:00 -",
        "14 21:00 night",
    ];
    assert_eq!(changes(all, "2027-01-04", 6), wanted);
}

#[test]
fn a_time_that_the_clocks_skip_or_repeat_comes_once() {
    let all = "[[schedule]]\nname = 'x'\nfrom = '02:30'\nuntil = '02:45'\n[[schedule]]\nname = 'y'\nfrom = '02:50'\nuntil = '06:00'\n";
    assert_eq!(changes(all, "2027-03-28", 3), ["28 01:00 y", "28 04:00 -", "29 00:30 x"]);
    assert_eq!(
        changes(all, "2027-10-31", 5),
        ["31 00:30 x", "31 00:45 -", "31 00:50 y", "31 05:00 -", "01 01:30 x"]
    );
}

#[test]
fn either_scheduler_takes_its_own_settings() {
    let with =
        |set: &str| format!("time_zone = 'UTC'\n[[schedule]]\nname = 'x'\n[schedule.set]\n{set}");
    let config =
        load(true, &with("root.a.weight = 3\nqueueMaxAppsDefault = 7")).into_result().unwrap().0;
    let own = &config.schedules.all()[0].settings.scheduler.root.children[0];
    assert_eq!((own.fair.weight.value, own.max_parallel_apps.as_ref().unwrap().value), (3.0, 7));
    assert_eq!(config.manager.scheduler.root.children[0].fair.weight.value, 1.0);
    let config = load(false, &with("'yarn.scheduler.capacity.root.a.user-limit-factor' = 1.5"))
        .into_result()
        .unwrap()
        .0;
    assert_eq!(
        config.schedules.all()[0].settings.scheduler.root.children[0].leaf.user_limit_factor.value,
        Some(1.5)
    );
}

#[test]
fn each_mistake_is_found_ahead_with_its_line() {
    for (is_fair, line, words) in [
        (false, "set.root.a.capacity = 70", "under schedule x, "),
        (false, "set.root.a.capcity = 70", "capcity"),
        (false, "set.root.c.capacity = 70", "root.c"),
        (false, "set.root.queues = 'a'", "could not undo"),
        (true, "set.root.a.wieght = 2", "wieght"),
        (true, "set.root.c.weight = 2", "root.c"),
        (true, "set.root.a.user-limit-factor = 2", "root.etl.weight = 3"),
        (false, "days = 'mon-xyz'", "\"mon-fri\""),
        (false, "from = '25:00'", "06:00 or 22:30"),
        (false, "dates = '01/02/2027'", "could be"),
        (false, "form = '06:00'", "from, until"),
        (false, "from = six", "[[schedule]]"),
    ] {
        let found =
            load(is_fair, &format!("time_zone = 'UTC'\n[[schedule]]\nname = 'x'\n{line}\n"))
                .diagnostics;
        let own = found.iter().find(|own| {
            format!("{} {}", own.message, own.help.as_deref().unwrap_or_default()).contains(words)
        });
        assert!(
            own.filter(|own| own.is_error())
                .and_then(|own| own.place.as_ref())
                .is_some_and(|place| [2, 4].contains(&place.line())),
            "{line}: {found:#?}"
        );
    }
    assert!(
        load(false, "[[schedule]]\nname = 'x'").diagnostics[0].message.contains("no time zone")
    );
    assert!(load(false, "time_zone = 'CEST'\n[[schedule]]\nname = 'x'").has_errors());
}
