use heddle_model::{ExitStatus, Resources};
use heddle_wire::ContainerClaim;
use heddle_wire::proto::{ContainerProto, ContainerUpdateRequestProto, NodeHeartbeatResponseProto};

use crate::cluster::*;

/// Starts a container of `memory` MiB, which takes 100 MB once the file `go` is there.
async fn start_hungry(cluster: &Cluster, memory: i64) -> ContainerClaim {
    let claim = ContainerClaim { size: Resources::new(memory, 1), ..cluster.claim(APP) };
    let script = format!(
        r"until test -e {}; do sleep 0.05; done; x=$(head -c 100000000 /dev/zero | tr '\0' x); sleep 600; echo ${{#x}}",
        cluster.dir.path().join("go").display()
    );
    start(&mut cluster.client(APP), cluster.token(&claim), &cluster.script(&script)).await.unwrap();
    claim
}

async fn assert_limit_is(cluster: &Cluster, claim: &ContainerClaim) {
    cluster.write("go", "");
    let (end, limit) = (cluster.end_of(claim.id).await, format!("where {} MiB", claim.size.memory));
    assert!(end.exit == ExitStatus::OVER_MEMORY && end.diagnostics.contains(&limit), "{end:?}");
}

#[tokio::test]
async fn a_container_that_its_master_grows_has_the_new_limit() {
    let cluster = Cluster::start().await;
    let first = start_hungry(&cluster, 32).await;
    let grown = ContainerClaim { size: Resources::new(64, 1), version: 1, ..first.clone() };
    for (app, claim, is_taken) in
        [(OTHER_APP, &grown, false), (APP, &grown, true), (APP, &first, false)]
    {
        let request =
            ContainerUpdateRequestProto { update_container_token: vec![cluster.token(claim)] };
        let response = cluster.client(app).call(&request).await.unwrap();
        assert_eq!(response.failed_requests.is_empty(), is_taken, "{response:?}");
    }
    assert_limit_is(&cluster, &grown).await;
    let reported =
        Vec::from_iter(cluster.books().heartbeats.iter().flat_map(|beat| beat.grown.clone()));
    assert_eq!(reported, [(grown.id, grown.size)]);
}

#[tokio::test]
async fn a_container_that_the_manager_shrinks_has_the_new_limit() {
    let cluster = Cluster::start().await;
    let first = start_hungry(&cluster, 1024).await;
    let shrunk = ContainerClaim { size: Resources::new(48, 1), version: 1, ..first };
    let container =
        ContainerProto { container_token: Some(cluster.token(&shrunk)), ..Default::default() };
    let containers_to_update = vec![container];
    cluster.reply(NodeHeartbeatResponseProto { containers_to_update, ..Default::default() }).await;
    assert_limit_is(&cluster, &shrunk).await;
}
