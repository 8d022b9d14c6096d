//! From a stock manager that stores nothing to Heddle and back, with no change to a node or a file.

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
