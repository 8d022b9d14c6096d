//! An unmanaged AM that calls once a second, and starts whatever it is granted.

use std::rc::Rc;

use anyhow::Result;
use heddle_model::{
    AllocateRequest, Ask, FinalStatus, Master, MasterRegistration, RequestKey, Resources,
    UnregisterRequest,
};
use heddle_wire::Client;
use heddle_wire::convert::Wire;
use heddle_wire::proto::*;
use tokio::time::{Instant, sleep};

use super::messages::Allocated;
use super::{BEAT, Cluster, Demand, Pulse};

const SIZES_MIB: [i64; 4] = [1024, 2048, 4096, 8192];

pub async fn run(cluster: Rc<Cluster>, number: usize) {
    loop {
        match live(&cluster, number).await {
            Ok(()) => cluster.tally.borrow_mut().finished_apps += 1,
            Err(error) => {
                cluster.tally.borrow_mut().fail(error.context(format!("AM {number}")));
                sleep(BEAT).await;
            }
        }
    }
}

/// The size of an application's containers, and how many it wants at once.
fn appetite(cluster: &Cluster, number: usize) -> (i64, u32) {
    let share = cluster.shape.memory_mib() / cluster.shape.apps as i64;
    // The applications of one leaf differ.
    let mixed = SIZES_MIB[(number + number / cluster.shape.leaves()) % SIZES_MIB.len()];
    match cluster.work.demand {
        Demand::Backlog => (mixed, (2 * share / mixed) as u32),
        Demand::Trickle => (mixed, 1),
        Demand::Share => (2048, (share / 2048) as u32),
    }
}

async fn register(cluster: &Cluster, number: usize) -> Result<Client> {
    let _turn = cluster.door.acquire().await?;
    let app = cluster.users.submit(number, Master::Unmanaged).await?;
    let token = cluster.users.token(number, app).await?;
    let mut client = cluster.access.master(cluster.scheduler, token);
    let registration = MasterRegistration { rpc_port: -1, ..Default::default() };
    client.call(&RegisterApplicationMasterRequestProto::from(&registration)).await?;
    cluster.joined.update(|count| count + 1);
    Ok(client)
}

/// Plays one application, from its submission to its end.
async fn live(cluster: &Cluster, number: usize) -> Result<()> {
    let mut client = register(cluster, number).await?;
    let (mib, width) = appetite(cluster, number);
    let is_once = cluster.work.demand == Demand::Share;
    let (mut pulse, mut response_id) = (Pulse::every(BEAT), 0);
    let (mut held, mut must_ask, mut waiting_since) = (0, true, None);
    for _ in 0..cluster.work.app_life.clone().map_or(u64::MAX, fastrand::u64) {
        pulse.next().await;
        let (mut request, sent) =
            (AllocateRequest { response_id, ..Default::default() }, Instant::now());
        if must_ask && cluster.has_begun.get() {
            let count = width.saturating_sub(held);
            request.asks.push(Ask::anywhere(RequestKey::default(), Resources::new(mib, 1), count));
            waiting_since = waiting_since.or((held == 0).then_some(sent));
            must_ask = false;
        }
        let reply: Allocated = client.call_as(&request.to_proto(&cluster.types)).await?;
        response_id = reply.response_id;
        take(cluster, &reply, sent, &mut waiting_since)?;
        held = (held + reply.granted.len() as u32).saturating_sub(reply.ended.len() as u32);
        must_ask |= !reply.ended.is_empty();
        if is_once && held >= width {
            std::future::pending::<()>().await;
        }
    }
    let (diagnostics, tracking_url) = Default::default();
    let unregistration =
        UnregisterRequest { status: FinalStatus::Succeeded, diagnostics, tracking_url };
    client.call(&FinishApplicationMasterRequestProto::from(&unregistration)).await?;
    Ok(())
}

/// AM and node are one process, so a container starts without a call. Its token is still checked.
fn take(
    cluster: &Cluster,
    reply: &Allocated,
    sent: Instant,
    waiting_since: &mut Option<Instant>,
) -> Result<()> {
    let mut tally = cluster.tally.borrow_mut();
    tally.allocates.push((sent, sent.elapsed()));
    tally.waits.extend(waiting_since.take_if(|_| !reply.granted.is_empty()).map(|at| at.elapsed()));
    tally.containers += reply.ended.iter().filter(|ended| ended.exit == Some(0)).count() as u64;
    for granted in &reply.granted {
        let (claim, life) = (cluster.verify(&granted.token)?, cluster.work.task_life.clone());
        cluster.node_of(&claim)?.1.borrow_mut().start(
            cluster,
            claim.id,
            claim.size.memory,
            Some(life),
        );
    }
    Ok(())
}
