//! Times questions to a large history: `cargo bench -p heddle-history [-- APPLICATIONS [FILE]]`.
//! A `FILE` is kept, and is used as it is the next time.
//!
//! The applications are spread over 400 days, 500 users and 50 queues. A third have a tag of their own.

use std::time::{Duration, Instant};

use heddle_history::{AppQuery, Bounds, Database, Entry, Error, Grouping, UsageQuery, Viewer};
use heddle_manager::Oversight;
use heddle_model::{Caller, QueuePath, Timestamp};
use serde_json::json;

const DAY: i64 = 86_400_000;
const END: i64 = 1_800_000_000_000;
const START: i64 = END - 400 * DAY;
const BOUNDS: Bounds = Bounds { age: Duration::from_secs(400 * 86_400), bytes: 10 << 30 };

fn entry(number: i64, submitted: i64, rng: &mut fastrand::Rng) -> Result<(i64, Entry), Error> {
    let (user, length) = (rng.u32(..500), rng.i64(10_000..1_800_000));
    let tags = Vec::from_iter((number % 3 == 0).then(|| format!("query-{number}")));
    let state = if rng.u32(..50) == 0 { "KILLED" } else { "FINISHED" };
    let app_type = ["SPARK", "MAPREDUCE", "TEZ"][rng.usize(..3)];
    let facts = json!({
        "name": format!("job {number}"), "type": app_type, "user": format!("user{user}"),
        "queue": format!("root.team{}.q{}", user % 10, rng.u32(..5)), "tags": tags, "priority": 0, "unmanaged": false,
        "view_acl": " ", "state": state, "final_status": "SUCCEEDED", "diagnostics": "",
        "submitted": submitted, "launched": submitted + 1000, "finished": submitted + length,
    });
    let totals = json!({"used": {"memory": length * 20, "vcores": length / 100}, "preempted": 0, "lost_mib_s": 0});
    let stretch = json!({"app": format!("application_{START}_{number:04}"), "start": submitted, "facts": facts, "totals": totals});
    Ok((submitted + length, serde_json::from_value(json!({"app": stretch}))?))
}

fn time(what: &str, work: impl FnOnce() -> Result<usize, Error>) -> Result<(), Error> {
    let start = Instant::now();
    let rows = work()?;
    println!("| {what} | {rows} | {} |", start.elapsed().as_millis());
    Ok(())
}

fn main() -> Result<(), Error> {
    let apps = std::env::args().find_map(|word| word.parse().ok()).unwrap_or(5_000_000_i64);
    let (dir, mut rng) = (tempfile::tempdir()?, fastrand::Rng::with_seed(1));
    let named = std::env::args().nth(2).filter(|word| !word.starts_with('-'));
    let file = named.map_or(dir.path().join("history.sqlite"), Into::into);
    let days = if file.exists() { 0 } else { 400 };
    let (mut database, per_day) = (Database::open(&file)?, apps / 400);
    for day in 0..days {
        let of_day = (0..per_day).map(|own| {
            entry(day * per_day + own + 1, START + day * DAY + own * DAY / per_day, &mut rng)
        });
        database.append("", &of_day.collect::<Result<Vec<_>, _>>()?)?;
        database.keep_within(BOUNDS, Timestamp((START + day * DAY).cast_unsigned()))?;
    }
    println!(
        "{apps} applications take {} MiB.\n\n| Question | Rows | ms |\n| --- | --- | --- |",
        database.size()? >> 20
    );

    let viewer = |name: &str, queues| {
        Viewer::new(Caller::without_groups(name), Oversight { queues, filters_listings: true })
    };
    let (admin, stranger) = (viewer("yarn", vec![QueuePath::root()]), viewer("nobody", Vec::new()));
    for (by, zone) in [
        (Grouping::User, "UTC"),
        (Grouping::Queue, "UTC"),
        (Grouping::Tag, "UTC"),
        (Grouping::Day, "Europe/Berlin"),
        (Grouping::Day, "Asia/Kolkata"),
    ] {
        let query = UsageQuery {
            since: END - 30 * DAY - 1_234_567,
            until: END - 7_654,
            by,
            zone: zone.to_owned(),
            user: None,
            queue: None,
        };
        time(&format!("A month's usage by {by:?}, in {zone}"), || {
            Ok(Database::open_to_read(&file)?.usage(&query, &admin)?.len())
        })?;
    }
    let (all, text) = (
        || AppQuery { limit: AppQuery::USUAL_LIMIT, ..AppQuery::default() },
        |text: &str| Some(text.to_owned()),
    );
    for (what, query, viewer) in [
        ("The newest page", all(), &admin),
        (
            "A page in the middle",
            AppQuery { before: text(&format!("application_{START}_{}", apps / 2)), ..all() },
            &admin,
        ),
        (
            "One user's killed applications",
            AppQuery { user: text("user7"), states: vec!["KILLED".to_owned()], ..all() },
            &admin,
        ),
        ("The first day", AppQuery { until: Some(START + DAY), ..all() }, &admin),
        ("The last hour", AppQuery { since: Some(END - DAY / 24), ..all() }, &admin),
        (
            "A queue's path that matches nothing",
            AppQuery { queue: text("root.team3.q9"), ..all() },
            &admin,
        ),
        ("A queue's name that matches nothing", AppQuery { queue: text("q9"), ..all() }, &admin),
        (
            "A state that matches nothing",
            AppQuery { states: vec!["RUNNING".to_owned()], ..all() },
            &admin,
        ),
        ("A user who may list nothing", all(), &stranger),
    ] {
        time(what, || Ok(Database::open_to_read(&file)?.apps(&query, viewer)?.len()))?;
    }
    Ok(())
}
