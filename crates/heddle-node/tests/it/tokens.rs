use heddle_model::*;
use heddle_wire::proto::*;
use heddle_wire::*;

use crate::cluster::*;

#[tokio::test]
async fn only_a_genuine_fresh_token_for_this_node_starts_a_container() {
    let cluster = Cluster::start().await;
    let (claim, context, mut client) = (cluster.claim(APP), command("true"), cluster.client(APP));
    let forged = MasterKey::generate(1).container_token(&claim, &ResourceTypes::default());
    assert_eq!(start(&mut client, forged, &context).await.unwrap_err().class, class::INVALID_TOKEN);

    let elsewhere = NodeId { host: "elsewhere".into(), ..claim.node.clone() };
    for (wrong, words) in [
        (ContainerClaim { expires: Timestamp(1), ..claim.clone() }, "expired"),
        (ContainerClaim { node: elsewhere, ..claim.clone() }, "is for the node elsewhere"),
        (ContainerClaim { manager_id: 6, ..claim.clone() }, "earlier run"),
        (cluster.claim(OTHER_APP), "does not belong"),
    ] {
        let error = start(&mut client, cluster.token(&wrong), &context).await.unwrap_err();
        assert!(error.message.contains(words), "{error}");
    }
    assert!(!cluster.log_dir(claim.id).exists());

    start(&mut client, cluster.token(&claim), &context).await.unwrap();
    cluster.end_of(claim.id).await;
    cluster.order(HeartbeatResponse { forget: vec![claim.id], ..Default::default() }).await;
    assert_eq!(cluster.books().heartbeats.last().unwrap().finished, []);
    let error = start(&mut client, cluster.token(&claim), &context).await.unwrap_err();
    assert!(error.message.contains("started before"), "{error}");
}

#[tokio::test]
async fn an_nm_token_opens_one_node_for_one_application() {
    let mut cluster = Cluster::start().await;
    let id = cluster.launch(APP, &command("sleep 600")).await;
    let status = GetContainerStatusesRequestProto { container_id: vec![id.into()] };
    let (key, user) = (cluster.books().registered.nm_key.clone(), "alice".into());
    let elsewhere = NodeId { host: "elsewhere".into(), ..cluster.id.clone() };
    for login in [
        Login::user("alice"),
        Login::Token(MasterKey::generate(key.id()).nm_token(id.attempt, &cluster.id, &user)),
        Login::Token(key.nm_token(id.attempt, &elsewhere, &user)),
    ] {
        let outcome = Client::new(&cluster.id, login).call(&status).await;
        assert!(matches!(outcome, Err(CallError::Remote(_))), "{outcome:?}");
    }
    let (mut other, stop) =
        (cluster.client(OTHER_APP), StopContainersRequestProto { container_id: vec![id.into()] });
    assert_eq!(other.call(&stop).await.unwrap().failed_requests.len(), 1);
    assert_eq!(other.call(&status).await.unwrap().failed_requests.len(), 1);
    let own = cluster.client(APP).call(&status).await.unwrap();
    assert_eq!(own.status[0].state(), ContainerStateProto::CRunning);
    cluster.stop().await;
}

#[tokio::test]
async fn a_container_key_outlives_one_change_and_a_used_nm_key_all() {
    let cluster = Cluster::start().await;
    let context = command("true");
    cluster.run(&context).await;
    let change_keys = async |id| {
        let key = MasterKey::generate(id);
        let reply = NodeHeartbeatResponseProto {
            container_token_master_key: Some((&key).into()),
            nm_token_master_key: Some((&key).into()),
            ..Default::default()
        };
        cluster.reply(reply).await;
        key
    };
    change_keys(10).await;
    cluster.run(&context).await;
    let newest = change_keys(11).await;

    let (claim, mut client) = (cluster.claim(APP), cluster.client(APP));
    let error = start(&mut client, cluster.token(&claim), &context).await.unwrap_err();
    assert!(error.message.contains("container token names key 1,"), "{error}");
    let token = newest.container_token(&claim, &ResourceTypes::default());
    start(&mut client, token.clone(), &context).await.unwrap();
    cluster.end_of(claim.id).await;
    let error = start(&mut cluster.client(OTHER_APP), token, &context).await.unwrap_err();
    assert!(error.message.contains("no key 2"), "{error}");
}
