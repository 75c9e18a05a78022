//! Loopback ports that no other test, in this process or another, will take.

use std::iter;
use std::net::{Ipv4Addr, TcpListener, UdpSocket};

/// A cluster node also listens this far above its port.
const CLUSTER_BUS_OFFSET: u16 = 10_000;

/// A TCP port, claimed by holding the UDP port of the same number. The claim lasts through
/// restarts of the server, and the system drops it however this process ends.
pub struct Port {
    pub number: u16,
    _claim: UdpSocket,
}

impl Port {
    pub fn claim() -> Self {
        let is_free = |number| TcpListener::bind((Ipv4Addr::LOCALHOST, number)).is_ok();
        // Both ports stay below the range from which outgoing connections get theirs.
        iter::repeat_with(|| fastrand::u16(12_000..22_000))
            .take(1000)
            .find_map(|number| {
                let _claim = UdpSocket::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
                (is_free(number) && is_free(number + CLUSTER_BUS_OFFSET))
                    .then_some(Self { number, _claim })
            })
            .expect("a free port")
    }
}
