//! The manual's way from stock Hadoop to Heddle and back, with no change to a node or a file.

use heddle_interop::*;

use crate::real::*;

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn a_cluster_with_labels_moves_to_heddle_and_back() {
    let site = Site::new(&[
        ("yarn.node-labels.enabled", "true"),
        ("yarn.scheduler.capacity.root.accessible-node-labels.gpu.capacity", "100"),
        ("yarn.scheduler.capacity.root.default.accessible-node-labels.gpu.capacity", "100"),
        ("yarn.scheduler.capacity.root.default.default-node-label-expression", "gpu"),
    ]);
    let stock = site.stock();
    site.yarn(&[
        "rmadmin -addToClusterNodeLabels gpu(exclusive=true),ssd(exclusive=false)",
        "rmadmin -replaceLabelsOnNode localhost=gpu",
    ]);
    let node = site.node("n1");
    let works = || {
        assert_eq!(site.await_node(&node, "RUNNING")["nodeLabels"][0], "gpu");
        let labels = site.yarn(&["cluster -lnl"]);
        assert!(
            labels.contains("<gpu:exclusivity=true>") && labels.contains("<ssd:exclusivity=false>"),
            "{labels}"
        );
        assert_eq!(site.output(&["run", "--", "echo", "hi"]), "hi\n");
    };
    works();

    let (url, data) = (format!("http://{}", site.ports.web.address()), site.path("data"));
    output_of(site.heddle(&["import-labels", &url, "--data"]).arg(data)).unwrap();
    drop(stock);
    let heddle = site.serve();
    works();

    assert!(heddle.stop().unwrap().success());
    let _stock = site.stock();
    works();
}

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn queues_that_are_kept_in_a_store_move_to_heddle() {
    let site = Site::new(&[("yarn.scheduler.configuration.store.class", "fs")]);
    let store = format!("file://{}", site.path("queues").display());
    write_site(
        &site.conf.join("core-site.xml"),
        &[("yarn.scheduler.configuration.fs.path", store)],
    )
    .unwrap();
    let stock = site.stock();
    site.yarn(&["schedulerconf -add root.b:capacity=40 -update root.default:capacity=60"]);
    let (route, xml) = ("/ws/v1/cluster/scheduler-conf", [("Accept", "application/xml")]);
    let saved = site.ports.site().send("GET", route, &xml, "").unwrap().body;
    drop(stock);

    std::fs::write(site.conf.join("capacity-scheduler.xml"), saved).unwrap();
    let yarn_site = site.log("conf/yarn-site.xml").replace(">fs<", ">memory<");
    std::fs::write(site.conf.join("yarn-site.xml"), yarn_site).unwrap();
    let _heddle = site.serve();
    assert!(site.output(&["queues", "--json"]).contains("root.b"));
}
