use std::time::Duration;

use heddle_model::*;

use super::world::*;
use crate::cluster::managed;

const CLOSED: &str =
    "yarn.acl.enable = true; yarn.admin.acl = yarn; C.root.acl_administer_queue = yarn";

#[test]
fn it_takes_the_right_to_view_and_shows_no_more_of_others_than_a_listing() {
    for filters in [false, true] {
        let filter = format!("yarn.webapp.filter-entity-list-by-user = {filters}");
        let mut world = World::new(&[FREE, ONE, CLOSED, &filter], &[4]);
        let (hog, app) =
            (world.start("bo", "a", &[ask(1, 9)]), world.start("ana", "a", &[ask(1, 1)]));
        let explain = |name| world.explain_to(name, app);
        assert_eq!(explain("bo").unwrap_err().kind, RefusalKind::AccessDenied);

        let named =
            |holding| Holder::App { id: hog, user: "bo".into(), queue: "root.a".into(), holding };
        let all = Holding {
            amount: Resources::new(4096, 4),
            master: Resources::default(),
            held: Duration::ZERO,
        };
        let unnamed = Holder::Others { apps: 1, amount: None };
        let holders = |name| {
            let reasons = explain(name).unwrap().waits.remove(0).obstacles;
            reasons.into_iter().filter_map(|mut reason| reason.holders.pop()).collect::<Vec<_>>()
        };
        assert_eq!(holders("yarn"), [(); 2].map(|()| named(Some(all.clone()))));
        // That it runs is in a listing. That it asks for more is not.
        assert_eq!(holders("ana"), [if filters { unnamed.clone() } else { named(None) }, unnamed]);
        let all = format!("{:?}", explain("ana").unwrap());
        assert_eq!(
            all.contains("\"bo\"")
                || all.contains(&hog.to_string())
                || all.contains(&format!("{hog:?}")),
            !filters
        );
    }
}

#[test]
fn it_advises_ending_only_what_the_caller_may_view() {
    let mut world = World::new(&[FREE, ONE, CLOSED, "C.maximum-am-resource-percent = 0.1"], &[4]);
    let (shell, app) = (world.launch("bo", "a"), world.submit("ana", "a", managed(1)));
    let to_end = |name| {
        let reason = world.explain_to(name, app).unwrap().waits.remove(0).obstacles.remove(0);
        reason.remedies.into_iter().flat_map(|remedy| remedy.apps).collect::<Vec<_>>()
    };
    assert_eq!((to_end("yarn"), to_end("ana")), (vec![shell], vec![]));
}
