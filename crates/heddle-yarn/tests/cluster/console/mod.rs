//! The console, and `scheduler-conf`.

mod browser;
mod editing;
mod in_chromium;
mod review;
mod scripts;
mod who;

use std::fs;

use heddle_interop::{Web, WebReply};

use crate::harness::*;

const CONFIGURATOR: (&str, &str) = ("heddle.console.configurator.acl", "cy,di");
const HALVES: [(&str, &str); 4] = [
    ("root.queues", "a,b"),
    ("root.a.capacity", "50"),
    ("root.b.capacity", "50"),
    ("user-limit-factor", "-1"),
];

/// Someone who sends the console's forms, with no browser.
struct Visitor {
    web: Web,
    header: (&'static str, String),
}

/// The value of a hidden field.
fn hidden<'a>(page: &'a str, name: &str) -> &'a str {
    let (_, rest) =
        page.split_once(&format!("name=\"{name}\" value=\"")).unwrap_or_else(|| panic!("{page}"));
    rest.split('"').next().unwrap()
}

impl Cluster {
    fn token(&self, user: &str) -> String {
        self.output(&["sign-in", "--data", "data", "--token", "--user", user]).trim().to_owned()
    }

    fn signed_in(&self, user: &str) -> Visitor {
        Visitor {
            web: self.ports.site(),
            header: ("Authorization", format!("Bearer {}", self.token(user))),
        }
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

impl Visitor {
    fn send(&self, method: &str, path: &str, body: &str) -> WebReply {
        self.web.send(method, path, &[(self.header.0, &self.header.1)], body).unwrap()
    }

    fn page(&self, path: &str) -> String {
        let reply = self.send("GET", &format!("/cluster/{path}"), "");
        assert_eq!(reply.status, 200, "{}", reply.body);
        reply.body
    }

    fn post(&self, action: &str, fields: &[(&str, &str)]) -> WebReply {
        let mut form = form_urlencoded::Serializer::new(String::new());
        form.append_pair("form-token", hidden(&self.page("pools"), "form-token"))
            .extend_pairs(fields);
        self.send("POST", &format!("/cluster/{action}"), &form.finish())
    }

    fn submit(&self, action: &str, fields: &[(&str, &str)]) {
        let reply = self.post(action, fields);
        assert_eq!(reply.status, 303, "{}", reply.body);
    }

    fn set(&self, queue: &str, name: &str, value: &str) {
        self.submit("edit", &[("queue", queue), ("name", name), ("value", value)]);
    }

    fn apply(&self) {
        self.submit("apply", &[("fingerprint", hidden(&self.page("review"), "fingerprint"))]);
    }

    fn conf(&self, body: &str) -> WebReply {
        self.send("PUT", "/ws/v1/cluster/scheduler-conf", body)
    }
}

#[track_caller]
fn assert_refused(reply: WebReply, status: u16, words: &str) {
    assert!(reply.status == status && reply.body.contains(words), "{reply:?}");
}
