//! The files in which a user keeps services and passwords for `psql`.

use std::fs;
use std::path::{Path, PathBuf};

use testrig_plan::Invalid;

pub(super) fn in_home(name: &str) -> PathBuf {
    std::env::home_dir().unwrap_or_default().join(name)
}

/// The parameters of the first section with this name.
pub(super) fn service(
    name: &str,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<Vec<(String, String)>, Invalid> {
    let own = variable("PGSERVICEFILE").map_or_else(|| in_home(".pg_service.conf"), PathBuf::from);
    let shared = variable("PGSYSCONFDIR").unwrap_or("/etc/postgresql-common".to_owned());
    for path in [&own, &Path::new(&shared).join("pg_service.conf")] {
        let text = fs::read_to_string(path).unwrap_or_default();
        let mut lines = text.lines().map(str::trim);
        if lines.any(|line| line == format!("[{name}]")) {
            let lines = lines.take_while(|line| !line.starts_with('['));
            let pairs = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
            let pair = |line: &str| {
                let (name, value) = line.split_once('=')?;
                Some((name.to_owned(), value.to_owned()))
            };
            return pairs.map(pair).collect::<Option<_>>().ok_or_else(|| {
                let fault = format!("a line of `{name:.30}` in {} has no `=`", path.display());
                Invalid::new(fault, "write NAME=VALUE")
            });
        }
    }
    Err(Invalid::new(
        format!("no service is named `{name:.30}`"),
        format!("define it in {}", own.display()),
    ))
}

/// Reads the password from a file that others cannot read.
pub(super) fn password(path: &Path, wanted: [&str; 4]) -> Option<String> {
    let text = fs::read_to_string(path).ok()?;
    if !testrig_os::files::is_private(path) {
        tracing::warn!("others may read {}, so it is not used", path.display());
        return None;
    }
    password_in(&text, wanted)
}

/// The password of the first line that fits this host, port, database and user.
fn password_in(text: &str, wanted: [&str; 4]) -> Option<String> {
    text.lines().find_map(|line| {
        let (mut fields, mut letters) = (vec![String::new()], line.chars());
        while let Some(letter) = letters.next() {
            match letter {
                ':' => fields.push(String::new()),
                '\\' => fields.last_mut()?.push(letters.next().unwrap_or(letter)),
                _ => fields.last_mut()?.push(letter),
            }
        }
        let mut pairs = fields.iter().zip(wanted);
        let fits = pairs.all(|(field, wanted)| field == "*" || field == wanted);
        fields.into_iter().nth(4).filter(|_| fits)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_line_that_fits_gives_the_password() {
        let text =
            "# db:*:*:*:no\r\ndb:5433:*:*:no\r\n\\:\\:1:*:rig:ann:a\\:b\\\\\r\n*:*:*:*:any\r\n";
        let of = |host| password_in(text, [host, "5432", "rig", "ann"]).unwrap();
        assert_eq!([of("::1"), of("db")], ["a:b\\", "any"]);
    }
}
