//! `scheduler-conf`: the queues' settings, to read and to change, under either scheduler.

use heddle_config::edit::{Declared, Edit, Updates};
use heddle_manager::input::CheckAdmin;
use heddle_model::QueuePath;
use heddle_model::settings::CAPACITY_PREFIX;
use heddle_server::audit_log;
use heddle_server::editing::{Applied, Editor};

use crate::answer::{Answer, Answered, Failure, heavy};
use crate::input::{Field, Input};
use crate::request_context::RequestContext;
use crate::response_body::{list, object};

/// Hadoop's client also sends the last two: a copy of `global-updates`, and a part for federation.
const PARTS: [&str; 6] =
    ["remove-queue", "add-queue", "update-queue", "global-updates", "global", "subClusterId"];

async fn editor(context: &RequestContext) -> Result<Editor, Failure> {
    let is_trusted = context.server.web.takes_names
        && context.server.console().trusts_scripts
        && context.query.get("user.name").is_some();
    // Every server on this host is sent the cookie, so it is no proof here.
    let is_proven = context.is_proven && context.session.is_none();
    let outcome = if is_proven || is_trusted {
        context.server.editor(&context.caller, true).await.map_err(Failure::from)
    } else {
        Err(Failure::forbidden(
            "a name or a cookie is no proof of who you are; run `heddle sign-in --token` on the manager's \
             machine, and send what it prints in the header `Authorization: Bearer TOKEN`. `yarn \
             schedulerconf` cannot send one, and is taken on trust only if \
             yarn.scheduler.configuration.store.class is memory, in a cluster without Kerberos",
        ))
    };
    let user = context.caller.user.as_str();
    outcome.inspect_err(|failure| audit_log::refused("editPools", user, "", &failure.message))
}

async fn properties(context: &RequestContext, declared: &Declared) -> Answered {
    let turn = context.turn().await?;
    let (prefix, mut global) =
        (if declared.is_fair() { "" } else { CAPACITY_PREFIX }, declared.global().clone());
    for (path, values) in declared.queues() {
        global.extend(
            values.iter().map(|(name, value)| (format!("{prefix}{path}.{name}"), value.clone())),
        );
        if let Some(parent) = path.parent() {
            let siblings = global.entry(format!("{prefix}{parent}.queues")).or_default();
            *siblings += if siblings.is_empty() { "" } else { "," };
            *siblings += path.name();
        }
    }
    let all = global.into_iter().map(|(name, value)| object! { "name": name, "value": value });
    Ok(Answer::bare("configuration", object! { "property": list(all) }).in_turn(turn))
}

async fn check_may_read(context: &RequestContext) -> Result<(), Failure> {
    if context.editor().await.is_err() {
        let (action, caller) = ("read the scheduler's settings", context.caller.clone());
        context.ask(CheckAdmin { action, caller }).await??;
    }
    Ok(())
}

pub async fn show(context: RequestContext) -> Answered {
    check_may_read(&context).await?;
    properties(&context, context.server.files().await?.declared()).await
}

/// No value, or an empty one, removes a setting. A space is a value.
fn updates(map: Field) -> Result<Updates, Failure> {
    map.check_names(&["entry"])?;
    map.get("entry").items().try_for_each(|entry| entry.check_names(&["key", "value"]))?;
    let value = |value: Field| value.text().filter(|text| !text.is_empty());
    Ok(map.entries().map(|(name, new)| (name.trim().to_owned(), value(new))).collect())
}

fn edits(input: &Input) -> Result<Vec<Edit>, Failure> {
    let top = Some(input.top().get("sched-conf"))
        .filter(|inner| inner.is_present())
        .unwrap_or(input.top());
    top.check_names(&PARTS)?;
    let path = |name: Field| Ok::<_, Failure>(QueuePath::from(name.required()?.trim()));
    let mut edits = Vec::new();
    for name in top.get("remove-queue").items() {
        edits.push(Edit::Remove(path(name)?));
    }
    for part in ["add-queue", "update-queue"] {
        for queue in top.get(part).items() {
            queue.check_names(&["queue-name", "params"])?;
            let (path, updates) = (path(queue.get("queue-name"))?, updates(queue.get("params"))?);
            edits.extend((part == "add-queue").then(|| Edit::Add(path.clone())));
            edits.extend((!updates.is_empty()).then_some(Edit::Queue(path, updates)));
        }
    }
    let global = Some(top.get("global-updates")).filter(|map| map.is_present());
    for map in global.unwrap_or(top.get("global")).items() {
        edits.extend(Some(updates(map)?).filter(|all| !all.is_empty()).map(Edit::Global));
    }
    Ok(edits)
}

pub async fn change(context: RequestContext, input: Input) -> Result<String, Failure> {
    Ok(match context.server.apply_edits(&editor(&context).await?, edits(&input)?).await? {
        Applied::As(number) => format!("Applied, as change {number}.\n"),
        Applied::Nothing | Applied::NotAsReviewed => "The files already say that.\n".to_owned(),
    })
}

pub async fn validate(context: RequestContext, input: Input) -> Answered {
    let draft = context.server.try_edits(&editor(&context).await?, edits(&input)?).await?;
    properties(&context, &heavy(move || draft.declared()).await?.map_err(Failure::bad_request)?)
        .await
}

pub async fn version(context: RequestContext) -> Answered {
    if context.server.web.login.is_some() {
        check_may_read(&context).await?;
    }
    let latest = context.server.revisions().first().map_or(0, |revision| revision.number);
    Ok(Answer::bare("configversion", object! { "versionID": latest }))
}

pub async fn format() -> Failure {
    Failure::bad_request(
        "there is no store to format, as changes go into the conf files; revert them at /cluster/history",
    )
}
