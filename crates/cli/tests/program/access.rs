//! Passwords, ACL users, databases, Unix sockets and TLS.

use crate::program::{Ran, User, has_tool};
use crate::rig::{Server, Setup};

fn with_password(user: &User, arguments: &str, password: &str) -> Ran {
    let output = user
        .command(arguments)
        .env("REDISCLI_AUTH", password)
        .output();
    output.unwrap().into()
}

#[test]
fn a_password_comes_from_the_url_or_the_environment_and_is_never_printed() {
    let server = Setup::ours().option("requirepass s3/cret").start();
    let (user, port) = (User::of(&server), server.port());
    user.write("items", "a\n");
    user.fails("add -k seen items", "REDISCLI_AUTH");
    with_password(&user, "add -k seen items", "s3/cret").exits(0);
    assert_eq!(
        user.ok(&format!(
            "check -k seen items -u redis://:s3%2Fcret@127.0.0.1:{port}"
        )),
        "a\n"
    );

    let failures = [
        with_password(&user, "info -k seen", "s3-wrong").says("Check the user"),
        user.run(&format!(
            "info -k seen -u redis://:s3-wrong@127.0.0.1:{port}"
        )),
        user.run(&format!(
            "info -k seen -u redis://:s3/cret@127.0.0.1:{port}"
        ))
        .says("%2F"),
        user.run(&format!(
            "info -k none -u redis://:s3%2Fcret@127.0.0.1:{port}"
        )),
    ];
    for ran in failures {
        assert!(!ran.exits(2).err.contains("s3"));
    }
    assert!(
        !User::at("redis://:s3@host".into())
            .ok("--help")
            .contains("s3@")
    );

    let open = Server::start();
    let mut copy = user.command(&format!("copy --to 127.0.0.1:{}", open.port()));
    let copy = copy
        .env("REDISCLI_AUTH", "s3/cret")
        .env("STACKBLOOM_TO_AUTH", "");
    Ran::from(copy.output().unwrap())
        .exits(0)
        .says("Copied 1 key");
}

#[test]
fn an_acl_user_needs_only_its_own_keys_and_a_few_commands() {
    let server = Server::start();
    let mut client = server.client();
    client.ok(
        "ACL SETUSER loader on >secret ~seen ~split:* +select +type +bf.reserve +bf.stats \
         +bf.bulkadd +bf.bulkexists",
    );
    let user = User::at(format!("redis://loader@127.0.0.1:{}/5", server.port()));
    user.write("items", "a\n");
    user.fails("add -k seen items", "Check the user");
    for target in ["-k seen", "-k split --parts 2"] {
        let ran = with_password(&user, &format!("add {target} items"), "secret");
        ran.exits(0).says("a failover can lose");
    }
    assert_eq!(
        with_password(&user, "check -k split items", "secret").out,
        "a\n"
    );
    with_password(&user, "add -k other items", "secret")
        .exits(2)
        .says("NOPERM");
    with_password(&user, "export -k seen -f out", "secret")
        .exits(2)
        .says("ACL SETUSER");
    client.ok("SELECT 5");
    assert_eq!(client.int("DBSIZE"), 3);
}

#[test]
fn a_unix_socket_is_a_path_or_a_url() {
    let server = Setup::ours().option("unixsocket server.sock").start();
    let path = server.dir().join("server.sock").display().to_string();
    User::at(path.clone()).pipe("add -k seen", "a\n").exits(0);
    assert_eq!(
        User::at(format!("unix://{path}"))
            .pipe("check -k seen", "a\n")
            .out,
        "a\n"
    );
    User::at(format!("unix://{path}?db=1")).fails("info -k seen", "there is no filter");
    User::offline()
        .fails("info -k seen", "can't connect to")
        .says("no-server.sock");
}

#[test]
fn tls_checks_the_server_and_shows_the_clients_certificate() {
    if !has_tool("openssl", &["version"]) {
        return;
    }
    let user = User::offline();
    let new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
    let script = format!(
        "{new} -subj /CN=authority -keyout ca.key -out ca.pem && \
         {new} -subj /CN=other -keyout other.key -out other.pem && \
         {new} -subj /CN=node -keyout node.key -out node.pem -CA ca.pem -CAkey ca.key \
         -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    );
    user.shell(&script).exits(0);
    let mut setup = Setup::ours().option("unixsocket server.sock");
    for (option, file) in [
        ("ca-cert", "ca.pem"),
        ("cert", "node.pem"),
        ("key", "node.key"),
    ] {
        setup = setup.option(&format!("tls-{option}-file {:?}", user.path(file)));
    }
    // A server that is stopped keeps its claim on its port, which the other then takes for TLS.
    let mut placeholder = Setup::bare().start();
    placeholder.stop();
    let server = setup
        .option(&format!("tls-port {}", placeholder.port()))
        .start();

    user.write("items", crate::program::urls(0..50_000));
    let add = format!(
        "add -k seen items -u rediss://127.0.0.1:{}",
        placeholder.port()
    );
    let identity = "--tls-cert node.pem --tls-key node.key";
    user.fails(&format!("{add} --tls-ca other.pem {identity}"), "--tls-ca");
    user.run(&format!("{add} --tls-ca ca.pem")).exits(2);
    assert_eq!(server.client().int("DBSIZE"), 0);
    user.ok(&format!("{add} --tls-ca ca.pem {identity}"));
    assert_eq!(
        server
            .client()
            .int("BF.EXISTS seen https://example.com/49999"),
        1
    );
}

#[test]
fn a_url_in_the_wrong_place_is_shown_without_its_password() {
    let user = User::offline();
    for command in [
        "",
        "copy --to ./none.sock",
        "add -k seen",
        "info -f",
        "add -k seen --parts",
    ] {
        for password in ["hunter2", "a@b/hunter2"] {
            let arguments = format!("{command} redis://user:{password}@127.0.0.1:1");
            let ran = user.fails(&arguments, "redis://***@127.0.0.1:1");
            assert!(!ran.err.contains("hunter2"), "{}", ran.err);
        }
    }
}
