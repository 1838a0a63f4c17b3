//! A database in PostgreSQL, and how to reach it.

use std::fmt;
use std::net::IpAddr;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use sqlx::postgres::PgConnectOptions;
use testrig_os::socket::KeepAlive;
use testrig_plan::Invalid;

use super::files;
use super::parameters::{self, Parameters, not_a_url};
use super::tls::{Mode, Tls};

const DEFAULT_PORT: u16 = 5432;
/// Where `psql` would wait for ever, a hub that is starting says why it cannot.
const DEFAULT_TIMEOUT: u32 = 10;
const SHORTEST_TIMEOUT: u32 = 2;

/// A server is never printed with its password.
#[derive(Clone)]
pub struct Server(pub(super) Arc<Settings>);

pub(super) struct Settings {
    pub hosts: Vec<Host>,
    pub user: String,
    pub database: String,
    password: Option<String>,
    passwords: PathBuf,
    pub application: String,
    pub options: Option<String>,
    /// The time limit for each address.
    pub timeout: Duration,
    pub keep_alive: Option<KeepAlive>,
    /// What to look for among the hosts, in turn.
    pub targets: &'static [Target],
    pub binding: Binding,
    pub tls: Tls,
}

pub(super) struct Host {
    /// A host's name, or the folder of a socket.
    pub name: String,
    /// An address to be dialled in place of the name.
    pub address: Option<IpAddr>,
    pub port: u16,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Target {
    Any,
    ReadOnly(bool),
    Standby(bool),
}

/// Whether signing in is tied to the server's certificate.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Binding {
    Disable,
    Prefer,
    Require,
}

impl Host {
    pub fn socket(&self) -> Option<PathBuf> {
        let is_folder = self.name.starts_with('/') && self.address.is_none();
        is_folder.then(|| PathBuf::from(&self.name).join(format!(".s.PGSQL.{}", self.port)))
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name.contains(':') {
            true => write!(f, "[{}]:{}", self.name, self.port),
            false => write!(f, "{}:{}", self.name, self.port),
        }
    }
}

impl Settings {
    pub fn password_for(&self, host: &Host) -> Option<String> {
        let port = host.port.to_string();
        let under = |name: &str| {
            files::password(&self.passwords, [name, &port, &self.database, &self.user])
        };
        (self.password.clone())
            .or_else(|| under(&host.name))
            .or_else(|| host.socket().and_then(|_| under("localhost")))
    }
}

impl FromStr for Server {
    type Err = Invalid;

    fn from_str(url: &str) -> Result<Self, Invalid> {
        let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
        let given = parameters::gather(url.trim(), variable)?;
        let text = |name| given.get(name).cloned();
        let seconds = |name| Ok::<_, Invalid>(number(&given, name)?.filter(|&number| number > 0));
        let user = text("user").unwrap_or_else(|| {
            PgConnectOptions::new_without_pgpass()
                .get_username()
                .to_owned()
        });
        let keep_alive = KeepAlive {
            idle_seconds: seconds("keepalives_idle")?,
            interval_seconds: seconds("keepalives_interval")?,
            probes: seconds("keepalives_count")?,
            unanswered_millis: seconds("tcp_user_timeout")?,
        };
        let timeout = match number(&given, "connect_timeout")?.unwrap_or(DEFAULT_TIMEOUT) {
            0 => u32::MAX,
            seconds => seconds.max(SHORTEST_TIMEOUT),
        };
        let targets: [(_, &'static [_]); 6] = [
            ("any", &[Target::Any]),
            ("read-write", &[Target::ReadOnly(false)]),
            ("read-only", &[Target::ReadOnly(true)]),
            ("primary", &[Target::Standby(false)]),
            ("standby", &[Target::Standby(true)]),
            ("prefer-standby", &[Target::Standby(true), Target::Any]),
        ];
        let bindings = [
            ("prefer", Binding::Prefer),
            ("disable", Binding::Disable),
            ("require", Binding::Require),
        ];
        Ok(Self(Arc::new(Settings {
            hosts: hosts(&given)?,
            database: text("dbname").unwrap_or(user.clone()),
            user,
            password: text("password"),
            passwords: text("passfile").map_or_else(|| files::in_home(".pgpass"), PathBuf::from),
            application: text("application_name")
                .or(text("fallback_application_name"))
                .unwrap_or("testrig".to_owned()),
            options: text("options"),
            timeout: Duration::from_secs(timeout.into()),
            keep_alive: (number(&given, "keepalives")? != Some(0)).then_some(keep_alive),
            targets: choice(&given, "target_session_attrs", &targets)?,
            binding: choice(&given, "channel_binding", &bindings)?,
            tls: tls(&given)?,
        })))
    }
}

/// A negative number counts as 0.
fn number(given: &Parameters, name: &str) -> Result<Option<u32>, Invalid> {
    let parsed = given.get(name).map(|text| text.trim().parse::<i32>());
    let number = parsed.transpose().map_err(|_| {
        Invalid::new(
            format!("`{name}` is not a whole number"),
            "write one, such as 10",
        )
    })?;
    Ok(number.map(|number| number.max(0) as u32))
}

/// The first choice is the default.
fn choice<T: Copy>(given: &Parameters, name: &str, choices: &[(&str, T)]) -> Result<T, Invalid> {
    let word = given.get(name).map_or(choices[0].0, String::as_str);
    let found = choices.iter().find(|(own, _)| *own == word);
    found.map(|found| found.1).ok_or_else(|| {
        let words = Vec::from_iter(choices.iter().map(|choice| choice.0)).join(", ");
        Invalid::new(
            format!("`{name}` cannot be `{word:.30}`"),
            format!("use one of {words}"),
        )
    })
}

fn hosts(given: &Parameters) -> Result<Vec<Host>, Invalid> {
    let list = |name| Vec::from_iter(given.get(name).into_iter().flat_map(|all| all.split(',')));
    let (names, addresses, ports) = (list("host"), list("hostaddr"), list("port"));
    let count = names.len().max(addresses.len()).max(1);
    let fits = |list: &[&str]| list.is_empty() || list.len() == count;
    if !(fits(&names) && fits(&addresses) && (fits(&ports) || ports.len() == 1)) {
        let fault = "the lists of hosts, addresses and ports differ in length";
        return Err(Invalid::new(fault, "give one of each for each host"));
    }
    let host = |index: usize| {
        let of = |list: &[&str]| {
            let item = list.get(index).or(list.first());
            item.filter(|item| !item.is_empty())
                .map(|item| (*item).to_owned())
        };
        let port = of(&ports).map_or(Ok(DEFAULT_PORT), |port| port.parse());
        let port = port.map_err(|_| not_a_url())?;
        let address = of(&addresses).map(|address| address.parse()).transpose();
        Ok(Host {
            name: (of(&names).or(of(&addresses))).unwrap_or_else(default_host),
            address: address.map_err(|_| {
                Invalid::new("`hostaddr` is not an IP address", "give a name as `host`")
            })?,
            port,
        })
    };
    (0..count).map(host).collect()
}

/// The folder is chosen when libpq is built: Debian's, or else the default.
fn default_host() -> String {
    let debian = "/var/run/postgresql";
    let is_debian = std::path::Path::new(debian).exists();
    (if is_debian { debian } else { "/tmp" }).to_owned()
}

fn tls(given: &Parameters) -> Result<Tls, Invalid> {
    let mut modes = [
        ("prefer", Mode::Prefer),
        ("disable", Mode::Disable),
        ("allow", Mode::Allow),
        ("require", Mode::Require),
        ("verify-ca", Mode::VerifyAuthority),
        ("verify-full", Mode::VerifyFull),
    ]
    .to_vec();
    let trusts_platform = given
        .get("sslrootcert")
        .is_some_and(|root| root == "system");
    // Anybody can get a certificate from a public authority, for a name of their own.
    modes.retain(|mode| !trusts_platform || mode.1 == Mode::VerifyFull);
    let versions = [
        ("TLSv1.2", false),
        ("TLSv1.3", true),
        ("TLSv1", false),
        ("TLSv1.1", false),
    ];
    let path = |name| given.get(name).map(PathBuf::from);
    Ok(Tls {
        mode: choice(given, "sslmode", &modes)?,
        trusts_platform,
        authorities: path("sslrootcert"),
        certificate: path("sslcert"),
        key: path("sslkey"),
        sends_name: number(given, "sslsni")? != Some(0),
        needs_newest: choice(given, "ssl_min_protocol_version", &versions)?,
    })
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hosts = Vec::from_iter(self.0.hosts.iter().map(Host::to_string)).join(",");
        write!(
            f,
            "postgres://{}/{}",
            hosts.replace('/', "%2F"),
            self.0.database
        )
    }
}
