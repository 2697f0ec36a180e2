//! HTTP requests to the hub: which servers get the token, and which failures are retried.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{fmt, thread};

use indicatif::{ProgressBar, ProgressFinish};
use ureq::http::{Method, Request, Response, StatusCode, Uri};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body};

use super::environment;

const MAX_REDIRECTS: usize = 10;
const MAX_RETRIES: u32 = 5;
/// The hub counts requests in windows of five minutes.
const LONGEST_WAIT: Duration = Duration::from_secs(310);

pub(super) const LINKED_ETAG: &str = "x-linked-etag";

/// Why a request failed.
#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    /// The hub is unreachable or denies access.
    #[error("{0}")]
    Unavailable(String),
    /// A transient failure, with the delay before a retry if the server gave one.
    #[error("{0}")]
    Transient(String, Option<Duration>),
    #[error("{0}")]
    Permanent(String),
}

pub(super) struct Client {
    agent: Agent,
    token: Option<String>,
    has_been_served: AtomicBool,
    /// Why the first request got no answer. Later requests fail at once with the same reason.
    outage: OnceLock<String>,
}

impl Client {
    pub fn new() -> Self {
        #[allow(deprecated, reason = "its successor is a large C library to build")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(provider);
        // We follow redirects ourselves, because `ureq` treats another port as the same server.
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_connect(Some(Duration::from_secs(10)))
            .timeout_per_read(Some(environment::read_timeout()));
        let (has_been_served, outage) = Default::default();
        Self { agent: config.build().into(), token: environment::token(), has_been_served, outage }
    }

    /// Whether any request has succeeded.
    pub fn has_been_served(&self) -> bool {
        self.has_been_served.load(Ordering::Relaxed)
    }

    /// Sends a HEAD request, with retries. Returns a success, a redirect whose headers describe the
    /// file, or the hub's 404.
    pub fn head(&self, url: &str) -> Result<Response<Body>, Failure> {
        let mut retries = Retries::default();
        loop {
            match self.follow(Method::HEAD, url, 0) {
                Err(failure) => retries.wait(failure)?,
                answer => return answer,
            }
        }
    }

    /// Requests the bytes from `first` on, without retries. The server may send the whole file
    /// anyway.
    pub fn get(&self, url: &str, first: u64) -> Result<Response<Body>, Failure> {
        let response = self.follow(Method::GET, url, first)?;
        match response.status() {
            status @ StatusCode::NOT_FOUND => Err(Failure::Permanent(status.to_string())),
            _ => Ok(response),
        }
    }

    fn follow(&self, method: Method, url: &str, first: u64) -> Result<Response<Body>, Failure> {
        if let Some(name) = environment::offline_switch() {
            return Err(Failure::Unavailable(format!("it is not cached, and {name} is set")));
        } else if let Some(outage) = self.outage.get() {
            return Err(Failure::Unavailable(outage.clone()));
        }
        let hub = parse(url)?;
        let mut uri = hub.clone();
        for _ in 0..=MAX_REDIRECTS {
            let is_hub = is_same_server(&hub, &uri);
            let response = self.send(&method, &uri, first, is_hub)?;
            let (status, location) = (response.status(), header(&response, "location"));
            let describes = method == Method::HEAD && header(&response, LINKED_ETAG).is_some();
            if status.is_success() || status.is_redirection() && describes {
                self.has_been_served.store(true, Ordering::Relaxed);
                return Ok(response);
            }
            match (status.as_u16(), location) {
                (300..=399, Some(location)) => uri = parse(&resolve(&uri, location))?,
                // Only the hub's own 404 means that the file is missing; a storage server's does
                // not.
                (404, _) if is_hub || header(&response, "x-error-code").is_some() => {
                    return Ok(response);
                }
                (401 | 403, _) if is_hub => {
                    let advice = match self.token {
                        Some(_) => "your token has no access to it",
                        None => "it needs HF_TOKEN",
                    };
                    return Err(Failure::Unavailable(format!(
                        "{status}; there is no such folder, and if the hub has that model {advice}"
                    )));
                }
                (408 | 429 | 500 | 502..=504, _) => {
                    return Err(Failure::Transient(status.to_string(), asked_wait(&response)));
                }
                _ => return Err(Failure::Permanent(status.to_string())),
            }
        }
        Err(Failure::Permanent("too many redirects".into()))
    }

    fn send(
        &self,
        method: &Method,
        uri: &Uri,
        first: u64,
        is_hub: bool,
    ) -> Result<Response<Body>, Failure> {
        let mut request = Request::builder().method(method).uri(uri);
        if let Some(token) = self.token.as_ref().filter(|_| is_hub) {
            request = request.header("authorization", format!("Bearer {token}"));
        }
        if first > 0 {
            request = request.header("range", format!("bytes={first}-"));
        }
        let unusable = |_| Failure::Permanent("the token contains invalid characters".into());
        self.agent.run(request.body(()).map_err(unusable)?).map_err(|cause| match cause {
            _ if self.has_been_served() || was_cut_off(&cause) => {
                Failure::Transient(cause.to_string(), None)
            }
            _ => Failure::Unavailable(self.outage.get_or_init(|| cause.to_string()).clone()),
        })
    }
}

/// Omits the token.
impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Client").finish_non_exhaustive()
    }
}

/// Counts consecutive failures.
#[derive(Default)]
pub(super) struct Retries(u32);

impl Retries {
    /// Sleeps until the next attempt, or returns an error if retrying is pointless.
    pub fn wait(&mut self, failure: Failure) -> Result<(), Failure> {
        let Failure::Transient(problem, asked) = &failure else { return Err(failure) };
        let wait = asked.unwrap_or(Duration::from_millis(500) * (1 << self.0));
        let seconds = wait.as_secs_f32().ceil();
        if wait > LONGEST_WAIT {
            return Err(Failure::Permanent(format!("{problem}; try again in {seconds} s")));
        } else if self.0 == MAX_RETRIES {
            return Err(Failure::Permanent(format!("{problem}, after {MAX_RETRIES} more tries")));
        }
        self.0 += 1;
        let notice = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
        notice.set_message(format!("{problem}; trying again in {seconds} s"));
        thread::sleep(wait);
        Ok(())
    }
}

pub(super) fn header<'a>(response: &'a Response<Body>, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

/// Whether a server took the connection, and then dropped it.
fn was_cut_off(cause: &ureq::Error) -> bool {
    use std::io::ErrorKind::{ConnectionAborted, ConnectionReset, UnexpectedEof};
    matches!(cause, ureq::Error::Io(it) if [ConnectionAborted, ConnectionReset, UnexpectedEof].contains(&it.kind()))
}

/// The delay that the server asks for: from `Retry-After`, or from the hub's
/// `RateLimit: "resolvers";r=0;t=55` when the quota is used up.
fn asked_wait(response: &Response<Body>) -> Option<Duration> {
    let limit = |key| {
        let mut fields = header(response, "ratelimit")?.split(';');
        fields.find_map(|field| field.trim().strip_prefix(key))
    };
    let reset = limit("t=").filter(|_| limit("r=") == Some("0"));
    reset.or(header(response, "retry-after"))?.trim().parse().ok().map(Duration::from_secs)
}

fn parse(url: &str) -> Result<Uri, Failure> {
    let uri =
        url.parse().ok().filter(|uri: &Uri| matches!(uri.scheme_str(), Some("http" | "https")));
    uri.ok_or_else(|| Failure::Permanent(format!("{url:?} is not an http or https address")))
}

fn resolve(from: &Uri, location: &str) -> String {
    let scheme = from.scheme_str().unwrap_or_default();
    let server = format!("{scheme}://{}", from.authority().map_or("", |it| it.as_str()));
    let folder = from.path().rsplit_once('/').map_or("", |(folder, _)| folder);
    match location {
        _ if location.starts_with("//") => format!("{scheme}:{location}"),
        _ if location.starts_with('/') => format!("{server}{location}"),
        _ if location.split(['/', '?']).next().is_some_and(|it| it.ends_with(':')) => {
            location.into()
        }
        _ => format!("{server}{folder}/{location}"),
    }
}

/// Whether `other` has the hub's host and port, or only upgrades it from HTTP to HTTPS.
fn is_same_server(hub: &Uri, other: &Uri) -> bool {
    let door = |uri: &Uri| {
        let is_secure = uri.scheme_str() == Some("https");
        (is_secure, uri.port_u16().unwrap_or(if is_secure { 443 } else { 80 }))
    };
    hub.host().zip(other.host()).is_some_and(|(a, b)| a.eq_ignore_ascii_case(b))
        && (door(hub) == door(other) || [door(hub), door(other)] == [(false, 80), (true, 443)])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_hubs_own_server_counts_as_the_hub() {
        let leads_to_hub = |hub: &str, location| {
            let hub = parse(hub).unwrap();
            is_same_server(&hub, &parse(&resolve(&hub, location)).unwrap())
        };
        for location in ["/b", "b?to=https://x.test", "//HUB.test/b", "https://hub.test:443/b"] {
            assert!(leads_to_hub("https://hub.test/a", location), "{location}");
        }
        for location in [
            "http://hub.test/",
            "https://hub.test:8443/",
            "//cdn.hub.test/",
            "https://hub.test@x.test/",
        ] {
            assert!(!leads_to_hub("https://hub.test/a", location), "{location}");
        }
        assert!(leads_to_hub("http://hub.test/a", "https://hub.test/a"));
    }
}
