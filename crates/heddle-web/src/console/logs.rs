//! A container's page, with its logs. The manager fetches them, so they are read under the console's rules
//! and wherever the container's node has gone since.

use std::time::Duration;

use axum::extract::Path;
use heddle_http::HttpClient;
use heddle_manager::input::{GetAttempts, GetContainers, GetNodesOn};
use heddle_model::{ContainerId, ContainerSite, NodeId, RefusalKind, Timestamp, UserName};
use heddle_node::logs::{LogClient, LogFile, LogReader};
use maud::{Markup, html};
use tokio::sync::Semaphore;

use super::containers::Container;
use super::frame::Section;
use super::page::{Page, Shown};
use super::parts::{self, fact};
use super::{link, words};
use crate::answer::Failure;
use crate::request_context::{RequestContext, id};

const MOST_READINGS: usize = 16;
const PATIENCE: Duration = Duration::from_secs(4);
/// How much of a file a page may show, in KiB. It shows the first of these unless it is asked.
const SIZES: [i64; 3] = [32, 512, 4096];

/// The way to the nodes' logs. It has the manager's own Kerberos login, if there is one.
pub struct Logs {
    http: HttpClient,
    readings: Semaphore,
}

/// A container that the visitor may view.
pub struct Located {
    pub id: ContainerId,
    pub user: UserName,
    pub node: Option<NodeId>,
    /// Its node's web address, if a node is on that host now.
    pub site: Option<ContainerSite>,
    /// `None` for an AM of which no history was kept.
    pub container: Option<Container>,
}

/// A part of one log file.
pub struct Reading {
    files: Vec<LogFile>,
    pub file: LogFile,
    pub text: String,
    is_aggregated: bool,
}

impl Located {
    pub async fn find(context: &RequestContext, id: ContainerId) -> Result<Located, Failure> {
        let (caller, attempt) = (context.caller.clone(), id.attempt);
        let (mut user, mut container) = (None, None);
        match context.ask(GetContainers { attempt, caller: caller.clone() }).await? {
            Err(refusal) if refusal.kind == RefusalKind::AccessDenied => return Err(refusal.into()),
            Err(_) => {}
            Ok(all) => {
                container = all
                    .reports
                    .into_iter()
                    .find(|own| own.id == id)
                    .map(|own| Container::running(own, false));
                user = Some(all.user);
            }
        }
        if container.is_none() && context.server.is_history_working() == Some(true) {
            let life =
                context.server.life(id.app(), (Timestamp::MAX, Some(id)), caller.clone()).await?;
            user = user.or(life.as_ref().map(|life| life.facts.user.as_str().into()));
            container = life.and_then(|life| {
                Some(Container::ended(life.containers.get(&id)?, context.types()))
            });
        }
        let attempts =
            context.ask(GetAttempts { app: id.app(), caller }).await?.unwrap_or_default();
        let master =
            attempts.into_iter().filter_map(|own| own.master_site).find(|site| site.id == id);
        container.iter_mut().for_each(|own| own.is_master |= master.is_some());
        let node =
            container.as_ref().and_then(|own| own.node.clone()).or(master.map(|site| site.node));
        let Some(user) = user.filter(|_| container.is_some() || node.is_some()) else {
            let why = format!(
                "{id} is not running, and the history does not have it; try `yarn logs -containerId {id}`"
            );
            return Err(Failure::not_found(why));
        };
        let mut site = None;
        if let Some(node) = &node {
            // A node that has been restarted may have other ports, and still has its logs.
            let there = context.ask(GetNodesOn { host: node.host.clone() }).await?;
            let now = there.iter().find(|own| own.id == *node).or(there.last());
            site =
                now.map(|now| ContainerSite { id, node: node.clone(), http_port: now.http_port });
        }
        Ok(Located { id, user, node, site, container })
    }

    fn is_running(&self) -> bool {
        self.container.as_ref().is_some_and(|own| own.end.is_none())
    }
}

impl Logs {
    pub fn new(http: HttpClient) -> Logs {
        Logs { http, readings: Semaphore::new(MOST_READINGS) }
    }

    /// So many bytes from the start of a file or, if negative, from its end. With no name it takes the
    /// likeliest file. The node is asked first, and then the server of aggregated logs.
    pub async fn read(
        &self,
        context: &RequestContext,
        at: &Located,
        name: &str,
        bytes: i64,
    ) -> Result<Reading, String> {
        let _place =
            self.readings.try_acquire().map_err(|_| "too many logs are being read; try again")?;
        let (links, id) = (&context.server.links, at.id);
        let reader =
            LogReader { http: self.http.clone(), scheme: links.scheme, user: at.user.clone() };
        let of_node = at
            .site
            .as_ref()
            .map(|site| LogClient::new(site.node.host.as_str(), site.http_port, reader.clone()));
        let of_server = links.log_service().zip(at.node.as_ref()).filter(|_| !at.is_running());
        let of_server = of_server.map(|(url, node)| LogClient::of_server(url, node, reader));
        let mut fault = at.site.is_none().then(|| "its node is not in service".to_owned());
        for (source, is_aggregated) in [(of_node, false), (of_server, true)] {
            let Some(source) = source else { continue };
            let reading = async {
                let files = source.files(id).await?;
                let Some(file) = likeliest(&files, name).cloned() else { return Ok(None) };
                let text = String::from_utf8_lossy(&source.part(id, &file.name, bytes).await?)
                    .into_owned();
                Ok::<_, heddle_node::logs::LogError>(Some(Reading {
                    files,
                    file,
                    text,
                    is_aggregated,
                }))
            };
            match tokio::time::timeout(PATIENCE, reading).await {
                Ok(Ok(Some(reading))) => return Ok(reading),
                Ok(Ok(None)) => {}
                Ok(Err(error)) => fault = Some(error.to_string()),
                Err(_) => {
                    fault = Some(format!(
                        "{} does not answer",
                        if is_aggregated { "the log server" } else { "its node" }
                    ))
                }
            }
        }
        let absence =
            if at.is_running() { "it has written none yet" } else { "its node no longer has them" };
        Err(fault.unwrap_or(absence.to_owned()))
    }
}

fn likeliest<'a>(files: &'a [LogFile], name: &str) -> Option<&'a LogFile> {
    let named = |name: &str| files.iter().find(|file| file.name == name);
    let usual = ["stderr", "syslog", "stdout"].map(named);
    let written = usual.into_iter().flatten().find(|file| file.size > 0);
    named(name).or(written).or(usual[2]).or(files.first())
}

pub async fn show(mut page: Page, Path(container): Path<String>) -> Shown {
    page.give_way();
    let at = Located::find(&page.context, id(&container)?).await?;
    let kib =
        SIZES.into_iter().find(|size| size.to_string() == page.param("kib")).unwrap_or(SIZES[0]);
    let bytes = kib * if page.param("from") == "start" { 1024 } else { -1024 };
    let reading = page.site.logs.read(&page.context, &at, page.param("file"), bytes).await;
    page.show(Section::Apps, at.id, move |page| {
        Ok(html! {
            div #live data-ended[!at.is_running()] {
                header.title {
                    h1.id { (at.id) }
                    @if let Some(own) = &at.container { (own.outcome()) }
                    (elsewhere(page, &at))
                }
                section.card { (facts(page, &at)) }
                section.card {
                    @match &reading {
                        Ok(reading) => (file(page, reading, bytes, at.is_running())),
                        Err(why) => p.nothing { "Its logs cannot be shown: " (why) "." },
                    }
                }
            }
        })
    })
    .await
}

fn elsewhere(page: &Page, at: &Located) -> Markup {
    let RequestContext { server, caller, .. } = &page.context;
    let gathered =
        at.node.as_ref().and_then(|node| server.links.log_server_page(at.id, node, &at.user));
    html! {
        @if let Some(site) = &at.site {
            // A node knows nothing of the console's cookies, so the link names the visitor.
            a.button href=(link::with(&server.links.logs(site, &at.user), &[("user.name", caller.user.as_str())])) {
                "On its node"
            }
        }
        @if let Some(page) = gathered.filter(|_| !at.is_running()) { a.button href=(page) { "Aggregated logs" } }
    }
}

fn facts(page: &Page, at: &Located) -> Markup {
    html! {
        dl.facts {
            (fact("Application", parts::app(at.id.app())))
            (fact("User", parts::user(at.user.as_str())))
            @if let Some(node) = &at.node { (fact("Node", parts::node(node))) }
            @if let Some(own) = &at.container {
                (fact("Size", html! {
                    (words::resources(page.context.types(), &own.size)) @if own.is_master { " " span.badge { "AM" } }
                }))
                (fact("Started", parts::time(own.started)))
                (fact("Ran", own.lasted(page)))
            }
        }
    }
}

fn file(page: &Page, reading: &Reading, bytes: i64, is_running: bool) -> Markup {
    let (Reading { files, file, text, is_aggregated }, is_end) = (reading, bytes < 0);
    let is_cut = file.size > bytes.unsigned_abs();
    html! {
        nav.tabs aria-label="Files" {
            @for own in files {
                a href=(page.link(&[("file", &own.name)])) aria-current=[(own.name == file.name).then_some("page")] {
                    (own.name) " " span.soft { (words::bytes(own.size)) }
                }
            }
        }
        p.soft {
            @if *is_aggregated { "This is from the aggregated logs. " }
            @if is_cut {
                "This is the " (if is_end { "last " } else { "first " }) (words::bytes(bytes.unsigned_abs())) ". "
                @if let Some(more) = SIZES.into_iter().find(|size| size * 1024 > bytes.abs()) {
                    a href=(page.link(&[("file", &file.name), ("kib", &more.to_string())])) { "Show more" } " · "
                }
                a href=(page.link(&[("file", &file.name), ("from", if is_end { "start" } else { "" })])) {
                    (if is_end { "Show its start" } else { "Show its end" })
                } " "
            }
            @if is_running && is_end { "New lines appear as they are written." }
        }
        // The parser drops a line end that comes first.
        pre.log tabindex="0" data-follows[is_end] data-key=(file.name) { "\n" (text) }
    }
}
