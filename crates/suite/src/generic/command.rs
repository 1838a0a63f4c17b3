//! Filling in `{id}`, `{ids}` and `{report}`. An id stays text, also where a shell reads the word.

use testrig_plan::Words;

pub(super) fn fill(command: &Words, ids: &[&str], report: &str) -> Vec<String> {
    let mut words = Vec::new();
    for (at, word) in command.iter().enumerate() {
        match word.as_str() {
            "{ids}" if !command.is_script(at) => words.extend(ids.iter().map(|&id| id.to_owned())),
            _ => words.push(fill_word(word, command.is_script(at), ids, report)),
        }
    }
    words
}

fn fill_word(mut word: &str, script: bool, ids: &[&str], report: &str) -> String {
    let (mut filled, mut quote, mut escaped) = (String::new(), None, false);
    while let Some(letter) = word.chars().next() {
        let placeholders = [("{id}", ids), ("{ids}", ids), ("{report}", &[report])];
        let found = placeholders
            .into_iter()
            .find(|(name, _)| word.starts_with(name));
        // `${id}` is the shell's own.
        if let Some((name, values)) = found.filter(|_| !(script && filled.ends_with('$'))) {
            // The quotes that the placeholder is in are closed before its values, and opened again.
            let open = String::from_iter(quote);
            // Right after `$NAME`, a bare value would become part of that name.
            let attached =
                filled.ends_with(|letter: char| letter.is_alphanumeric() || letter == '_');
            let quoted =
                values
                    .iter()
                    .map(|value| match script && (attached || !is_plain(value)) {
                        true => format!("{open}'{}'{open}", value.replace('\'', r"'\''")),
                        false => (*value).to_owned(),
                    });
            filled += &quoted.collect::<Vec<_>>().join(" ");
            word = &word[name.len()..];
            continue;
        }
        quote = match (quote, letter) {
            _ if escaped => quote,
            (None, '\'' | '"') => Some(letter),
            (Some(open), _) if open == letter => None,
            _ => quote,
        };
        escaped = letter == '\\' && !escaped && quote != Some('\'');
        filled.push(letter);
        word = &word[letter.len_utf8()..];
    }
    filled
}

fn is_plain(value: &str) -> bool {
    value
        .chars()
        .all(|letter| letter.is_alphanumeric() || "_-./:".contains(letter))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn an_id_does_not_run_into_the_name_of_a_variable() {
        let script = r#"X=a; printf '%s|' $X{id} "$X{id}" '$X{id}'"#;
        let command = Words::new(["sh", "-c", script].map(String::from).into()).unwrap();
        let words = fill(&command, &["b"], "r");
        let output = std::process::Command::new("sh")
            .args(&words[1..])
            .output()
            .unwrap();
        assert_eq!(output.stdout, b"ab|ab|$Xb|");
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 60, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_shell_sees_an_id_as_text_however_it_is_quoted(id in r#"([ a$`'"\\;*é]|\{report\}){1,8}"#) {
            let script = r#"printf '%s|' {id} '{id}' "{id}" \"{id} "$1""#;
            let command = Words::new(["sh", "-c", script, "sh", "{id}"].map(String::from).into()).unwrap();
            let words = fill(&command, &[&id], "r");
            let output = std::process::Command::new("sh").args(&words[1..]).output().unwrap();
            prop_assert_eq!(String::from_utf8(output.stdout).unwrap(), format!("{id}|{id}|{id}|\"{id}|{id}|"));
        }
    }
}
