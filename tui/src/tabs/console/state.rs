//! The Console: a request that a person edits, what came of it, and the queue of captured exchanges.

use std::collections::BTreeMap;
use std::path::PathBuf;

use testrig_plan::{Invalid, Target};
use testrig_planfile::{Draft, Flags, LARGEST_FILE, PlanError, Supplied};
use testrig_protocol::units::counted;
use testrig_replay::{Exchange, Played, Request, record, save};
use tokio::sync::oneshot;

use crate::editor::Editor;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Field {
    Primary,
    Secondary,
    Method,
    Path,
    Headers,
    Body,
    Script,
    Config,
}

impl Field {
    pub const ALL: [Self; 8] = [
        Self::Primary,
        Self::Secondary,
        Self::Method,
        Self::Path,
        Self::Headers,
        Self::Body,
        Self::Script,
        Self::Config,
    ];

    pub fn has_lines(self) -> bool {
        matches!(self, Self::Headers | Self::Body)
    }
}

#[derive(Debug, Default)]
pub(super) enum Shown {
    #[default]
    Nothing,
    /// The flag says whether the exchange has been captured.
    Exchange(Box<Exchange>, bool),
    /// The cases of a script so far, by their requests, and how many it has.
    Cases(Vec<(String, Played)>, usize),
}

#[derive(Debug)]
pub(super) struct Console {
    pub fields: [Editor; 8],
    pub field: Field,
    pub shown: Shown,
    /// Dropping this ends the request or the script that is under way.
    pub running: Option<oneshot::Sender<()>>,
    pub queue: Vec<Exchange>,
    /// The queue has something that no script does.
    pub is_unsaved: bool,
    /// Cookies are sent back as a browser would, so that one can log in.
    cookies: BTreeMap<String, String>,
    /// The secrets of the latest script, so that it can be run at once.
    supplied: Vec<Supplied>,
}

impl Default for Console {
    fn default() -> Self {
        Self {
            fields: ["", "", "GET", "/", "", "", "script.xml", "servers.toml"].map(Editor::of),
            field: Field::Primary,
            shown: Shown::Nothing,
            running: None,
            queue: Vec::new(),
            is_unsaved: false,
            cookies: BTreeMap::new(),
            supplied: Vec::new(),
        }
    }
}

impl Console {
    pub fn text(&self, field: Field) -> String {
        self.fields[field as usize].text()
    }

    pub fn path(&self, field: Field) -> PathBuf {
        self.text(field).trim().into()
    }

    fn server(&self, field: Field) -> Result<Option<Target>, Invalid> {
        Some(self.text(field).trim())
            .filter(|text| !text.is_empty())
            .map(str::parse)
            .transpose()
    }

    fn primary(&self) -> Result<Target, Invalid> {
        self.server(Field::Primary)?.ok_or(Invalid::new(
            "there is no primary server",
            "select it, press Enter, and type its URL",
        ))
    }

    /// Takes the servers from the run configuration, if there is one.
    pub fn read_config(&mut self) {
        let text =
            testrig_files::text::read(&self.path(Field::Config), LARGEST_FILE).unwrap_or_default();
        let keys = text.parse::<toml::Table>().unwrap_or_default();
        if keys.contains_key("target") {
            for (field, key) in [(Field::Primary, "target"), (Field::Secondary, "secondary")] {
                let server = keys.get(key).and_then(toml::Value::as_str);
                self.fields[field as usize] = Editor::of(server.unwrap_or_default());
            }
        }
    }

    pub fn finish_editing(&mut self) {
        if self.field == Field::Config {
            self.read_config();
        }
        // Another server must not be sent this one's.
        if matches!(
            self.field,
            Field::Primary | Field::Secondary | Field::Config
        ) {
            self.cookies.clear();
        }
    }

    /// Writes the servers into the run configuration, and leaves its other lines alone.
    pub fn save_config(&self) -> Result<String, Invalid> {
        let path = self.path(Field::Config);
        let servers = [
            ("target", Some(self.primary()?)),
            ("secondary", self.server(Field::Secondary)?),
        ];
        let old = if path.exists() {
            testrig_files::text::read(&path, LARGEST_FILE).ok()
        } else {
            Some(String::new())
        };
        let old = old.filter(|text| text.parse::<toml::Table>().is_ok());
        let old = old.ok_or(Invalid::new(
            format!("{} is not a run configuration", path.display()),
            "name another file",
        ))?;
        let mut text = String::from_iter(servers.iter().filter_map(|(key, server)| {
            Some(format!(
                "{key} = {}\n",
                toml::Value::from(server.as_ref()?.base())
            ))
        }));
        let mut is_top = true;
        for line in old.split_inclusive('\n') {
            is_top &= !line.trim_start().starts_with('[');
            let is_replaced = is_top
                && servers
                    .iter()
                    .any(|(key, _)| line.split('=').next().map(str::trim) == Some(key));
            text += if is_replaced { "" } else { line };
        }
        save(&path, text.as_bytes()).map(|()| format!("saved the servers in {}", path.display()))
    }

    /// The run configuration, for its other settings, if there is one.
    pub fn config(&self) -> Option<PathBuf> {
        Some(self.path(Field::Config)).filter(|path| path.is_file())
    }

    pub fn flags(&self) -> Result<Flags, Invalid> {
        let (target, secondary) = (self.server(Field::Primary)?, self.server(Field::Secondary)?);
        Ok(Flags {
            target,
            secondary,
            supplied: self.supplied.clone(),
            ..Flags::default()
        })
    }

    pub fn request(&self) -> Result<(Draft, Request), PlanError> {
        self.primary()?;
        let [method, path, headers, body] =
            [Field::Method, Field::Path, Field::Headers, Field::Body].map(|field| self.text(field));
        let mut request = Request::typed(&method, &path, &headers, &body)?;
        let mut draft = Draft::from_script(&self.path(Field::Script));
        let cookies = (self.cookies.iter()).map(|(name, value)| format!("{name}={value}"));
        let is_json = body.trim_start().starts_with(['{', '[']);
        let content_type = String::from_iter(is_json.then_some("application/json"));
        for (name, value) in [
            ("Cookie", Vec::from_iter(cookies).join("; ")),
            ("Content-Type", content_type),
        ] {
            let is_typed = (request.headers.iter()).any(|(own, _)| own.eq_ignore_ascii_case(name));
            if !value.is_empty() && !is_typed {
                request.headers.push((name.to_owned(), value));
            }
        }
        self.config()
            .map_or(Ok(()), |path| draft.configure(&path))?;
        draft.apply(self.flags()?)?;
        Ok((draft, request))
    }

    pub fn receive(&mut self, exchange: Exchange) {
        for (_, line) in exchange
            .response
            .headers
            .iter()
            .filter(|(name, _)| name.eq_ignore_ascii_case("set-cookie"))
        {
            let pair = line.split(';').next().and_then(|pair| pair.split_once('='));
            self.cookies.extend(
                pair.map(|(name, value)| (name.trim().to_owned(), value.trim().to_owned())),
            );
        }
        self.cookies.retain(|_, value| !value.is_empty());
        self.shown = Shown::Exchange(exchange.into(), false);
    }

    pub fn can_capture(&self) -> bool {
        matches!(self.shown, Shown::Exchange(_, false)) && self.running.is_none()
    }

    pub fn capture(&mut self) -> String {
        if let Shown::Exchange(exchange, is_captured) = &mut self.shown {
            self.queue.push((**exchange).clone());
            (*is_captured, self.is_unsaved) = (true, true);
        }
        format!(
            "captured; the queue has {}",
            counted(self.queue.len() as u64, "case")
        )
    }

    pub fn generate(&mut self) -> Result<String, Invalid> {
        let path = self.path(Field::Script);
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        let mut recording = record(
            self.queue.clone(),
            &name,
            "known good, as captured in the Console",
        );
        recording.script.control.keys.configfile =
            self.config()
                .and_then(|config| match config.parent() == path.parent() {
                    true => config.file_name().map(PathBuf::from),
                    false => std::path::absolute(config).ok(),
                });
        save(&path, recording.script.to_string().as_bytes())?;
        (self.is_unsaved, self.supplied) = (false, recording.supplied);
        let needs = String::from_iter((!recording.variables.is_empty()).then(|| {
            format!(
                "; a replay needs --var for {}",
                recording.variables.join(", ")
            )
        }));
        Ok(format!(
            "wrote {} with {}{needs}",
            path.display(),
            counted(self.queue.len() as u64, "case")
        ))
    }

    /// The next script starts as a replay does, with no cookies.
    pub fn clear(&mut self) {
        (self.queue, self.cookies, self.is_unsaved) = Default::default();
    }
}
