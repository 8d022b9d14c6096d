//! Submitting an application. The body becomes the message that RPC would have carried.

use axum::http::StatusCode;
use axum::http::header::LOCATION;
use axum::response::IntoResponse;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use heddle_manager::input::NewApp;
use heddle_model::{AppId, ResourceTypes, Submission};
use heddle_wire::convert::{Wire, priority};
use heddle_wire::proto::*;
use heddle_wire::{Credentials, Message};

use super::amounts::{self, resources};
use crate::answer::{Answer, Answered, Failure};
use crate::input::{Field, Input};
use crate::request_context::{RequestContext, id};
use crate::response_body::object;

fn check_open(context: &RequestContext) -> Result<(), Failure> {
    let message = "applications cannot be submitted here (yarn.webapp.enable-rest-app-submissions)";
    context.server.web.takes_submissions.then_some(()).ok_or_else(|| Failure::forbidden(message))
}

pub async fn new_app(context: RequestContext) -> Answered {
    check_open(&context)?;
    let (id, largest) = context.server.core.call(NewApp {}).await?;
    Ok(Answer::bare(
        "NewApplication",
        object! {
            "application-id": id,
            "maximum-resource-capability": resources(&largest, context.types()),
        },
    ))
}

pub async fn submit(context: RequestContext, input: Input) -> Result<impl IntoResponse, Failure> {
    check_open(&context)?;
    let submission =
        Submission::from_proto(submission_context(input.top(), context.types())?, context.types())?;
    let location = format!("{}/ws/v1/cluster/apps/{}", context.origin, submission.id);
    context.server.submit(submission, &context.caller, context.from).await?;
    Ok((StatusCode::ACCEPTED, [(LOCATION, location)]))
}

fn submission_context(
    body: Field,
    types: &ResourceTypes,
) -> Result<ApplicationSubmissionContextProto, Failure> {
    let app: AppId = id(&body.get("application-id").required()?)?;
    let text = |name| body.get(name).text().filter(|text| !text.is_empty());
    let size = Some(body.get("resource")).filter(|size| size.is_present());
    let size = size.map(|size| amounts::read(size, types)).transpose()?;
    let master = size.map(|size| ResourceRequestProto {
        resource_name: Some("*".to_owned()),
        capability: Some(size.to_proto(types)),
        node_label_expression: text("am-container-node-label-expression"),
        ..Default::default()
    });
    let logs = Some(body.get("log-aggregation-context")).filter(|logs| logs.is_present());
    Ok(ApplicationSubmissionContextProto {
        application_id: Some(app.into()),
        application_name: text("application-name"),
        queue: text("queue"),
        priority: body.get("priority").parse()?.and_then(priority),
        am_container_spec: Some(launch_context(body.get("am-container-spec"))?.encode_to_vec()),
        cancel_tokens_when_complete: body.get("cancel-tokens-when-complete").parse()?,
        unmanaged_am: body.get("unmanaged-AM").parse()?,
        max_app_attempts: body.get("max-app-attempts").parse()?,
        resource: None,
        application_type: text("application-type"),
        keep_containers_across_application_attempts: body
            .get("keep-containers-across-application-attempts")
            .parse()?,
        application_tags: body
            .get("application-tags")
            .get("tag")
            .items()
            .filter_map(Field::text)
            .collect(),
        attempt_failures_validity_interval: body
            .get("attempt-failures-validity-interval")
            .parse()?,
        log_aggregation_context: logs.map(|logs| log_context(logs).encode_to_vec()),
        reservation_id: text("reservation-id").map(String::into_bytes),
        node_label_expression: text("app-node-label-expression"),
        am_container_resource_request: master.into_iter().collect(),
        application_timeouts: Vec::new(),
    })
}

fn log_context(logs: Field) -> LogAggregationContextProto {
    LogAggregationContextProto {
        include_pattern: logs.get("log-include-pattern").text(),
        exclude_pattern: logs.get("log-exclude-pattern").text(),
        rolled_logs_include_pattern: logs.get("rolled-log-include-pattern").text(),
        rolled_logs_exclude_pattern: logs.get("rolled-log-exclude-pattern").text(),
        log_aggregation_policy_class_name: logs.get("log-aggregation-policy-class-name").text(),
        log_aggregation_policy_parameters: logs.get("log-aggregation-policy-parameters").text(),
    }
}

/// Decodes Base64 in either alphabet, with or without padding.
fn base64(name: &str, value: Field) -> Result<Vec<u8>, Failure> {
    let text = value.required()?.replace('+', "-").replace('/', "_").replace(['=', '\r', '\n'], "");
    BASE64_URL_SAFE_NO_PAD
        .decode(text)
        .map_err(|_| Failure::bad_request(format!("the value of {name:.100} is not base64")))
}

fn each<'a, T>(
    map: Field<'a>,
    entry: impl Fn(String, Field<'a>) -> Result<T, Failure>,
) -> Result<Vec<T>, Failure> {
    map.entries().map(|(key, value)| entry(key, value)).collect()
}

fn launch_context(spec: Field) -> Result<ContainerLaunchContextProto, Failure> {
    let tokens = each(spec.get("credentials").get("tokens"), |alias, value| {
        let token = TokenProto::from_text(&value.required()?);
        let bad = |why| Failure::bad_request(format!("the token {alias:.100} is malformed: {why}"));
        Ok((alias.clone(), token.map_err(bad)?))
    })?;
    let secrets = each(spec.get("credentials").get("secrets"), |key, value| {
        base64(&key, value).map(|secret| (key, secret))
    })?;
    let credentials = Credentials {
        tokens: tokens.into_iter().collect(),
        secrets: secrets.into_iter().collect(),
    };
    Ok(ContainerLaunchContextProto {
        tokens_conf: None,
        local_resources: each(spec.get("local-resources"), |key, value| {
            Ok(StringLocalResourceMapProto { key: Some(key), value: Some(local_resource(value)?) })
        })?,
        tokens: Some(credentials.encode()),
        service_data: each(spec.get("service-data"), |key, value| {
            Ok(StringBytesMapProto { value: Some(base64(&key, value)?), key: Some(key) })
        })?,
        environment: each(spec.get("environment"), |key, value| {
            Ok(StringStringMapProto {
                key: Some(key),
                value: Some(value.text().unwrap_or_default()),
            })
        })?,
        command: spec.get("commands").get("command").items().filter_map(Field::text).collect(),
        application_ac_ls: each(spec.get("application-acls"), |key, value| {
            let kind = ApplicationAccessTypeProto::from_str_name(&format!("APPACCESS_{key}"));
            let kind =
                kind.ok_or_else(|| Failure::bad_request("an ACL's key is VIEW_APP or MODIFY_APP"))?;
            Ok(ApplicationAclMapProto { access_type: Some(kind.into()), acl: value.text() })
        })?,
    })
}

fn local_resource(resource: Field) -> Result<LocalResourceProto, Failure> {
    let text = resource.get("resource").required()?;
    let bad =
        |what: &str| Failure::bad_request(format!("the local resource {text:.200} needs {what}"));
    let url = fluent_uri::Uri::parse(text.as_str())
        .map_err(|_| bad("to be a URL, such as hdfs://HOST:PORT/PATH"))?;
    let authority = url.authority();
    let kind = LocalResourceTypeProto::from_str_name(&resource.get("type").required()?);
    let visibility =
        LocalResourceVisibilityProto::from_str_name(&resource.get("visibility").required()?);
    Ok(LocalResourceProto {
        resource: Some(UrlProto {
            scheme: Some(url.scheme().as_str().to_owned()),
            host: authority.map(|at| at.host().to_owned()).filter(|host| !host.is_empty()),
            port: Some(authority.and_then(|at| at.port_to_u16().ok()?).map_or(-1, i32::from)),
            file: Some(
                percent_encoding::percent_decode_str(url.path().as_str())
                    .decode_utf8_lossy()
                    .into_owned(),
            ),
        }),
        size: resource.get("size").parse()?,
        timestamp: resource.get("timestamp").parse()?,
        r#type: Some(kind.ok_or_else(|| bad("a type of FILE, ARCHIVE or PATTERN"))?.into()),
        visibility: Some(
            visibility.ok_or_else(|| bad("a visibility of PUBLIC, PRIVATE or APPLICATION"))?.into(),
        ),
        pattern: resource.get("pattern").text(),
    })
}
