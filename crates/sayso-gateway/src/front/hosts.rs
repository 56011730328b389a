//! Keeping web pages out: a page can make a browser post to any address, and by DNS rebinding read the answer.

use http::header::{HOST, ORIGIN};
use http::uri::{Authority, Uri};
use http::{HeaderMap, StatusCode};
use sayso::policy::is_loopback;

use super::reply::{Reply, refuse};

/// The names that an endpoint goes by.
#[derive(Clone, Debug, Default)]
pub struct Hosts {
    public: Option<Uri>,
}

impl Hosts {
    /// The loopback names, and the host of this URL.
    pub fn new(public_url: &str) -> Self {
        Self { public: public_url.parse().ok() }
    }

    /// Refuses a `Host` that is none of those, and an `Origin` that is not the endpoint's own.
    pub fn check(&self, headers: &HeaderMap) -> Result<(), Box<Reply>> {
        let forbid = |why: &str| Err(Box::new(refuse(StatusCode::FORBIDDEN, why)));
        let is_public = |host: &str| {
            self.public.as_ref().and_then(Uri::host).is_some_and(|own| own.eq_ignore_ascii_case(host))
        };
        let host = match headers.get_all(HOST).iter().collect::<Vec<_>>().as_slice() {
            [host] => Authority::try_from(host.as_bytes()).ok().filter(|host| !host.as_str().contains('@')),
            _ => None,
        };
        let Some(host) = host.filter(|host| is_loopback(host.host()) || is_public(host.host())) else {
            return forbid(
                "the `Host` is not this server's; if it should be, give the server `--public-url`",
            );
        };
        let is_own = |origin: Uri| match &self.public {
            Some(public)
                if (origin.scheme(), origin.authority()) == (public.scheme(), public.authority()) =>
            {
                true
            }
            _ => origin.scheme().is_some() && origin.authority() == Some(&host) && is_loopback(host.host()),
        };
        match headers.get_all(ORIGIN).iter().all(|origin| Uri::try_from(origin.as_bytes()).is_ok_and(is_own))
        {
            true => Ok(()),
            false => forbid("requests from that `Origin` are not allowed"),
        }
    }
}
