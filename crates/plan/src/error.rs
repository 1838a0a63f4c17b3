//! What is wrong with a value, and what to do about it.

use testrig_files::text::ReadError;
use testrig_secrets::Mask;

/// A value that cannot be used.
///
/// It prints as two lines, the problem and the advice, which is how both survive a trip through
/// serde's or clap's errors.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{problem}\n{advice}")]
pub struct Invalid {
    pub problem: String,
    pub advice: String,
}

impl Invalid {
    pub fn new(problem: impl Into<String>, advice: impl Into<String>) -> Self {
        Self {
            problem: shortened(Mask::default().applied(&problem.into())),
            advice: shortened(advice.into()),
        }
    }

    /// The fault and its advice on one line.
    pub fn sentence(&self) -> String {
        format!("{}; {}", self.problem, self.advice)
    }
}

impl From<ReadError> for Invalid {
    fn from(error: ReadError) -> Self {
        let advice = match &error {
            ReadError::Unreadable(path, _) if path.to_string_lossy().contains("://") => {
                "it looks like a URL; `testrig load` takes one"
            }
            ReadError::Unreadable(..) => "check the path",
            ReadError::TooLarge(_, largest) => &format!("keep it to {} MiB or less", largest >> 20),
            ReadError::Malformed { .. } => "save the file as UTF-8",
        };
        Self::new(error.to_string(), advice)
    }
}

/// Shortens a message, which may quote all that a file holds.
fn shortened(mut text: String) -> String {
    const HALF: usize = 400;
    if text.len() > 3 * HALF {
        let middle = text.floor_char_boundary(HALF)..text.ceil_char_boundary(text.len() - HALF);
        text.replace_range(middle, "…");
    }
    text
}

/// Advice for a word that is none of the `known` ones.
pub fn suggest(word: &str, known: &[&str]) -> String {
    let word = word.to_lowercase();
    let nearest = known
        .iter()
        .map(|known| (strsim::jaro_winkler(&word, known), known))
        .max_by(|a, b| a.0.total_cmp(&b.0));
    match nearest {
        Some((likeness, nearest)) if likeness > 0.8 => format!("did you mean `{nearest}`?"),
        _ => format!("use one of: {}", known.join(", ")),
    }
}
