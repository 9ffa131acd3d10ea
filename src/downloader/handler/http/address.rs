//! The private-address rule: a page cannot steer the crawler into the network that it runs in.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use url::Host;

use super::{Error, Exchange};
use crate::model::FailureKind;

/// Refuses a host that is private on its face. Behind a proxy, which resolves names itself, no more can be known.
pub fn check_literal(exchange: &Exchange<'_>) -> Result<(), Error> {
    if exchange.proxy.is_none() {
        return Ok(());
    }
    let is_private = match exchange.url.host() {
        Some(Host::Ipv4(address)) => is_private_v4(address),
        Some(Host::Ipv6(address)) => is_private_v6(address),
        Some(Host::Domain(name)) => name.trim_end_matches('.').rsplit('.').next() == Some("localhost"),
        None => false,
    };
    if is_private && !(exchange.may_be_private)(exchange.url) { Err(refusal()) } else { Ok(()) }
}

/// Those of a host's `addresses` that may be connected to.
pub fn permitted(mut addresses: Vec<IpAddr>, exchange: &Exchange<'_>) -> Result<Vec<IpAddr>, Error> {
    if addresses.iter().any(|&address| is_private(address)) && !(exchange.may_be_private)(exchange.url) {
        addresses.retain(|&address| !is_private(address));
    }
    if addresses.is_empty() { Err(refusal()) } else { Ok(addresses) }
}

fn refusal() -> Error {
    let message = "the host has a private address and the spider does not name it (allow_private_addresses lifts this)";
    Error::lasting(FailureKind::PrivateAddress, message)
}

fn is_private(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => is_private_v4(address),
        IpAddr::V6(address) => is_private_v6(address),
    }
}

fn is_private_v4(address: Ipv4Addr) -> bool {
    // "This network", carrier-grade NAT, protocol assignments, and multicast with all that lies above it.
    let is_special = matches!(address.octets(), [0, ..] | [100, 64..=127, ..] | [192, 0, 0, _] | [224..=255, ..]);
    is_special || address.is_loopback() || address.is_private() || address.is_link_local()
}

fn is_private_v6(address: Ipv6Addr) -> bool {
    let embedded = |high: u16, low: u16| is_private_v4(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)));
    match address.segments() {
        // Mapped, compatible (with `::` and `::1`), NAT64 and 6to4 addresses lead to the IPv4 address inside them.
        [0, 0, 0, 0, 0, 0 | 0xffff, high, low] | [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
            embedded(high, low)
        }
        [0x64, 0xff9b, 1, ..] => true,
        [first, ..] => first >= 0xfc00,
    }
}

#[cfg(test)]
mod tests {
    use super::is_private;

    #[test]
    fn private_ranges_are_known_in_every_spelling() {
        let private = "127.8.0.1 0.0.0.0 10.1.2.3 172.31.0.1 192.168.1.1 169.254.0.1 100.64.0.1 255.255.255.255 \
                       :: ::1 ::ffff:10.0.0.1 64:ff9b::7f00:1 2002:c0a8:101:: fd00::1 fe80::1";
        for address in private.split(' ') {
            assert!(is_private(address.parse().unwrap()), "{address}");
        }
        for address in ["203.0.113.9", "172.32.0.1", "100.128.0.1", "2001:db8::1", "::ffff:203.0.113.9"] {
            assert!(!is_private(address.parse().unwrap()), "{address}");
        }
    }
}
