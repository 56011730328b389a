//! Where state is kept: a data folder, or a PostgreSQL database.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use etcetera::BaseStrategy;
use sayso::store::postgres::Schema;
use sayso::store::{Postgres, Sqlite, Store};

use crate::remote::variable;

#[derive(clap::Args)]
pub(crate) struct Place {
    /// A folder for the embedded store [default: sayso in your state folder]
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// A PostgreSQL database, for any number of nodes. SAYSO_DATABASE_URL keeps its password out of `ps`
    #[arg(long, value_name = "URL")]
    database_url: Option<String>,
    /// The schema in that database
    #[arg(long, value_name = "NAME", env = "SAYSO_DATABASE_SCHEMA", default_value = "sayso")]
    pub(crate) database_schema: Schema,
}

pub(crate) enum Found {
    Folder { path: PathBuf, is_default: bool },
    Database(String),
}

pub(crate) fn default_folder() -> Result<PathBuf> {
    let folders = etcetera::choose_base_strategy().context("there is no home folder; give --data DIR")?;
    Ok(folders.state_dir().unwrap_or_else(|| folders.data_dir()).join("sayso"))
}

impl Place {
    /// Whether a flag names it, and not just the environment or the default.
    pub(crate) fn is_named(&self) -> bool {
        self.data.is_some() || self.database_url.is_some()
    }

    pub(crate) fn find(&self) -> Result<Found> {
        let url = self.database_url.clone().or_else(|| variable("SAYSO_DATABASE_URL"));
        ensure!(url.is_none() || self.data.is_none(), "give --data or a database URL, not both");
        Ok(match (url, &self.data) {
            (Some(url), _) => Found::Database(url),
            (None, Some(path)) => Found::Folder { path: path.clone(), is_default: false },
            (None, None) => Found::Folder { path: default_folder()?, is_default: true },
        })
    }

    /// Opens the store for this process's own use, creating it if need be.
    pub(crate) async fn open(&self) -> Result<Box<dyn Store>> {
        Ok(match self.find()? {
            Found::Folder { path, .. } => Box::new(Sqlite::open(path)?),
            Found::Database(url) => Box::new(Postgres::connect(&url, self.database_schema.clone()).await?),
        })
    }

    /// Opens a store that exists, and that servers may be using.
    pub(crate) async fn visit(&self) -> Result<Box<dyn Store>> {
        Ok(match self.find()? {
            Found::Folder { path, .. } => Box::new(Sqlite::dangerously_beside_its_server(&path)?),
            Found::Database(url) => {
                Box::new(Postgres::connect_existing(&url, self.database_schema.clone()).await?)
            }
        })
    }
}
