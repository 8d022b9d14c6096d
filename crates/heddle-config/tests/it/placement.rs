//! The order of nodes, and resource profiles.

use heddle_config::{Config, Loaded};
use heddle_model::Resources;
use heddle_model::settings::NodeOrder;

use crate::{config, dir_with, load_lines};

const POLICIES: &str = "org.apache.hadoop.yarn.server.resourcemanager.scheduler.placement";

#[test]
fn multi_node_placement_orders_the_nodes_unless_heddles_own_key_does() {
    let class = |name: &str| format!("multi-node-sorting.policy.p.class={POLICIES}.{name}");
    let (usage, on) =
        (class("ResourceUsageMultiNodeLookupPolicy"), "multi-node-placement-enabled=true");
    let order = |lines: &[&str]| config(lines).manager.scheduler.node_order;
    assert_eq!(order(&[&usage, "multi-node-sorting.policy=p"]), NodeOrder::Spread);
    assert_eq!(order(&[on, &usage, "multi-node-sorting.policy=p"]), NodeOrder::LeastUsed);
    assert_eq!(order(&[on, &usage, "root.a.multi-node-sorting.policy=p"]), NodeOrder::LeastUsed);
    let own = "heddle.scheduler.node-order= Pack ";
    assert_eq!(order(&[on, &usage, "multi-node-sorting.policy=p", own]), NodeOrder::Pack);

    let found = load_lines(&[on, &class("Mine"), "multi-node-sorting.policy=p"]).diagnostics;
    assert!(found[0].message.contains("containers are spread"), "{found:#?}");
    assert!(load_lines(&[on, "multi-node-sorting.policy=p"]).into_result().is_err());
}

fn with_profiles(text: &str) -> Loaded<Config> {
    let dir = dir_with(&[("sizes.json", text)]);
    let key = "yarn.resourcemanager.resource-profiles";
    let file = format!("{key}.source-file={}", dir.path().join("sizes.json").display());
    load_lines(&[&format!("{key}.enabled=true"), &file])
}

#[test]
fn profiles_are_the_same_however_the_file_was_saved() {
    let text = "{\n\"note\": \"sizes\",\n\"default\": {\"memory-mb\": \"2Gi\", \"vcores\": 2}\n}\n";
    for saved in [text.to_owned(), format!("\u{feff}{}", text.replace('\n', "\r\n\r\n"))] {
        let profiles = with_profiles(&saved).into_result().unwrap().0.manager.profiles.unwrap();
        assert_eq!(Vec::from_iter(profiles.keys()), ["default", "maximum", "minimum"]);
        assert_eq!(profiles["default"], Resources::new(2048, 2));
    }
}

#[test]
fn a_wrong_profile_is_named_with_its_fix() {
    for (text, says) in [
        ("[]", "write it as"),
        ("{}", "no profile named default"),
        (r#"{"default": {"vcores": 1}}"#, "give it memory-mb"),
        (r#"{"default": {"memory-mb": -1, "vcores": 1}}"#, "from 0 up"),
        (r#"{"default": {"memory-mb": 1, "vcores": 1, "gpu": 1}}"#, "resource-types.xml"),
        (r#"{"default": {"memory-mb": 1, "vcores": 1}, "minimum": {}}"#, "rename it"),
    ] {
        let found = format!("{:?}", with_profiles(text).into_result().unwrap_err());
        assert!(found.contains(says), "{text}: {found}");
    }
}

#[test]
fn a_finding_points_at_the_profiles_own_line() {
    for (second, is_error) in
        [(r#"{"vcores": 1}"#, true), (r#"{"memory-mb": 9000, "vcores": 1}"#, false)]
    {
        let text =
            format!("{{\"default\": {{\"memory-mb\": 1, \"vcores\": 1}},\n\"big\": {second}}}");
        let found = with_profiles(&text).diagnostics;
        let [found] = &found[..] else { panic!("{found:?}") };
        let place = found.place.as_ref().unwrap();
        assert!(place.file().ends_with("sizes.json") && place.line() == 2, "{found:?}");
        assert_eq!(found.is_error(), is_error);
    }
}
