//! The load generator against a real server, at a size that takes seconds.

use heddle_bench::conf::{Conf, Policy};
use heddle_bench::load::{Load, Work};
use heddle_bench::shape::Shape;
use heddle_bench::subject::{Manager, Site};
use tokio::task::LocalSet;

#[tokio::test]
async fn containers_complete_and_restarted_nodes_return() {
    let dir = tempfile::tempdir().unwrap();
    let shape = Shape { nodes: 8, apps: 8, users: 3, ..Shape::of(1) };
    let conf = Conf { shape, policy: Policy::Capacity, is_asynchronous: false, history: 10 };
    let site = Site::new(Manager::Heddle, conf, dir.path().join("site")).unwrap();
    let subject = site.start(0).unwrap();
    let play = async {
        let work = Work { task_life: 0..1, ..Work::STANDARD };
        let load = Load::start(&site.ports, shape, work).await.unwrap();
        load.until("containers", || load.running() > 0).await.unwrap();
        load.restart_nodes(0..2).await.unwrap();
        for _ in 0..60 {
            let (tally, ()) = load.watch(tokio::time::sleep(heddle_bench::load::BEAT)).await;
            assert_eq!(tally.first_failure, None);
            if tally.containers > 0 {
                return;
            }
        }
        panic!("no container completed");
    };
    LocalSet::new().run_until(play).await;
    assert!(subject.process.peak_mib().unwrap() > 0.0 && !subject.process.cpu().unwrap().is_zero());
}
