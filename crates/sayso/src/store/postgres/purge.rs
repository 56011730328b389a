//! Deleting what has passed its retention.

use super::database::Database;
use super::rows::key;
use crate::store::{Purge, StoreError};

pub(super) async fn run(database: &Database, org: i64, purge: Purge) -> Result<(), StoreError> {
    let keys = |ids: &[String]| ids.iter().map(|id| key(org, id)).collect::<Vec<_>>();
    let purged = match purge {
        Purge::Audit(last) => {
            let sql = "DELETE FROM {schema}.audit WHERE org = $1 AND last <= $2
                       AND last < (SELECT max(last) FROM {schema}.audit WHERE org = $1)";
            database.query(sql, &[&org, &last]).await
        }
        Purge::Expired(now) => database.query("SELECT {schema}.purge_expired($1, $2)", &[&org, &now]).await,
        Purge::Counts(hour) => {
            database.query("DELETE FROM {schema}.counts WHERE org = $1 AND hour < $2", &[&org, &hour]).await
        }
        Purge::Charges(totals) => {
            let sql = "WITH gone AS (DELETE FROM {schema}.charges WHERE key = ANY ($1))
                       DELETE FROM {schema}.totals WHERE key = ANY ($1)";
            database.query(sql, &[&keys(&totals)]).await
        }
        Purge::Inputs(actions) => {
            let (ids, bodies): (Vec<_>, Vec<_>) = actions.into_iter().unzip();
            let sql = "UPDATE {schema}.actions a SET action = s.body
                       FROM unnest($1::text[], $2::text[]) AS s (key, body) WHERE a.key = s.key";
            database.query(sql, &[&keys(&ids), &bodies]).await
        }
        Purge::Lapsed(ids) => {
            let sql = "UPDATE {schema}.actions SET is_open = false, waits_until = NULL WHERE key = ANY ($1)";
            database.query(sql, &[&keys(&ids)]).await
        }
        Purge::Actions(ids) => {
            let sql = "WITH gone AS (DELETE FROM {schema}.leases WHERE action = ANY ($1))
                       DELETE FROM {schema}.actions WHERE key = ANY ($1)";
            database.query(sql, &[&keys(&ids)]).await
        }
    };
    purged.map(drop)
}
