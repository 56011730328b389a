//! Every route, against every kind of credential.

mod rows;

use reqwest::blocking::{Client, RequestBuilder, Response};
use reqwest::redirect::Policy;
use sayso::{Clock, SystemClock};
use serde_json::{Value, json};

use self::rows::{ORG, Row, Who, rows};
use crate::shop::{ACTIONS, LARGE, POLICY, SMALL, START, refund};
use crate::support::{Http, PATIENCE, Reply, Server, eventually, text, with};

fn policy() -> String {
    let agents = "{id: other}, {id: idle}, {id: deputy, capabilities: [delegate.on_behalf, ticket.read]}";
    let tuples =
        "tuples:\n  - permission:actions.approve#grantee@user:maria\n  - mcp_server:files#invoke@agent:bot";
    POLICY.replace("{id: other}", agents).replace("tuples:", tuples)
}

/// What a request is sent with.
#[derive(Debug)]
enum Credential {
    None,
    Bearer(String),
    OrganizationKey(String),
    Session { cookie: String, proof: String },
}

/// Sends requests to one server, and follows no redirect.
struct Sender<'a>(&'a Server, Client);

impl<'a> Sender<'a> {
    fn new(server: &'a Server) -> Self {
        Self(server, Client::builder().no_proxy().timeout(PATIENCE).redirect(Policy::none()).build().unwrap())
    }

    fn request(&self, route: &str) -> RequestBuilder {
        let (method, path) = route.split_once(' ').unwrap();
        self.1.request(method.parse().unwrap(), format!("{}{path}", self.0.url))
    }

    fn send(&self, Row { route, body, .. }: &Row, credential: &Credential) -> Response {
        let (request, proof) = match credential {
            Credential::None => (self.request(route), ""),
            Credential::Bearer(token) => (self.request(route).bearer_auth(token), ""),
            Credential::OrganizationKey(key) => (self.request(route).header("x-api-key", key), ""),
            Credential::Session { cookie, proof } => (self.request(route).header("cookie", cookie), &**proof),
        };
        let (kind, body) = match body {
            Value::String(form) => ("application/x-www-form-urlencoded", format!("{form}&csrf={proof}")),
            json => ("application/json", json.to_string()),
        };
        request.header("content-type", kind).body(body).send().unwrap()
    }

    /// Calls every row with one credential, and gives those whose status is not the expected one.
    fn surprises(
        &self,
        rows: &[Row],
        credential: &Credential,
        expected: impl Fn(&Who) -> u16,
    ) -> Vec<String> {
        let surprise = |row: &Row| {
            let (response, expected) = (self.send(row, credential), expected(&row.who));
            let status = response.status().as_u16();
            let body: String = response.text().unwrap().chars().take(160).collect();
            (status != expected).then(|| format!("{}: {status}, not {expected}: {body}", row.route))
        };
        rows.iter().filter_map(surprise).collect()
    }

    fn token(&self, form: &[(&str, &str)]) -> String {
        text(&Reply::to(self.request(&format!("POST {ORG}/oauth/token")).form(form)).ok()["access_token"])
            .into()
    }

    /// A token exchange, with one more parameter.
    fn exchange(&self, subject: &str, more: (&str, &str)) -> String {
        let (grant, subject) = ("urn:ietf:params:oauth:grant-type:token-exchange", self.0.caller(subject));
        self.token(&[("grant_type", grant), ("subject_token", subject.token()), more])
    }

    fn session(&self, user: &str) -> Credential {
        let link = self.0.admin().post("/api/v1/console/links", &json!({"user": user})).ok();
        let link = text(&link["url"]).split_once("link=").unwrap().1;
        let signed_in = self.request("POST /console/sign-in").form(&[("link", link)]).send().unwrap();
        let cookie =
            signed_in.headers()["set-cookie"].to_str().unwrap().split(';').next().unwrap().to_owned();
        let page = self.request("GET /console").header("cookie", &cookie).send().unwrap().text().unwrap();
        let proof = page.split_once(r#"name="csrf" value=""#).unwrap().1.split('"').next().unwrap().into();
        Credential::Session { cookie, proof }
    }
}

fn mint(server: &Server, request: Value) -> (Http, String) {
    let token = server.admin().post("/api/v1/tokens", &request).ok();
    (server.bearing(text(&token["token"])), text(&token["id"]).into())
}

fn second_organization(server: &Server) -> Http {
    server.bearing(text(&server.admin().post("/api/v1/orgs", &json!({"slug": "beta"})).ok()["token"]))
}

#[test]
fn every_route_has_a_row() {
    // As the router has it, the route with the fewest parameters wins.
    let (server, routes) = (Server::start(&policy()), sayso_server::routes());
    let route_of = |row: &Row| {
        let (method, path) = row.route.split('?').next().unwrap().split_once(' ').unwrap();
        let fits = |pattern: &str| {
            pattern.split('/').count() == path.split('/').count()
                && pattern
                    .split('/')
                    .zip(path.split('/'))
                    .all(|(part, own)| part == own || part.starts_with('{'))
        };
        let fitting = routes.iter().filter(|(own, pattern)| own == method && fits(pattern));
        fitting.min_by_key(|(_, pattern)| pattern.matches('{').count()).ok_or_else(|| row.route.clone())
    };
    let (found, stray): (Vec<_>, Vec<_>) = rows(&server, 0).iter().map(route_of).partition(Result::is_ok);
    let missing: Vec<_> = routes.iter().filter(|&route| !found.contains(&Ok(route))).collect();
    assert!(
        missing.is_empty() && stray.is_empty(),
        "routes with no row: {missing:#?}\nrows with no route: {stray:#?}"
    );
}

#[test]
fn each_caller_may_do_its_own_part_alone() {
    let server = Server::start(&policy());
    let sender = Sender::new(&server);
    let key = |subject| server.caller(subject).token().to_owned();
    let organization_key = mint(&server, json!({"subject": "user:admin", "kind": "organization_key"})).0;
    let signed_in =
        [("grant_type", "client_credentials"), ("client_id", "bot"), ("client_secret", &key("agent:bot"))];
    let callers = [
        (0, Credential::Bearer(key("agent:bot"))),
        (0, Credential::Bearer(sender.token(&signed_in))),
        (1, Credential::Bearer(key("agent:other"))),
        (2, Credential::Bearer(key("user:maria"))),
        (3, Credential::Bearer(key("user:omar"))),
        (4, Credential::Bearer(key("user:admin"))),
        (5, Credential::Bearer(second_organization(&server).token().into())),
        (6, Credential::OrganizationKey(organization_key.token().into())),
        (7, Credential::Bearer(sender.exchange("user:omar", ("actor_token", &key("agent:deputy"))))),
    ];
    let mut surprises = Vec::new();
    for (round, (column, credential)) in callers.iter().enumerate() {
        let found = sender.surprises(&rows(&server, round), credential, |who| match who {
            Who::Tokens(statuses) => statuses[*column],
            Who::Public(status) => *status,
            Who::Sessions(_) => 401,
        });
        surprises.extend(found.into_iter().map(|surprise| format!("column {column}, {surprise}")));
    }
    assert!(surprises.is_empty(), "{}", surprises.join("\n"));
}

#[test]
fn a_session_opens_its_own_part_of_the_console_and_nothing_else() {
    let server = Server::start(&policy());
    let (sender, mut surprises) = (Sender::new(&server), Vec::new());
    for (column, user) in ["maria", "omar", "admin"].into_iter().enumerate() {
        let found = sender.surprises(&rows(&server, column), &sender.session(user), |who| match who {
            Who::Tokens(_) => 401,
            Who::Public(status) => *status,
            Who::Sessions(statuses) => statuses[column],
        });
        surprises.extend(found.into_iter().map(|surprise| format!("{user}, {surprise}")));
    }
    assert!(surprises.is_empty(), "{}", surprises.join("\n"));
}

#[test]
fn a_token_that_is_missing_dead_or_for_another_use_opens_no_route() {
    let server = Server::start(&policy().replace("{id: omar}", "{id: omar}, {id: gone, admin: true}"));
    let sender = Sender::new(&server);
    let (revoked, id) = mint(&server, json!({"subject": "user:admin"}));
    let (expired, _) = mint(&server, json!({"subject": "user:admin", "expiresAt": SystemClock.now() + 2000}));
    let brief = server.admin().post(&format!("{ORG}/admin/agents/bot/token"), &json!({"expiresIn": 1})).ok();
    let (brief, gone) = (server.bearing(text(&brief["data"]["accessToken"])), server.caller("user:gone"));
    revoked.get("/api/v1/tokens").ok();
    server.admin().send(&format!("DELETE /api/v1/tokens/{id}"), "").ok();
    revoked.get("/api/v1/whoami").refused(401, "invalid_token");
    server.home.write("sayso.yaml", &policy());
    for caller in [&expired, &brief, &gone] {
        eventually("the token is dead", || caller.get("/api/v1/whoami").status == 401);
    }
    let (secret, _) = mint(&server, json!({"subject": "agent:bot", "kind": "client_secret"}));
    let (misplaced, _) = mint(&server, json!({"subject": "user:admin", "kind": "organization_key"}));
    let bound = ["https://elsewhere.example", &format!("{}/mcp/other", server.url)]
        .map(|resource| sender.exchange("agent:bot", ("resource", resource)));

    let dead =
        [&revoked, &expired, &brief, &gone, &secret].map(Http::token).into_iter().chain(["usk_unknown", &id]);
    let bearers = dead.clone().chain(bound.iter().map(String::as_str)).chain([misplaced.token()]);
    let credentials = (bearers.map(|token| Credential::Bearer(token.into())))
        .chain(dead.map(|key| Credential::OrganizationKey(key.into())))
        .chain([Credential::None]);
    let (rows, before) = (rows(&server, 0), server.audit());
    for credential in credentials {
        let surprises = sender
            .surprises(&rows, &credential, |who| if let Who::Public(status) = who { *status } else { 401 });
        assert!(surprises.is_empty(), "{credential:?}\n{}", surprises.join("\n"));
    }
    // Entries of evaluations are stored a little later, so those of the table's own may be new.
    let changes = |log: Vec<Value>| {
        log.into_iter().filter(|entry| entry["action"] != "authzen.evaluation_denied").count()
    };
    assert_eq!(changes(server.audit()), changes(before));
    for row in rows.iter().filter(|row| matches!(row.who, Who::Tokens(_))) {
        assert!(
            sender.send(row, &Credential::None).headers().contains_key("www-authenticate"),
            "{}",
            row.route
        );
    }
}

#[test]
fn a_token_counts_only_as_the_one_bearer_header() {
    let server = Server::start(POLICY);
    let (token, whoami) = (server.admin().token().to_owned(), "GET /api/v1/whoami");
    let with_header =
        |value: String| Reply::to(server.anonymous().request(whoami).header("authorization", value));
    assert_eq!(
        with_header(format!("bEARER {token}")).ok(),
        json!({"subject": "user:admin", "org": "default"})
    );
    for value in [token.clone(), format!("Basic {token}"), "Bearer".into(), format!("Bearer {token}0")] {
        with_header(value).refused(401, "invalid_token");
    }
    Reply::to(server.admin().request(whoami).bearer_auth(&token)).refused(401, "invalid_token");
    server.anonymous().get(&format!("/api/v1/whoami?access_token={token}")).refused(401, "invalid_token");
}

#[test]
fn scopes_narrow_and_never_widen() {
    let server = Server::start(POLICY);
    let scoped = |subject, scope| mint(&server, json!({"subject": subject, "scopes": [scope]})).0;
    let (asking, reading) = (scoped("agent:bot", "actions.request"), scoped("user:admin", "actions.read"));
    asking.step(&asking.ask(&refund(SMALL)), "lease").refused(403, "forbidden");
    asking.post(START, &with(&refund(SMALL), json!({"executor": "x"}))).refused(403, "forbidden");
    reading.step(&asking.ask(&refund(LARGE)), "approve").refused(403, "forbidden");
    for caller in [reading, scoped("agent:bot", "admin")] {
        caller.post("/api/v1/tokens", &json!({"subject": "user:admin"})).refused(403, "forbidden");
    }
}

#[test]
fn a_namesake_in_another_organization_shares_nothing() {
    let server = Server::start(POLICY);
    let (bot, beta) = (server.caller("agent:bot"), second_organization(&server));
    beta.send("PUT /api/v1/policy", r#"{"policy": {"agents": [{"id": "bot"}]}}"#).ok();
    let namesake =
        server.bearing(text(&beta.post("/api/v1/tokens", &json!({"subject": "agent:bot"})).ok()["token"]));
    let id = bot.ask(&refund(SMALL));
    namesake.consume(&bot.lease(&id)).refused(404, "unknown_lease");
    namesake.get(&format!("{ACTIONS}/{id}")).refused(404, "unknown_action");
    assert!(
        bot.allows("agent:bot", "read", "customer:c1")
            && !namesake.allows("agent:bot", "read", "customer:c1")
    );
    assert_eq!(beta.get(ACTIONS).ok(), json!({"data": []}));
    assert!(!beta.get("/api/v1/orgs").ok().to_string().contains("default"));
}
