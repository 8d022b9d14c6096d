//! Someone who uses the console with no browser. Each step panics if it goes wrong.

use crate::{Page, Submission, Web, WebReply};

#[derive(Clone, Debug)]
pub struct Visitor {
    web: Web,
    /// The header that says who they are.
    proof: (&'static str, String),
}

impl Visitor {
    pub fn new(web: Web, header: &'static str, value: &str) -> Visitor {
        Visitor { web, proof: (header, value.to_owned()) }
    }

    /// `token` is what `heddle sign-in --token` prints.
    pub fn with_token(web: Web, token: &str) -> Visitor {
        Visitor::new(web, "Authorization", &format!("Bearer {}", token.trim()))
    }

    #[track_caller]
    pub fn send_with(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &str,
    ) -> WebReply {
        let headers = [&[(self.proof.0, &*self.proof.1)], headers].concat();
        self.web.send(method, path, &headers, body).expect("the server answers")
    }

    #[track_caller]
    pub fn send(&self, method: &str, path: &str, body: &str) -> WebReply {
        self.send_with(method, path, &[], body)
    }

    /// The page that a reply is, or leads to.
    #[track_caller]
    pub fn follow(&self, reply: WebReply) -> Page {
        match reply.headers.get("location").and_then(|to| to.to_str().ok()) {
            Some(to) => self.follow(self.send("GET", to.split('#').next().unwrap_or(to), "")),
            None => Page::new(reply.status, &reply.body),
        }
    }

    /// `path` is a link's, or what comes after `/cluster/`.
    #[track_caller]
    pub fn open(&self, path: &str) -> Page {
        let start = if path.starts_with('/') { "" } else { "/cluster/" };
        let page = self.follow(self.send("GET", &format!("{start}{path}"), ""));
        assert_eq!(page.status(), 200, "{path}: {}", page.text());
        page
    }

    /// The page that comes next may be a refusal.
    #[track_caller]
    pub fn submit(&self, form: &Submission) -> Page {
        self.follow(self.send("POST", &form.action, &form.body))
    }

    #[track_caller]
    pub fn press_in(&self, page: &Page, part: &str, button: &str) -> Page {
        let next = self.submit(&page.submission(part, button));
        assert_eq!(next.status(), 200, "{button}: {}", next.text());
        next
    }

    #[track_caller]
    pub fn press(&self, page: &Page, button: &str) -> Page {
        self.press_in(page, "body", button)
    }

    /// Puts one setting of a queue in the draft.
    #[track_caller]
    pub fn set(&self, queue: &str, name: &str, value: &str) {
        self.press(&self.open(&format!("pool/{queue}")).set(name, value), "Save to draft");
    }

    #[track_caller]
    pub fn add(&self, parent: &str, name: &str, share: &str) {
        let page = self.open("pools").fill("[name=parent]", parent).fill("[name=add]", name);
        self.press(&page.fill("[name=share]", share), "Add to draft");
    }

    #[track_caller]
    pub fn remove(&self, queue: &str) {
        let page = self.open(&format!("pool/{queue}"));
        self.press(&page, &page.texts("[name=remove]").concat());
    }

    /// Returns the review of a draft that undoes the change with this number.
    #[track_caller]
    pub fn revert(&self, number: u64) -> Page {
        self.press_in(&self.open("history"), &format!("#change-{number}"), "Revert")
    }

    #[track_caller]
    pub fn apply(&self) {
        self.press(&self.open("review"), "Apply").assert_says("is in force");
    }
}
