//! The body of a step, from its keys.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use testrig_plan::{Header, Invalid, Json, Payload, Scalar, Template, Upload};

use super::StepKeys;
use crate::PlanError;
use crate::attachment::Attachments;
use crate::keys::OneOrMany;
use crate::source::Source;

/// The deepest nesting of JSON. On the wire each level takes three, and a hub reads 128.
const DEEPEST_JSON: usize = 32;

pub(super) type Fields = IndexMap<String, OneOrMany<Scalar>>;

/// A file to upload.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Upload")]
pub(super) struct UploadKeys {
    /// The file's path.
    file: PathBuf,
    /// The name that the server is told. Default: the file's.
    filename: Option<Template>,
    /// The content type. Default: by the file's ending.
    #[serde(rename = "type")]
    content_type: Option<String>,
}

/// A field or a file of a multipart form.
#[derive(JsonSchema)]
#[schemars(untagged, inline)]
#[expect(
    dead_code,
    reason = "serde's untagged enums hide what is wrong, so this only gives the schema"
)]
pub(super) enum Part {
    Field(Scalar),
    File(UploadKeys),
}

pub(super) fn fields(written: Fields) -> Vec<(String, Template)> {
    let each = |(name, values): (String, OneOrMany<Scalar>)| {
        let values = values.0.into_iter();
        values.map(move |value| (name.clone(), value.template))
    };
    written.into_iter().flat_map(each).collect()
}

pub(super) fn payload(
    source: &Source,
    keys: &mut StepKeys,
    files: &mut Attachments,
) -> Result<(Payload, Option<&'static str>), PlanError> {
    let mut all = Vec::from_iter(keys.body.take().map(|text| (Payload::Text(text), None)));
    if let Some(value) = keys.json.take() {
        let read = json(value.get_ref(), 0).map_err(|why| source.fault(value.span(), why))?;
        all.push((Payload::Json(read), Some("application/json")));
    }
    if let Some(form) = keys.form.take() {
        let kind = "application/x-www-form-urlencoded";
        all.push((Payload::Form(fields(form)), Some(kind)));
    }
    if let Some(path) = keys.file.take() {
        let added = files.add_body(&source.folder.join(path.get_ref()));
        let added = added.map_err(|why| source.fault(path.span(), why))?;
        all.push((Payload::File(added), Some(content_type(path.get_ref()))));
    }
    if let Some(parts) = keys.multipart.take() {
        let (mut fields, mut uploads) = (Vec::new(), Vec::new());
        for (name, values) in parts {
            let span = values.span();
            for value in values.into_inner().0 {
                let read = match value.is_table() {
                    true => upload((&name, fields.len()), value, source, files)
                        .map(|one| uploads.push(one)),
                    false => {
                        decode(value).map(|one: Scalar| fields.push((name.clone(), one.template)))
                    }
                };
                read.map_err(|why| source.fault(span.clone(), why))?;
            }
        }
        all.push((Payload::Multipart(fields, uploads), None));
    }
    if all.len() > 1 {
        let advice = "keep one of body, json, form, multipart and file";
        return Err(source.refusal(keys.request.span(), "this step has two bodies", advice));
    }
    Ok(all.pop().unwrap_or_default())
}

fn decode<T: serde::de::DeserializeOwned>(value: toml::Value) -> Result<T, Invalid> {
    value
        .try_into()
        .map_err(|error| crate::wording::reword(error.message()))
}

fn upload(
    (field, before): (&str, usize),
    value: toml::Value,
    source: &Source,
    files: &mut Attachments,
) -> Result<Upload, Invalid> {
    let keys: UploadKeys = decode(value)?;
    let own_name = keys.file.file_name().unwrap_or_default().to_string_lossy();
    let guess = content_type(&keys.file).to_owned();
    let content_type = keys.content_type.unwrap_or(guess);
    Header::new("Content-Type", &content_type)?;
    Ok(Upload {
        field: field.to_owned(),
        before: Some(before),
        filename: keys.filename.map_or_else(|| own_name.parse(), Ok)?,
        content_type,
        attachment: files.add_body(&source.folder.join(&keys.file))?,
    })
}

pub(super) fn content_type(path: &Path) -> &'static str {
    let guess = mime_guess::from_path(path).first_raw();
    guess.unwrap_or("application/octet-stream")
}

pub(super) fn json(value: &toml::Value, depth: usize) -> Result<Json, Invalid> {
    let within = |value| json(value, depth + 1);
    Ok(match value {
        _ if depth > DEEPEST_JSON => {
            let problem = format!("this JSON is over {DEEPEST_JSON} levels deep");
            return Err(Invalid::new(problem, "write it as text, in `body`"));
        }
        toml::Value::Array(items) => {
            Json::List(items.iter().map(within).collect::<Result<_, _>>()?)
        }
        toml::Value::Table(table) => {
            let members = table
                .iter()
                .map(|(key, value)| Ok((key.parse()?, within(value)?)));
            Json::Object(members.collect::<Result<_, Invalid>>()?)
        }
        toml::Value::String(text) if depth == 0 && !text.trim_start().starts_with("{{") => {
            return Err(Invalid::new(
                "this would send one JSON string",
                "write a table, as in json = { id = 7 }, or put the text in `body`",
            ));
        }
        toml::Value::Datetime(time) => Json::Scalar(decode(time.to_string().into())?),
        _ => Json::Scalar(decode(value.clone())?),
    })
}
