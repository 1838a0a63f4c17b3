//! A URL means to a hub what it means to `psql`. Each is tried with both, on a real server.

use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::Command;

use crate::harness::{Cluster, Lab, Process, Signal, execute, until};

/// `own` signs itself, as PostgreSQL's manual makes it. `signed` and `cert` are signed by `ca`.
const SETUP: &str = r#"
new() { openssl req -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout $1.key -subj /CN=$2 $3; }
for name in own ca; do new $name $([ $name = own ] && echo db.test || echo ca) "-x509 -days 2 -out $name.crt"; done
new signed db.test | openssl x509 -req -CA ca.crt -CAkey ca.key -days 2 -out signed.crt
new cert cert | openssl x509 -req -CA ca.crt -CAkey ca.key -days 2 -out cert.crt
chmod 644 cert.key
cat >> data/postgresql.conf <<END
listen_addresses = '$ADDRESS'
port = $PORT
ssl = on
ssl_ca_file = '../ca.crt'
END
cp own.crt data/server.crt; cp own.key data/server.key
cat > data/pg_hba.conf <<END
local all all trust
hostssl all cert all cert
hostssl all secure all trust
hostnossl all plain all trust
host all scram all scram-sha-256
host all hashed all md5
host all clear all password
host all testrig all trust
END
"#;
const USERS: &str =
    "CREATE USER cert SUPERUSER; CREATE USER secure SUPERUSER; CREATE USER plain SUPERUSER;
    CREATE USER scram SUPERUSER PASSWORD 'a+b:c'; CREATE USER clear SUPERUSER PASSWORD 'a+b:c';
    SET password_encryption = md5; CREATE USER hashed SUPERUSER PASSWORD 'a+b:c'";

/// On a loopback address of the test's own, so it stays free.
fn free_address() -> SocketAddr {
    let listener = TcpListener::bind(Lab::own_address()).unwrap();
    listener.local_addr().unwrap()
}

struct Trial {
    cluster: Cluster,
    address: SocketAddr,
    lab: Lab,
}

impl Trial {
    fn start() -> Self {
        let (address, mut lab) = (free_address(), Lab::without_hub());
        let (ip, port) = (address.ip(), address.port());
        let cluster = Cluster::start(&format!("ADDRESS={ip} PORT={port}\n{SETUP}"));
        execute(&format!("postgres://testrig@{address}/postgres"), USERS);
        for name in ["own.crt", "ca.crt", "cert.crt", "cert.key"] {
            let content = std::fs::read(cluster.path().join(name)).unwrap();
            testrig_os::files::write_private(&lab.path(name), &content).unwrap();
        }
        lab.environment = vec![("HOME", lab.path("").display().to_string())];
        Self {
            cluster,
            address,
            lab,
        }
    }

    /// `AT` stands for the server, and `NAMED` for parameters that dial it under another name.
    #[track_caller]
    fn agrees(&self, url: &str, connects: bool) {
        let (ip, port) = (self.address.ip(), self.address.port());
        let url = format!("postgres://{url}")
            .replace("AT", &self.address.to_string())
            .replace("NAMED", &format!("hostaddr={ip}&port={port}"));
        let mut psql = Command::new("psql");
        psql.args(["--no-password", "--command", "SELECT", &url])
            .current_dir(self.lab.path(""))
            .envs(self.lab.environment.iter().cloned());
        let theirs = Process::start(&mut psql).finish();
        assert_eq!(theirs.code == Some(0), connects, "psql {url}: {theirs:?}");
        let hub = self
            .lab
            .start(&format!("hub --listen 127.0.0.1:0 --db '{url}'"));
        let said = until(
            || hub.await_text(""),
            |said| said.stdout.contains("listening") || said.stderr.contains("error: "),
        );
        assert_eq!(
            said.stdout.contains("listening"),
            connects,
            "{url}: {said:?}"
        );
        assert!(!said.both().contains("b:c"), "{said:?}");
        hub.signal(Signal::TERM);
        hub.finish();
    }
}

#[test]
#[ignore = "needs PostgreSQL and openssl"]
fn tls_and_passwords_are_as_in_psql() {
    let mut trial = Trial::start();
    for (query, connects) in [
        ("sslmode=require&connect_timeout=5&keepalives_idle=30", true),
        ("sslmode=require&sslrootcert=ca.crt", false),
        ("sslmode=require&sslrootcert=own.crt", true),
        ("sslmode=prefer&sslrootcert=ca.crt", false),
        ("sslmode=verify-ca&sslrootcert=own.crt", true),
        ("sslmode=verify-ca", false),
        ("sslmode=verify-full&sslrootcert=own.crt", false),
        (
            "sslmode=verify-full&sslrootcert=own.crt&host=DB.test&NAMED",
            true,
        ),
        ("sslmode=allow", true),
        ("sslmode=disable", false),
        ("sslmode=Require", false),
        ("channel_binding=require", false),
        ("target_session_attrs=read-write", true),
        ("target_session_attrs=standby", false),
        ("target_session_attrs=prefer-standby", true),
    ] {
        trial.agrees(&format!("secure@AT/postgres?{query}"), connects);
    }
    let closed = free_address();
    for (url, connects) in [
        ("plain@AT/postgres", true),
        ("plain@AT/postgres?ssl=true", false),
        ("cert@AT/postgres?sslcert=cert.crt&sslkey=cert.key", true),
        ("cert@AT/postgres", false),
        (
            "scram@AT/postgres?password=a+b:c&channel_binding=require",
            true,
        ),
        ("scram:a+b:c@AT/postgres?sslmode=disable", true),
        ("scram:a%20b:c@AT/postgres", false),
        ("scram@AT/postgres", false),
        ("hashed:a+b:c@AT/postgres", true),
        ("clear:a%2Bb%3Ac@AT/postgres", true),
        (&format!("secure@{closed},AT/postgres"), true),
    ] {
        trial.agrees(url, connects);
    }

    let (lab, address) = (&trial.lab, trial.address);
    let passwords = format!("{}:*:postgres:scram:a+b\\:c\n", address.ip());
    testrig_os::files::write_private(&lab.path(".pgpass"), passwords.as_bytes()).unwrap();
    lab.write(".pg_service.conf", "[rig]\nuser=scram\ndbname=postgres\n");
    trial.agrees("AT?service=rig", true);

    // The platform's authorities count for nothing beside those that are named.
    let renew = "cp signed.crt data/server.crt; cp signed.key data/server.key";
    trial.cluster.shell(renew).finish().exits(0);
    trial.cluster.halt();
    trial.cluster.resume();
    trial
        .lab
        .write(".postgresql/root.crt", trial.lab.read("ca.crt"));
    let more = [("SSL_CERT_FILE", "ca.crt"), ("PGSSLMODE", "verify-full")];
    (trial.lab.environment).extend(more.map(|(name, value)| (name, value.to_owned())));
    trial.agrees("secure@db.test/postgres?NAMED", true);
    trial.agrees("secure@other.test/postgres?NAMED", false);
    trial.agrees("secure@db.test/postgres?NAMED&sslrootcert=own.crt", false);
}

#[test]
#[ignore = "needs PostgreSQL, PgBouncer and openssl"]
fn pgbouncer_serves_a_hub_in_session_mode_and_is_refused_in_others() {
    let (mut trial, front) = (Trial::start(), free_address());
    let behind = format!(
        "host={} port={} dbname=postgres",
        trial.address.ip(),
        trial.address.port()
    );
    let _pooler = trial.cluster.shell(&format!(
        r#"echo '"scram" "a+b:c"' > users
cat > pooler.ini <<END
[databases]
whole = {behind}
shared = {behind} pool_mode=transaction
[pgbouncer]
listen_addr = {}
listen_port = {}
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users
client_tls_sslmode = require
client_tls_cert_file = own.crt
client_tls_key_file = own.key
END
exec pgbouncer pooler.ini"#,
        front.ip(),
        front.port()
    ));
    until(|| TcpStream::connect(front).is_ok(), |&is_up| is_up);
    let db = |name| {
        format!(
            "--db 'postgres://scram:a+b:c@{front}/{name}?sslmode=verify-ca&sslrootcert=own.crt'"
        )
    };
    let (lab, hub) = (&mut trial.lab, format!("--listen {}", free_address()));
    lab.run(&format!("hub {hub} {}", db("shared")))
        .fails_in_a_sentence(2, "pool_mode = session");
    lab.start_hub(&format!("{hub} {}", db("whole")));
    let _worker = lab.worker("a", "");
    lab.shell_suite("seq 3", "true", "");
    lab.run("run plan.toml").exits(0);
    lab.run(&format!(
        "hub --listen 127.0.0.1:0 --data other {}",
        db("whole")
    ))
    .fails_in_a_sentence(2, "another hub is running");
    lab.kill_hub();
    lab.start_hub(&format!("{hub} {}", db("whole")));
    lab.run("run plan.toml").exits(0);
    lab.run(&format!("backup lab.bak {}", db("whole"))).exits(0);
}
