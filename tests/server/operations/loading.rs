//! The three ways of loading the module, each proved by the README's example.

use std::collections::HashMap;

use redis::{TypedCommands, Value};

use crate::rig::{Client, Server, Setup, our_module};

/// The README's example, through the `redis` crate's own Bloom commands.
fn run_example(mut client: Client) {
    let key = "bikes:models";
    let batch = [
        "Rocky Mountain Racer",
        "Cloudy City Cruiser",
        "Windy City Wippet",
    ];
    client.bf_reserve(key, 0.001, 1_000_000).unwrap();
    assert!(client.bf_add(key, "Smoky Mountain Striker").unwrap());
    assert!(client.bf_exists(key, "Smoky Mountain Striker").unwrap());
    assert_eq!(client.bf_mexists(key, &batch).unwrap(), [false; 3]);
    assert_eq!(client.bf_madd(key, &batch).unwrap(), [true; 3]);
    assert_eq!(client.bf_mexists(key, &batch).unwrap(), [true; 3]);
    assert_eq!(client.bf_card(key).unwrap(), 4);
    assert_eq!(client.bf_info(key).unwrap().len(), 5);
}

#[test]
fn loads_from_a_config_file() {
    let server = Server::start();
    run_example(server.client());
}

#[test]
fn loads_from_the_command_line() {
    let server = Setup::bare()
        .command_line("--loadmodule")
        .command_line(our_module().to_str().unwrap())
        .start();
    run_example(server.client());
}

#[test]
fn loads_at_run_time() {
    let server = Setup::bare().start();
    let mut client = server.client();
    assert!(client.error("BF.ADD key item").contains("unknown command"));
    client.ok(("MODULE LOAD", our_module().to_str()));
    run_example(client);
}

#[test]
fn the_example_runs_on_resp3() {
    let server = Server::start();
    run_example(Client::connect(server.port(), 3));
}

#[test]
fn has_the_name_and_version_that_clients_test() {
    let server = Server::start();
    let modules: Vec<HashMap<String, Value>> = server.client().query("MODULE LIST");
    let name = Value::BulkString(b"bf".into());
    let module = modules.iter().find(|module| module["name"] == name);
    assert_eq!(module.expect("a module bf")["ver"], Value::Int(80800));
}
