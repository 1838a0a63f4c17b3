//! Splits commands into words, as bash or as Windows' cmd does. Nothing is run.
//!
//! Browsers copy with bash's `$'…'` and with cmd's carets, which libraries for shell words do not read.

use std::iter::Peekable;
use std::str::Chars;

use regex::regex;

use crate::import::variables::BRACES;

/// What joins a command to the one before it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Operator {
    #[default]
    None,
    Pipe,
    And,
    Or,
}

#[derive(Debug, Default)]
pub(super) struct Command {
    pub line: usize,
    pub operator: Operator,
    /// A variable of the shell is written as one of a template.
    pub words: Vec<Vec<u8>>,
    /// Why the command's words are not known.
    pub fault: Option<&'static str>,
}

const UNCLOSED: &str = "one of its quotes is never closed";
const COMPUTED: &str = "it needs the output of another command";

struct Splitter<'a> {
    rest: Peekable<Chars<'a>>,
    line: usize,
    word: Option<Vec<u8>>,
    command: Command,
    all: Vec<Command>,
    /// The operator before the next command, which may be on a later line.
    operator: Operator,
    /// How many subshells are open.
    subshells: usize,
    /// Whether braces are escaped. Otherwise `{{name}}` is a variable, as in a `.http` file.
    escapes_braces: bool,
    /// The next word is where output goes.
    is_redirecting: bool,
    /// The line that ends a here-document which starts on the next, whether it is quoted, and the number of its command.
    document: Option<(String, bool, usize)>,
}

pub(super) fn commands(text: &str, escapes_braces: bool) -> Vec<Command> {
    let of_cmd_pattern =
        regex!(r#"(?m)^\s*curl(?:\.exe)? +(?:\^"|[^'\n]*(?: \^$|\^\\\^"|"\{""|" &$))"#);
    let text = text.replace("\r\n", "\n");
    let mut splitter = Splitter {
        rest: text.chars().peekable(),
        line: 1,
        word: None,
        command: Command::default(),
        all: Vec::new(),
        operator: Operator::None,
        subshells: 0,
        escapes_braces,
        is_redirecting: false,
        document: None,
    };
    let is_cmd = of_cmd_pattern.is_match(&text);
    while let Some(letter) = splitter.next() {
        match letter {
            ' ' | '\t' | '\u{a0}' => splitter.end_word(),
            '&' if splitter.take('&') => splitter.join(Operator::And),
            '&' if splitter.rest.peek() == Some(&'>') => splitter.end_word(),
            '&' => splitter.end_command(),
            '|' if splitter.take('|') => splitter.join(Operator::Or),
            '|' => splitter.join(Operator::Pipe),
            '(' if splitter.opens_subshell() => {
                splitter.subshells += 1;
                splitter.push('(');
                splitter.end_word();
            }
            ')' if splitter.closes_subshell() => {
                splitter.subshells -= 1;
                splitter.end_command();
                splitter.push(')');
                splitter.end_word();
            }
            '\n' => {
                splitter.end_command();
                splitter.read_document();
            }
            '>' => splitter.redirect(),
            _ if is_cmd => splitter.of_cmd(letter),
            _ => splitter.of_bash(letter),
        }
    }
    splitter.end_command();
    splitter.all
}

impl Splitter<'_> {
    fn next(&mut self) -> Option<char> {
        let letter = self.rest.next();
        self.line += usize::from(letter == Some('\n'));
        letter
    }

    fn take(&mut self, wanted: char) -> bool {
        self.rest.peek() == Some(&wanted) && self.next().is_some()
    }

    fn run(&mut self, most: usize, fits: impl Fn(&char) -> bool) -> String {
        String::from_iter((0..most).map_while(|_| self.rest.next_if(&fits)))
    }

    fn word(&mut self) -> &mut Vec<u8> {
        if self.command.line == 0 {
            self.command.line = self.line;
        }
        self.word.get_or_insert_default()
    }

    fn push(&mut self, letter: char) {
        let escapes_braces = self.escapes_braces;
        let word = self.word();
        if letter == '{' && escapes_braces && word.pop_if(|last| *last == b'{').is_some() {
            return word.extend(BRACES.as_bytes());
        }
        word.extend(letter.encode_utf8(&mut [0; 4]).as_bytes());
    }

    fn end_word(&mut self) {
        if let Some(word) = self.word.take()
            && !std::mem::take(&mut self.is_redirecting)
        {
            self.command.words.push(word);
        }
    }

    fn end_command(&mut self) {
        self.end_word();
        let mut command = std::mem::take(&mut self.command);
        if !command.words.is_empty() {
            command.operator = std::mem::take(&mut self.operator);
            self.all.push(command);
        }
    }

    fn join(&mut self, operator: Operator) {
        self.end_command();
        self.operator = operator;
    }

    /// Whether a `(` here is the first word of a command.
    fn opens_subshell(&self) -> bool {
        self.word.is_none() && self.command.words.iter().all(|word| word == b"(")
    }

    /// Whether a `)` here is more than the end of a function's `()`.
    fn closes_subshell(&self) -> bool {
        self.subshells > 0 && self.word.as_ref().is_none_or(|word| !word.contains(&b'('))
    }

    fn redirect(&mut self) {
        self.word.take_if(|word| matches!(word[..], [b'1' | b'2']));
        self.end_word();
        self.run(1, |&next| next == '>' || next == '&');
        self.is_redirecting = true;
    }

    /// The next letter within quotes.
    fn quoted(&mut self) -> Option<char> {
        let letter = self.next();
        self.word();
        self.command.fault = self.command.fault.or(letter.is_none().then_some(UNCLOSED));
        letter
    }

    fn of_bash(&mut self, letter: char) {
        match letter {
            ';' => self.end_command(),
            '#' if self.word.is_none() => _ = self.run(usize::MAX, |&next| next != '\n'),
            '\\' if self.word.is_none() && self.rest.peek() == Some(&' ') => {
                // Pasting leaves spaces after the backslash that continues a line.
                self.run(usize::MAX, |&next| next == ' ');
                self.take('\n');
            }
            '\\' => match self.next() {
                None | Some('\n') => {}
                Some(next) => self.push(next),
            },
            '\'' => {
                while let Some(letter) = self.quoted().filter(|&letter| letter != '\'') {
                    self.push(letter);
                }
            }
            '"' => self.in_double_quotes(),
            '$' if self.take('\'') => self.with_escapes(),
            '$' | '`' => self.expand(letter),
            '<' if self.take('<') && !self.take('<') => {
                self.end_word();
                self.run(usize::MAX, |next| " -".contains(*next));
                let end = self.run(usize::MAX, |next| !" \n|;&>".contains(*next));
                let bare = end.replace(['\'', '"', '\\'], "");
                self.document = Some((bare.clone(), bare != end, self.all.len()));
            }
            '<' => self.command.fault = Some("it reads from its standard input"),
            _ => self.push(letter),
        }
    }

    /// Reads a here-document, which takes the place of `@-` in its command.
    fn read_document(&mut self) {
        let Some((end, is_quoted, number)) = self.document.take() else {
            return;
        };
        loop {
            let mut ahead = self.rest.clone();
            let line = String::from_iter(ahead.by_ref().take_while(|&letter| letter != '\n'));
            if line.trim() == end || self.rest.peek().is_none() {
                (self.rest, self.line) = (ahead, self.line + 1);
                break;
            }
            while let Some(letter) = self.next() {
                match (letter, self.rest.peek().copied()) {
                    ('\\', Some(next @ ('$' | '`' | '\\'))) if !is_quoted && self.take(next) => {
                        self.push(next)
                    }
                    ('$' | '`', _) if !is_quoted => self.expand(letter),
                    _ => self.push(letter),
                }
                if letter == '\n' {
                    break;
                }
            }
        }
        let text = self.word.take().unwrap_or_default();
        let fault = std::mem::take(&mut self.command).fault;
        if let Some(command) = self.all.get_mut(number) {
            command.fault = command.fault.or(fault);
            let place = command.words.iter().position(|word| word == b"@-");
            if let Some(at @ 1..) = place {
                let is_one_line = matches!(&command.words[at - 1][..], b"-d" | b"--data");
                command.words[at] = text;
                command.words[at].retain(|&byte| !is_one_line || byte != b'\n');
            }
        }
    }

    fn in_double_quotes(&mut self) {
        while let Some(letter) = self.quoted().filter(|&letter| letter != '"') {
            match (letter, self.rest.peek().copied()) {
                ('\\', Some('\n')) => _ = self.next(),
                ('\\', Some(next @ ('$' | '`' | '"' | '\\'))) if self.take(next) => self.push(next),
                ('$' | '`', _) => self.expand(letter),
                _ => self.push(letter),
            }
        }
    }

    fn expand(&mut self, sign: char) {
        if sign == '`' || self.take('(') {
            let mut depth = 1;
            while depth > 0
                && let Some(letter) = self.quoted()
            {
                depth += i32::from(sign == '$' && letter == '(')
                    - i32::from(letter == if sign == '$' { ')' } else { '`' });
            }
            return self.command.fault = Some(COMPUTED);
        }
        let has_braces = self.take('{');
        let name = self.run(usize::MAX, |&next| {
            next.is_ascii_alphanumeric() || next == '_'
        });
        if has_braces && !self.take('}') {
            self.command.fault = Some("it has an expansion of the shell's other than ${NAME}");
        }
        match name.is_empty() {
            true => self.push('$'),
            false => self
                .word()
                .extend(format!("{{{{$env {name}}}}}").as_bytes()),
        }
    }

    /// Reads a word within `$'…'`.
    fn with_escapes(&mut self) {
        while let Some(letter) = self.quoted().filter(|&letter| letter != '\'') {
            if letter != '\\' {
                self.push(letter);
            } else if let Some(byte) = self.number(8, 3) {
                self.word().push(byte as u8);
            } else if let Some(kind) = self.quoted() {
                self.escape(kind);
            }
        }
    }

    fn number(&mut self, radix: u32, most: usize) -> Option<u32> {
        u32::from_str_radix(&self.run(most, |next| next.is_digit(radix)), radix).ok()
    }

    fn escape(&mut self, kind: char) {
        let named = "nrtabefv".chars().zip("\n\r\t\x07\x08\x1b\x0c\x0b".chars());
        match kind {
            'x' if let Some(byte) = self.number(16, 2) => self.word().push(byte as u8),
            'u' | 'U' if let Some(mut code) = self.number(16, if kind == 'u' { 4 } else { 8 }) => {
                // Firefox writes the two halves that JavaScript has of an emoji.
                if (0xd800..0xdc00).contains(&code) && self.take('\\') && self.take('u') {
                    let low = self.number(16, 4).unwrap_or(0);
                    code = 0x10000 + ((code & 0x3ff) << 10) + (low & 0x3ff);
                }
                self.push(char::from_u32(code).unwrap_or('\u{fffd}'));
            }
            '\\' | '\'' | '"' | '?' => self.push(kind),
            _ if let Some((_, letter)) = named.clone().find(|one| one.0 == kind) => {
                self.push(letter)
            }
            _ => ['\\', kind]
                .into_iter()
                .for_each(|letter| self.push(letter)),
        }
    }

    fn of_cmd(&mut self, letter: char) {
        match letter {
            '^' if self.take('\n') => {}
            '^' if self.take('"') => self.in_quotes_of_cmd(),
            '^' => self.next().into_iter().for_each(|next| self.push(next)),
            '"' => self.in_quotes_of_cmd(),
            _ => self.push(letter),
        }
    }

    /// Reads what the browser meant, which for a backslash is not quite what cmd would pass on.
    fn in_quotes_of_cmd(&mut self) {
        let (mut is_escaped, mut before) = (false, ' ');
        while let Some(mut letter) = self.quoted() {
            let is_caret = before == '%'
                || self.rest.peek().is_some_and(|next| {
                    !next.is_alphanumeric() && *next != ' ' || !next.is_ascii()
                });
            if letter == '^' && is_caret {
                self.take('\n');
                letter = self.quoted().unwrap_or('"');
            }
            match (std::mem::take(&mut is_escaped), letter) {
                (true, '\\' | '"' | '$' | '`') => self.push(letter),
                (true, _) => ['\\', letter].into_iter().for_each(|one| self.push(one)),
                (false, '\\') => is_escaped = true,
                (false, '"') if self.take('"') => self.push('"'),
                (false, '"') => return,
                (false, _) => self.push(letter),
            }
            before = letter;
        }
    }
}
