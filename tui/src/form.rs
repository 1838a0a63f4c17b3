//! A dialog with fields, which checks them before anything is sent.

use crossterm::event::KeyCode;
use testrig_plan::Invalid;

use crate::Exit;
use crate::app::{App, Focus, rotate};
use crate::editor::Editor;

/// The number of a field, and what is wrong with it.
pub(crate) type FieldError = (usize, Invalid);
type OnApply = Box<dyn Fn(&Form, &mut App) -> Result<(), FieldError> + Send>;

pub(crate) struct FormField {
    pub label: &'static str,
    pub editor: Editor,
    /// What an empty field means, or an example.
    pub hint: String,
    /// A field with choices holds one of them, and is not typed into.
    pub choices: Vec<String>,
}

pub(crate) fn field(
    label: &'static str,
    text: Option<String>,
    hint: impl Into<String>,
) -> FormField {
    FormField {
        label,
        editor: Editor::of(&text.unwrap_or_default()),
        hint: hint.into(),
        choices: Vec::new(),
    }
}

pub(crate) struct Form {
    pub title: String,
    pub fields: Vec<FormField>,
    /// The number of the field that has the cursor.
    pub at: usize,
    pub fault: Option<String>,
    on_apply: OnApply,
}

impl Form {
    pub fn step(&mut self, by: isize) {
        self.at = (self.at as isize + by).rem_euclid(self.fields.len() as isize) as usize;
    }

    pub fn choose(&mut self, by: isize) {
        let field = &mut self.fields[self.at];
        let choices = Vec::from_iter(field.choices.iter().map(String::as_str));
        field.editor = Editor::of(rotate(&choices, &field.editor.text(), by));
    }

    pub fn press(&mut self, key: KeyCode) {
        if self.fields[self.at].choices.is_empty() {
            self.fields[self.at].editor.press(key);
        }
    }

    /// The trimmed text of a field, unless it is empty or the form has no such field.
    pub fn text(&self, at: usize) -> Option<String> {
        Some(self.fields.get(at)?.editor.text().trim().to_owned()).filter(|text| !text.is_empty())
    }

    pub fn required(&self, at: usize) -> Result<String, FieldError> {
        let missing = format!("the {} is missing", self.fields[at].label);
        self.text(at).ok_or((at, Invalid::new(missing, "type it")))
    }

    pub fn parse<T: std::str::FromStr<Err = Invalid>>(
        &self,
        at: usize,
    ) -> Result<Option<T>, FieldError> {
        let parsed = self.text(at).map(|text| text.parse());
        parsed.transpose().map_err(|why| (at, why))
    }
}

impl App {
    pub fn open_form(
        &mut self,
        title: impl Into<String>,
        fields: Vec<FormField>,
        on_apply: impl Fn(&Form, &mut App) -> Result<(), FieldError> + Send + 'static,
    ) -> Option<Exit> {
        self.form = Some(Form {
            title: title.into(),
            fields,
            at: 0,
            fault: None,
            on_apply: Box::new(on_apply),
        });
        self.focus_on(Focus::Form)
    }

    pub fn form(&self) -> Option<&Form> {
        self.form.as_ref().filter(|_| self.focus == Focus::Form)
    }

    /// After an error, the form stays open with the cursor on the field that has it.
    pub fn apply_form(&mut self) -> Option<Exit> {
        let mut form = self.form.take()?;
        match (form.on_apply)(&form, self) {
            Ok(()) => self.focus = Focus::Tab,
            Err((at, why)) => {
                (form.at, form.fault) = (at, Some(why.sentence()));
                self.form = Some(form);
            }
        }
        None
    }
}
