use heddle_model::settings::PriorityAcl;
use heddle_model::*;

use crate::cluster::*;

/// ana may submit to `a`, which ops administers, and bo to `b`. The cluster's administrator is yarn.
fn guarded() -> Cluster {
    let (mut a, mut b) = (queue("root.a", 50.0), queue("root.b", 50.0));
    a.submit_acl.value = Acl::parse("ana");
    a.administer_acl.value = Acl::parse(" ops");
    b.submit_acl.value = Acl::parse("bo");
    let only_bo = PriorityAcl { who: Acl::parse("bo"), max_priority: 3, default_priority: Some(2) };
    b.leaf.priority_acls.value = vec![only_bo];
    let mut settings = settings([a, b]);
    settings.admins.value = Acl::parse("yarn");
    settings.scheduler.acls_enabled = true;
    settings.scheduler.max_priority = 10;
    settings.scheduler.root.submit_acl.value = Acl::nobody();
    settings.scheduler.root.administer_acl.value = Acl::nobody();
    Cluster::with_nodes(settings, &[8])
}

fn operator() -> Caller {
    Caller { groups: ["ops".into()].into(), ..user("cy") }
}

#[test]
fn a_refusal_says_who_where_and_which_setting() {
    let mut cluster = guarded();
    let to_b = |submission: &mut Submission| submission.queue = "b".to_owned();
    let refusal = cluster.submit_as(&operator(), Master::Unmanaged, to_b).unwrap_err();
    assert_eq!(refusal.kind, RefusalKind::AccessDenied);
    for part in ["user cy", "ops", "queue root.b", "root.b.acl_submit_applications"] {
        assert!(refusal.message.contains(part), "{refusal}");
    }
    let app = cluster.running("a").app;
    let refusal = cluster.manager.kill(app, &user("bo"), "").unwrap_err();
    for part in ["user bo", "root.a.acl_administer_queue", "yarn.admin.acl"] {
        assert!(refusal.message.contains(part), "{refusal}");
    }
}

#[test]
fn others_see_that_an_application_exists_and_no_more() {
    let mut cluster = guarded();
    let am = cluster.running("a");
    cluster.allocate(am, asks(1, 1));
    let containers =
        |caller: &Caller| cluster.manager.app_report(am.app, caller).unwrap().usage.containers;
    assert_eq!(
        [user("ana"), operator(), user("yarn"), user("bo")].map(|c| containers(&c)),
        [1, 1, 1, 0]
    );
    let refusal = cluster.manager.container_reports(am, &user("bo")).unwrap_err();
    assert_eq!(refusal.kind, RefusalKind::AccessDenied);
    assert_eq!(cluster.manager.app_reports(&user("bo")).len(), 1);
    assert!(!cluster.manager.may_view_app(am.app, &user("bo")));
}

#[test]
fn a_move_takes_the_right_to_change_the_application_and_to_submit_to_the_target() {
    let mut cluster = guarded();
    let shared = |submission: &mut Submission| {
        (submission.queue, submission.modify_acl) = ("a".to_owned(), Acl::parse("bo"));
    };
    let (open, closed) = (
        cluster.submit_as(&user("ana"), Master::Unmanaged, shared).unwrap(),
        cluster.running("a").app,
    );
    for (app, caller) in [(open, "ana"), (open, "yarn"), (closed, "bo")] {
        let refusal = cluster.manager.move_app(app, "b", &user(caller)).unwrap_err();
        assert_eq!(refusal.kind, RefusalKind::AccessDenied);
    }
    cluster.manager.move_app(open, "b", &user("bo")).unwrap();
    assert_eq!(cluster.report(open).queue.as_str(), "root.b");
}

#[test]
fn a_priority_acl_gives_a_default_and_a_ceiling() {
    let (mut cluster, bo) = (guarded(), user("bo"));
    let app = cluster.submit_as(&bo, Master::Unmanaged, |s| s.queue = "b".to_owned()).unwrap();
    assert_eq!(cluster.report(app).priority, 2);
    assert_eq!(cluster.manager.set_priority(app, 3, &bo), Ok(3));
    assert_eq!(
        cluster.manager.set_priority(app, 4, &bo).unwrap_err().kind,
        RefusalKind::AccessDenied
    );
}

#[test]
fn admin_commands_check_their_acl_even_with_acls_off() {
    let mut settings = settings([queue("root.default", 100.0)]);
    settings.admins.value = Acl::parse("yarn");
    let mut cluster = Cluster::new(settings.clone());
    let refusal = cluster.manager.refresh(settings.clone(), &user("ana")).unwrap_err();
    assert_eq!(refusal.kind, RefusalKind::AccessDenied);
    assert_eq!(cluster.manager.refresh(settings, &user("yarn")), Ok(()));
}
