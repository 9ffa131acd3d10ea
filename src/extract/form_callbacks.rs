//! Which callbacks submit a form, and so may be after a sign-in page.

use super::callback::Callback;
use super::extractor::Extractor;
use super::request::{RequestSpec, Target};
use crate::model::Name;

impl Extractor {
    /// The callbacks that submit a form, by themselves or through `also`.
    pub fn form_callbacks(&self) -> Vec<Name> {
        let submits = |callback: &Callback| callback.follow.iter().any(is_submission);
        let also_submits = |name: &Name| self.callback(name).is_ok_and(submits);
        let found =
            self.callbacks.iter().filter(|callback| submits(callback) || callback.also.iter().any(also_submits));
        found.map(|callback| callback.name.clone()).collect()
    }
}

fn is_submission(RequestSpec { target, options, .. }: &RequestSpec) -> bool {
    matches!(target, Target::Form { .. })
        || ["formdata", "body"].iter().any(|key| options.computes(key))
        || options.fixed.clone().finish(None, false).is_submission()
}
