//! Runs a test once for each format, data type or protocol, and reads the clock of a server.

use crate::rig::{Client, Server, Setup, build};
use crate::support::filters::data_type_of;

/// The values of the `bf-format` setting and of the `FORMAT` option that name a format.
pub const FORMATS: [&str; 2] = ["native", "redisbloom"];

/// A server that makes filters in this format unless a command asks for the other.
pub fn in_format(format: &str) -> Setup {
    Setup::ours().args(&format!("bf-format {format}"))
}

/// Runs `test` on a server of each default format, and checks that another key is untouched.
pub fn for_each_format(test: impl Fn(&mut Server, &str)) {
    for format in FORMATS {
        println!("in the {format} format");
        let mut server = in_format(format).start();
        server.client().ok("SET bystander here");
        test(&mut server, format);
        assert_eq!(server.client().text("GET bystander"), "here");
    }
}

/// Load arguments under which every default differs from the usual one.
pub const OTHER_DEFAULTS: &str = "bf-format redisbloom bf-error-rate 0.2 bf-initial-size 7 \
    bf-expansion-factor 5 cf-bucket-size 3 cf-initial-size 6 cf-max-iterations 2 \
    cf-expansion-factor 4 cf-max-expansions 1";

/// Runs `test` for each data type in each format, with a free key of that data type, on an empty server
/// whose default is that format.
pub fn for_each_type_and_format(test: impl Fn(&Server, &mut Client, &str, &str)) {
    for format in FORMATS {
        for key in ["bf:key", "cf:key"] {
            println!("{key} in the {format} format");
            let server = in_format(format).start();
            test(&server, &mut server.client(), &data_type_of(key), key);
        }
    }
}

/// A client for each protocol in which this server lets a module reply, on an empty keyspace.
pub fn on_each_protocol(mut test: impl FnMut(&mut Client, u8)) {
    let server = Server::start();
    for protocol in [2, 3] {
        let mut client = Client::connect(server.port(), protocol);
        client.ok("FLUSHALL");
        test(&mut client, if build().since(7, 0) { protocol } else { 2 });
    }
}

/// The time on the server, in Unix milliseconds.
pub fn server_ms(client: &mut Client) -> u64 {
    let (seconds, micros): (u64, u64) = client.query("TIME");
    1000 * seconds + micros / 1000
}
