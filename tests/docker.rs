//! The Docker image, as `scripts/test-docker` builds it.
//!
//! The containers have no network but their own loopback, and are driven by the image's
//! `redis-cli`.

use testcontainers::core::{ExecCommand, Mount, WaitFor};
use testcontainers::runners::SyncRunner;
use testcontainers::{Container, ContainerRequest, GenericImage, ImageExt};

const READY: &str = "Ready to accept connections";
const SYNCED: &str = "MASTER <-> REPLICA sync: Finished with success";

/// A container with these server options, which counts as started once it logs `awaited`.
fn request(port: u16, options: &str, awaited: &str) -> ContainerRequest<GenericImage> {
    let command = format!("--bind 127.0.0.1 --port {port} {options}");
    GenericImage::new("stackbloom-test", "latest")
        .with_wait_for(WaitFor::message_on_stdout(awaited))
        .with_cmd(command.split_whitespace())
        .with_host_config_modifier(|host| host.network_mode = Some("none".into()))
}

struct Server {
    container: Container<GenericImage>,
    port: u16,
}

impl Server {
    fn start(options: &str) -> Self {
        let volume = Mount::volume_mount("", "/data");
        Self::from_request(6379, request(6379, options, READY).with_mount(volume))
    }

    fn from_request(port: u16, request: ContainerRequest<GenericImage>) -> Self {
        let container = request.start().expect("the container starts");
        Self { container, port }
    }

    /// Stops this container, and starts a new one on its volume.
    fn replace(&self, options: &str) -> Self {
        self.container.stop().expect("the container stops");
        let id = self.container.id().to_owned();
        let request = request(self.port, options, READY).with_host_config_modifier(move |host| {
            host.network_mode = Some("none".into());
            host.volumes_from = Some(vec![id.clone()]);
        });
        Self::from_request(self.port, request)
    }

    /// Starts a replica that shares this container's loopback, and waits for its first sync.
    fn start_replica(&self) -> Self {
        let port = self.port + 1;
        let network = format!("container:{}", self.container.id());
        let options = format!("--replicaof 127.0.0.1 {}", self.port);
        let request = request(port, &options, SYNCED).with_host_config_modifier(move |host| {
            host.network_mode = Some(network.clone());
            host.publish_all_ports = Some(false);
        });
        Self::from_request(port, request)
    }

    /// Sends commands, one a line, on one connection. Returns the replies, joined by spaces.
    fn send(&self, commands: &str) -> String {
        self.shell(&format!("echo '{commands}' | redis-cli -p {}", self.port))
    }

    /// Runs a script in the container. Returns the words that it prints, joined by spaces.
    fn shell(&self, script: &str) -> String {
        let output = self
            .container
            .exec(ExecCommand::new(["sh", "-c", script]))
            .and_then(|mut result| result.stdout_to_vec())
            .expect("the script runs");
        let replies = String::from_utf8_lossy(&output);
        replies.split_whitespace().collect::<Vec<_>>().join(" ")
    }

    fn add_bikes(&self) {
        assert_eq!(self.send("BF.RESERVE bikes:models 0.001 1000000"), "OK");
        assert_eq!(self.send("BF.ADD bikes:models Smoky"), "1");
        assert_eq!(
            self.send("BF.MADD bikes:models Rocky Cloudy Windy"),
            "1 1 1"
        );
        assert_eq!(self.send("CF.ADD bikes:stock Smoky"), "1");
    }

    fn assert_has_bikes(&self) {
        let found = self.send("BF.MEXISTS bikes:models Smoky Rocky Cloudy Windy Rainy");
        assert_eq!(found, "1 1 1 1 0");
        assert_eq!(self.send("CF.MEXISTS bikes:stock Smoky Rainy"), "1 0");
    }
}

#[test]
fn the_module_takes_redisblooms_place() {
    let server = Server::start("");
    let modules = server.send("MODULE LIST");
    assert!(modules.contains("/libstackbloom.so"), "{modules}");
    assert!(!modules.contains("/redisbloom.so"), "{modules}");

    server.add_bikes();
    server.assert_has_bikes();
}

#[test]
fn the_program_reaches_the_containers_own_server() {
    let server = Server::start("");
    server.add_bikes();
    let script = "echo Sunny | stackbloom add -k bikes:models \
        && stackbloom export -k bikes:models -f bikes.sbf \
        && printf 'Smoky\\nRainy\\nSunny\\n' | stackbloom check -f bikes.sbf";
    assert_eq!(server.shell(script), "Smoky Sunny");
}

#[test]
fn server_options_configure_the_module() {
    let server = Server::start("--bf-format redisbloom --bf-initial-size 5000");
    assert_eq!(server.send("BF.ADD seen a"), "1");
    assert_eq!(server.send("BF.INFO seen FORMAT"), "redisbloom");
    assert_eq!(server.send("BF.INFO seen CAPACITY"), "5000");
}

#[test]
fn filters_outlive_their_container_on_a_volume() {
    for options in ["", "--appendonly yes"] {
        let first = Server::start(options);
        first.add_bikes();
        first.replace(options).assert_has_bikes();
    }
}

#[test]
fn a_replica_gets_old_filters_and_new_items() {
    let primary = Server::start("--repl-diskless-sync-delay 0");
    primary.add_bikes();

    let replica = primary.start_replica();
    replica.assert_has_bikes();

    let replies = primary.send("BF.ADD bikes:models Rainy\nWAIT 1 30000");
    assert_eq!(replies, "1 1");
    assert_eq!(replica.send("BF.EXISTS bikes:models Rainy"), "1");
}
