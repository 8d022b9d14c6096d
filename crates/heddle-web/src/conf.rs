//! `/conf`: the settings that the manager was started with, without their secrets.

use std::sync::Arc;

use axum::extract::State;
use axum::http::HeaderMap;
use axum::http::header::{ACCEPT, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::response::{IntoResponse, Response};
use heddle_config::WebSettings;

use crate::Site;
use crate::answer::{Failure, heavy};
use crate::request_context::{Query, RequestContext, header};
use crate::response_body::{list, object};

/// Hadoop's words for a secret.
const HIDDEN_IN_XML: &str = "******";
const HIDDEN_IN_JSON: &str = "<redacted>";

pub async fn show(
    State(site): State<Arc<Site>>,
    context: RequestContext,
    headers: HeaderMap,
) -> Result<Response, Failure> {
    context.check_may_inspect("read the configuration").await?;
    let _turn = context.turn().await?;
    heavy(move || respond(&site.server.web, &context.query, &headers)).await?
}

/// As in Hadoop, XML is the default and has each value as it is written, and JSON has it expanded.
pub fn respond(
    settings: &WebSettings,
    query: &Query,
    headers: &HeaderMap,
) -> Result<Response, Failure> {
    let name = query.get("name");
    let properties: Vec<_> = match name {
        None => settings.conf.iter().collect(),
        Some(name) => {
            let unset = || Failure::not_found(format!("the site files do not set {name:.200?}"));
            vec![(name, settings.conf.get(name).ok_or_else(unset)?)]
        }
    };
    let mut bytes = Vec::new();
    let media_type = if header(headers, ACCEPT).is_some_and(|types| types.contains("json")) {
        let mut each = properties.into_iter().map(|(key, property)| {
            let value = property.value.as_ref().map_or(HIDDEN_IN_JSON, |value| &value.expanded);
            object! { "key": key, "value": value, "isFinal": property.is_final, "resource": &property.source }
        });
        let body = match name {
            Some(_) => object! { "property": each.next() },
            None => object! { "properties": list(each) },
        };
        serde_json::to_writer(&mut bytes, &body).map_err(std::io::Error::from)?;
        "application/json;charset=utf-8"
    } else {
        let each = properties.into_iter().map(|(key, property)| {
            let value = property.value.as_ref().map_or(HIDDEN_IN_XML, |value| &value.written);
            object! { "name": key, "value": value, "final": property.is_final, "source": &property.source }
        });
        object! { "property": list(each) }.write_as_xml("configuration", &mut bytes)?;
        // Scripts pick a property's line. No value can have this text, as `<` is escaped there.
        bytes = String::from_utf8_lossy(&bytes).replace("<property>", "\n<property>").into_bytes();
        "text/xml;charset=utf-8"
    };
    Ok(([(CONTENT_TYPE, media_type), (X_CONTENT_TYPE_OPTIONS, "nosniff")], bytes).into_response())
}
