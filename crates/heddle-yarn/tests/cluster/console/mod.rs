//! The console, and `scheduler-conf`.

mod browser;
mod editing;
mod in_chromium;
mod merging;
mod pages;
mod review;
mod script_and_style;
mod scripts;
mod who;

use std::fs;

use heddle_interop::{Page, Visitor, WebReply};

use crate::harness::*;

const CONFIGURATOR: (&str, &str) = ("heddle.console.configurator.acl", "cy,di");
const HALVES: [(&str, &str); 4] = [
    ("root.queues", "a,b"),
    ("root.a.capacity", "50"),
    ("root.b.capacity", "50"),
    ("user-limit-factor", "-1"),
];

const ACL: &str = "acl_submit_applications";
const SAVE: &str = "Save to draft";

/// Two queues of 5 GiB, with `more` settings.
fn halves(more: &[(&str, &str)]) -> Cluster {
    Cluster::with(&[CONFIGURATOR], &[&HALVES, more].concat()).with_node()
}

fn fair(site: &[(&'static str, &str)], allocations: &str) -> Cluster {
    let allocations = format!("<allocations>{allocations}</allocations>");
    Cluster::fair(&[&[CONFIGURATOR], site].concat(), &allocations).with_node()
}

impl Cluster {
    fn token(&self, user: &str) -> String {
        self.output(&["sign-in", "--data", "data", "--token", "--user", user]).trim().to_owned()
    }

    fn signed_in(&self, user: &str) -> Visitor {
        Visitor::with_token(self.ports.site(), &self.token(user))
    }

    fn editors(&self) -> [Visitor; 2] {
        ["cy", "di"].map(|user| self.signed_in(user))
    }

    fn with_node(self) -> Cluster {
        eventually("the node", || (!self.list("nodes").is_empty()).then_some(()));
        self
    }

    /// The file of either scheduler's queues.
    fn queues_file(&self) -> std::path::PathBuf {
        let fair = self.conf().join("fair-scheduler.xml");
        if fair.exists() { fair } else { self.conf().join("capacity-scheduler.xml") }
    }

    fn queues_text(&self) -> String {
        fs::read_to_string(self.queues_file()).unwrap()
    }

    #[track_caller]
    fn edit_by_hand(&self, old: &str, new: &str) {
        assert!(self.queues_text().contains(old), "{}", self.queues_text());
        fs::write(self.queues_file(), self.queues_text().replace(old, new)).unwrap();
    }

    /// `heddle run` as `user`, until the result is dropped.
    fn hold(&self, user: &str, queue: &str, more: &[&str]) -> Background {
        let mut run = self.heddle(&["run", "--queue", queue]);
        Background::start(run.args(more).args(["--", "sleep", "600"]).env("HADOOP_USER_NAME", user))
    }

    fn files(&self) -> Vec<(String, String)> {
        let entries = fs::read_dir(self.conf()).unwrap().map(Result::unwrap);
        let mut all: Vec<_> = entries
            .map(|entry| {
                (entry.file_name().display().to_string(), fs::read_to_string(entry.path()).unwrap())
            })
            .collect();
        all.sort();
        all
    }

    /// Each queue's path and guarantee in MiB.
    fn guarantees(&self) -> Vec<String> {
        let queues = self.list("queues");
        queues[1..]
            .iter()
            .map(|queue| {
                format!("{} {}", queue["path"].as_str().unwrap(), queue["guarantee"]["memory"])
            })
            .collect()
    }
}

/// Sends a form that no page offers, with the visitor's own token.
fn post(visitor: &Visitor, action: &str, fields: &[(&str, &str)]) -> WebReply {
    let token = visitor.open("pools").value("[name=form-token]").unwrap();
    let mut form = form_urlencoded::Serializer::new(String::new());
    form.append_pair("form-token", &token).extend_pairs(fields);
    visitor.send("POST", &format!("/cluster/{action}"), &form.finish())
}

fn put_conf(visitor: &Visitor, body: &str) -> WebReply {
    visitor.send("PUT", "/ws/v1/cluster/scheduler-conf", body)
}

fn can_apply(review: &Page) -> bool {
    review.has("[name=apply]")
}

#[track_caller]
fn assert_refused(reply: WebReply, status: u16, words: &str) {
    assert!(reply.status == status && reply.body.contains(words), "{reply:?}");
}
