//! Whether a request may be sent at all: `allowed_domains`, then robots.txt.

use std::sync::Arc;

use super::offsite::Offsite;
use super::robots::Robots;
use crate::model::{Failure, HostFeedback, Request};

pub enum Permission {
    Granted,
    /// This attempt was spent on robots.txt.
    AskAgain,
    Refused(Failure),
    Fatal(anyhow::Error),
}

pub struct Gate {
    pub offsite: Arc<Offsite>,
    pub robots: Option<Robots>,
}

impl Gate {
    pub async fn permission(&self, request: &Request, feedback: &mut HostFeedback) -> Permission {
        // An archive's own pages were admitted when they were listed.
        if request.details.archived_at.is_some() {
            return Permission::Granted;
        }
        if let Err(failure) = self.offsite.check(request) {
            return Permission::Refused(failure);
        }
        let Some(robots) = &self.robots else { return Permission::Granted };
        match robots.recall(&request.url, feedback) {
            Some(permission) => permission,
            None => Box::pin(robots.learn(request, feedback)).await,
        }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        let offsite = self.offsite.is_enabled().then_some("offsite");
        offsite.into_iter().chain(self.robots.as_ref().map(|_| "robots.txt"))
    }
}
