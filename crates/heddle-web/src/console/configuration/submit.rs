//! A form's fields, as edits. [`super::controls`] writes them.

use std::collections::BTreeMap;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect};
use heddle_config::edit::{Declared, Edit, Updates};
use heddle_model::QueuePath;

use super::controls::comma_list;
use crate::answer::{Failure, heavy};
use crate::console::page::{Posted, Shown};
use crate::request_context::Query;

/// One setting's fields in a form. `name` starts them, and a repeated field has its last value.
#[derive(Default)]
struct Control<'a> {
    queue: &'a str,
    name: &'a str,
    /// What goes around a name that the editor typed.
    around: [&'a str; 2],
    shape: &'a str,
    was: Option<&'a str>,
    value: &'a str,
    groups: &'a str,
}

/// Whether two values differ by more than a form's layout can make them.
fn differ(a: &str, b: &str) -> bool {
    let [a, b] = [a, b].map(|text| text.chars().filter(|c| !c.is_whitespace() && *c != ','));
    a.ne(b)
}

pub fn stale(what: &str) -> Failure {
    let why = "has been changed since that page was loaded, so nothing was saved; load it again";
    Failure::new(StatusCode::CONFLICT, format!("{what:.300} {why}"))
}

impl Control<'_> {
    /// Returns the value as it goes into the file. An empty one removes the setting.
    fn text(&self, value: &str, groups: &str) -> String {
        match self.shape {
            "list" => comma_list(value),
            // A group's name may have a space, but one among the users would make groups of the rest.
            "acl" => {
                match [comma_list(&value.replace(char::is_whitespace, ",")), comma_list(groups)] {
                    // A root with no ACL is open to all, so an ACL of no one must be spelt out.
                    [users, groups]
                        if groups.is_empty() && (!users.is_empty() || self.queue != "root") =>
                    {
                        users
                    }
                    [users, groups] => format!("{users} {groups}"),
                }
            }
            _ => value.trim().replace("\r\n", "\n"),
        }
    }

    fn is_stale(&self, now: &Declared, new: &str) -> bool {
        let values =
            if self.queue.is_empty() { Some(&now.global) } else { now.queue(&self.queue.into()) };
        let unset = if self.shape == "acl" && self.queue == "root" { "*" } else { "" };
        let current = values.and_then(|values| values.get(self.name)).map_or(unset, String::as_str);
        // A box shows what is inherited, and has no third value to lose.
        self.shape != "flag"
            && self.was.is_some_and(|was| differ(was, current) && differ(new, current))
    }

    fn update(&self, now: &Declared) -> Result<Option<(String, Option<String>)>, Failure> {
        let was = self.was.unwrap_or_default();
        let (old_value, old_groups) =
            was.split_once(' ').filter(|_| self.shape == "acl").unwrap_or((was, ""));
        let new = self.text(self.value, self.groups);
        if new == self.text(old_value, old_groups) {
            return Ok(None);
        }
        if self.name.trim().is_empty() {
            return Err(Failure::bad_request(format!(
                "the value {new:.100?} has no name beside it; give it one"
            )));
        }
        if self.is_stale(now, &new) {
            return Err(stale(format!("the setting {} {}", self.queue, self.name).trim()));
        }
        let name = [self.around[0], self.name.trim(), self.around[1]].concat();
        Ok(Some((name, Some(new).filter(|new| !new.is_empty()))))
    }
}

fn controls(form: &Query) -> Vec<Control<'_>> {
    let (mut all, mut queue) = (Vec::<Control>::new(), "");
    for (key, text) in &form.0 {
        match (&**key, all.last_mut()) {
            ("queue", _) => queue = text,
            ("name", _) => all.push(Control { queue, name: text, ..Control::default() }),
            ("before", Some(last)) => last.around[0] = text,
            ("after", Some(last)) => last.around[1] = text,
            ("shape", Some(last)) => last.shape = text,
            ("was", Some(last)) => last.was = Some(text),
            ("value", Some(last)) => last.value = text,
            ("groups", Some(last)) => last.groups = text,
            _ => {}
        }
    }
    all
}

fn edits(form: &Query, now: &Declared) -> Result<Vec<Edit>, Failure> {
    if let Some(path) = form.get("remove") {
        return Ok(vec![Edit::Remove(path.into())]);
    }
    let mut edits = Vec::new();
    let added = form.get("parent").map(|parent| match form.get("add").unwrap_or_default().trim() {
        dotted if dotted.contains('.') => {
            Err(Failure::bad_request("a queue's name can have no dot; give the rest as its parent"))
        }
        name => Ok(QueuePath::from(parent.trim()).child(name)),
    });
    let added = added.transpose()?;
    edits.extend(added.clone().map(Edit::Add));
    let mut by_queue = BTreeMap::<&str, Updates>::new();
    for control in controls(form) {
        if let Some((name, value)) = control.update(now)? {
            let queue = added.as_ref().map_or(control.queue, QueuePath::as_str);
            by_queue.entry(queue).or_default().insert(name, value);
        }
    }
    edits.extend(by_queue.into_iter().map(|(queue, updates)| match queue {
        "" => Edit::Global(updates),
        path => Edit::Queue(path.into(), updates),
    }));
    // The switch comes last, so that it sees a timeout that the same form sets.
    let preempts = form.get("preempts").is_some();
    let is_switched = form.get("preempted").is_some_and(|was| was != preempts.to_string());
    edits.extend(is_switched.then_some(Edit::Preemption(preempts)));
    Ok(edits)
}

/// The files as the form's edits will find them.
pub async fn declared(posted: &Posted) -> Result<Declared, Failure> {
    let draft = posted.page.context.server.draft_for(Some(&posted.editor()?)).await?;
    heavy(move || draft.declared()).await?.map_err(Failure::bad_request)
}

pub async fn save(posted: &Posted, edits: Vec<Edit>) -> Shown {
    posted.page.context.server.edit(&posted.editor()?, edits).await?;
    match (posted.form.get("review"), posted.form.get("remove")) {
        (Some(_), _) => Ok(Redirect::to("/cluster/review").into_response()),
        (None, Some(_)) => Ok(Redirect::to("/cluster/pools").into_response()),
        (None, None) => posted.onward("/cluster/pools"),
    }
}

pub async fn edit(posted: Posted) -> Shown {
    save(&posted, edits(&posted.form, &declared(&posted).await?)?).await
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(form: &str) -> Vec<String> {
        let (form, mut now) = (Query::of(Some(form)), Declared::default());
        for control in controls(&form) {
            let own = [(control.name.to_owned(), control.was.unwrap_or_default().to_owned())];
            match now.queues.iter_mut().find(|(path, _)| path.as_str() == control.queue) {
                _ if control.queue.is_empty() => now.global.extend(own),
                Some((_, values)) => values.extend(own),
                None => now.queues.push((control.queue.into(), own.into())),
            }
        }
        edits(&form, &now).unwrap().iter().map(Edit::to_string).collect()
    }

    #[test]
    fn only_what_was_changed_is_an_edit() {
        let form = "queue=root.a&name=weight&was=1&value=+1+&name=max&was=5&value=&name=&value=\
            &queue=root.b&name=flag&was=true&value=false&value=true&name=off&was=true&value=false\
            &queue=&name=list&shape=list&was=a%0D%0Ab&value=a%0D%0A%0D%0Ab,c&preempted=false&preempts=true";
        assert_eq!(
            lines(form),
            ["list = a,b,c", "root.a: max unset", "root.b: off = false", "Turn preemption on"]
        );
        assert_eq!(
            lines("parent=root&add=+c&name=weight&value=2"),
            ["Add root.c", "root.c: weight = 2"]
        );
    }

    #[test]
    fn a_space_in_a_list_of_users_does_not_make_them_groups() {
        let acl =
            |queue: &str, rest: &str| lines(&format!("queue={queue}&name=acl&shape=acl&{rest}"));
        assert_eq!(acl("root.a", "was=+&value=ana,+bo&groups="), ["root.a: acl = ana,bo"]);
        assert_eq!(acl("root.a", "was=+&value=&groups=ops"), ["root.a: acl = \" ops\""]);
        assert_eq!(
            acl("root.a", "was=a+All+Staff&value=a+b&groups=All+Staff"),
            ["root.a: acl = \"a,b All Staff\""]
        );
        assert_eq!(acl("root.a", "was=ana+&value=&groups="), ["root.a: acl unset"]);
        assert_eq!(acl("root", "was=*+&value=&groups="), ["root: acl = \" \""]);
        assert_eq!(acl("root", "was=ana+ops&value=ana&groups=ops"), [""; 0]);
    }
}
