//! Which addresses a notice may go to. An organization's admin chooses the URL, and only the operator
//! may open the server's own network to it.

use std::net::{IpAddr, Ipv4Addr};
use std::str::FromStr;
use std::sync::{Arc, LazyLock};

use ipnet::IpNet;
use reqwest::Client;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use url::{Host, Url};

use crate::limits;

/// IANA's special-purpose ranges, multicast, and the one public address that Azure keeps for its hosts.
const NOT_PUBLIC: &str = "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 168.63.129.16/32 169.254.0.0/16 172.16.0.0/12
    192.0.0.0/24 192.0.2.0/24 192.88.99.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 224.0.0.0/3
    ::/3 4000::/2 8000::/1 2001::/23 2001:db8::/32 2002::/16 3fff::/20";

/// An address, or a range such as `10.0.0.0/8`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Network(IpNet);

impl FromStr for Network {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let range = text.trim().parse().ok().or_else(|| text.trim().parse::<IpAddr>().ok().map(Into::into));
        range.map(Self).ok_or("expected an address, or a range such as 10.0.0.0/8")
    }
}

#[derive(Debug, thiserror::Error)]
#[error(
    "its address is internal or its URL is not https, and the server was not given `--notice-network` for it"
)]
pub(super) struct Internal;

/// Resolves names for the client, so the addresses that are checked are those that it connects to.
#[derive(Clone)]
pub(super) struct Gate {
    pub(super) internal: Arc<[Network]>,
    /// Only then may it go to a public address.
    pub(super) is_encrypted: bool,
}

impl Gate {
    fn admits(&self, address: IpAddr) -> bool {
        static SPECIAL: LazyLock<Vec<IpNet>> =
            LazyLock::new(|| NOT_PUBLIC.split_whitespace().flat_map(str::parse).collect());
        let address = match address.to_canonical() {
            // NAT64 leads to the IPv4 address in its last bits.
            IpAddr::V6(six) if six.to_bits() >> 32 == 0x0064_ff9b << 64 => {
                Ipv4Addr::from_bits(six.to_bits() as u32).into()
            }
            other => other,
        };
        self.internal.iter().any(|Network(range)| range.contains(&address))
            || self.is_encrypted && !SPECIAL.iter().any(|range| range.contains(&address))
    }

    /// An address in a URL is never resolved.
    pub(super) fn check_literal(&self, url: &Url) -> Result<(), Internal> {
        let admitted = match url.host() {
            Some(Host::Ipv4(address)) => self.admits(address.into()),
            Some(Host::Ipv6(address)) => self.admits(address.into()),
            Some(Host::Domain(_)) | None => true,
        };
        admitted.then_some(()).ok_or(Internal)
    }

    /// A redirect or a proxy would go round the check.
    pub(super) fn client(&self) -> Option<Client> {
        let client = Client::builder()
            .dns_resolver(self.clone())
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .user_agent(concat!("sayso/", env!("CARGO_PKG_VERSION")))
            .timeout(limits::OUTBOUND);
        if self.is_encrypted { client } else { client.tls_certs_only([]) }.build().ok()
    }
}

impl Resolve for Gate {
    fn resolve(&self, name: Name) -> Resolving {
        let gate = self.clone();
        Box::pin(async move {
            let found = tokio::net::lookup_host((name.as_str(), 0)).await?;
            let admitted: Vec<_> = found.filter(|address| gate.admits(address.ip())).collect();
            if admitted.is_empty() {
                Err(Internal.into())
            } else {
                Ok(Box::new(admitted.into_iter()) as Addrs)
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::{Gate, NOT_PUBLIC, Network};

    /// These only classify addresses, which no test from outside could do without connecting to them.
    #[test]
    fn only_public_addresses_pass_unless_the_operator_names_others() {
        assert!(NOT_PUBLIC.split_whitespace().all(|range| range.parse::<Network>().is_ok()));
        let gate = |is_encrypted| Gate { internal: ["10.1.0.0/16".parse().unwrap()].into(), is_encrypted };
        let passes = |address: &str| {
            [true, false].map(|is_encrypted| gate(is_encrypted).admits(address.parse().unwrap()))
        };
        for internal in [
            "127.0.0.1",
            "0.0.0.0",
            "10.2.0.1",
            "169.254.0.1",
            "::1",
            "::",
            "fd00::1",
            "fe80::1",
            "::ffff:127.0.0.1",
            "64:ff9b::a02:1",
        ] {
            assert_eq!(passes(internal), [false, false], "{internal}");
        }
        for public in ["11.0.0.1", "2600::1", "64:ff9b::b00:1"] {
            assert_eq!(passes(public), [true, false], "{public}");
        }
        assert_eq!(passes("10.1.2.3"), [true, true]);
    }
}
