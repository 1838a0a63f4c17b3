//! Which branch a run is of. CI systems check a commit out without it, and give a tag's name in the same variables.

/// A pull request's own comes before its target's.
const BRANCHES: [&str; 7] = [
    "GITHUB_HEAD_REF",
    "GITHUB_REF_NAME",
    "CI_COMMIT_REF_NAME",
    "CHANGE_BRANCH",
    "BRANCH_NAME",
    "BUILDKITE_BRANCH",
    "CIRCLE_BRANCH",
];
/// The tag variables of GitLab and Woodpecker, Jenkins, Buildkite and CircleCI.
const TAGS: [&str; 4] = ["CI_COMMIT_TAG", "TAG_NAME", "BUILDKITE_TAG", "CIRCLE_TAG"];
const TAG_PREFIX: &str = "refs/tags/";

/// The branch, from what git has `checked_out`, the tags that it has for the commit, and CI's variables.
pub(crate) fn branch(
    checked_out: Option<String>,
    tags: &[&str],
    variable: impl Fn(&str) -> Option<String>,
) -> Option<String> {
    let is = |name, value: &str| variable(name).is_some_and(|own| own == value);
    let ci_calls_it_a_tag = |name: &str| {
        name.starts_with(TAG_PREFIX)
            || TAGS.iter().any(|tag| is(tag, name))
            || is("GITHUB_REF", &format!("{TAG_PREFIX}{name}"))
            || is("GITHUB_REF_TYPE", "tag") && is("GITHUB_REF_NAME", name)
    };
    let ci_calls_it_a_branch = |name: &str| {
        ["GITHUB_HEAD_REF", "CI_COMMIT_BRANCH", "CHANGE_BRANCH"]
            .iter()
            .any(|one| is(one, name))
            || is("GITHUB_REF", &format!("refs/heads/{name}"))
    };
    let of_ci = || {
        let name = BRANCHES.into_iter().find_map(&variable)?;
        (!tags.contains(&name.as_str()) || ci_calls_it_a_branch(&name)).then_some(name)
    };
    // A job may have made a local branch with the tag's name.
    let name = checked_out.or_else(of_ci)?;
    (!ci_calls_it_a_tag(&name) || ci_calls_it_a_branch(&name)).then_some(name)
}

#[cfg(test)]
mod tests {
    fn branch(checked_out: Option<&str>, tags: &[&str], variables: &str) -> Option<String> {
        super::branch(checked_out.map(str::to_owned), tags, |name| {
            let mut pairs = variables.split(' ').filter_map(|pair| pair.split_once('='));
            Some(pairs.find(|pair| pair.0 == name)?.1.to_owned())
        })
    }

    #[test]
    fn a_tag_is_no_branch() {
        for variables in [
            "GITHUB_REF_NAME=v1 GITHUB_REF_TYPE=tag",
            "GITHUB_REF_NAME=v1 GITHUB_REF=refs/tags/v1",
            "CI_COMMIT_REF_NAME=v1 CI_COMMIT_TAG=v1",
            "BRANCH_NAME=v1 TAG_NAME=v1",
            "BUILDKITE_BRANCH=v1 BUILDKITE_TAG=v1",
            "CIRCLE_TAG=v1",
        ] {
            assert_eq!(branch(None, &[], variables), None, "{variables}");
            assert_eq!(branch(Some("v1"), &[], variables), None, "{variables}");
        }
        assert_eq!(branch(None, &[], "BRANCH_NAME=refs/tags/v1"), None);
        assert_eq!(branch(None, &["v1"], "BRANCH_NAME=v1"), None);
    }

    #[test]
    fn a_branch_stays_one_beside_a_tag() {
        for (checked_out, tag, variables) in [
            (Some("main"), "main", ""),
            (Some("main"), "v1", "GITHUB_REF_NAME=v1 GITHUB_REF_TYPE=tag"),
            (None, "v1", "BUILDKITE_BRANCH=main BUILDKITE_TAG=v1"),
            (
                None,
                "main",
                "GITHUB_REF_NAME=main GITHUB_REF=refs/heads/main",
            ),
            (
                None,
                "main",
                "CI_COMMIT_REF_NAME=main CI_COMMIT_BRANCH=main",
            ),
        ] {
            assert_eq!(
                branch(checked_out, &[tag], variables).unwrap(),
                "main",
                "{variables}"
            );
        }
    }
}
