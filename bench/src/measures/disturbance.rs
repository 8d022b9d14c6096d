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

pub async fn take(trial: &Trial, figures: &mut Figures) -> Result<()> {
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
    let nothing = async || {
        sleep(run.round).await;
        Ok(())
    };
    for _ in 0..trial.pace.rounds {
        let quiet = during(&run, nothing).await?;
        figures.add("99th percentile when quiet, ms", Neither, quiet);
        let disturbed = [
            ("a refresh", during(&run, refresh).await?),
            ("a listing over RPC", during(&run, over_rpc).await?),
            ("a listing over REST", during(&run, over_rest).await?),
            ("a node storm", during(&run, storm).await?),
        ];
        for (name, time) in disturbed {
            figures.add(&format!("during {name}, ms"), Neither, time);
            figures.add(&format!("during {name}, times the quiet"), Neither, time / quiet);
        }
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
    let calls = without_failure(tally)?.allocates.into_iter().filter(overlaps);
    Ok(percentile_ms(calls.map(|(_, time)| time), 99))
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
