//! Which proxy a request goes through. The rules are curl's, except that loopback is never proxied.

use std::net::IpAddr;

use ureq::http::Uri;
use ureq::{Proxy, ProxyProtocol};

/// `HTTP_PROXY` is left out, as in curl, because a client of a CGI program can set it.
const HTTP_VARIABLES: &[&str] = &["http_proxy", "all_proxy", "ALL_PROXY"];
const HTTPS_VARIABLES: &[&str] = &["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"];
const EXCEPTION_VARIABLES: &[&str] = &["no_proxy", "NO_PROXY"];
const DEFAULT_PROXY_PORT: u16 = 1080;

/// The value is not shown, because it may contain a password.
#[derive(Debug, thiserror::Error)]
#[error(
    "`{variable}` is not the URL of an HTTP or HTTPS proxy; change it, or list {host} in `no_proxy`"
)]
pub struct UnusableProxy {
    variable: &'static str,
    host: String,
}

/// The proxy that the environment names for `uri`, or `None` for a direct connection.
pub fn proxy_for(uri: &Uri) -> Result<Option<Proxy>, UnusableProxy> {
    choose_proxy(uri, |name| std::env::var(name).ok())
}

fn choose_proxy(
    uri: &Uri,
    read_variable: impl Fn(&str) -> Option<String>,
) -> Result<Option<Proxy>, UnusableProxy> {
    // An empty variable counts as one that is not set.
    let first_set = |names: &[&'static str]| {
        names.iter().find_map(|name| {
            let value = read_variable(name)?;
            (!value.is_empty()).then_some((*name, value))
        })
    };
    let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
    let host = host.trim_end_matches('.').to_ascii_lowercase();
    let exceptions = first_set(EXCEPTION_VARIABLES);
    if is_loopback(&host) || exceptions.is_some_and(|(_, list)| is_listed(&host, &list)) {
        return Ok(None);
    }
    let variables = match uri.scheme_str() {
        Some("https") => HTTPS_VARIABLES,
        _ => HTTP_VARIABLES,
    };
    let Some((variable, url)) = first_set(variables) else {
        return Ok(None);
    };
    match parse_proxy(&url) {
        Some(proxy) => Ok(Some(proxy)),
        None => Err(UnusableProxy { variable, host }),
    }
}

/// A proxy on another machine cannot reach this one's loopback interface, and any proxy would add
/// its own latency.
fn is_loopback(host: &str) -> bool {
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback())
}

fn parse_proxy(url: &str) -> Option<Proxy> {
    let proxy = Proxy::new(url).ok()?;
    match proxy.protocol() {
        ProxyProtocol::Http if proxy.uri().port().is_none() => {
            let authority = proxy.uri().authority()?;
            Proxy::new(&format!("http://{authority}:{DEFAULT_PROXY_PORT}")).ok()
        }
        ProxyProtocol::Http | ProxyProtocol::Https => Some(proxy),
        _ => None,
    }
}

/// Whether `host`, in lower case, matches a `no_proxy` list such as `.corp.test, 10.0.0.0/8`.
fn is_listed(host: &str, list: &str) -> bool {
    if list == "*" {
        return true;
    }
    let mut entries = list.split([',', ' ', '\t']);
    match host.parse() {
        Ok(address) => entries.any(|entry| is_in_network(address, entry)),
        Err(_) => entries.any(|entry| is_in_domain(host, entry)),
    }
}

fn is_in_domain(host: &str, domain: &str) -> bool {
    let domain = domain.trim_matches('.').to_ascii_lowercase();
    host.strip_suffix(&domain)
        .is_some_and(|start| start.is_empty() || start.ends_with('.'))
}

/// `network` is an address, with or without the length of a prefix after a `/`.
fn is_in_network(address: IpAddr, network: &str) -> bool {
    let (start, prefix_length) = match network.split_once('/') {
        Some((start, length)) => (start, length.parse::<u32>().ok()),
        None => (network, None),
    };
    let equal_bits = match (address, start.parse()) {
        (_, Ok(start)) if start == address => return true,
        (IpAddr::V4(ours), Ok(IpAddr::V4(start))) => {
            (ours.to_bits() ^ start.to_bits()).leading_zeros()
        }
        (IpAddr::V6(ours), Ok(IpAddr::V6(start))) => {
            (ours.to_bits() ^ start.to_bits()).leading_zeros()
        }
        _ => return false,
    };
    // curl reads a length of 0 as no length.
    prefix_length.is_some_and(|length| (1..=equal_bits).contains(&length))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The host and port of the proxy for `url`, or `direct`. Nothing is sent.
    fn route(url: &str, environment: &[(&str, &str)]) -> String {
        let read_variable = |name: &str| {
            let variable = environment.iter().find(|(key, _)| *key == name);
            variable.map(|(_, value)| value.to_string())
        };
        match choose_proxy(&url.parse().unwrap(), read_variable) {
            Ok(Some(proxy)) => format!("{}:{}", proxy.host(), proxy.port()),
            Ok(None) => "direct".into(),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn each_scheme_has_its_own_variables_and_lower_case_comes_first() {
        let both = |environment: &[(&str, &str)]| {
            ["http://a.test", "https://a.test"].map(|url| route(url, environment))
        };
        assert_eq!(both(&[("HTTPS_PROXY", "p:1")]), ["direct", "p:1"]);
        assert_eq!(both(&[("http_proxy", "p")]), ["p:1080", "direct"]);
        assert_eq!(both(&[("HTTP_PROXY", "p:1")]), ["direct", "direct"]);
        let all = [
            ("ALL_PROXY", "all:1"),
            ("http_proxy", ""),
            ("HTTPS_PROXY", "upper:1"),
            ("https_proxy", "https://lower"),
        ];
        assert_eq!(both(&all), ["all:1", "lower:443"]);
        assert_eq!(route("http://[::1]:80", &all), "direct");
    }

    #[test]
    fn no_proxy_matches_domains_and_networks() {
        for (list, host, is_direct) in [
            ("*", "a.test", true),
            ("b.test,*", "a.test", false),
            ("b.test, A.test", "www.a.TEST.", true),
            (".a.test", "a.test", true),
            ("a.test,,", "data.test", false),
            ("*.a.test", "www.a.test", false),
            ("192.0.2.0/25", "192.0.2.127", true),
            ("192.0.2.0/25", "192.0.2.128", false),
            ("192.0.2.1", "192.0.2.1", true),
            ("2.1,192.0.2.0", "192.0.2.1", false),
            ("2001:db8::/32", "[2001:db8::1]", true),
        ] {
            let environment = [("http_proxy", "p:1"), ("NO_PROXY", list)];
            let route = route(&format!("http://{host}:81"), &environment);
            assert_eq!(route == "direct", is_direct, "{host} in {list}");
        }
    }

    #[test]
    fn a_proxy_that_cannot_be_used_is_named_without_its_password_and_not_bypassed() {
        for url in ["socks5://me:hush@p", "http://me:hush@ p"] {
            let message = route("http://a.test", &[("all_proxy", url)]);
            assert!(message.starts_with("`all_proxy` is not") && !message.contains("hush"));
        }
    }
}
