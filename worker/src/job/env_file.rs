//! The variables that a setup writes to `$TESTRIG_ENV`.

use testrig_files::text::without_bom;
use testrig_os::guard::Fault;

/// `NAME=value` a line, or `NAME<<END` and lines up to `END`. Nothing in a value is expanded.
pub(super) fn parse(text: &str) -> Result<Vec<(String, String)>, Fault> {
    let mut lines = (1..).zip(without_bom(text).lines());
    let mut found = Vec::new();
    while let Some((number, line)) =
        lines.find(|(_, line)| !line.trim().is_empty() && !line.trim().starts_with('#'))
    {
        let line = line.trim_start().strip_prefix("export ").unwrap_or(line);
        let (name, rest) = line.split_at(line.find(['=', '<']).unwrap_or(0));
        let value = match (rest.strip_prefix('='), rest.strip_prefix("<<")) {
            _ if name.trim().is_empty() || name.trim().contains(' ') => None,
            (Some(value), _) => {
                let value = if name.ends_with(' ') {
                    value.trim_start()
                } else {
                    value
                };
                let unquoted = |quote| {
                    value
                        .strip_prefix(quote)?
                        .strip_suffix(quote)
                        .filter(|v| !v.contains(quote))
                };
                Some(unquoted('"').or(unquoted('\'')).unwrap_or(value).to_owned())
            }
            (_, Some(end)) => {
                let body = lines
                    .by_ref()
                    .map(|(_, line)| line)
                    .take_while(|line| *line != end);
                Some(body.collect::<Vec<_>>().join("\n"))
            }
            _ => None,
        };
        let why = format!("line {number} of $TESTRIG_ENV is not NAME=value");
        found.push((name.trim().to_owned(), value.ok_or(Fault::new(why))?));
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_are_read_however_a_script_writes_them() {
        let text =
            "\u{feff}A=1=2\r\n\n# note\nexport B=\"x y\"\nC = $D\nE<<END\none\ntwo\nEND\nF=\n";
        let read: Vec<_> = parse(text)
            .unwrap()
            .into_iter()
            .map(|(n, v)| format!("{n}:{v}"))
            .collect();
        assert_eq!(read, ["A:1=2", "B:x y", "C:$D", "E:one\ntwo", "F:"]);
        assert!(
            parse("A=1\njust words\n")
                .unwrap_err()
                .why
                .contains("line 2")
        );
    }
}
