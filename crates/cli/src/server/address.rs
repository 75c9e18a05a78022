//! Where a server is, and how to log in to it. Nothing here prints a URL, which can hold a password.

use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result, anyhow};
use clap::{Args, value_parser};
use redis::{
    Client, ClientTlsConfig, ConnectionAddr, ConnectionInfo, IntoConnectionInfo, ProtocolVersion,
    TlsCertificates, io::tcp::TcpSettings,
};

#[derive(Args)]
#[command(next_help_heading = "Server")]
pub struct ConnectionOptions {
    /// The server, or any node of a cluster: redis://[USER[:PASSWORD]@]HOST[:PORT][/DATABASE],
    /// rediss:// for TLS, or a Unix socket's path. A password can also come from REDISCLI_AUTH
    #[arg(
        short,
        long,
        global = true,
        env = "STACKBLOOM_URL",
        hide_env_values = true
    )]
    #[arg(default_value = "redis://127.0.0.1:6379")]
    url: String,

    /// The certificates to trust for TLS, as PEM [default: the system's]
    #[arg(long, global = true, value_name = "FILE")]
    tls_ca: Option<PathBuf>,

    /// The client's certificate for TLS, as PEM
    #[arg(long, global = true, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,

    /// The private key of that certificate, as PEM
    #[arg(long, global = true, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,

    /// How long to wait for a reply, for replicas, or for a lost server to come back
    #[arg(long, global = true, value_name = "SECONDS", default_value_t = 60)]
    #[arg(value_parser = value_parser!(u32).range(1..))]
    timeout: u32,
}

pub struct Address {
    pub(super) info: ConnectionInfo,
    pub(super) timeout: Duration,
    /// The database, if the URL names one.
    pub database: Option<i64>,
}

impl ConnectionOptions {
    pub fn address(&self) -> Result<Address> {
        let password = env::var("REDISCLI_AUTH").ok();
        self.resolve(&self.url, password).context("--url")
    }

    /// The address of the second server of a copy or a comparison.
    pub fn target_address(&self, url: &str) -> Result<Address> {
        let password = env::var("STACKBLOOM_TO_AUTH").or_else(|_| env::var("REDISCLI_AUTH"));
        self.resolve(url, password.ok()).context("--to")
    }

    fn resolve(&self, url: &str, password: Option<String>) -> Result<Address> {
        let url = match url {
            _ if url.contains("://") || url.starts_with("unix:") => url.to_owned(),
            _ if url.starts_with(['/', '.']) => {
                format!("unix://{}", std::path::absolute(url)?.display())
            }
            _ => format!("redis://{url}"),
        };
        let parsed = redis::parse_redis_url(&url);
        let info = (parsed.clone()).and_then(|url| url.into_connection_info().ok());
        let (parsed, mut info) = parsed.zip(info).ok_or(anyhow!(
            "give redis://[USER[:PASSWORD]@]HOST[:PORT][/DATABASE], rediss://... or a socket's \
             path. In a password, write characters such as / and # as %2F and %23"
        ))?;
        let mut login = info.redis_settings().clone();
        if let (None, Some(password)) = (login.password(), password.filter(|p| !p.is_empty())) {
            login = login.set_password(password);
        }
        // Without a password, the client would not log in, and would act as the default user.
        if login.username().is_some() && login.password().is_none() {
            login = login.set_password("");
        }
        let names_database = match info.addr() {
            ConnectionAddr::Unix(_) => parsed.query_pairs().any(|(name, _)| name == "db"),
            _ => parsed.path().len() > 1,
        };
        let database = names_database.then_some(login.db());
        info = info
            .set_redis_settings(login.set_protocol(ProtocolVersion::RESP2))
            .set_tcp_settings(TcpSettings::default().set_nodelay(true));
        if let ConnectionAddr::TcpTls { .. } = info.addr() {
            let client = Client::build_with_tls(info, self.certificates()?);
            info = (client
                .context("can't use the TLS files")?
                .get_connection_info())
            .clone();
        }
        Ok(Address {
            info,
            timeout: Duration::from_secs(self.timeout.into()),
            database,
        })
    }

    fn certificates(&self) -> Result<TlsCertificates> {
        let read = |path: &Option<PathBuf>| {
            let read = |path| fs::read(path).with_context(|| format!("can't read {path:?}"));
            path.as_ref().map(read).transpose()
        };
        let client = read(&self.tls_cert)?.zip(read(&self.tls_key)?);
        Ok(TlsCertificates {
            client_tls: client.map(|(client_cert, client_key)| ClientTlsConfig {
                client_cert,
                client_key,
            }),
            root_cert: read(&self.tls_ca)?,
        })
    }
}

impl Address {
    /// Another node of the same cluster. An empty host stands for this address's own.
    pub(super) fn sibling(&self, host: &str, port: u16) -> ConnectionAddr {
        let mut addr = self.info.addr().clone();
        match &mut addr {
            ConnectionAddr::Tcp(old_host, old_port)
            | ConnectionAddr::TcpTls {
                host: old_host,
                port: old_port,
                ..
            } => {
                *old_port = port;
                if !host.is_empty() {
                    *old_host = host.into();
                }
                addr
            }
            _ if host.is_empty() => ConnectionAddr::Tcp("localhost".into(), port),
            _ => ConnectionAddr::Tcp(host.into(), port),
        }
    }
}
