//! A run's folder without a hub or a lease, for a command that takes one user through a load itself.

use std::path::Path;

use testrig_files::{Cache, Manifest, Parcel};
use testrig_os::guard::{Fault, Program};
use testrig_plan::{Plan, Secrets, Site};
use testrig_protocol::RunId;
use testrig_protocol::worker::AgentPosition;
use tokio::time::timeout;

use crate::job::{AgentFolder, Workspace, decrypt};

pub struct DryRun {
    plan: Plan,
    workspace: Workspace,
    working: Option<Program>,
}

impl DryRun {
    /// Deploys the files in `parcel` as the agent `name` would, whose folder is in `data`.
    pub fn deploy(
        (plan, secrets): (&Plan, &Secrets),
        parcel: &Parcel,
        (data, name): (&Path, &str),
        position: AgentPosition,
    ) -> Result<Self, Fault> {
        let home = AgentFolder {
            name: name.to_owned(),
            folder: data.join(name),
            keep: 0,
            access: None,
        };
        let (plan, pieces) = (
            secrets.unseal(plan),
            Cache::new(home.folder.join("pieces"), false),
        );
        let mut workspace = Workspace::create(RunId(0), (&plan, secrets), position, &home)?;
        for piece in pieces.missing(parcel.pieces())? {
            pieces.write(&parcel.read(piece)?)?;
        }
        if let Site::Shipped(manifest) = &plan.deploy.site {
            pieces
                .read_json::<Manifest>(manifest)?
                .unpack(&pieces, &workspace.root)?;
        }
        for (path, content) in &plan.deploy.secret_files {
            let bytes = pieces.read_all(content);
            pieces.remove(content);
            workspace.add_secret_file(path, &decrypt(bytes?, secrets)?, &pieces)?;
        }
        Ok(Self {
            plan,
            workspace,
            working: None,
        })
    }

    /// Returns the folder and the variables of the load's commands.
    pub async fn set_up(&mut self) -> Result<Program, Fault> {
        let limit = self.plan.timeouts.setup;
        self.workspace.check_needs(&self.plan)?;
        timeout(limit.get(), self.workspace.set_up(&self.plan))
            .await
            .map_err(|_| Fault {
                why: format!("its setup was still running after timeouts.setup, which is {limit}"),
                output: self.workspace.printed.to_string(),
            })??;
        Ok(self
            .working
            .insert(self.workspace.place(Default::default()).base)
            .clone())
    }

    pub async fn clean_up(mut self) -> Result<(), Fault> {
        if let Some(program) = &self.working {
            program.all_ended().await;
        }
        self.workspace.clean_up(&self.plan).await
    }
}
