//! What the command never sends: wrong tokens, bad frames and filters.

use std::io::{Read, Write};
use std::net::TcpStream;

use heddle_model::{AppId, AttemptId, Master, ResourceTypes, Submission};
use heddle_wire::convert::encode_submission;
use heddle_wire::proto::*;
use heddle_wire::{CallError, Client, Login, MasterKey, TokenId, TokenKind, class};

use crate::harness::*;

pub fn client(cluster: &Cluster, user: &str) -> Client {
    Client::new(cluster.ports.client.address(), Login::user(user))
}

pub async fn submit(client: &mut Client, edit: impl FnOnce(&mut Submission)) -> AppId {
    let created = client.call(&GetNewApplicationRequestProto {}).await.unwrap();
    let id = created.application_id.unwrap().try_into().unwrap();
    let mut submission = Submission::new(id, Master::Unmanaged);
    edit(&mut submission);
    let application_submission_context =
        Some(encode_submission(&submission, &ResourceTypes::default()));
    client.call(&SubmitApplicationRequestProto { application_submission_context }).await.unwrap();
    id
}

pub async fn token(client: &mut Client, id: AppId) -> Option<TokenProto> {
    let request = GetApplicationReportRequestProto { application_id: Some(id.into()) };
    client.call(&request).await.unwrap().application_report.unwrap().am_rm_token
}

fn class_of<T: std::fmt::Debug>(outcome: Result<T, CallError>) -> String {
    match outcome {
        Err(CallError::Remote(error)) => error.class,
        other => panic!("not refused: {other:?}"),
    }
}

#[tokio::test]
async fn only_the_owners_own_token_opens_the_scheduler_port() {
    let cluster = Cluster::start();
    let mut ana = client(&cluster, "ana");
    let (app, other) = (submit(&mut ana, |_| ()).await, submit(&mut ana, |_| ()).await);
    assert_eq!(token(&mut client(&cluster, "bo"), app).await, None);
    let real = token(&mut ana, app).await.unwrap();
    let key_id = TokenId::decode(TokenKind::AmRm, &real.identifier).unwrap().key_id;
    let forge = |app| MasterKey::generate(key_id).amrm_token(AttemptId { app, number: 1 });
    let register = async |login| {
        let mut scheduler = Client::new(cluster.ports.scheduler.address(), login);
        scheduler.call(&RegisterApplicationMasterRequestProto::default()).await
    };

    assert_eq!(class_of(register(Login::user("ana")).await), class::ACCESS_CONTROL);
    let borrowed = TokenProto { password: real.password.clone(), ..forge(other) };
    for wrong in [forge(app), borrowed] {
        let class = class_of(register(Login::Token(wrong)).await);
        assert!([class::INVALID_TOKEN, class::ACCESS_CONTROL].contains(&&*class), "{class}");
    }
    assert_eq!(register(Login::Token(real)).await.unwrap().queue(), "root.default");
}

#[tokio::test]
async fn a_bad_frame_closes_only_its_own_connection() {
    let cluster = Cluster::start();
    let mut bystander = client(&cluster, "ana");
    submit(&mut bystander, |_| ()).await;
    let ports = &cluster.ports;
    for port in [&ports.client, &ports.scheduler, &ports.tracker, &ports.admin] {
        for bytes in [
            &b"GET / HTTP/1.1\r\n\r\n"[..],
            b"hrpc\x09\0\0\x7f\xff\xff\xff",
            b"hrpc\x09\0\0\0\0\0\x02\xff\xff",
        ] {
            let mut stream = TcpStream::connect(port.address()).unwrap();
            stream.write_all(bytes).unwrap();
            // It ends, with an answer or a reset.
            drop(stream.read_to_end(&mut Vec::new()));
        }
    }
    assert_eq!(
        bystander.call(&GetApplicationsRequestProto::default()).await.unwrap().applications.len(),
        1
    );
    assert_eq!(cluster.output(&["run", "--", "echo", "hi"]), "hi\n");
}

#[tokio::test]
async fn listings_are_filtered() {
    let cluster = Cluster::start();
    let mut ana = client(&cluster, "ana");
    submit(&mut ana, |app| (app.app_type, app.name) = ("SPARK".into(), "etl".into())).await;
    submit(&mut client(&cluster, "bo"), |app| app.tags = ["nightly".into()].into()).await;
    submit(&mut ana, |app| app.queue = "nowhere".into()).await;
    type Edit = fn(&mut GetApplicationsRequestProto);
    let cases: [(Edit, &[i32]); 10] = [
        (|_| (), &[1, 2, 3]),
        (|f| f.application_types = vec!["spark".into()], &[1]),
        (|f| f.push_application_states(YarnApplicationStateProto::Failed), &[3]),
        (|f| f.users = vec!["bo".into()], &[2]),
        (|f| f.queues = vec!["default".into()], &[1, 2]),
        (|f| f.application_tags = vec!["Nightly".into()], &[2]),
        (|f| f.name = Some("etl".into()), &[1]),
        (|f| f.finish_begin = Some(1), &[3]),
        (|f| f.set_scope(ApplicationsRequestScopeProto::Own), &[1, 3]),
        (|f| f.limit = Some(2), &[1, 2]),
    ];
    for (edit, expected) in cases {
        let mut filter = GetApplicationsRequestProto::default();
        edit(&mut filter);
        let apps = ana.call(&filter).await.unwrap().applications;
        let numbers: Vec<i32> = apps.iter().map(|app| app.application_id.unwrap().id()).collect();
        assert_eq!(numbers, expected, "{filter:?}");
    }
}

#[tokio::test]
async fn a_service_acts_only_for_those_whom_it_is_allowed() {
    let site = [
        ("hadoop.proxyuser.livy.users", "ana"),
        ("hadoop.proxyuser.livy.hosts", "127.0.0.0/8"),
        ("hadoop.proxyuser.oozie.users", "*"),
        ("hadoop.proxyuser.oozie.hosts", "192.0.2.1"),
    ];
    let cluster = Cluster::with(&site, &ONE_QUEUE);
    let proxy = |service: &str, user: &str| {
        let login = Login::User { user: user.into(), real_user: Some(service.into()) };
        Client::new(cluster.ports.client.address(), login)
    };
    submit(&mut proxy("livy", "ana"), |_| ()).await;
    assert_eq!(cluster.last_app()["user"], "ana");
    for (service, user) in [("livy", "bo"), ("oozie", "ana"), ("hive", "ana")] {
        let outcome = proxy(service, user).call(&GetNewApplicationRequestProto {}).await;
        assert_eq!(class_of(outcome), class::AUTHORIZATION);
    }
}

#[tokio::test]
async fn a_token_is_good_through_a_restart_and_not_once_its_attempt_has_ended() {
    let mut cluster = Cluster::start();
    let mut ana = client(&cluster, "ana");
    let app = submit(&mut ana, |_| ()).await;
    let login = Login::Token(token(&mut ana, app).await.unwrap());
    let mut master = Client::new(cluster.ports.scheduler.address(), login);
    cluster.restart();
    master.call(&RegisterApplicationMasterRequestProto::default()).await.unwrap();

    let other = submit(&mut client(&cluster, "bo"), |_| ()).await;
    let foreign =
        heddle_model::ContainerId { attempt: AttemptId { app: other, number: 1 }, number: 1 };
    let release = AllocateRequestProto { release: vec![foreign.into()], ..Default::default() };
    assert!(class_of(master.call(&release).await).ends_with("InvalidContainerReleaseException"));
    cluster.output(&["kill", &app.to_string()]);
    assert!(
        class_of(master.call(&AllocateRequestProto::default()).await)
            .ends_with("AttemptNotFoundException")
    );
}
