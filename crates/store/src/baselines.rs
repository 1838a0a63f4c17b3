//! The references from which loads get their baselines.
//!
//! A passed load is added to its references before they are next read or it is pruned, whichever
//! comes first. The commit of a result therefore waits for none of this.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use serde_json::{from_str as parse, to_string as json};
use sqlx::{AnyConnection, query, query_as, query_scalar};
use testrig_compare::Reference;
use testrig_protocol::conditions::{Conditions, digest};
use testrig_protocol::view::RunView;

use crate::formats::StoredPlan;
use crate::read::add_conditions;
use crate::{Error, Store, text};

/// The baselines that were changed or used last stay. A target that is new for each run leaves one each time.
pub(crate) const BASELINES_KEPT: i64 = 10_000;

/// Which runs a reference is of, among those of one name and level.
#[derive(Clone, Copy)]
enum Scope<'a> {
    Target(Option<&'a str>),
    TargetOnBranch(Option<&'a str>, &'a str),
    Branch(&'a str),
}

impl<'a> Scope<'a> {
    /// All scopes that a run on these branches is in.
    fn all(conditions: &'a Conditions, branches: &[&'a str]) -> Vec<Self> {
        let target = conditions.target.as_deref();
        let on = |&branch| [Self::TargetOnBranch(target, branch), Self::Branch(branch)];
        let on_branches = branches.iter().flat_map(on);
        on_branches.chain([Self::Target(target)]).collect()
    }

    fn digest(self, name: &str, conditions: &Conditions) -> String {
        let scope = match self {
            Self::Target(target) => ("target", target, None),
            Self::TargetOnBranch(target, branch) => ("target", target, Some(branch)),
            Self::Branch(branch) => ("branch", None, Some(branch)),
        };
        digest(&(name, &conditions.level, scope))
    }
}

impl Store {
    /// The reference for a load of this name and these conditions. Only on a branch may it be of another target.
    pub async fn reference(
        &self,
        name: &str,
        conditions: &Conditions,
        branch: Option<&str>,
    ) -> Result<Option<Reference>, Error> {
        self.update_baselines(name, i64::MAX).await?;
        let find = async |scope: Scope<'_>| -> Result<Option<Reference>, Error> {
            let sql = "UPDATE baselines SET run_id = (SELECT value FROM counters WHERE name = 'run') \
                       WHERE digest = $1 RETURNING record";
            let used = query_scalar(sql).bind(scope.digest(name, conditions));
            let record: Option<String> = used.fetch_all(self.writer()?).await?.pop();
            Ok(record.as_deref().map(parse).transpose()?)
        };
        let target = conditions.target.as_deref();
        let Some(branch) = branch else {
            return find(Scope::Target(target)).await;
        };
        if let Some(own) = find(Scope::TargetOnBranch(target, branch)).await? {
            return Ok(Some(own));
        }
        let Some(all) = find(Scope::Branch(branch)).await? else {
            return Ok(None);
        };
        // A branch whose target is new for each run can show its drift only across targets.
        let latest = find(Scope::TargetOnBranch(all.target(), branch)).await?;
        Ok(latest.filter(Reference::has_several_runs).or(Some(all)))
    }

    /// Puts `accepted` in place of what is known of `run`'s load, in general and on these branches.
    pub async fn replace_references(
        &self,
        run: &RunView,
        branches: &[&str],
        accepted: &Reference,
    ) -> Result<(), Error> {
        self.update_baselines(&run.name, i64::MAX).await?;
        let (conditions, mut db) = (
            run.conditions.clone().unwrap_or_default(),
            self.begin().await?,
        );
        for scope in Scope::all(&conditions, branches) {
            put(&mut db, &scope.digest(&run.name, &conditions), accepted).await?;
        }
        Ok(db.commit().await?)
    }

    /// Adds the passed loads of this name that are not yet in their references, up to the id `newest`.
    pub(crate) async fn update_baselines(&self, name: &str, newest: i64) -> Result<(), Error> {
        let sql = "SELECT id, result, format, plan FROM runs JOIN plans ON run_id = id \
                   WHERE name = $1 AND id <= $2 AND in_baselines = 0 AND kind = 'load' AND verdict = 'passed' \
                   ORDER BY id LIMIT 20";
        // Short transactions leave room for the commits of the runs that are going on.
        loop {
            let mut db = self.begin().await?;
            let page: Vec<(i64, String, i64, String)> = query_as(sql)
                .bind(text(name))
                .bind(newest)
                .fetch_all(&mut *db)
                .await?;
            let mut changed = BTreeMap::new();
            for &(id, ref result, format, ref json) in &page {
                // A damaged row must not keep every later run from being judged, or pruned.
                if let (Ok(mut run), Ok(plan)) = (parse(result), StoredPlan { format, json }.read())
                {
                    add_conditions(&mut run, &plan);
                    record(&mut db, &run, &mut changed).await?;
                }
                let noted = query("UPDATE runs SET in_baselines = 1 WHERE id = $1");
                noted.bind(id).execute(&mut *db).await?;
            }
            for (digest, reference) in changed {
                if let Some(reference) = reference {
                    put(&mut db, &digest, &reference).await?;
                }
            }
            db.commit().await?;
            if page.is_empty() {
                return Ok(());
            }
        }
    }
}

/// Adds a run to each of its references, which are read into `changed` by their digests.
async fn record(
    db: &mut AnyConnection,
    run: &RunView,
    changed: &mut BTreeMap<String, Option<Reference>>,
) -> Result<(), Error> {
    let conditions = run.conditions.clone().unwrap_or_default();
    for scope in Scope::all(&conditions, run.origin.branch().as_slice()) {
        let known = match changed.entry(scope.digest(&run.name, &conditions)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => {
                let stored = query_scalar("SELECT record FROM baselines WHERE digest = $1");
                let stored = stored.bind(place.key().clone());
                let record: Option<String> = stored.fetch_optional(&mut *db).await?;
                place.insert(record.as_deref().map(parse).transpose()?)
            }
        };
        Reference::record(known, run);
    }
    Ok(())
}

async fn put(db: &mut AnyConnection, digest: &str, reference: &Reference) -> Result<(), Error> {
    let sql = "INSERT INTO baselines (digest, run_id, record) \
               VALUES ($1, (SELECT value FROM counters WHERE name = 'run'), $2) \
               ON CONFLICT (digest) DO UPDATE SET run_id = excluded.run_id, record = excluded.record";
    let put = query(sql).bind(digest).bind(json(reference)?);
    put.execute(db).await?;
    Ok(())
}
