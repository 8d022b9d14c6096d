//! The load generator against a real server, at a size that takes seconds.

use heddle_bench::access::Access;
use heddle_bench::conf::{Conf, Policy};
use heddle_bench::load::{Load, Work};
use heddle_bench::mix::Mix;
use heddle_bench::shape::Shape;
use heddle_bench::subject::{Manager, Site};
use heddle_interop::Kdc;
use heddle_model::Protection;
use tokio::task::LocalSet;

fn small_cluster() -> (Shape, Conf) {
    let shape = Shape { nodes: 8, apps: 8, users: 3, ..Shape::of(1) };
    let conf = Conf {
        shape,
        policy: Policy::Capacity,
        is_asynchronous: false,
        history: 10,
        records_history: true,
        preempts: true,
    };
    (shape, conf)
}

#[tokio::test]
async fn containers_complete_and_restarted_nodes_return() {
    let dir = tempfile::tempdir().unwrap();
    let (shape, conf) = small_cluster();
    let site =
        Site::new(Manager::Heddle, conf, Access::default(), dir.path().join("site")).unwrap();
    let subject = site.start(0).unwrap();
    let play = async {
        let work = Work { task_life: 0..1, ..Work::STANDARD };
        let load = Load::start(&site, shape, work).await.unwrap();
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

#[tokio::test]
async fn the_manager_starts_the_masters_of_a_mix_and_their_tasks_run_near_their_data() {
    let dir = tempfile::tempdir().unwrap();
    let (shape, conf) = small_cluster();
    let mix = Some(Mix { task_length: 1, ..Mix::PRODUCTION });
    let shape = Shape { nodes: 20, apps: 10, mix, ..shape };
    let (conf, dir) = (Conf { shape, ..conf }, dir.path().join("site"));
    let site = Site::new(Manager::Heddle, conf, Access::default(), dir).unwrap();
    let _subject = site.start(0).unwrap();
    let play = async {
        let load = Load::start(&site, shape, Work::STANDARD).await.unwrap();
        let (mut local, mut finished) = (0, 0);
        for _ in 0..120 {
            let (tally, ()) = load.watch(tokio::time::sleep(heddle_bench::load::BEAT)).await;
            assert_eq!(tally.first_failure, None);
            (local, finished) = (local + tally.local_containers, finished + tally.finished_apps);
            if local > 0 && finished > 0 {
                return;
            }
        }
        panic!("{local} containers were on their hosts, and {finished} jobs finished");
    };
    LocalSet::new().run_until(play).await;
}

#[tokio::test]
#[ignore = "needs MIT Kerberos; run `cargo xtask test`"]
async fn many_nodes_log_in_at_once_with_kerberos() {
    let Some(kdc) = Kdc::for_this_test().unwrap() else { return };
    let dir = kdc.dir().join("site");
    let access = Access::with_kerberos(kdc, Protection::Privacy).unwrap();
    let (shape, conf) = small_cluster();
    let site = Site::new(Manager::Heddle, conf, access, dir).unwrap();
    let _subject = site.start(0).unwrap();
    let play = async {
        let load = Load::start_before(&site, shape, Work::STANDARD, 500).await.unwrap();
        load.until("containers", || load.running() > 0).await.unwrap();
        let (tally, nodes) = load.watch(load.add_late_nodes()).await;
        assert_eq!((nodes.unwrap().len(), tally.first_failure), (500, None));
    };
    LocalSet::new().run_until(play).await;
}
