//! Model endpoints, through a gateway in this process, to a TLS server on loopback.

use std::ffi::{OsStr, OsString};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::{Mutex, mpsc};
use std::thread;

use deed_evidence::Event;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::protocol::{Door, Service};
use super::*;
use crate::environment::Environment;
use crate::masking::KnownSecrets;
use crate::{Caller, Options};

const KEY: &str = "sk-ant-api03-not-a-real-key-0123456789";

fn options(variables: &[(&str, &str)]) -> Options {
    let variables = variables.iter().map(|(name, it)| (name.into(), it.into()));
    let caller = Caller::new(0, 0, Vec::new(), variables.collect());
    let mut options = Options::new(Vec::new(), caller);
    options.endpoints = Vec::from(["A", "B"].map(|name| Endpoint {
        base_url_variable: format!("{name}_BASE_URL"),
        default_url: "https://api.test/v1".into(),
        key_variables: vec![format!("{name}_API_KEY")],
        is_from_settings: false,
    }));
    options
}

fn planned(options: &Options) -> Result<(GatewaySpec, Environment), GatewayError> {
    let mut environment = Environment::new(options, Path::new("/"), None).unwrap();
    Ok((
        GatewaySpec::new(options, &mut environment)?.unwrap(),
        environment,
    ))
}

fn variable<'a>(environment: &'a Environment, name: &str) -> &'a str {
    environment.variables[OsStr::new(name)].to_str().unwrap()
}

#[test]
fn the_sandbox_gets_a_stand_in_wherever_the_key_was() {
    let mut passed = options(&[("A_API_KEY", KEY), ("COPY", &format!("x{KEY}"))]);
    passed.env = vec![("A_API_KEY".into(), None)];
    let mut set = options(&[("A_API_KEY", "older"), ("COPY", &format!("x{KEY}"))]);
    set.env = vec![("A_API_KEY".into(), Some(KEY.into()))];
    let plain = options(&[("A_API_KEY", KEY), ("COPY", &format!("x{KEY}"))]);
    for options in [passed, set, plain] {
        let (plan, environment) = planned(&options).unwrap();
        let stand_in = variable(&environment, "A_API_KEY");
        assert!(stand_in.starts_with("sk-ant-api03-") && environment.withheld.is_empty());
        assert!(!format!("{:?}", environment.variables).contains("not-a-real"));
        assert_eq!(variable(&environment, "COPY"), format!("x{stand_in}"));
        assert_eq!(variable(&environment, "B_BASE_URL"), "https://api.test/v1");
        assert!(!environment.variables.contains_key(OsStr::new("B_API_KEY")));
        let mut command = [OsString::from(format!("{KEY},{KEY}"))];
        plan.put_stand_ins(&mut command);
        assert_eq!(command, [&*format!("{stand_in},{stand_in}")]);
        assert_eq!(Vec::from_iter(plan.real_keys()), [KEY.as_bytes()]);
    }
}

#[test]
fn a_bad_url_or_key_is_named_and_not_shown() {
    for (name, value) in [
        ("A_BASE_URL", "https://me:hidden@api.test"),
        ("A_API_KEY", "hidden\nkey"),
    ] {
        let error = planned(&options(&[(name, value)]))
            .err()
            .unwrap()
            .to_string();
        assert!(
            error.starts_with(name) && !error.contains("hidden"),
            "{error}"
        );
    }
}

/// A server that answers every request with a redirect to itself.
struct Api {
    port: u16,
    certificate: CertificateDer<'static>,
    heads: mpsc::Receiver<String>,
}

impl Api {
    fn start() -> Self {
        let arguments = "req -x509 -newkey ed25519 -nodes -keyout - -subj /CN=api \
            -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
        let made = std::process::Command::new("openssl")
            .args(arguments.split(' '))
            .output();
        let pem = made.unwrap().stdout;
        let certificate = CertificateDer::from_pem_slice(&pem).unwrap();
        let key = PrivateKeyDer::from_pem_slice(&pem).unwrap();
        #[allow(deprecated, reason = "the crate has one provider")]
        let config = ServerConfig::builder().with_no_client_auth();
        let config = config.with_single_cert(vec![certificate.clone()], key);
        let config = std::sync::Arc::new(config.unwrap());
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let (log, heads) = mpsc::channel();
        thread::spawn(move || {
            for stream in listener.incoming() {
                let connection = ServerConnection::new(config.clone()).unwrap();
                let mut stream = StreamOwned::new(connection, stream.unwrap());
                let lines = BufReader::new(&mut stream).lines().map_while(Result::ok);
                let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
                if !head.is_empty() {
                    log.send(head.join("|")).unwrap();
                    let answer = b"HTTP/1.1 307 Go\r\nLocation: /v1/x\r\nContent-Length: 0\r\n\r\n";
                    stream.write_all(answer).unwrap();
                }
            }
        });
        Self {
            port,
            certificate,
            heads,
        }
    }
}

struct Log {
    errors: Mutex<Vec<String>>,
    recordable: bool,
}

impl RunLog for Log {
    fn catch_up(&self) {}

    fn attribute(&self, _: &mut Event, _: &Holders) {}

    fn write(&self, event: Event) -> bool {
        let error = event.error.map_or("ok".into(), |errno| errno.to_string());
        let mut errors = self.errors.lock().unwrap();
        errors.push(event.gap.map_or(error, |gap| gap.reason));
        self.recordable
    }

    fn write_message(&self, _: deed_evidence::Message) -> bool {
        self.recordable
    }

    fn name(&self, _: Ipv4Addr, _: &str) {}

    fn secrets<T>(&self, _: impl FnOnce(&KnownSecrets) -> T) -> Option<T> {
        None
    }
}

/// Gives `client` the addresses of the endpoints, and returns the errors of the events.
fn through(
    plan: GatewaySpec,
    root: &[u8],
    recordable: bool,
    client: impl FnOnce(&[SocketAddr]),
) -> Vec<String> {
    let mut setup = plan.setup;
    setup
        .doors
        .retain(|door| matches!(door, Door::Tcp(_, Service::Endpoint(_))));
    let listeners = setup
        .doors
        .iter()
        .map(|_| TcpListener::bind("127.0.0.1:0").unwrap());
    let listeners = Vec::from_iter(listeners);
    let addresses = Vec::from_iter(listeners.iter().map(|it| it.local_addr().unwrap()));
    let listeners = listeners.into_iter().map(Into::into).collect();
    let (link, theirs) = UnixStream::pair().unwrap();
    let errors = Mutex::default();
    let log = Log { errors, recordable };
    thread::scope(|scope| {
        scope.spawn(|| server::start::serve_here(setup, listeners, theirs, root));
        reports::record(
            &link,
            |_| Holders::default(),
            &log,
            None,
            None,
            || client(&addresses),
        );
    });
    log.errors.into_inner().unwrap()
}

/// The response's status, or nothing if there is none.
fn ask(address: SocketAddr, start: &str, headers: &str) -> String {
    let mut stream = TcpStream::connect(address).unwrap();
    let request = format!("{start} HTTP/1.1\r\nHost: other.test\r\n{headers}\r\n");
    stream.write_all(request.as_bytes()).unwrap();
    let mut status = String::new();
    let _ = stream.take(12).read_to_string(&mut status);
    status.split_off(status.len().min(9))
}

fn plan_for(api: &Api) -> (GatewaySpec, String) {
    let url = format!("https://127.0.0.1:{}/v1/", api.port);
    let variables = [
        ("A_API_KEY", KEY),
        ("A_BASE_URL", &url),
        ("B_BASE_URL", &url),
    ];
    let (plan, environment) = planned(&options(&variables)).unwrap();
    (plan, variable(&environment, "A_API_KEY").into())
}

#[test]
fn the_real_key_goes_only_into_the_auth_headers_of_calls_to_its_own_endpoint() {
    let api = Api::start();
    let (plan, fake) = plan_for(&api);
    let headers =
        format!("X-Api-Key: {fake}\r\nAuthorization: Bearer {fake}\r\nX-Echo: {fake}\r\n");
    let events = through(plan, &api.certificate, true, |doors| {
        assert_eq!(
            ask(doors[0], "GET http://other.test/v1/m?q", &headers),
            "307"
        );
        assert_eq!(ask(doors[1], "GET /v1/m?q", &headers), "307");
        assert_eq!(ask(doors[0], "TRACE /v1/m", &headers), "403");
        assert_eq!(ask(doors[0], "GET /v1/../m", &headers), "403");
    });
    assert_eq!(events, ["ok", "ok", "EACCES", "EACCES"]);
    let head = |key| {
        let start = format!("GET /v1/m?q HTTP/1.1|Host: 127.0.0.1:{}", api.port);
        format!("{start}|X-Api-Key: {key}|Authorization: Bearer {key}|X-Echo: {fake}")
    };
    assert_eq!(
        Vec::from_iter(api.heads.try_iter()),
        [head(KEY), head(&fake)]
    );
}

#[test]
fn a_server_with_an_unknown_certificate_gets_nothing() {
    let api = Api::start();
    let events = through(plan_for(&api).0, &Api::start().certificate, true, |doors| {
        assert_eq!(ask(doors[0], "GET /v1", ""), "502");
    });
    assert_eq!(events, ["EPROTO"]);
    assert_eq!(api.heads.try_iter().count(), 0);
}

#[test]
fn a_request_that_cannot_be_recorded_is_not_forwarded() {
    let api = Api::start();
    let events = through(plan_for(&api).0, &api.certificate, false, |doors| {
        assert_ne!(ask(doors[0], "GET /v1", ""), "307");
    });
    assert_eq!(events, ["ok", "gateway_stopped"]);
    assert_eq!(api.heads.try_iter().count(), 0);
}
