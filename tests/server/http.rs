//! A plain HTTP client for the tests, which shares no code with opgate's own client.
//!
//! A *route* is a method and a path with a space between them, such as `GET /v1/me`.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use serde_json::Value;
use ureq::Body;
use ureq::http::{Request, Response};

/// A timeout that is long enough for the slowest machine. Only a failing test waits it out.
pub const TIMEOUT: Duration = Duration::from_secs(60);

/// A client of one server, which sends the same token with each request.
#[derive(Clone)]
pub struct HttpClient {
    url: String,
    /// The token's secret, or `None` for a client that sends no token.
    secret: Option<String>,
    agent: ureq::Agent,
}

impl HttpClient {
    pub fn new(url: &str, secret: Option<String>) -> Self {
        let config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .proxy(None)
            .timeout_global(Some(TIMEOUT))
            .build();
        Self { url: url.to_owned(), secret, agent: config.into() }
    }

    /// Returns the secret of the client's token. The client must have one.
    pub fn secret(&self) -> &str {
        self.secret.as_deref().unwrap()
    }

    /// Makes a request, and returns the response with its body unread. Only a `POST` sends `body`.
    pub fn request(&self, route: &str, headers: &[(&str, &str)], body: &str) -> Response<Body> {
        let (method, path) = route.split_once(' ').unwrap();
        let mut request = Request::builder().method(method).uri(self.url.clone() + path);
        if let Some(token) = &self.secret {
            request = request.header("authorization", format!("Bearer {token}"));
        }
        for (name, value) in headers {
            request = request.header(*name, *value);
        }

        let result = match method {
            "POST" => self.agent.run(request.body(body).unwrap()),
            _ => self.agent.run(request.body(()).unwrap()),
        };
        result.unwrap_or_else(|error| panic!("{route}: {error}"))
    }

    /// Makes a request, and returns the response's status and text.
    pub fn request_text(&self, route: &str, body: &str) -> (u16, String) {
        let mut response = self.request(route, &[], body);
        (response.status().as_u16(), response.body_mut().read_to_string().unwrap())
    }

    /// Makes a request, and returns the response's status and JSON.
    pub fn request_json(&self, route: &str, body: Value) -> (u16, Value) {
        let (status, text) = self.request_text(route, &body.to_string());
        (status, serde_json::from_str(&text).unwrap_or_else(|_| panic!("{route}: {status} {text}")))
    }

    /// Makes a request that must get the status 200 or 201, and returns the response's JSON.
    pub fn request_ok(&self, route: &str, body: Value) -> Value {
        let (status, answer) = self.request_json(route, body);
        assert!(matches!(status, 200 | 201), "{route}: {status} {answer}");
        answer
    }

    /// Makes a `GET` request that must succeed, and returns the response's JSON.
    pub fn get(&self, path: &str) -> Value {
        self.request_ok(&format!("GET {path}"), Value::Null)
    }

    /// Makes a request that must get the verdict `fail`. Returns the status and the reason, such as
    /// `403 NOT_PERMITTED`.
    pub fn refusal(&self, route: &str, body: impl ToString) -> String {
        let (status, text) = self.request_text(route, &body.to_string());

        let response: Value = serde_json::from_str(&text).unwrap();
        assert_eq!(response["verdict"], "fail", "{route}: {text}");
        format!("{status} {}", response["reason"].as_str().unwrap())
    }

    /// Sends a `POST` and returns its socket at once, so that a test needs no thread for a request
    /// that waits. [`read_response`] reads the response.
    pub fn start_post(&self, path: &str, body: Value) -> TcpStream {
        let body = body.to_string();
        self.start_raw_post(path, body.len(), &body)
    }

    /// Works like [`Self::start_post`], but announces `length` bytes, whatever `body` holds.
    pub fn start_raw_post(&self, path: &str, length: usize, body: &str) -> TcpStream {
        let mut socket = TcpStream::connect(self.url.strip_prefix("http://").unwrap()).unwrap();
        socket.set_read_timeout(Some(TIMEOUT)).unwrap();

        let request = format!(
            "POST {path} HTTP/1.1\r\nhost: x\r\nconnection: close\r\nauthorization: Bearer {}\r\n\
             content-length: {length}\r\n\r\n{body}",
            self.secret()
        );
        socket.write_all(request.as_bytes()).unwrap();
        socket
    }
}

/// Waits for the response to [`HttpClient::start_post`], and returns its status and JSON.
pub fn read_response(mut socket: TcpStream) -> (u16, Value) {
    let mut text = String::new();
    socket.read_to_string(&mut text).unwrap();

    // The head starts like `HTTP/1.1 200 OK`.
    let (head, body) = text.split_once("\r\n\r\n").unwrap();
    let status = head[9..12].parse().unwrap();
    (status, serde_json::from_str(body).unwrap())
}

/// One server-sent event.
pub struct ServerEvent {
    /// The latest id that the stream has given, from which a client can resume.
    pub id: String,
    pub data: Value,
}

/// Reads a response as a stream of server-sent events.
pub fn read_events(response: Response<Body>) -> impl Iterator<Item = ServerEvent> {
    assert_eq!(response.headers()["content-type"], "text/event-stream");

    let mut latest_id = String::new();
    BufReader::new(response.into_body().into_reader()).lines().filter_map(move |line| {
        let line = line.unwrap();
        if let Some(id) = line.strip_prefix("id: ") {
            id.clone_into(&mut latest_id);
        }

        let data = serde_json::from_str(line.strip_prefix("data: ")?).unwrap();
        Some(ServerEvent { id: latest_id.clone(), data })
    })
}
