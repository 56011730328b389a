//! Reading actions.

use super::Postgres;
use super::database::Params;
use super::rows::{ACTION, action, key, page};
use crate::store::{ActionKey, ActionQuery, ActionRow, StoreError};

impl Postgres {
    pub(super) async fn find_action(&self, org: i64, by: ActionKey) -> Result<Option<ActionRow>, StoreError> {
        let (condition, id) = match by {
            ActionKey::Action(id) => ("key = $1", id),
            ActionKey::Lease(id) => ("key = (SELECT l.action FROM {schema}.leases l WHERE l.key = $1)", id),
        };
        let sql = format!("SELECT {ACTION} FROM {{schema}}.actions WHERE {condition}");
        Ok(self.database.rows(&sql, &[&key(org, &id)], action).await?.pop())
    }

    pub(super) async fn list_actions(
        &self,
        org: i64,
        query: ActionQuery,
        limit: usize,
    ) -> Result<Vec<ActionRow>, StoreError> {
        let limit = limit as i64;
        match query {
            ActionQuery::Before { sequence, agent: None } => {
                self.page_where(
                    "org = $1 AND sequence < $2 ORDER BY sequence DESC LIMIT $3",
                    &[&org, &sequence, &limit],
                )
                .await
            }
            ActionQuery::Before { sequence, agent: Some(agent) } => {
                let condition = "org = $1 AND agent = $2 AND sequence < $3 ORDER BY sequence DESC LIMIT $4";
                self.page_where(condition, &[&org, &agent, &sequence, &limit]).await
            }
            ActionQuery::Open { sequence, agent: None } => {
                let condition = "org = $1 AND is_open AND sequence < $2 ORDER BY sequence DESC LIMIT $3";
                self.page_where(condition, &[&org, &sequence, &limit]).await
            }
            ActionQuery::Open { sequence, agent: Some(agent) } => {
                let condition =
                    "org = $1 AND agent = $2 AND is_open AND sequence < $3 ORDER BY sequence DESC LIMIT $4";
                self.page_where(condition, &[&org, &agent, &sequence, &limit]).await
            }
            ActionQuery::NoticeDue(now) => {
                self.page_where(
                    "org = $1 AND notice_due <= $2 ORDER BY notice_due LIMIT $3",
                    &[&org, &now, &limit],
                )
                .await
            }
            ActionQuery::After(sequence) => {
                self.page_where(
                    "org = $1 AND sequence > $2 ORDER BY sequence LIMIT $3",
                    &[&org, &sequence, &limit],
                )
                .await
            }
            ActionQuery::Waiting { until, sequence } => {
                let condition = "org = $1 AND waits_until IS NOT NULL AND (waits_until, sequence) > ($2, $3)
                                 ORDER BY waits_until, sequence LIMIT $4";
                self.page_where(condition, &[&org, &until, &sequence, &limit]).await
            }
        }
    }

    async fn page_where(&self, condition: &str, params: Params<'_>) -> Result<Vec<ActionRow>, StoreError> {
        self.database
            .rows(&page(ACTION, "action", &format!("actions WHERE {condition}")), params, action)
            .await
    }
}
