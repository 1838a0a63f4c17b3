//! From a checked plan to one that agents can carry out: build what can be built here, find the
//! files, and upload what the hub lacks.
//!
//! This crate is internal to testrig. Its Rust API is no promise.

mod branch;
mod builds;
mod ignored;
mod origin;
mod platforms;
mod selection;

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use tempfile::TempDir;
use testrig_client::{Access, Client, Transfer};
use testrig_files::names::{Naming, with_slashes};
use testrig_files::{Content, Entry, Manifest, Parcel};
use testrig_os::files::canonical;
use testrig_plan::{Attachment, Plan, Secrets, Site, Work};
use testrig_planfile::Sources;
use testrig_protocol::files::BlobKind;
use testrig_protocol::units;

pub use origin::{project, trace};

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
    #[error(
        "agents on {0} cannot hold some of the files: {1}; rename those, leave them out of deploy.files, or select other agents"
    )]
    Names(Naming, String),
    #[error("cannot deploy {}: it is on another drive than the plan; copy it there", .0.display())]
    OtherDrive(PathBuf),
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

/// A shipment must outlive a local run, which may use the folders in it.
pub struct Shipment {
    _folders: Vec<TempDir>,
}

/// Completes the plan's deployment. A `local` rig can use files where they are.
pub async fn ship(
    (plan, secrets): (&mut Plan, &mut Secrets),
    sources: &Sources,
    (access, client, local): (&Access, &mut Client, bool),
    mut tell: impl FnMut(Step),
) -> Result<Shipment, Error> {
    let mut parcel = Parcel::default();
    let key = (!plan.secret_attachments.is_empty()).then(|| secrets.make_file_key(plan));
    for (number, attachment) in plan.attachments.iter_mut().enumerate() {
        if let Attachment::Held(bytes) = attachment {
            *attachment = Attachment::Shipped(
                match key
                    .as_ref()
                    .filter(|_| plan.secret_attachments.contains(&number))
                {
                    Some(key) => parcel.add_bytes(&key.encrypt(bytes.to_vec())),
                    None => parcel.add_bytes(bytes),
                },
            );
        }
    }
    let Some(Packed { root, files }) =
        pack((plan, secrets), sources, local, &mut parcel, &mut tell)?
    else {
        if !plan.attachments.is_empty() {
            plan.deploy.size = Content::size_of(&parcel.pieces());
            upload(access, parcel, &mut tell).await?;
        }
        return Ok(Shipment {
            _folders: Vec::new(),
        });
    };
    if let Some(files) = &files {
        platforms::check((plan, files), &root, client, &mut tell).await?;
    }
    let mut folders = Vec::new();
    if let Work::Tests(tests) = &mut plan.work {
        tests.project = origin::project(&sources.folder).await;
        tests.root.clone_from(&root);
        if files.is_none() {
            let common = TempDir::with_prefix("testrig-")?;
            tests.common = Some(common.path().to_owned());
            folders.push(common);
        }
    }
    let before_building = Content::size_of(&parcel.pieces());
    folders
        .extend(builds::build_here((plan, secrets), &root, client, &mut parcel, &mut tell).await?);
    let fetched = Content::size_of(&parcel.pieces());
    plan.deploy.size += fetched + (fetched - before_building);
    let all = units::bytes(fetched);
    let sent = upload(access, parcel, &mut tell).await?;
    if let Some(files) = files {
        let files = files.0.values().filter(|entry| **entry != Entry::Folder);
        let files = units::counted(files.count() as u64, "file");
        tell(Step::Note(format!(
            "deploying {files}: {} of {all} was new to the hub",
            units::bytes(sent)
        )));
    }
    Ok(Shipment { _folders: folders })
}

/// The files that a plan deploys.
pub struct Packed {
    root: PathBuf,
    /// Those that are copied, unless they are used where they are. The ones with secrets have no content here.
    files: Option<Manifest>,
}

/// Puts the files that a plan deploys into `parcel`, and names them in the plan. `None` if it needs no folder.
pub fn pack(
    (plan, secrets): (&mut Plan, &mut Secrets),
    sources: &Sources,
    local: bool,
    parcel: &mut Parcel,
    tell: &mut impl FnMut(Step),
) -> Result<Option<Packed>, Error> {
    let suite = plan.runs_commands();
    if !suite && !sources.declared || !plan.needs_agents() {
        return Ok(None);
    }
    let (root, files) = if local && !sources.declared {
        let root = selection::project_root(&sources.folder).to_owned();
        plan.deploy.site = Site::InPlace(root.clone());
        (root, None)
    } else {
        let mut inputs = plan.work.tests().map_or(Vec::new(), |tests| {
            testrig_suite::inputs(tests, &sources.folder)
        });
        let hooks = [&mut plan.deploy.setup, &mut plan.deploy.cleanup];
        let scripts: Vec<_> = hooks
            .into_iter()
            .chain(plan.deploy.setup_by_os.values_mut())
            .chain(plan.deploy.cleanup_by_os.values_mut())
            .flatten()
            .flat_map(|hook| &mut hook.script)
            .chain(&mut inputs)
            .chain(&mut plan.deploy.keyed_by)
            .collect();
        let mut left_out = Vec::new();
        let (root, mut selection) = selection::select(sources, suite, scripts, &mut left_out)?;
        let names = Vec::from_iter(sources.secret_files.iter().map(|path| path.file_name()));
        let is_secret = |path: &std::path::Path, _| {
            names.contains(&path.file_name())
                && canonical(path).is_ok_and(|real| sources.secret_files.contains(&real))
        };
        for path in selection.take_out(is_secret) {
            let bytes = std::fs::read(root.join(&path)).map_err(testrig_files::about(&path))?;
            let content = parcel.add_bytes(&secrets.make_file_key(plan).encrypt(bytes));
            plan.deploy
                .secret_files
                .push((with_slashes(&path).into(), content));
        }
        plan.deploy.size = selection.size();
        selection.hashes = Some(testrig_os::folders::local().join("hashes"));
        let (mut manifest, unfit) = selection.gather(parcel)?;
        left_out.extend(unfit);
        if !left_out.is_empty() {
            tell(Step::Note(format!(
                "not deployed: {}",
                units::list(left_out, 5)
            )));
        }
        if suite && sources.files.is_none() {
            let project = selection::project_root(&sources.folder);
            let note = ignored::note((&root, project), &manifest, &sources.secret_files);
            note.into_iter().for_each(|note| tell(Step::Note(note)));
        }
        plan.deploy.site = Site::Shipped(parcel.add_json(&manifest)?);
        for (path, _) in &plan.deploy.secret_files {
            let (mode, content) = (0o600, Content::default());
            (manifest.0).insert(with_slashes(path), Entry::File { mode, content });
        }
        (root, Some(manifest))
    };
    plan.deploy.folder = with_slashes(sources.folder.strip_prefix(&root).unwrap_or(&root)).into();
    for path in &mut plan.deploy.keyed_by {
        *path = selection::seen_from(&plan.deploy.folder, path);
    }
    Ok(Some(Packed { root, files }))
}

/// Uploads a shipment, and returns how much of it was new to the hub.
async fn upload(
    access: &Access,
    parcel: Parcel,
    tell: &mut impl FnMut(Step),
) -> Result<u64, Error> {
    let progress = |done, all| tell(Step::Uploading(done, all));
    Ok(Transfer::new(access.clone())
        .upload(BlobKind::Inputs, &Arc::new(parcel), progress)
        .await?)
}
