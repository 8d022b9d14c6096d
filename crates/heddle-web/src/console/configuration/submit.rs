//! The editor's one form: its fields as amendments of the draft, and then what its button asks for.
//! [`super::controls`] writes the fields.

use std::collections::BTreeSet;

use axum::response::{IntoResponse, Redirect};
use heddle_config::edit::{Change, Clash, Holder, Key};
use heddle_model::QueuePath;
use heddle_server::editing::{Amendment, Applied};
use serde::de::DeserializeOwned;

use super::shape::Shape;
use super::{REVIEW, rules, schedules};
use crate::answer::Failure;
use crate::console::page::{Posted, Shown};
use crate::request_context::Query;

/// One setting's fields in a form. `name` starts them, and a repeated field has its last value.
#[derive(Default)]
struct Control<'a> {
    holder: &'a str,
    name: &'a str,
    /// What goes around a name that the editor typed.
    around: [&'a str; 2],
    /// Whether it is the blank row for one more setting.
    is_new: bool,
    shape: Shape,
    from: Option<&'a str>,
    /// What a box was shown with, which may have been inherited.
    shown: Option<&'a str>,
    texts: [&'a str; 2],
}

pub fn from_json<T: DeserializeOwned>(text: &str) -> Result<T, Failure> {
    serde_json::from_str(text)
        .map_err(|_| Failure::bad_request("the form is damaged; load its page again"))
}

impl Control<'_> {
    fn amendment(&self) -> Result<Option<Amendment>, Failure> {
        let holder: Holder = from_json(self.holder)?;
        let key = holder.key(&[self.around[0], self.name.trim(), self.around[1]].concat());
        let (from, to) =
            (self.from.map(from_json::<String>).transpose()?, self.shape.read(&key, self.texts));
        let [first, second] = self.shape.show(&key, self.shown.or(from.as_deref()));
        if self.is_new && to.is_none() && !self.name.trim().is_empty() {
            return Err(Failure::bad_request(format!(
                "the name {:.100?} has no value beside it; give it one",
                self.name
            )));
        }
        if to == self.shape.read(&key, [&first, &second]) {
            return Ok(None);
        }
        if self.name.trim().is_empty() {
            let value = to.unwrap_or_default();
            return Err(Failure::bad_request(format!(
                "the value {value:.100?} has no name beside it; give it one"
            )));
        }
        Ok(Some(Amendment::Set(key, Change { from, to })))
    }
}

fn controls(form: &Query) -> Vec<Control<'_>> {
    let (mut all, mut holder) = (Vec::<Control>::new(), "");
    for (key, text) in &form.0 {
        match (&**key, all.last_mut()) {
            ("holder", _) => holder = text,
            ("name", _) => all.push(Control { holder, name: text, ..Control::default() }),
            ("before", Some(last)) => (last.around[0], last.is_new) = (text, true),
            ("after", Some(last)) => last.around[1] = text,
            ("shape", Some(last)) => last.shape = Shape::named(text),
            ("from", Some(last)) => last.from = Some(text),
            ("shown", Some(last)) => last.shown = Some(text),
            ("value", Some(last)) => last.texts[0] = text,
            ("second", Some(last)) => last.texts[1] = text,
            _ => {}
        }
    }
    all
}

/// A new queue, with its share.
fn addition(form: &Query) -> Result<Vec<Amendment>, Failure> {
    let field = |name| form.get(name).map(str::trim).filter(|text| !text.is_empty());
    let Some(name) = field("add") else {
        let is_begun = field("share").or(field("adding")).is_some();
        return if is_begun {
            Err(Failure::bad_request("the new queue has no name; give it one"))
        } else {
            Ok(Vec::new())
        };
    };
    if name.contains('.') {
        return Err(Failure::bad_request(
            "a queue's name can have no dot; give the rest as its parent",
        ));
    }
    let path = QueuePath::from(field("parent").unwrap_or("root")).child(name);
    let key = Holder::Queue(path.clone()).key(field("share-name").unwrap_or_default());
    let model = field("copy").map(QueuePath::from);
    // A queue that is no copy needs a share of its own.
    let share = field("share").or(field("usual-share").filter(|_| model.is_none()));
    let share = share.map(|text| Change { from: None, to: Shape::Line.read(&key, [text, ""]) });
    Ok([Amendment::AddQueue(path, model)]
        .into_iter()
        .chain(share.map(|own| Amendment::Set(key, own)))
        .collect())
}

/// What has been typed, ticked and chosen.
fn typed(form: &Query) -> Result<Vec<Amendment>, Failure> {
    let mut all = Vec::new();
    for control in controls(form) {
        all.extend(control.amendment()?);
    }
    let mut keys = BTreeSet::new();
    for own in &all {
        if let Amendment::Set(key, _) = own
            && !keys.insert(key)
        {
            return Err(Failure::bad_request(format!(
                "the form has two new values for {key}; keep one"
            )));
        }
    }
    all.extend(rules::amendment(form)?);
    all.extend(addition(form)?);
    all.extend(schedules::amendments(form)?);
    // The switch comes last, so that it sees a timeout that the same form sets.
    let preempts = form.get("preempts").is_some();
    let is_switched = form.get("preempted").is_some_and(|was| was != preempts.to_string());
    all.extend(is_switched.then_some(Amendment::Preemption(preempts)));
    Ok(all)
}

/// What the button that was pressed does to the draft.
fn pressed(form: &Query) -> Result<Option<Amendment>, Failure> {
    let insist = |(key, change): (Key, Change)| Amendment::Insist(Clash { key, change });
    let revert = |(first, last)| Amendment::Revert(first, last);
    let amendment = (form.get("remove").map(|own| from_json(own).map(Amendment::Remove)))
        .or(form.get("withdraw").map(|own| from_json(own).map(Amendment::Withdraw)))
        .or(form.get("insist").map(|own| from_json(own).map(insist)))
        .or(form.get("revert").map(|own| from_json(own).map(revert)));
    amendment.transpose()
}

pub async fn edit(posted: Posted) -> Shown {
    let (editor, form, server) = (posted.editor()?, &posted.form, &posted.page.context.server);
    let mut amendments = typed(form)?;
    let has_typed = !amendments.is_empty();
    amendments.extend(pressed(form)?);
    if !amendments.is_empty() {
        server.amend(&editor, amendments).await?;
    }
    let next = match form.get("apply") {
        // What was typed in the review has not been reviewed.
        Some(_) if has_typed => format!("{REVIEW}?again=typed"),
        Some(fingerprint) => match server.apply_draft(&editor, fingerprint).await? {
            Applied::As(number) => format!("/cluster/history?applied={number}"),
            Applied::Nothing => "/cluster/history?applied=0".to_owned(),
            Applied::NotAsReviewed => format!("{REVIEW}?again=changed"),
        },
        None if form.get("try").is_some() => {
            server.start_trial(&editor).await?;
            "/cluster/trial".to_owned()
        }
        None if form.get("review").or(form.get("revert")).is_some() => REVIEW.to_owned(),
        None if form.get("remove").is_some()
            && form.get("next").is_some_and(|own| own.starts_with("/cluster/pool/")) =>
        {
            "/cluster/pools".to_owned()
        }
        None => return posted.onward("/cluster/pools"),
    };
    Ok(Redirect::to(&next).into_response())
}

pub async fn discard(posted: Posted) -> Shown {
    posted.page.context.server.discard(&posted.editor()?).await?;
    posted.onward("/cluster/pools")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_was_changed_is_an_amendment() {
        let form = r#"holder={"queue":"root.a"}&name=weight&from="1"&value=+1+&name=max&from="5"&value=&name=&before=&value=
            &name=flag&shown=true&value=false&value=true&name=off&shown=true&value=false
            &name=acl&from="ana+ops"&shape=acl&value=ana&second=ops
            &holder="cluster"&name=list&from="a,+b"&shape=list&value=a%0D%0A%0D%0Ab,c&preempted=false&preempts=true"#;
        let set = |holder: &Holder, name, from, to| {
            Amendment::Set(holder.key(name), Change::new(from, to))
        };
        let queue = Holder::Queue("root.a".into());
        assert_eq!(
            typed(&Query::of(Some(&form.replace(char::is_whitespace, "")))).unwrap(),
            [
                set(&queue, "max", Some("5"), None),
                set(&queue, "off", None, Some("false")),
                set(&Holder::Cluster, "list", Some("a, b"), Some("a,b,c")),
                Amendment::Preemption(true),
            ]
        );
    }
}
