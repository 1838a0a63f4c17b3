//! The models that a hub keeps under their names.

use testrig_model::{Document, Graph};
use testrig_plan::Names;
use testrig_planfile::PlanError;
use testrig_protocol::model::StoredModel;
use testrig_protocol::token::Principal;
use testrig_protocol::units;
use testrig_store::Store;
use tokio::task::spawn_blocking;

use crate::clock::Clock;

const MOST_MODELS: usize = 1000;
const LONGEST_NAMES: usize = 4096;

fn failed(error: impl std::fmt::Display) -> String {
    format!("the hub's database failed: {error}")
}

pub(crate) async fn find(name: &str, store: &Store) -> Result<StoredModel, String> {
    let all = store.models().await.map_err(failed)?;
    Names::find(&all, |one| &one.names, name).cloned().ok_or_else(|| {
        let known = units::list(all.iter().map(|one| one.names.name.clone()), 8);
        let known = if known.is_empty() { known } else { format!(", only {known}") };
        format!("this hub has no model named {name:.200}{known}; store one with `testrig model add FILE`")
    })
}

/// Returns a model's names and its graph.
pub(crate) async fn fetch(name: &str, store: &Store) -> Result<(Names, String), String> {
    let names = find(name, store).await?.names;
    let graph = store.graph(&names.name).await.map_err(failed)?;
    Ok((names, graph.ok_or("the model has just been removed")?))
}

fn check_owner(model: &StoredModel, principal: &Principal) -> Result<(), String> {
    let StoredModel { names, owner, .. } = model;
    principal.controls(owner).then_some(()).ok_or(format!(
        "the model {} belongs to {owner}; ask them, or an admin",
        names.name
    ))
}

pub(crate) async fn add(
    mut names: Names,
    graph: String,
    principal: &Principal,
    store: &Store,
) -> Result<String, String> {
    if names.name.trim().is_empty()
        || names.name.len() + names.aliases.concat().len() > LONGEST_NAMES
    {
        return Err("that name is empty or too long; choose another with --name".to_owned());
    }
    let all = store.models().await.map_err(failed)?;
    let earlier = all
        .iter()
        .find(|one| one.names.name.to_lowercase() == names.name.to_lowercase());
    earlier
        .iter()
        .for_each(|earlier| names.name.clone_from(&earlier.names.name));
    earlier.map_or(Ok(()), |earlier| check_owner(earlier, principal))?;
    if earlier.is_none() && all.len() >= MOST_MODELS {
        return Err(format!(
            "this hub has {MOST_MODELS} models; remove one with `testrig model remove`"
        ));
    }
    let read = spawn_blocking(move || {
        let document = Document::stored(&names, &graph)?;
        let size = document.size();
        Graph::new(document)?;
        Ok::<_, PlanError>((names, graph, size))
    });
    let (names, graph, (vertices, edges)) = read
        .await
        .map_err(|error| error.to_string())?
        .map_err(|why| why.sentence())?;
    let model = StoredModel {
        names,
        vertices,
        edges,
        owner: principal.name.clone(),
        added_at: Clock::start().now(),
    };
    store.put_model(&model, &graph).await.map_err(failed)?;
    Ok(format!(
        "{} the model {}",
        if earlier.is_some() {
            "replaced"
        } else {
            "stored"
        },
        model.names.name
    ))
}

pub(crate) async fn remove(
    name: &str,
    principal: &Principal,
    store: &Store,
) -> Result<String, String> {
    let model = find(name, store).await?;
    check_owner(&model, principal)?;
    store
        .remove_model(&model.names.name)
        .await
        .map_err(failed)?;
    Ok(format!("removed the model {}", model.names.name))
}
