//! From a checked plan to one that agents can carry out: build what can be built here, find the
//! files, and upload what the hub lacks.
//!
//! This crate is internal to testrig. Its Rust API is no promise.

mod builds;
mod origin;
mod selection;

use std::io;
use std::sync::Arc;

use tempfile::TempDir;
use testrig_client::{Access, Client, Transfer};
use testrig_files::Parcel;
use testrig_plan::{Attachment, Plan, Site, Sources};
use testrig_protocol::files::Shelf;
use testrig_protocol::units;

pub use origin::trace;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "the files to deploy come to {size}, and deploy.max_size is {limit}; the largest are {largest}; have git ignore them, name what is needed in deploy.files, or raise the limit"
    )]
    TooLarge {
        size: String,
        limit: String,
        largest: String,
    },
    #[error("cannot deploy {0}")]
    File(#[from] io::Error),
    #[error(transparent)]
    Hub(#[from] testrig_client::Error),
}

/// What is going on, for the person who waits.
#[derive(Debug)]
pub enum Step {
    Building,
    /// Bytes done, of all that the hub lacks.
    Uploading(u64, u64),
    Note(String),
}

/// It must outlive a local run, which may use binaries in it.
pub struct Shipment {
    _scratch: Option<TempDir>,
}

/// Completes the plan's deployment. A `local` rig can use files where they are.
pub async fn ship(
    plan: &mut Plan,
    sources: &Sources,
    (access, client, local): (&Access, &mut Client, bool),
    mut tell: impl FnMut(Step),
) -> Result<Shipment, Error> {
    let (mut parcel, suite) = (Parcel::default(), plan.runs_commands());
    for attachment in &mut plan.attachments {
        if let Attachment::Held(bytes) = attachment {
            *attachment = Attachment::Shipped(parcel.add_bytes(bytes));
        }
    }
    if !suite && !sources.declared || !plan.needs_agents() {
        if !plan.attachments.is_empty() {
            upload(access, parcel, &mut tell).await?;
        }
        return Ok(Shipment { _scratch: None });
    }
    let in_place = local && !sources.declared;
    let mut files = 0;
    let root = if in_place {
        let root = selection::project_root(&sources.folder).to_owned();
        plan.deploy.site = Site::InPlace(root.clone());
        root
    } else {
        let hooks = [&mut plan.deploy.setup, &mut plan.deploy.cleanup];
        let scripts: Vec<_> = hooks
            .into_iter()
            .flatten()
            .flat_map(|hook| &mut hook.script)
            .collect();
        let mut left_out = Vec::new();
        let (root, selection) = selection::select(sources, suite, scripts, &mut left_out)?;
        let (manifest, unfit) = selection.gather(&mut parcel)?;
        left_out.extend(unfit);
        if !left_out.is_empty() {
            tell(Step::Note(format!(
                "not deployed: {}",
                units::list(left_out, 5)
            )));
        }
        files = manifest
            .0
            .values()
            .filter(|entry| **entry != testrig_files::Entry::Folder)
            .count();
        plan.deploy.site = Site::Shipped(parcel.add_json(&manifest)?);
        root
    };
    plan.deploy.folder = sources
        .folder
        .strip_prefix(&root)
        .unwrap_or(&root)
        .to_owned();
    let scratch = builds::build_here(plan, &root, client, &mut parcel, &mut tell).await?;
    let all = units::bytes(testrig_files::Content::size_of(&parcel.pieces()));
    let sent = upload(access, parcel, &mut tell).await?;
    if !in_place {
        let files = units::counted(files as u64, "file");
        tell(Step::Note(format!(
            "deploying {files}: {} of {all} was new to the hub",
            units::bytes(sent)
        )));
    }
    Ok(Shipment { _scratch: scratch })
}

/// Returns how much of it was new to the hub.
async fn upload(
    access: &Access,
    parcel: Parcel,
    tell: &mut impl FnMut(Step),
) -> Result<u64, Error> {
    let progress = |done, all| tell(Step::Uploading(done, all));
    Ok(Transfer::new(access.clone())
        .upload(Shelf::Inputs, &Arc::new(parcel), progress)
        .await?)
}
