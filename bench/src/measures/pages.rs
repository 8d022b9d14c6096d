//! What each page of the console costs with many queues and a long history, against a tenth of both.
//!
//! The live load is the same for both sizes. Both histories span 400 days.

use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, ensure};
use heddle_history::{Bounds, Database, Entry};
use heddle_interop::{Layout, Visitor, output_of};
use heddle_model::Timestamp;
use serde_json::json;
use tokio::task::spawn_blocking;

use super::{AMPLE_HEAP_MIB, Trial};
use crate::conf::Conf;
use crate::figures::Better::Neither;
use crate::figures::Figures;
use crate::load::{Load, Work};
use crate::shape::{Shape, node_id, user_name};

/// The children of the root, each with 100 leaves, and the applications in the history.
const SIZES: [(usize, i64); 2] = [(10, 100_000), (100, 1_000_000)];
const DAY: i64 = 86_400_000;
const DAYS: i64 = 400;
const BOUNDS: Bounds = Bounds { age: Duration::from_secs(401 * 86_400), bytes: 10 << 30 };
const REQUESTS_A_ROUND: usize = 5;
/// A page that looks at all queues makes the next one wait in proportion.
const PAUSE: Duration = Duration::from_millis(100);
const LEAF: &str = "root.d0.t0.q0";

pub async fn take(trial: &Trial, figures: &mut Figures) -> Result<()> {
    let (small, large) = (times(trial, SIZES[0]).await?, times(trial, SIZES[1]).await?);
    for ((name, small), (_, large)) in small.into_iter().zip(large) {
        figures.add(&format!("{name}, ms"), Neither, large);
        figures.add(&format!("{name}, times that at a tenth"), Neither, large / small);
    }
    Ok(())
}

fn write_history(file: &Path, shape: Shape, apps: i64) -> Result<()> {
    let start = Timestamp::from(SystemTime::now()).millis() - DAYS * DAY - DAY / 24;
    let (mut database, mut random) = (Database::open(file)?, fastrand::Rng::with_seed(1));
    for day in 0..DAYS {
        let mut entries = Vec::<(i64, Entry)>::new();
        for number in day * apps / DAYS..(day + 1) * apps / DAYS {
            let (submitted, length) =
                (start + number * (DAYS * DAY / apps), random.i64(10_000..1_800_000));
            let leaf = random.usize(..shape.leaves());
            let facts = json!({
                "name": "nightly", "type": "SPARK", "user": user_name(shape.user_of(leaf)).as_str(),
                "queue": shape.queue_of(leaf), "tags": [], "priority": 0, "unmanaged": false, "view_acl": " ",
                "state": "FINISHED", "final_status": "SUCCEEDED", "diagnostics": "",
                "submitted": submitted, "launched": submitted, "finished": submitted + length,
            });
            let used = json!({"used": {"memory": length, "vcores": length / 1000}, "preempted": 0, "lost_mib_s": 0});
            let app = format!("application_{start}_{:04}", number + 1);
            let entry =
                json!({"app": {"app": app, "start": submitted, "facts": facts, "totals": used}});
            entries.push((submitted + length, serde_json::from_value(entry)?));
        }
        database.append("", &entries)?;
        database.keep_within(BOUNDS, Timestamp::of_millis(start + day * DAY))?;
    }
    Ok(())
}

/// Each page's median time in milliseconds, for an editor who has a draft.
async fn times(trial: &Trial, (divisions, apps): (usize, i64)) -> Result<Vec<(String, f64)>> {
    let conf = Conf { shape: Shape { divisions, ..trial.conf().shape }, ..trial.conf() };
    let (site, data) = (trial.site(conf)?, trial.dir.join("data"));
    site.add_settings(&[("heddle.console.configurator.acl".to_owned(), "ana".to_owned())])?;
    std::fs::create_dir_all(&data)?;
    write_history(&data.join("history.sqlite"), conf.shape, apps)?;
    let _subject = site.start(AMPLE_HEAP_MIB)?;
    let _load =
        Load::start(&site, conf.shape, Work { task_life: 30_000..90_000, ..Work::STANDARD })
            .await?;
    trial.warm_up().await;
    let mut sign_in = Layout::of_this_build()?.heddle()?;
    let token =
        output_of(sign_in.args(["sign-in", "--token", "--user", "ana", "--data"]).arg(data))?;
    let (editor, count) =
        (Visitor::with_token(site.ports.site(), &token), trial.pace.rounds * REQUESTS_A_ROUND);
    spawn_blocking(move || {
        pages(&editor)?
            .into_iter()
            .map(|(name, path)| Ok((name, median(&editor, &path, count)?)))
            .collect()
    })
    .await?
}

/// Each with its name and its path.
fn pages(editor: &Visitor) -> Result<Vec<(String, String)>> {
    editor.set(LEAF, if editor.open("/cluster").says("Fair") { "weight" } else { "priority" }, "2");
    let first = |list: &str| {
        let links = editor.open(list).attributes("tbody th a", "href");
        links.into_iter().next().with_context(|| format!("{list} is empty"))
    };
    let named = [
        ("the overview", "/cluster".to_owned()),
        ("a waiting application", first("apps?state=waiting")?),
        ("a past application", first("past?until=30d&since=31d")?),
        ("a node", format!("/cluster/node/{}", node_id(0))),
        ("a leaf", format!("/cluster/queue/{LEAF}")),
        ("a leaf's settings", format!("/cluster/pool/{LEAF}")),
    ];
    let plain = "queues queues?q=q77 queues?order=use queue/root waiting apps containers nodes preemptions usage \
        usage?by=queue usage?since=365d past user/user0 pools defaults placement user-limits schedules history review";
    let plain = plain.split(' ').map(|path| (path, format!("/cluster/{path}")));
    Ok(named.into_iter().chain(plain).map(|(name, path)| (name.to_owned(), path)).collect())
}

fn median(editor: &Visitor, path: &str, count: usize) -> Result<f64> {
    let mut all = Vec::new();
    for _ in 0..count {
        let started = Instant::now();
        let reply = editor.send("GET", path, "");
        ensure!(reply.status == 200, "{path} gave {}", reply.status);
        all.push(started.elapsed());
        std::thread::sleep(PAUSE);
    }
    Ok(crate::load::percentile_ms(all, 50))
}
