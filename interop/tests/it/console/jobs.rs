//! Spark on a stock NodeManager, seen and steered from the console.

use std::fs;

use heddle_interop::*;

use super::signed_in;
use crate::editing::EDITORS;
use crate::real::*;
use crate::spark::right_answer;
use crate::spark_sharing::HOLDING_JOB;

const ALLOCATIONS: &str = r#"<allocations><queue name="batch"/><queue name="adhoc"/>
    <queueMaxAMShareDefault>-1</queueMaxAMShareDefault></allocations>"#;

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn preemption_from_the_console_takes_a_spark_executor_whose_logs_are_read_once_aggregated() {
    let history = Port::reserve().unwrap();
    let logs_url = format!("http://{}/jobhistory/logs", history.address());
    let site = Site::new(&[
        EDITORS,
        FAIR_SCHEDULER,
        ("yarn.scheduler.fair.waitTimeBeforeKill", "1000"),
        ("yarn.log-aggregation-enable", "true"),
        ("yarn.log.server.url", &logs_url),
    ]);
    fs::write(site.conf.join("fair-scheduler.xml"), ALLOCATIONS).unwrap();
    let (_server, node) = (site.serve(), site.node("n1"));
    let mut submit = site.tools.spark_submit(&site.conf, site.dir.path()).unwrap();
    submit.args([
        "--queue",
        "batch",
        "--num-executors",
        "3",
        "--executor-memory",
        "600m",
        HOLDING_JOB,
    ]);
    let mut spark =
        Daemon::spawn("Spark", submit.arg(site.path("go")), &site.path("spark.log")).unwrap();
    let app = site.await_app(|app| app["runningContainers"] == 4)["id"].take();
    let cy = signed_in(&site, "data", site.ports.site(), "cy");
    let await_page = |path: &str, words: &str| {
        eventually(words, || Some(cy.open(path)).filter(|page| page.says(words)))
    };
    for logs in cy.open("containers").attributes("tbody th a", "href").iter().skip(1) {
        await_page(logs, "Successfully registered with driver");
    }

    let mut run = site.heddle(&["run", "--queue", "adhoc", "--", "true"]);
    let mut starved = Daemon::spawn("heddle run", &mut run, &site.path("run.log")).unwrap();
    let waiting =
        await_page("apps?state=waiting", "adhoc").attributes("tbody th a", "href").remove(0);
    await_page(&waiting, "yarn.scheduler.fair.preemption");
    let review = cy.press(&cy.open("pools").tick("#preemption", true), "Save and review");
    cy.press(&review.set("defaultFairSharePreemptionTimeout", "1"), "Change");
    cy.apply();
    assert!(starved.wait(TIMEOUT).unwrap().success());
    let victim = cy.open("preemptions").link("1 GiB");
    site.signal("go");
    assert!(spark.wait(TIMEOUT).unwrap().success());
    assert!(site.log("spark.log").contains(&right_answer()));

    let own_logs = site.path("n1/userlogs").join(app.as_str().unwrap());
    eventually("the node to hand over its logs", || (!own_logs.exists()).then_some(()));
    drop(node);
    let scratch = site.path("history");
    let _history =
        StockJobHistory::start(&site.conf, &StockOptions::new(&site.ports, &scratch), &history)
            .unwrap();
    let page = await_page(&victim, "This is from the aggregated logs");
    page.assert_says("Preempted (-102)").assert_says("Successfully registered with driver");
    let link = page.link("Aggregated logs");
    let stocks = Web(history.address()).text(&link[link.find("/jobhistory").unwrap()..]).unwrap();
    assert!(link.starts_with(&logs_url) && stocks.contains("Log Type: stderr"), "{link}: {stocks}");
}
