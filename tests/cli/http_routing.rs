//! Proxies and redirects, in everything that makes HTTP requests.

use crate::support::{MockServer, Project, repository, scenario, shell};

/// Answers the paths that the three clients of `scenario_with_each_client` ask for.
fn final_server() -> MockServer {
    let stream = repository("tests/fixtures/streams/llama-9222-chat.sse");
    let stream = std::fs::read_to_string(stream).unwrap();
    MockServer::start(move |_, body| match body.get("messages") {
        Some(_) => (200, stream.clone()),
        None => (200, "# TYPE busy gauge\nbusy 3\n".into()),
    })
}

/// Redirects every request to the same path at `target`.
fn redirecting_server(status: u16, target: &str) -> MockServer {
    let target = target.to_owned();
    MockServer::start_raw(move |_, request| {
        let path = request.head.split(' ').nth(1).unwrap();
        format!("HTTP/1.1 {status} X\r\nlocation: {target}{path}\r\nconnection: close\r\n\r\n")
    })
}

/// An `http` step, an `llm` step and a `prometheus` collector, each with credentials.
fn scenario_with_each_client(url: &str) -> Project {
    let headers = "headers = { Cookie = 'a=hush', X-Key = '{{ env.KEY }}', X-Plain = 'kept' }";
    let body = format!(
        "secrets = ['KEY']\nprotocol.interval = '100ms'\n\
         collectors.c = {{ kind = 'prometheus', url = '{url}/metrics', metrics.busy.name = 'busy', {headers} }}\n\
         [[phases]]\nname = 'p'\nsteps = [\n\
         {{ kind = 'http', url = '{url}/step', body = '[1]', {headers} }},\n\
         {{ kind = 'llm', url = '{url}/v1/chat/completions', prompt_tokens = 8, api_key_env = 'KEY', {headers} }},\n\
         {{ kind = 'sleep', duration = '300ms' }}]"
    );
    scenario(&body).with_env("KEY", "sk-hush-hush")
}

fn assert_each_client_succeeds(project: &Project) {
    let output = project.apply().exits(0);
    assert_eq!(output.metric("p.c.busy"), 3.0);
    assert_eq!(output.metric("p.output_tokens"), 32.0);
}

/// The distinct request lines that `server` has received, sorted and without the protocol.
fn request_lines(server: &MockServer) -> Vec<String> {
    let mut lines = Vec::new();
    for request in server.requests() {
        lines.push(request.head.split(" http/1.1").next().unwrap().to_owned());
    }
    lines.sort();
    lines.dedup();
    lines
}

fn scenario_with_http_step(url: &str, keys: &str) -> Project {
    let step = format!("prepare = [{{ kind = 'http', url = '{url}', {keys} }}]");
    scenario(&(shell("true") + &step))
}

#[test]
fn a_307_or_308_keeps_the_method_and_the_body_but_another_server_gets_no_credentials() {
    let last = final_server();
    let middle = redirecting_server(308, &last.url);
    let first = redirecting_server(307, &middle.url);
    assert_each_client_succeeds(&scenario_with_each_client(&first.url));

    assert_eq!(
        request_lines(&last),
        ["get /metrics", "post /step", "post /v1/chat/completions"]
    );
    for request in first.requests() {
        assert!(request.head.contains("x-key: sk-hush-hush"));
    }
    for request in last.requests() {
        let head = &request.head;
        assert!(
            head.contains("x-plain: kept") && !head.contains("hush"),
            "{head}"
        );
        assert_eq!(request.body.is_null(), head.starts_with("get"));
    }
}

#[test]
fn the_other_redirects_turn_a_post_into_a_get() {
    for (status, method, expected) in [
        (301, "POST", "get /"),
        (302, "POST", "get /"),
        (302, "PUT", "put /"),
        (303, "PUT", "get /"),
    ] {
        let last = final_server();
        let first = redirecting_server(status, &last.url);
        let keys = format!("method = '{method}', body = '[1]'");
        scenario_with_http_step(&first.url, &keys).apply().exits(0);
        assert_eq!(request_lines(&last), [expected]);
        assert_eq!(last.requests()[0].body.is_null(), expected == "get /");
    }
}

#[test]
fn endless_redirects_fail_and_an_expected_one_is_not_followed() {
    let server = redirecting_server(302, "");
    scenario_with_http_step(&server.url, "status = 302")
        .apply()
        .exits(0);
    assert_eq!(server.requests().len(), 1);
    scenario_with_http_step(&server.url, "status = 200")
        .apply()
        .last_run_ended("failed", "more than 50 redirects");
}

#[test]
fn a_plain_request_goes_only_through_the_proxy_for_http() {
    // This address reaches the server on loopback, but is not exempt from proxies as 127.0.0.1 is.
    let server = final_server();
    let url = server.url.replace("127.0.0.1", "0.0.0.0");
    let proxy = final_server();
    let project = scenario_with_each_client(&url)
        .with_env("HTTPS_PROXY", &proxy.url)
        .with_env("HTTP_PROXY", &proxy.url);
    assert_each_client_succeeds(&project);
    assert!(proxy.requests().is_empty());

    let direct_requests = server.requests().len();
    let project = project.with_env("http_proxy", &proxy.url.replace("//", "//me:p%40ss@"));
    assert_each_client_succeeds(&project);
    assert_eq!(server.requests().len(), direct_requests);
    let expected = [
        format!("get {url}/metrics"),
        format!("post {url}/step"),
        format!("post {url}/v1/chat/completions"),
    ];
    assert_eq!(request_lines(&proxy), expected);
    let authorization = "proxy-authorization: Basic bWU6cEBzcw==".to_lowercase();
    assert!(proxy.requests()[0].head.contains(&authorization));

    let proxied_requests = proxy.requests().len();
    assert_each_client_succeeds(&project.with_env("NO_PROXY", "a.test,0.0.0.0"));
    assert_eq!(proxy.requests().len(), proxied_requests);
}

#[test]
fn each_redirect_chooses_its_own_proxy_and_https_is_tunnelled() {
    let proxy = MockServer::start(|_, _| (403, String::new()));
    let secure_url = proxy.url.replace("http://127.0.0.1", "https://0.0.0.0");
    let first = redirecting_server(302, &secure_url);
    let project = scenario_with_http_step(&first.url, "status = 200");
    let output = project.with_env("ALL_PROXY", &proxy.url).apply();
    output.last_run_ended("failed", "403");
    assert_eq!(
        request_lines(&proxy),
        [secure_url.replace("https://", "connect ")]
    );
}
