//! How long `allocate` takes under the standard load, while something else keeps the manager busy.

use std::net::SocketAddr;
use std::ops::Range;
use std::time::Duration;

use anyhow::{Result, ensure};
use heddle_wire::proto::{GetApplicationsRequestProto, RefreshQueuesRequestProto};
use heddle_wire::{Client, Login, Method};
use tokio::runtime::Builder;
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep};

use super::{AMPLE_HEAP_MIB, Run, Trial, without_failure};
use crate::conf::Conf;
use crate::figures::Better::Neither;
use crate::figures::Figures;
use crate::load::dashboards::fetch;
use crate::load::messages::Listed;
use crate::load::{BEAT, Work, percentile_ms};

const LISTED_A_TENTH: usize = 1000;
/// One node in so many restarts in a storm.
const STORM_SHARE: usize = 10;
const PAUSE: Duration = Duration::from_millis(300);
/// About as long as a listing takes.
const SPIN: Duration = Duration::from_millis(100);
/// With fewer calls, a percentile says little.
const LEAST_CALLS: usize = 20;

/// The 99th percentile over all rounds, and how many containers were preempted a second.
async fn undisturbed(trial: &Trial, conf: Conf) -> Result<(f64, f64)> {
    let run = trial.start(conf, Work::STANDARD, AMPLE_HEAP_MIB).await?;
    trial.warm_up().await;
    let tally =
        without_failure(run.load.watch(sleep(run.round * trial.pace.rounds as u32)).await.0)?;
    run.load.stop().await;
    let times = tally.allocates.iter().map(|(_, time)| *time);
    Ok((percentile_ms(times, 99), tally.preempted as f64 / tally.time.as_secs_f64()))
}

/// The 99th percentile with preemption off.
async fn quiet(trial: &Trial, figures: &mut Figures) -> Result<f64> {
    let (time, _) = undisturbed(trial, Conf { preempts: false, ..trial.conf() }).await?;
    figures.add("99th percentile when quiet, ms", Neither, time);
    Ok(time)
}

fn add(figures: &mut Figures, name: &str, time: f64, quiet: f64) {
    figures.add(&format!("during {name}, ms"), Neither, time);
    figures.add(&format!("during {name}, times the quiet"), Neither, time / quiet);
}

pub async fn by_preemption(trial: &Trial, figures: &mut Figures) -> Result<()> {
    let quiet = quiet(trial, figures).await?;
    let (time, rate) = undisturbed(trial, trial.conf()).await?;
    ensure!(rate > 0.0, "nothing was preempted; give a mix of jobs with --load");
    figures.add("preempted a second", Neither, rate);
    add(figures, "preemption", time, quiet);
    Ok(())
}

/// Preemption is on during each disturbance.
pub async fn take(trial: &Trial, figures: &mut Figures) -> Result<()> {
    let quiet = quiet(trial, figures).await?;
    let listed = LISTED_A_TENTH * trial.tenths;
    let conf = Conf { history: listed, ..trial.conf() };
    let run = trial.start(conf, Work::STANDARD, AMPLE_HEAP_MIB).await?;
    run.load.users().make_history(conf.shape.apps..listed).await?;
    trial.warm_up().await;
    let ports = &run.site.ports;
    let (admin, client, web) = (ports.admin.address(), ports.client.address(), ports.web.address());
    let refresh = async || call_aside::<_, ()>(admin, RefreshQueuesRequestProto {}).await;
    let over_rpc = async || {
        let reply: Listed = call_aside(client, GetApplicationsRequestProto::default()).await?;
        ensure!(reply.apps.len() == listed, "{} applications were listed", reply.apps.len());
        Ok(())
    };
    let over_rest =
        async || spawn_blocking(move || fetch(web, "/ws/v1/cluster/apps").map(drop)).await?;
    let storm = async || {
        run.load.restart_nodes(0..conf.shape.nodes / STORM_SHARE).await?;
        // The AMs hear of it at their next call.
        sleep(BEAT).await;
        Ok(())
    };
    // It asks nothing of the manager, and shows what sharing the machine with such a client costs.
    let spin = async || {
        let end = Instant::now() + SPIN;
        Ok(spawn_blocking(move || while Instant::now() < end {}).await?)
    };
    for _ in 0..trial.pace.rounds {
        let disturbed = [
            ("another program's work", during(&run, spin).await?),
            ("a refresh", during(&run, refresh).await?),
            ("a listing over RPC", during(&run, over_rpc).await?),
            ("a listing over REST", during(&run, over_rest).await?),
            ("a node storm", during(&run, storm).await?),
        ];
        disturbed.into_iter().for_each(|(name, time)| add(figures, name, time, quiet));
        sleep(3 * BEAT).await;
    }
    Ok(())
}

/// Repeats `act` for a round. Gives the 99th percentile of the calls that overlap one of them.
async fn during(run: &Run, act: impl AsyncFn() -> Result<()>) -> Result<f64> {
    let (tally, spans) = run
        .load
        .watch(async {
            let (first, mut spans) = (Instant::now(), Vec::<Range<Instant>>::new());
            while first.elapsed() < run.round {
                let started = Instant::now();
                act().await?;
                spans.push(started..Instant::now());
                sleep(PAUSE).await;
            }
            anyhow::Ok(spans)
        })
        .await;
    let spans = spans?;
    let overlaps = |(sent, time): &(Instant, Duration)| {
        spans.iter().any(|span| *sent < span.end && *sent + *time > span.start)
    };
    let calls = Vec::from_iter(without_failure(tally)?.allocates.into_iter().filter(overlaps));
    ensure!(
        calls.len() >= LEAST_CALLS,
        "only {} calls were disturbed; raise --seconds",
        calls.len()
    );
    Ok(percentile_ms(calls.into_iter().map(|(_, time)| time), 99))
}

/// On another thread, so that a long reply does not hold up the AMs on this one.
pub async fn call_aside<M: Method + 'static, R: heddle_wire::Message + Default + 'static>(
    address: SocketAddr,
    request: M,
) -> Result<R> {
    let call = move || {
        let mut client = Client::new(address, Login::user("yarn"));
        Ok(Builder::new_current_thread()
            .enable_all()
            .build()?
            .block_on(client.call_as(&request))?)
    };
    spawn_blocking(call).await?
}
