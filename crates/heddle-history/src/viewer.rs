//! Who may see what of the past. The rules are those for live applications, with today's queue ACLs.

use heddle_manager::Oversight;
use heddle_model::{Acl, Caller, QueuePath};

pub struct Viewer {
    caller: Caller,
    oversight: Oversight,
}

pub(crate) fn is_under(queue: &str, top: &str) -> bool {
    top == "root" || QueuePath::is_text_within(queue, top)
}

impl Viewer {
    pub fn new(caller: Caller, oversight: Oversight) -> Viewer {
        Viewer { caller, oversight }
    }

    pub fn sees_all(&self) -> bool {
        self.oversight.queues.iter().any(|queue| queue.parent().is_none())
    }

    pub(crate) fn lists_all(&self) -> bool {
        !self.oversight.filters_listings || self.sees_all()
    }

    /// Whether it may view the applications of this user in this queue, whatever their own ACLs are.
    pub(crate) fn oversees(&self, user: &str, queue: &str) -> bool {
        self.caller.user.as_str() == user
            || self.oversight.queues.iter().any(|top| is_under(queue, top.as_str()))
    }

    /// Whether a user's bills in a queue count for it, where only those of `top` and below are wanted.
    pub(crate) fn counts(&self, (user, queue): (&str, &str), top: Option<&str>) -> bool {
        top.is_none_or(|top| is_under(queue, top)) && self.oversees(user, queue)
    }

    pub(crate) fn may_view(&self, user: &str, queue: &str, view_acl: &str) -> bool {
        self.oversees(user, queue) || (view_acl != " " && Acl::parse(view_acl).allows(&self.caller))
    }
}
