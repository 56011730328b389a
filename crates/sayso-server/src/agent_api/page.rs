//! Lists, a page at a time, and times.

use axum::extract::FromRequestParts;
use hyper::http::request::Parts;
use jiff::Timestamp;
use sayso::{Millis, limits};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Options, Refusal};
use crate::openapi::{Describe, Operation};
use crate::routes::App;

const DEFAULT_LIMIT: usize = 25;

/// The `page` and `limit` of a query string.
#[derive(Clone, Copy)]
pub(crate) struct Paging {
    page: u32,
    pub(crate) limit: usize,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
pub(crate) struct Page<T> {
    pub(crate) data: Vec<T>,
    pub(crate) meta: Pagination,
    pub(crate) pagination: Pagination,
}

#[derive(Clone, Copy, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Pagination {
    pub(crate) total: u64,
    page: u32,
    limit: usize,
    total_pages: u64,
    has_next_page: bool,
    has_previous_page: bool,
}

impl Paging {
    pub(crate) fn new(page: Option<u32>, limit: Option<usize>) -> Result<Self, Refusal> {
        let (page, limit) = (page.unwrap_or(1), limit.unwrap_or(DEFAULT_LIMIT).min(limits::RECORDS_PER_PAGE));
        if page == 0 || limit == 0 {
            return Err(Refusal::invalid("`page` and `limit` start at 1"));
        }
        Ok(Self { page, limit })
    }

    /// A whole list, as its only page.
    pub(crate) fn whole<T>(all: Vec<T>) -> Page<T> {
        let total = all.len();
        Self { page: 1, limit: total.max(1) }.page(all, total as u64)
    }

    /// How many items come before this page.
    pub(crate) fn offset(self) -> u64 {
        u64::from(self.page - 1) * self.limit as u64
    }

    /// This page of a list. `read` takes how many items to skip and to give, and tells the total too.
    pub(crate) fn read<T, U>(
        self,
        read: impl FnOnce(usize, usize) -> sayso::Result<(Vec<T>, usize)>,
        show: impl FnMut(T) -> U,
    ) -> sayso::Result<Page<U>> {
        let (items, total) = read(usize::try_from(self.offset()).unwrap_or(usize::MAX), self.limit)?;
        Ok(self.page(items.into_iter().map(show).collect(), total as u64))
    }

    /// `data` is this page already, out of `total` items.
    pub(crate) fn page<T>(self, data: Vec<T>, total: u64) -> Page<T> {
        let Self { page, limit } = self;
        let total_pages = total.div_ceil(limit as u64);
        let (has_next_page, has_previous_page) = (u64::from(page) < total_pages, page > 1);
        let meta = Pagination { total, page, limit, total_pages, has_next_page, has_previous_page };
        Page { data, meta, pagination: meta }
    }
}

#[derive(Deserialize, JsonSchema)]
struct Asked {
    #[schemars(range(min = 1))]
    page: Option<u32>,
    /// Items to a page: 25 by default, and lowered to 100.
    #[schemars(range(min = 1))]
    limit: Option<usize>,
}

impl Describe for Paging {
    fn describe(operation: &mut Operation<'_>) {
        operation.query::<Asked>();
    }
}

impl FromRequestParts<App> for Paging {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, Refusal> {
        let Options(Asked { page, limit }) = Options::from_request_parts(parts, app).await?;
        Self::new(page, limit)
    }
}

/// Serializes as RFC 3339.
pub(crate) fn time(at: Millis) -> Timestamp {
    Timestamp::from_millisecond(at).unwrap_or_default()
}
