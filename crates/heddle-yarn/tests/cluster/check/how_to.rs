//! A configuration with the mistakes of a much-copied guide, mended by nothing but the findings.

use std::fs;
use std::path::Path;

use heddle_interop::write_site;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{check, items, landings, queue, report};

const PREFIX: &str = "yarn.scheduler.capacity.";
const AS_WRITTEN: [(&str, &str); 16] = [
    ("root.queues", "support,engineering,marketing"),
    ("support.queues", "training,services"),
    ("engineering", "development,qa"),
    ("marketing", "sales,advertising"),
    ("root.acl_submit_application", " "),
    ("root.acl_administer_queue", ""),
    ("support.acl_submit_applications", " ana,bo helpers"),
    ("support.acl_administer_queue", "helpers"),
    ("engineering.acl_submit_applications", " cy,dee engineers"),
    ("engineering.acl_administer_queue", "engineers"),
    ("marketing.acl_submit_applications", "eli,fay, sellers"),
    ("marketing.acl_administer_queue", " Engineers"),
    ("queue-mappings", "u:gil:engineering,g:sellers:marketing"),
    ("queue-mappings", "u:ana:weblog"),
    ("queue-mappings", "u:%user:%user"),
    ("queue-mappings", "u:%user:%primary_group"),
];

/// Something of each finding that must come up on the way.
const FOUND: [&str; 17] = [
    "children of root add up to 0",
    "capacity.support.queues is ignored",
    "capacity.engineering is ignored",
    "acl_submit_application is ignored",
    "acl_administer_queue is empty",
    "capacity.marketing.acl_administer_queue is ignored",
    "a space before its first name",
    "admits nobody for being in engineers",
    r#""Engineers", which is not the "engineers""#,
    "yarn.acl.enable is not set",
    "yarn.admin.acl is not set",
    "root.marketing is a parent",
    r#"no queue "weblog""#,
    "queue-mappings is set again",
    "no root.default",
    "is never reached",
    "lists gil, who is refused there",
];

struct Files {
    /// The queues, one on each line after that of the top element.
    queues: Vec<(String, String)>,
    site: Vec<(&'static str, &'static str)>,
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> &'a str {
    let rest = text.split_once(start).unwrap_or_else(|| panic!("{start} in {text}")).1;
    rest.split_once(end).map_or(rest, |(inner, _)| inner)
}

impl Files {
    fn xml(&self) -> String {
        let property = |(key, value): &(String, String)| {
            format!("<property><name>{PREFIX}{key}</name><value>{value}</value></property>\n")
        };
        format!(
            "<configuration>\n{}</configuration>\n",
            String::from_iter(self.queues.iter().map(property))
        )
    }

    fn write(&self, dir: &Path) {
        fs::write(dir.join("capacity-scheduler.xml"), self.xml()).unwrap();
        write_site(&dir.join("yarn-site.xml"), &self.site).unwrap();
    }

    /// Does what the help says. Where it leaves a choice, this is the author's.
    fn follow(&mut self, finding: &Value) {
        let [message, help] = ["message", "help"].map(|key| finding[key].as_str().unwrap());
        let row = finding["line"].as_u64().unwrap() as usize - 2;
        let (key, value) = &mut self.queues[row];
        if help.starts_with("did you mean") {
            *key = between(help, PREFIX, "?").to_owned();
        } else if help.contains("\" for groups") {
            *value = between(help, "", "\" for groups").rsplit('"').next().unwrap().to_owned();
        } else if help.starts_with("write \"") {
            *value = between(help, "\"", "\"").to_owned();
        } else if help.starts_with("write one space for nobody") {
            *value = " ".to_owned();
        } else if help.starts_with("spell both") {
            *value =
                value.replace(between(message, "\"", "\""), between(message, "not the \"", "\""));
        } else if help.starts_with("join the values") {
            let key = key.clone();
            let all: Vec<_> =
                self.queues.extract_if(.., |(own, _)| *own == key).map(|(_, v)| v).collect();
            self.queues.push((key, all.join(",")));
        } else if help.ends_with("CHILD.capacity for each child") {
            let (parent, names) = (between(help, PREFIX, ".CHILD"), value.clone());
            let shares = if parent == "root" { [20, 50, 30] } else { [50, 50, 0] };
            let capacity = |(name, share): (&str, i32)| {
                (format!("{parent}.{name}.capacity"), share.to_string())
            };
            self.queues.extend(names.split(',').zip(shares).map(capacity));
        } else if help.starts_with("map to one of its leaves") {
            let rule = between(message, "\"", "\"");
            let mended =
                format!("{}:{}", rule.rsplit_once(':').unwrap().0, between(help, ": ", " "));
            *value = value.replace(rule, &mended);
        } else if help.ends_with("map to a leaf that is declared") {
            *value = value.replace("weblog", "services");
        } else if help.ends_with("or remove one") {
            *value = value.replace(&format!(",{}", between(message, "\"", "\"")), "");
        } else if help.ends_with("by rules that name leaves") {
            *value =
                value.replace(between(message, "\"", "\""), "g:helpers:training,g:engineers:qa");
        } else if help.starts_with("add ") {
            let (key, name) = (between(help, PREFIX, ","), between(help, "add ", " "));
            self.queues.push((key.to_owned(), name.to_owned()));
        } else if help.starts_with("set yarn.acl.enable to true") {
            self.site.push(("yarn.acl.enable", "true"));
        } else if help.starts_with("set yarn.admin.acl to the administrators") {
            self.site.push(("yarn.admin.acl", "yarn"));
        } else {
            panic!("no way to follow {finding}");
        }
    }
}

#[test]
fn following_the_findings_ends_in_what_the_author_meant() {
    let home = TempDir::new().unwrap();
    let dir = home.path();
    let queues = AS_WRITTEN.map(|(key, value)| (key.to_owned(), value.to_owned())).into();
    let mut files = Files { queues, site: Vec::new() };

    let as_lines =
        AS_WRITTEN.map(|(key, value)| format!("{PREFIX}{key}={value} (a remark)\n")).concat();
    let misspelt = files.xml().replacen("</property>", "</proprty>", 1);
    for (text, help) in [(as_lines, "write XML"), (misspelt, "close each element by its own name")]
    {
        fs::write(dir.join("capacity-scheduler.xml"), text).unwrap();
        let (code, output) = check(dir, &[]);
        assert!(code == 1 && output.contains(help), "{output}");
    }

    let mut seen = String::new();
    for _ in 0..50 {
        files.write(dir);
        let found = report(dir, &[]);
        let all = items(&found["diagnostics"]);
        seen.extend(all.iter().map(|finding| finding["message"].as_str().unwrap()));
        let Some(first) = all.first() else { break };
        files.follow(first);
    }
    assert_eq!(check(dir, &["--strict"]).0, 0, "{}", check(dir, &[]).1);
    assert_eq!(Vec::from_iter(FOUND.iter().filter(|text| !seen.contains(**text))), [&""; 0]);

    let found = report(dir, &[]);
    let leaves = items(&found["queues"]).iter().filter(|queue| queue["leaf"] == true);
    let leaves: Vec<&str> = leaves.map(|queue| queue["path"].as_str().unwrap()).collect();
    let [training, services, development, qa, sales, advertising] = leaves[..] else {
        panic!("{leaves:?}")
    };
    assert_eq!(
        [training, qa, advertising],
        ["root.support.training", "root.engineering.qa", "root.marketing.advertising"]
    );
    let helpers = json!({"everyone": false, "users": [], "groups": ["helpers"]});
    assert_eq!(queue(&found, services)["administer"], helpers);
    let no = "";
    for (user, groups, lands) in [
        ("ana", "", [services, training, services, no, no, no, no]),
        ("gil", "", [development, no, no, development, no, no, no]),
        ("eli", "", [no, no, no, no, no, sales, advertising]),
        ("hal", "sellers", [sales, no, no, no, no, sales, advertising]),
        ("ivy", "helpers", [training, training, services, no, no, no, no]),
        ("jo", "visitors", [no; 7]),
    ] {
        let found = landings(dir, user, groups);
        assert_eq!(
            Vec::from_iter(found.iter().map(|queue| queue.as_str().unwrap_or(no))),
            lands,
            "{user}"
        );
    }
}
