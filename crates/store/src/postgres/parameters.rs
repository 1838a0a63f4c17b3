//! The parameters of a connection, from its URL, its service and the environment, in that order.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;
use testrig_plan::Invalid;

use super::files;

pub(super) type Parameters = BTreeMap<&'static str, String>;

/// Each of libpq's parameters, with its variable. If values are listed, the others ask for something that
/// testrig cannot do.
const KNOWN: [(&str, &str, &[&str]); 41] = [
    ("host", "PGHOST", &[]),
    ("hostaddr", "PGHOSTADDR", &[]),
    ("port", "PGPORT", &[]),
    ("dbname", "PGDATABASE", &[]),
    ("user", "PGUSER", &[]),
    ("password", "PGPASSWORD", &[]),
    ("passfile", "PGPASSFILE", &[]),
    ("service", "PGSERVICE", &[]),
    ("options", "PGOPTIONS", &[]),
    ("application_name", "PGAPPNAME", &[]),
    ("fallback_application_name", "", &[]),
    ("connect_timeout", "PGCONNECT_TIMEOUT", &[]),
    ("keepalives", "", &[]),
    ("keepalives_idle", "", &[]),
    ("keepalives_interval", "", &[]),
    ("keepalives_count", "", &[]),
    ("tcp_user_timeout", "", &[]),
    ("target_session_attrs", "PGTARGETSESSIONATTRS", &[]),
    ("channel_binding", "PGCHANNELBINDING", &[]),
    ("sslmode", "PGSSLMODE", &[]),
    ("sslrootcert", "PGSSLROOTCERT", &[]),
    ("sslcert", "PGSSLCERT", &[]),
    ("sslkey", "PGSSLKEY", &[]),
    ("sslsni", "PGSSLSNI", &[]),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION", &[]),
    // These parameters change nothing that a hub could notice.
    ("client_encoding", "", &[]),
    ("sslcompression", "", &[]),
    ("krbsrvname", "", &[]),
    ("gsslib", "", &[]),
    ("gssdelegation", "", &[]),
    ("gssencmode", "PGGSSENCMODE", &["disable", "prefer"]),
    (
        "ssl_max_protocol_version",
        "PGSSLMAXPROTOCOLVERSION",
        &["TLSv1.3"],
    ),
    ("sslnegotiation", "PGSSLNEGOTIATION", &["postgres"]),
    ("sslcertmode", "PGSSLCERTMODE", &["allow"]),
    ("load_balance_hosts", "PGLOADBALANCEHOSTS", &["disable"]),
    ("replication", "", &["0", "false", "no", "off"]),
    ("sslpassword", "", &[""]),
    ("sslcrl", "PGSSLCRL", &[""]),
    ("sslcrldir", "PGSSLCRLDIR", &[""]),
    ("requirepeer", "PGREQUIREPEER", &[""]),
    ("require_auth", "PGREQUIREAUTH", &[""]),
];

/// The error quotes nothing, because any part of a broken URL may be a password.
pub(super) fn not_a_url() -> Invalid {
    Invalid::new(
        "this is not the URL of a PostgreSQL database",
        "write postgres://USER:PASSWORD@HOST/DATABASE, with any sign in the password percent-encoded; without it, the hub uses SQLite",
    )
}

/// Gathers the parameters, none of which is empty.
pub(super) fn gather(
    url: &str,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<Parameters, Invalid> {
    let mut parameters = of_url(url)?;
    let service = parameters.get("service").cloned();
    if let Some(service) = service.or_else(|| variable("PGSERVICE")) {
        for (name, value) in files::service(&service, &variable)? {
            parameters.entry(known(&name)?).or_insert(value);
        }
    }
    for (name, source, values) in KNOWN {
        if !source.is_empty()
            && let Some(value) = variable(source)
        {
            parameters.entry(name).or_insert(value);
        }
        parameters.retain(|own, value| *own != name || !value.is_empty());
        if let (Some(value), [first, ..]) = (parameters.get(name), values)
            && !values.contains(&value.as_str())
        {
            let advice = match *first {
                "" => "leave it out".to_owned(),
                first => format!("leave it out, or set it to {first}"),
            };
            let fault = format!("testrig cannot do what `{name}` asks for");
            return Err(Invalid::new(fault, advice));
        }
    }
    Ok(parameters)
}

fn known(name: &str) -> Result<&'static str, Invalid> {
    let found = KNOWN.iter().find(|known| known.0 == name);
    found.map(|known| known.0).ok_or_else(|| {
        Invalid::new(
            format!("the parameter `{name:.30}` is unknown"),
            "use those of psql, such as sslmode, sslrootcert and connect_timeout",
        )
    })
}

/// A `+` stays one, unlike in a form.
fn decoded(text: &str) -> Result<String, Invalid> {
    let is_escape = |rest: &str| {
        rest.get(..2)
            .is_some_and(|hex| hex != "00" && hex.bytes().all(|byte| byte.is_ascii_hexdigit()))
    };
    let decoded = percent_decode_str(text).decode_utf8().ok();
    decoded
        .filter(|_| text.split('%').skip(1).all(is_escape))
        .map(String::from)
        .ok_or_else(not_a_url)
}

fn of_url(url: &str) -> Result<Parameters, Invalid> {
    let mut rest = ["postgres://", "postgresql://"]
        .iter()
        .find_map(|scheme| url.strip_prefix(scheme))
        .ok_or_else(not_a_url)?;
    let mut account = "";
    if let Some(first) = rest.find(['@', '/'])
        && rest[first..].starts_with('@')
    {
        let end = rest[first..].find(['/', '?']);
        let last = rest[..end.map_or(rest.len(), |end| first + end)].rfind('@');
        (account, rest) = rest.split_at(last.unwrap_or(first));
        rest = &rest[1..];
    }
    let (user, password) = account.split_once(':').unwrap_or((account, ""));
    let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (addresses, database) = place.split_once('/').unwrap_or((place, ""));
    // A slash in a password makes the rest of it a database's name, which would be printed.
    if database.contains('@') {
        return Err(not_a_url());
    }
    let (mut hosts, mut ports) = (Vec::new(), Vec::new());
    for address in addresses.split(',') {
        let (host, port) = match address.strip_prefix('[') {
            Some(inner) => match inner.split_once(']').ok_or_else(not_a_url)? {
                (host, "") => (host, ""),
                (host, port) => (host, port.strip_prefix(':').ok_or_else(not_a_url)?),
            },
            None => address.split_once(':').unwrap_or((address, "")),
        };
        hosts.push(host);
        ports.push(port);
    }
    let mut parameters = Parameters::new();
    for (name, value) in [
        ("user", user),
        ("password", password),
        ("host", &hosts.join(",")),
        ("port", &ports.join(",")),
        ("dbname", database),
    ] {
        if !value.is_empty() {
            parameters.insert(name, decoded(value)?);
        }
    }
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let (name, value) = pair.split_once('=').ok_or_else(not_a_url)?;
        match (decoded(name)?.as_str(), decoded(value)?) {
            (name, _) if name.contains('@') => return Err(not_a_url()),
            ("ssl", value) if value == "true" => parameters.insert("sslmode", "require".to_owned()),
            ("requiressl", value) => {
                let mode = if value == "1" { "require" } else { "prefer" };
                parameters.insert("sslmode", mode.to_owned())
            }
            (name, value) => parameters.insert(known(name)?, value),
        };
    }
    Ok(parameters)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(url: &str, variables: &[(&str, &str)]) -> String {
        let variable = |name: &str| {
            let found = variables.iter().find(|(own, _)| *own == name);
            found.map(|(_, value)| (*value).to_owned())
        };
        match gather(url, variable) {
            Ok(all) => Vec::from_iter(all.iter().map(|(k, v)| format!("{k}={v}"))).join(" "),
            Err(why) => why.sentence(),
        }
    }

    #[test]
    fn a_url_has_the_forms_of_libpq() {
        for (url, meaning) in [
            ("postgresql://", ""),
            (
                "postgres://ann@/rig?host=/run/db",
                "dbname=rig host=/run/db user=ann",
            ),
            ("postgres://%2Frun%2Fdb/rig", "dbname=rig host=/run/db"),
            ("postgres://a:1,[::1],c:3", "host=a,::1,c port=1,,3"),
            ("postgres://u:a#b?c@d@h", "host=h password=a#b?c@d user=u"),
            (
                "postgres://h/?password=a+b%2B&user=u@x",
                "host=h password=a+b+ user=u@x",
            ),
            (
                "postgres://h/a?dbname=b&ssl=true",
                "dbname=b host=h sslmode=require",
            ),
        ] {
            assert_eq!(read(url, &[]), meaning, "{url}");
        }
    }

    #[test]
    fn a_variable_gives_what_the_url_does_not() {
        let variables = [("PGHOST", "far"), ("PGSSLMODE", "require"), ("PGUSER", "u")];
        assert_eq!(
            read("postgres://near?user=", &variables),
            "host=near sslmode=require"
        );
    }

    #[test]
    fn a_safeguard_that_cannot_be_kept_is_refused() {
        assert!(read("postgres://h?gssencmode=require", &[]).contains("cannot do"));
        assert!(read("postgres://h", &[("PGSSLCRL", "list")]).contains("cannot do"));
    }

    #[test]
    fn no_refusal_shows_a_password() {
        for url in [
            "u:1/secret@h",
            "u:secret%@h",
            "u:1/?secret@h?a=b",
            "u:secret@[h",
        ] {
            let why = read(&format!("postgres://{url}"), &[]);
            assert!(
                why.contains("not the URL") && !why.contains("secret"),
                "{why}"
            );
        }
    }
}
