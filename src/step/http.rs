//! The `http` step, and the client behind every request that the runner makes.

use std::net::IpAddr;
use std::time::Duration;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use ureq::http::{Request, Response, Uri};
use ureq::tls::{RootCerts, TlsConfig};

use super::{Attempt, StepFailure, StepKind};
use crate::platform::Moment;
use crate::template::{Pattern, Scope, Template};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Endpoint {
    /// An http or https address.
    pub url: Template,
    /// Request headers.
    #[serde(default)]
    headers: IndexMap<String, Template>,
}

impl Endpoint {
    /// A body that is JSON is labelled so, unless `headers` says otherwise.
    pub fn request(
        &self,
        scope: &Scope,
        method: &str,
        body: Option<String>,
    ) -> Result<HttpRequest, String> {
        let mut request = Request::builder()
            .method(method)
            .uri(self.url.render(scope)?);
        for (name, value) in &self.headers {
            request = request.header(name, value.render(scope)?);
        }
        let labelled = request
            .headers_ref()
            .is_some_and(|headers| headers.contains_key("content-type"));
        if !labelled
            && body
                .as_ref()
                .is_some_and(|body| serde_json::from_str::<serde::de::IgnoredAny>(body).is_ok())
        {
            request = request.header("content-type", "application/json");
        }
        let request = request
            .body(body)
            .map_err(|error| format!("not a valid request: {error}"))?;
        match request.uri().scheme_str() {
            Some("http" | "https") => Ok(HttpRequest(request)),
            _ => Err("the address does not start with http:// or https://".into()),
        }
    }
}

#[derive(Clone)]
pub struct HttpRequest(pub Request<Option<String>>);

impl HttpRequest {
    /// Returns once the headers are in. Each call has a connection of its own.
    pub fn send(self, deadline: Option<Moment>) -> Result<Response<ureq::Body>, String> {
        let mut config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .user_agent(concat!("runner/", env!("CARGO_PKG_VERSION")))
            .tls_config(
                TlsConfig::builder()
                    .provider(crate::platform::TLS)
                    .root_certs(RootCerts::PlatformVerifier)
                    .build(),
            )
            // Later than the caller's own wait, which is the one to report the timeout.
            .timeout_global(
                deadline.map(|deadline| deadline - Moment::now() + Duration::from_secs(1)),
            );
        if is_local(self.0.uri()) {
            config = config.proxy(None);
        }
        let agent = config.build().new_agent();
        match self.0.into_parts() {
            (head, Some(body)) => agent.run(Request::from_parts(head, body)),
            (head, None) => agent.run(Request::from_parts(head, ())),
        }
        .map_err(|error| format!("no answer: {error}"))
    }

    /// The status and the whole body, up to 10 MB.
    pub fn fetch(self, deadline: Option<Moment>) -> Result<(u16, String), String> {
        let mut response = self.send(deadline)?;
        let body = response
            .body_mut()
            .read_to_vec()
            .map_err(|error| format!("the answer broke off: {error}"))?;
        Ok((
            response.status().as_u16(),
            String::from_utf8_lossy(&body).into_owned(),
        ))
    }
}

/// A proxy from the environment cannot reach this host's loopback, and would add its own latency.
fn is_local(uri: &Uri) -> bool {
    let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost"
        || host
            .parse::<IpAddr>()
            .is_ok_and(|address| address.is_loopback())
}

/// `problem`, followed by the start of an answer's body.
pub fn with_body_excerpt(problem: &str, body: &str) -> String {
    let body = crate::template::secret::redact(body);
    let start = body[..body.floor_char_boundary(200)].trim();
    if start.is_empty() {
        problem.into()
    } else {
        format!("{problem}: {start}")
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct Http {
    #[serde(flatten)]
    endpoint: Endpoint,
    /// It is GET unless given, or POST when there is a body.
    method: Option<String>,
    /// The request's body.
    body: Option<Template>,
    /// The status that the answer must have. Any from 200 to 299 will do unless it is given.
    #[schemars(range(min = 100, max = 599))]
    status: Option<u16>,
    /// The answer's body must match this.
    pattern: Option<Pattern>,
}

impl StepKind for Http {
    fn describe(&self) -> String {
        format!("http `{}`", self.endpoint.url.source())
    }

    fn perform(&self, attempt: &mut Attempt) -> Result<(), StepFailure> {
        let body = self
            .body
            .as_ref()
            .map(|body| body.render(attempt.scope()))
            .transpose()?;
        let method = self
            .method
            .as_deref()
            .unwrap_or(if body.is_some() { "POST" } else { "GET" })
            .to_uppercase();
        let (call, deadline) = (
            self.endpoint.request(attempt.scope(), &method, body)?,
            attempt.deadline(),
        );
        let (status, body) = attempt.blocking(move || call.fetch(deadline))??;
        if !self
            .status
            .map_or((200..300).contains(&status), |wanted| wanted == status)
        {
            return Err(with_body_excerpt(&format!("the status was {status}"), &body).into());
        }
        match &self.pattern {
            Some(pattern) if !pattern.is_match(&body) => Err(with_body_excerpt(
                &format!("the answer does not match `{}`", pattern.as_str()),
                &body,
            )
            .into()),
            _ => Ok(()),
        }
    }
}
