//! Passing a request, and then its response, along the middlewares until one objects.

use super::Downloader;
use crate::model::{Action, Outgoing, Response};

macro_rules! return_objection {
    ($action:expr) => {
        match $action {
            Action::Continue => {}
            objection => return objection,
        }
    };
}

impl Downloader {
    pub(super) async fn pass_request(&self, outgoing: &mut Outgoing) -> Action {
        let (earlier, later) = self.before_sending.split_at(self.asynchronous_at.0);
        for middleware in earlier {
            return_objection!(middleware.on_request(outgoing));
        }
        for middleware in &self.asynchronous {
            return_objection!(middleware.on_request(outgoing).await);
        }
        for middleware in later {
            return_objection!(middleware.on_request(outgoing));
        }
        Action::Continue
    }

    pub(super) async fn pass_response(&self, response: &mut Response) -> Action {
        let (earlier, later) = self.before_callback.split_at(self.asynchronous_at.1);
        for middleware in earlier {
            return_objection!(middleware.on_response(response));
        }
        for middleware in &self.asynchronous {
            return_objection!(middleware.on_response(response).await);
        }
        for middleware in later {
            return_objection!(middleware.on_response(response));
        }
        Action::Continue
    }
}
