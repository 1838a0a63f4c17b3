//! Which proxy the environment names for a server.

use std::net::IpAddr;

use ipnet::IpNet;

/// This has no `Debug`, since its value may hold a password.
pub struct ProxyVariable {
    /// The name as it is spelled in the environment.
    pub name: String,
    pub value: String,
}

/// `HTTP_PROXY` or `HTTPS_PROXY`, by the server's `scheme`, unless `NO_PROXY` lists the server.
pub fn proxy_variable(scheme: &str, host: &str, port: u16) -> Option<ProxyVariable> {
    let is_exempt = read("no_proxy").is_some_and(|list| is_listed(&list.value, host, port));
    read(&format!("{scheme}_proxy")).filter(|_| !is_exempt)
}

/// The name in lower case wins, as it does for curl. An empty variable counts as unset.
fn read(name: &str) -> Option<ProxyVariable> {
    let mut spellings = [name.to_lowercase(), name.to_uppercase()].into_iter();
    spellings.find_map(|name| {
        let value = std::env::var_os(&name)?.to_string_lossy().into_owned();
        (!value.trim().is_empty()).then_some(ProxyVariable { name, value })
    })
}

fn is_listed(list: &str, host: &str, port: u16) -> bool {
    let bare = |name: &str| name.trim_matches(['[', ']', '.']).to_lowercase();
    let (host, port) = (bare(host), format!(":{port}"));
    let matches = |entry: &str| {
        let entry = bare(entry.trim_start_matches("*."));
        match host.parse::<IpAddr>() {
            _ if entry == "*" => true,
            Ok(address) => {
                entry.parse() == Ok(address)
                    || entry.parse().is_ok_and(|net: IpNet| net.contains(&address))
            }
            Err(_) => host == entry || host.ends_with(&format!(".{entry}")),
        }
    };
    list.split(|letter: char| letter == ',' || letter.is_whitespace())
        .any(|entry| matches(entry) || entry.strip_suffix(&port).is_some_and(matches))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_names_domains_addresses_ranges_and_ports() {
        for (host, list, expected) in [
            ("api.shop.test", "other.test, .SHOP.test", true),
            ("api.shop.test", "*.shop.test", true),
            ("shop.test.", "other.test shop.test", true),
            ("myshop.test", "shop.test", false),
            ("shop.test", "shop.test:8080", true),
            ("shop.test", "shop.test:9", false),
            ("shop.test", "shop.test:80", false),
            ("10.1.2.3", "10.0.0.0/8", true),
            ("10.1.2.3", "10.0.0.0/16", false),
            ("10.1.2.3", "2.3", false),
            ("10.1.2.3", "*", true),
            ("[fd00::1]", "fd00:0::1", true),
            ("[fd00::1]", "[fd00::1]:8080", true),
            ("fd00::1:8080", "fd00::1:8080", true),
            ("shop.test", "", false),
            ("shop.test.", ",.,", false),
        ] {
            assert_eq!(is_listed(list, host, 8080), expected, "{host} {list}");
        }
    }
}
