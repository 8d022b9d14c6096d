//! A pair of an earlier release, upgraded one manager at a time.

use std::env;

use super::records::submit_managed;
use super::*;
use crate::failover::numbers;

/// `HEDDLE_EARLIER` names the earlier release's binary.
#[test]
#[ignore = "needs Java, and the binary that HEDDLE_EARLIER names"]
fn with_earlier_release_a_rolling_upgrade_keeps_all_work_which_stock_can_then_take() {
    let binary = env::var_os("HEDDLE_EARLIER").expect("HEDDLE_EARLIER is not set");
    let pair = Pair::new(&[
        ("yarn.node-labels.enabled", "true"),
        ("yarn.scheduler.capacity.root.default.max-parallel-apps", "1"),
    ]);
    let (site, webs) = (&pair.site, [0, 1].map(|number| pair.ports[number].site()));
    let labels = format!("file://{}", site.path("labels").display());
    let earlier = |number: usize| {
        pair.set(number, &[("yarn.node-labels.fs-store.root-dir", &labels)]);
        let mut serve = Command::new(&binary);
        serve.args(["serve", "--conf"]).arg(pair.conf(number)).arg("--data").arg(pair.data(number));
        HeddleServer::start_command(&mut serve, &site.path(&format!("earlier{number}.log")))
            .unwrap()
    };
    let first = earlier(0);
    pair.await_role(0, "ACTIVE");
    let (second, _node) = (earlier(1), pair.node());
    site.yarn(&["rmadmin -addToClusterNodeLabels gpu"]);
    let note = format!("echo $CONTAINER_ID >> {}", site.path("ran").display());
    let commands = ["true".to_owned(), format!("{note}; sleep 600"), note];
    let await_work = |number: usize, states: &[&str]| {
        eventually("the applications and the container", || {
            let mut apps = items(&webs[number].rest("apps").ok()?["apps"]["app"]);
            apps.sort_by_key(|app| app["id"].to_string());
            let containers: i64 = apps
                .iter()
                .filter_map(|app| app["runningContainers"].as_i64())
                .map(|n| n.max(0))
                .sum();
            (apps.iter().map(|app| &app["state"]).eq(states) && containers == 1).then_some(())
        });
        assert!(webs[number].rest("get-node-labels").unwrap().to_string().contains("gpu"));
    };
    submit_managed(webs[0], 1, "default", &commands[0]);
    eventually("its end", || {
        webs[0].rest("apps?states=FAILED").ok().filter(|all| items(&all["apps"]["app"]).len() == 1)
    });
    (2..=3).for_each(|number| submit_managed(webs[0], number, "default", &commands[number - 1]));
    let states = ["FAILED", "ACCEPTED", "ACCEPTED"];
    await_work(0, &states);
    eventually("its process", || site.path("ran").exists().then_some(()));

    second.stop().unwrap();
    let second = pair.heddle(1);
    first.stop().unwrap();
    pair.await_role(1, "ACTIVE");
    await_work(1, &states);
    let first = pair.heddle(0);
    second.stop().unwrap();
    pair.await_role(0, "ACTIVE");
    await_work(0, &states);

    first.stop().unwrap();
    let _stock = pair.stock(1);
    pair.await_role(1, "ACTIVE");
    await_work(1, &states);
    assert_eq!((numbers(webs[1]), site.log("ran").lines().count()), (vec![1, 2, 3], 1));
}
