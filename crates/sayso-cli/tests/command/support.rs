//! Running the binary in a folder of its own, and talking HTTP to it.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Barrier, LazyLock, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use reqwest::blocking::{Body, Client, RequestBuilder};
use reqwest::header::HeaderMap;
use serde_json::{Value, json};
use tempfile::TempDir;

pub(crate) const SAYSO: &str = env!("CARGO_BIN_EXE_sayso");
/// Generous, since only a failing test waits this long.
pub(crate) const PATIENCE: Duration = Duration::from_secs(30);
const AUTHORITY: &str = "cert.pem";

/// A port of ours that hangs up on everyone, so that no command falls back to someone's real server.
static NOWHERE: LazyLock<String> = LazyLock::new(|| {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || listener.incoming().for_each(drop));
    url
});

/// A scratch folder that is a command's home, state folder and working directory.
#[derive(Clone)]
pub(crate) struct Home(Arc<TempDir>);

impl Home {
    pub(crate) fn new() -> Self {
        Self(Arc::new(TempDir::new().unwrap()))
    }

    /// With this text as `sayso.yaml`.
    pub(crate) fn with_policy(policy: &str) -> Self {
        let home = Self::new();
        home.write("sayso.yaml", policy);
        home
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// A program that inherits nothing of the environment but its `PATH`.
    pub(crate) fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().current_dir(self.path("")).stdin(Stdio::null());
        command.envs(std::env::var_os("PATH").map(|path| ("PATH", path))).env("SAYSO_URL", &*NOWHERE);
        command.env("HOME", self.path("")).env("XDG_STATE_HOME", self.path("state"));
        command
    }

    /// `sayso`, with the words of `line` as its arguments.
    pub(crate) fn sayso(&self, line: &str) -> Command {
        let mut command = self.program(SAYSO);
        command.args(line.split_whitespace());
        command
    }

    /// `sayso serve` on a free port, with these arguments too.
    pub(crate) fn serve(&self, line: &str) -> Command {
        self.sayso(&format!("serve --json --listen 127.0.0.1:0 {line}"))
    }
}

/// A child that does not outlive its test.
pub(crate) struct Process(pub(crate) Child);

impl Process {
    /// Its exit code, or `None` if a signal ended it.
    pub(crate) fn wait(&mut self) -> Option<i32> {
        eventually("the process ends", || self.0.try_wait().unwrap().is_some());
        self.0.wait().unwrap().code()
    }

    /// The first line of its piped output. The pipe is closed after it.
    pub(crate) fn first_line(&mut self) -> String {
        let (stdout, (sender, line)) = (self.0.stdout.take().unwrap(), mpsc::channel());
        thread::spawn(move || sender.send(BufReader::new(stdout).lines().next()));
        line.recv_timeout(PATIENCE).unwrap().map(Result::unwrap).unwrap_or_default()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

pub(crate) trait Run {
    /// Runs it to its end, and asserts its exit code.
    fn exits(&mut self, code: i32) -> Printed;
}

impl Run for Command {
    #[track_caller]
    fn exits(&mut self, code: i32) -> Printed {
        let files = Home::new();
        let file = |name| File::create(files.path(name)).unwrap();
        let found = Process(self.stdout(file("out")).stderr(file("err")).spawn().unwrap()).wait();
        let printed = Printed { out: files.read("out"), err: files.read("err") };
        assert_eq!(found, Some(code), "{:?}\n{}\n{}", self.get_args(), printed.out, printed.err);
        printed
    }
}

pub(crate) struct Printed {
    pub(crate) out: String,
    pub(crate) err: String,
}

impl Printed {
    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.out).expect(&self.out)
    }

    /// Asserts that the standard output holds this text.
    #[track_caller]
    pub(crate) fn says(self, text: &str) -> Self {
        assert!(self.out.contains(text), "no `{text}` in:\n{}", self.out);
        self
    }

    /// Asserts that the standard error holds this text.
    #[track_caller]
    pub(crate) fn complains(self, text: &str) -> Self {
        assert!(self.err.contains(text), "no `{text}` in:\n{}", self.err);
        self
    }
}

/// A running `sayso serve`. Dropping it is a `kill -9`.
pub(crate) struct Server {
    process: Process,
    log: String,
    http: Client,
    pub(crate) home: Home,
    pub(crate) url: String,
    /// The admin's token, if this start showed it. Set it after any other.
    pub(crate) admin_token: Option<String>,
}

impl Server {
    const USUAL: &str = "--policy sayso.yaml --data data --log debug";

    pub(crate) fn start(policy: &str) -> Self {
        let home = Home::with_policy(policy);
        Self::spawn(&home, &mut home.serve(Self::USUAL))
    }

    /// Serves HTTPS, with a certificate that only this server's clients trust.
    pub(crate) fn start_https(policy: &str) -> Self {
        let home = Home::with_policy(policy);
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        home.write(AUTHORITY, &made.cert.pem());
        home.write("key.pem", &made.signing_key.serialize_pem());
        Self::spawn(&home, home.serve(Self::USUAL).args(["--tls-cert", AUTHORITY, "--tls-key", "key.pem"]))
    }

    /// Runs any [`Home::serve`] command, and waits until it listens. Servers may share a home.
    pub(crate) fn spawn(home: &Home, serve: &mut Command) -> Self {
        static STARTED: AtomicUsize = AtomicUsize::new(0);
        let log = format!("server-{}.log", STARTED.fetch_add(1, Ordering::Relaxed));
        serve.stdout(Stdio::piped()).stderr(File::create(home.path(&log)).unwrap());
        let mut process = Process(serve.spawn().unwrap());
        let line: Value = serde_json::from_str(&process.first_line()).unwrap_or_default();
        let url = line["url"].as_str().unwrap_or_else(|| panic!("no server: {}", home.read(&log))).to_owned();
        let trusted = fs::read(home.path(AUTHORITY)).map(|pem| reqwest::Certificate::from_pem(&pem).unwrap());
        let http = Client::builder().no_proxy().timeout(PATIENCE).tls_certs_only(trusted).build().unwrap();
        let admin_token = line["adminToken"].as_str().map(Into::into);
        Self { process, log, http, home: home.clone(), url, admin_token }
    }

    /// `kill -9`, unless it has stopped, and a new start on the same data as [`Server::start`] makes.
    pub(crate) fn restart(self) -> Self {
        let Self { process, home, admin_token, .. } = self;
        drop(process);
        Self { admin_token, ..Self::spawn(&home, &mut home.serve(Self::USUAL)) }
    }

    /// Sends the signal of this name, such as `STOP`.
    pub(crate) fn signal(&self, name: &str) {
        self.home.program("sh").args(["-c", &format!("kill -{name} {}", self.process.0.id())]).exits(0);
    }

    /// Sends SIGTERM, and asserts a clean exit.
    pub(crate) fn terminate(&mut self) {
        self.signal("TERM");
        assert_eq!(self.process.wait(), Some(0), "{}", self.log());
    }

    pub(crate) fn pid(&self) -> u32 {
        self.process.0.id()
    }

    pub(crate) fn log(&self) -> String {
        self.home.read(&self.log)
    }

    pub(crate) fn anonymous(&self) -> Http {
        Http { client: self.http.clone(), url: self.url.clone(), token: None }
    }

    pub(crate) fn bearing(&self, token: &str) -> Http {
        Http { token: Some(token.into()), ..self.anonymous() }
    }

    pub(crate) fn admin(&self) -> Http {
        self.bearing(self.admin_token.as_ref().unwrap())
    }

    /// With a new token for `agent:ID` or `user:ID`.
    pub(crate) fn caller(&self, subject: &str) -> Http {
        self.bearing(text(&self.admin().post("/api/v1/tokens", &json!({"subject": subject})).ok()["token"]))
    }

    /// `sayso`, pointed at this server with the caller's token.
    pub(crate) fn sayso_as(&self, caller: &Http, line: &str) -> Command {
        let mut command = self.home.sayso(line);
        command.env("SAYSO_URL", &self.url).env("SAYSO_TOKEN", caller.token());
        command
    }

    /// `sayso`, as this server's admin.
    pub(crate) fn sayso(&self, line: &str) -> Command {
        self.sayso_as(&self.admin(), line)
    }

    /// The whole audit log, newest first.
    pub(crate) fn audit(&self) -> Vec<Value> {
        let page = |page| self.admin().get(&format!("{AUDIT}?limit=100&page={page}")).ok();
        let pages = (1..).map(|number| list(&page(number)["data"]).to_vec());
        pages.take_while(|entries| !entries.is_empty()).flatten().collect()
    }
}

pub(crate) const AUDIT: &str = "/orgs/default/api/v1/admin/audit-logs";

/// One credential's way to one server.
#[derive(Clone)]
pub(crate) struct Http {
    client: Client,
    url: String,
    token: Option<String>,
}

impl Http {
    pub(crate) fn token(&self) -> &str {
        self.token.as_ref().unwrap()
    }

    /// A request with the token, and no other header. `route` is like `POST /api/v1/actions`.
    pub(crate) fn request(&self, route: &str) -> RequestBuilder {
        let (method, path) = route.split_once(' ').unwrap();
        let request = self.client.request(method.parse().unwrap(), format!("{}{path}", self.url));
        self.token.iter().fold(request, RequestBuilder::bearer_auth)
    }

    /// Sends these very bytes as JSON.
    pub(crate) fn send(&self, route: &str, body: impl Into<Body>) -> Reply {
        Reply::to(self.request(route).header("content-type", "application/json").body(body))
    }

    pub(crate) fn get(&self, path: &str) -> Reply {
        Reply::to(self.request(&format!("GET {path}")))
    }

    pub(crate) fn post(&self, path: &str, body: &Value) -> Reply {
        self.send(&format!("POST {path}"), body.to_string())
    }
}

#[derive(Debug)]
pub(crate) struct Reply {
    pub(crate) status: u16,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Value,
}

impl Reply {
    /// Sends the request. Every reply, a refusal too, must be JSON.
    pub(crate) fn to(request: RequestBuilder) -> Self {
        let response = request.send().unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let is_problem = status >= 400 && response.url().path().starts_with("/access/v1/requests");
        let is_json = |kind| headers["content-type"] == kind;
        assert!(
            is_json("application/json") || is_problem && is_json("application/problem+json"),
            "{response:?}"
        );
        Self { status, headers, body: response.json().unwrap() }
    }

    #[track_caller]
    pub(crate) fn with_status(self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.body);
        self.body
    }

    #[track_caller]
    pub(crate) fn ok(self) -> Value {
        self.with_status(200)
    }

    /// Asserts an `{error, message}` with this status and code.
    #[track_caller]
    pub(crate) fn refused(self, status: u16, code: &str) -> Value {
        assert!(self.body["error"] == code && self.body["message"].is_string(), "not {code}: {}", self.body);
        self.with_status(status)
    }
}

#[track_caller]
pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("not text: {value}"))
}

#[track_caller]
pub(crate) fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("not a list: {value}"))
}

/// `base`, with the members of `more` put over its own.
pub(crate) fn with(base: &Value, more: Value) -> Value {
    let members = base.as_object().unwrap().iter().chain(more.as_object().unwrap());
    members.map(|(key, value)| (key.clone(), value.clone())).collect()
}

#[track_caller]
pub(crate) fn eventually(what: &str, holds: impl FnMut() -> bool) {
    assert!(within(PATIENCE, holds), "gave up waiting until {what}");
}

/// Whether it comes to hold in that time.
pub(crate) fn within(patience: Duration, mut holds: impl FnMut() -> bool) -> bool {
    let deadline = Instant::now() + patience;
    while !holds() {
        if Instant::now() >= deadline {
            return false;
        }
        thread::sleep(Duration::from_millis(5));
    }
    true
}

/// Makes the calls at one moment, each on a thread of its own.
pub(crate) fn at_once<T: Send>(callers: usize, call: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let (line, call) = (&Barrier::new(callers), &call);
    thread::scope(|scope| {
        let run = |number| {
            scope.spawn(move || {
                line.wait();
                call(number)
            })
        };
        let callers: Vec<_> = (0..callers).map(run).collect();
        callers.into_iter().map(|caller| caller.join().unwrap()).collect()
    })
}
