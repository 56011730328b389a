//! A schema of one test's own, in the database that `scripts/test` starts.

use std::process::Command;

use crate::shop::POLICY;
use crate::support::{Home, Run, Server};

pub(super) struct Database {
    pub(super) url: String,
    /// A test that needs a role gives it this name too.
    pub(super) schema: String,
    /// With the shop's rules as `sayso.yaml`.
    pub(super) home: Home,
}

impl Database {
    pub(super) fn new() -> Self {
        let url = std::env::var("SAYSO_TEST_DATABASE_URL")
            .expect("this test needs PostgreSQL: run scripts/test, or set SAYSO_TEST_DATABASE_URL");
        Self { url, schema: format!("test_{:016x}", rand::random::<u64>()), home: Home::with_policy(POLICY) }
    }

    /// The arguments that name it.
    pub(super) fn flags(&self) -> String {
        self.flags_through(&self.url)
    }

    /// The same, by way of a proxy or as another role.
    pub(super) fn flags_through(&self, url: &str) -> String {
        format!("--database-url {url} --database-schema {}", self.schema)
    }

    /// The first node, with the shop's rules.
    pub(super) fn first(&self) -> Server {
        self.serve(&format!("--policy sayso.yaml {}", self.flags()))
    }

    /// A later node, with these arguments too.
    pub(super) fn beside(&self, first: &Server, line: &str) -> Server {
        let mut node = self.serve(&format!("{line} {}", self.flags()));
        node.admin_token.clone_from(&first.admin_token);
        node
    }

    /// A node with just these arguments.
    pub(super) fn serve(&self, line: &str) -> Server {
        Server::spawn(&self.home, &mut self.home.serve(line))
    }

    /// `psql` as the owner. It stops at the first error.
    pub(super) fn psql(&self) -> Command {
        let mut command = self.home.program("psql");
        command.args(["-XAtq", "-v", "ON_ERROR_STOP=1", "-d", &self.url]);
        command
    }

    /// What the SQL gives. `{schema}` in it stands for the schema.
    pub(super) fn sql(&self, sql: &str) -> String {
        self.psql().args(["-c", &sql.replace("{schema}", &self.schema)]).exits(0).out.trim().into()
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        let sql = format!("DROP SCHEMA IF EXISTS {0} CASCADE; DROP ROLE IF EXISTS {0}", self.schema);
        _ = self.psql().args(["-c", &sql]).output();
    }
}
