//! Which row of the dashboard a request belongs to.

use std::cell::{Cell, RefCell};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use testrig_load::StepId;

use super::request::Request;
use crate::recorder::Recorder;
use crate::user::User;

const MOST_CACHED_STEPS: usize = 64;

/// The ids of a user's steps, by the hashes of their names. This spares masking a name for each request.
#[derive(Default)]
pub(super) struct Steps {
    thread_key: Cell<(usize, usize)>,
    ids: RefCell<Vec<(u64, StepId)>>,
}

impl Steps {
    pub fn forget(&self) {
        self.ids.borrow_mut().clear();
    }

    pub fn id(&self, user: &User, recorder: &Recorder, name: &str) -> StepId {
        let key = recorder.meter.thread_key();
        if self.thread_key.replace(key) != key {
            self.forget();
        }
        let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(name);
        let mut ids = self.ids.borrow_mut();
        if let Some(&(_, id)) = ids.iter().find(|known| known.0 == hash) {
            return id;
        }
        let id = recorder.meter.step(&user.script.name_mask.applied(name));
        if ids.len() < MOST_CACHED_STEPS {
            ids.push((hash, id));
        }
        id
    }
}

/// The tag `name`, or else the method, the host and the path with `{id}` for each id in it.
pub(super) fn step_name(method: &str, request: &Request) -> String {
    if let Some(name) = request.tags.get("name") {
        return name.to_owned();
    }
    let (address, mut name) = (&request.address, String::with_capacity(64));
    name.extend([method, " ", address.authority()]);
    for (index, segment) in address.path().split('/').enumerate() {
        let slash = if index > 0 { "/" } else { "" };
        name.extend([slash, if is_id(segment) { "{id}" } else { segment }]);
    }
    name
}

/// A number, a UUID, a hash, or a long token that is no row of words.
fn is_id(segment: &str) -> bool {
    let digits = segment.bytes().filter(u8::is_ascii_digit).count();
    let is_hex = || {
        segment
            .bytes()
            .all(|byte| byte.is_ascii_hexdigit() || byte == b'-')
    };
    let is_token = || {
        segment
            .split(['-', '_', '.', '%'])
            .any(|word| word.len() >= 20)
    };
    digits > 0 && (digits == segment.len() || segment.len() >= 12 && is_hex() || is_token())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_are_told_from_words() {
        let ids = [
            "7",
            "0b9f6c1e-52aa-4c1d-9f3e-7a1b2c3d4e5f",
            "5f2b8c9d0e1a",
            "01ARZ3NDEKTSV4RRFFQ69G5FAV",
        ];
        let words = [
            "",
            "v2",
            "cafe",
            "oauth2",
            "the-10-best-pizzas-in-the-world",
            "jquery-3.7.1.min.js",
        ];
        assert_eq!((ids.map(is_id), words.map(is_id)), ([true; 4], [false; 6]));
    }
}
