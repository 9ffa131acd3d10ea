//! What [`Scheduler`] promises, tested on a job in a folder and on one in Redis.

use std::sync::Arc;
use std::time::Duration;

use futures_util::TryStreamExt;
use serde_json::json;

use super::{Candidate, Lease, Outcome, Scheduler, Seeds};
use crate::job::{GivenUp, JobInfo, JobOptions, JobSpec, Subscription};
use crate::model::{FailureKind, Fingerprint, HostFeedback, Item, Loss, PendingItem, Request, Session};
use crate::settings::Settings;

macro_rules! for_both_kinds {
    ($($test:ident),* $(,)?) => {
        mod in_a_folder {
            $(#[tokio::test]
            async fn $test() {
                let folder = tempfile::tempdir().unwrap();
                super::$test(&super::JobSpec::Folder(folder.path().into())).await;
            })*
        }

        #[cfg(feature = "redis")]
        mod in_redis {
            $(#[tokio::test]
            #[ignore = "needs redis-server"]
            async fn $test() {
                let redis = super::server::Redis::start();
                super::$test(&super::JobSpec::parse(&redis.url).unwrap()).await;
            })*
        }
    };
}

for_both_kinds! {
    requests_go_by_priority_then_age_and_one_put_back_goes_first,
    a_duplicate_is_dropped_unless_it_is_forced_or_has_a_fallback,
    a_host_goes_alone_until_its_crawl_delay_is_known,
    counts_failures_and_items_outlast_a_run,
    a_run_does_not_finish_before_it_has_offered_its_starts,
    large_options_come_back_whole,
    items_wait_for_a_sink_that_reads_late,
}

const SENT: HostFeedback = HostFeedback { used_network: true, answer: None, crawl_delay: None, pause: None };

struct NoSession;

impl Session for NoSession {
    fn take_changes(&self) -> Vec<(String, String)> {
        Vec::new()
    }

    fn restore(&self, _: &str, _: &str) {}
}

/// One run of a job, on a runtime that outlives it.
struct Run(Arc<dyn Scheduler>);

impl std::ops::Deref for Run {
    type Target = dyn Scheduler;

    fn deref(&self) -> &Self::Target {
        &*self.0
    }
}

impl Run {
    async fn open(spec: &JobSpec, retry_failed: bool) -> Self {
        let settings = Arc::new(Settings { randomize_download_delay: false, ..Settings::default() });
        let info = JobInfo::new("s".into(), &[], Vec::new(), &settings);
        let (callbacks, tables, stats, keys) = Default::default();
        let session = Arc::new(NoSession);
        let options =
            JobOptions { info, callbacks, tables, retry_failed, settings, stats, session, dedupes: false, keys };
        Self(super::open(spec, options).await.unwrap().0)
    }

    async fn starting(spec: &JobSpec, requests: Vec<Candidate>) -> Self {
        let run = Self::open(spec, false).await;
        run.seed(Seeds { range: 0..requests.len() as u64, requests, is_last: true }).await.unwrap();
        run
    }

    /// The next request, whose host is free again.
    async fn take(&self) -> Option<(Request, super::Ticket)> {
        let Lease { request, ticket, permit } = self.next().await.unwrap()?;
        self.release(permit, SENT);
        Some((request, ticket))
    }

    /// Commits every request with nothing, and returns their paths.
    async fn drain(&self) -> String {
        let mut paths = String::new();
        while let Some((request, ticket)) = self.take().await {
            paths += request.url.path();
            self.commit(ticket, Outcome::default()).await.unwrap();
        }
        paths
    }

    /// Whether nothing is handed out. A slow machine can only make this pass wrongly, not fail.
    async fn is_waiting(&self, next: impl Future) -> bool {
        tokio::time::timeout(Duration::from_millis(150), next).await.is_err()
    }

    /// Closes it, and waits until its tasks have let go of the folder.
    async fn end(self) -> crate::job::Tally {
        let tally = self.close().await.unwrap().tally;
        while Arc::strong_count(&self.0) > 1 {
            tokio::task::yield_now().await;
        }
        tally
    }
}

fn link(path: &str, priority: i32) -> Candidate {
    let request = Request { priority, ..Request::get(format!("http://a.test/{path}").parse().unwrap()) };
    Candidate {
        fingerprint: Some(request.fingerprint()),
        is_forced: false,
        ..Candidate::again(request, Duration::ZERO)
    }
}

fn item(value: serde_json::Value) -> PendingItem {
    Item { kind: "item".into(), fields: [("v".into(), value)].into_iter().collect() }.into()
}

async fn requests_go_by_priority_then_age_and_one_put_back_goes_first(spec: &JobSpec) {
    let run = Run::starting(spec, vec![link("a", 0), link("b", 1), link("c", 0), link("d", -1)]).await;
    let ((_, b), (a, a_ticket)) = (run.take().await.unwrap(), run.take().await.unwrap());
    run.put_back(a_ticket, a);
    run.commit(b, Outcome { requests: vec![link("e", 9)], ..Outcome::default() }).await.unwrap();
    assert_eq!(run.drain().await, "/a/e/c/d");
}

async fn a_duplicate_is_dropped_unless_it_is_forced_or_has_a_fallback(spec: &JobSpec) {
    let run = Run::starting(spec, vec![link("a", 0), link("a", 0)]).await;
    let instead = |path| Some(Box::new(Candidate::again(link(path, 0).request, Duration::ZERO)));
    let requests = vec![
        link("a", 0),
        Candidate { is_forced: true, ..link("a", 0) },
        Candidate { if_seen: instead("b"), ..link("a", 0) },
        Candidate { if_seen: instead("never"), ..link("c", 0) },
        link("c", 0),
    ];
    run.commit(run.take().await.unwrap().1, Outcome { requests, ..Outcome::default() }).await.unwrap();
    assert_eq!(run.drain().await, "/a/b/c");
    let asked = ["a", "b", "c"].map(|path| link(path, 0).request.fingerprint());
    assert_eq!(run.has_seen(&asked).await.unwrap(), [true, false, true]);
}

async fn a_host_goes_alone_until_its_crawl_delay_is_known(spec: &JobSpec) {
    let run = Run::starting(spec, ["a", "b", "c", "d"].map(|path| link(path, 0)).into()).await;
    // The cache answered, and its robots.txt asks for a delay that the first real request has yet to keep.
    let cached = HostFeedback { crawl_delay: Some(Duration::from_millis(1)), ..HostFeedback::default() };
    run.release(run.next().await.unwrap().unwrap().permit, cached);
    let (second, mut third) = (run.next().await.unwrap().unwrap(), run.next());
    assert!(run.is_waiting(&mut third).await);
    run.release(second.permit, SENT);
    let _both_at_once = (third.await.unwrap().unwrap(), run.next().await.unwrap().unwrap());
}

async fn counts_failures_and_items_outlast_a_run(spec: &JobSpec) {
    let run = Run::starting(spec, vec![link("a", 0), link("b", 0)]).await;
    let given_up =
        |(path, loss)| GivenUp { request: link(path, 0).request, loss, kind: FailureKind::Http, message: path.into() };
    let outcome = Outcome {
        pending_items: vec![item(json!(1)), PendingItem { item: None, ..item(json!(2)) }],
        failed: [("x", Loss::Gap), ("y", Loss::Absent), ("z", Loss::Refused)].map(given_up).into(),
        errors: 2,
        is_page: true,
        is_handled: true,
        ..Outcome::default()
    };
    run.commit(run.take().await.unwrap().1, outcome).await.unwrap();
    let _never_committed = run.take().await.unwrap();
    run.stop(None);
    assert!(run.next().await.unwrap().is_none());
    run.add_items(vec![PendingItem { keys: vec![Fingerprint::of(b"k")], ..item(json!(3)) }]).await.unwrap();
    run.end().await;

    let status = spec.status(Some("s")).await.unwrap();
    let tally = status.tally;
    assert_eq!((tally.items, tally.pages, tally.handled, tally.errors, tally.waiting + tally.leased), (2, 1, 1, 2, 1));
    assert_eq!((tally.failed, tally.gaps, tally.absent, tally.refused), (3, 1, 1, 1));
    assert_eq!(Vec::from_iter(status.failed.iter().map(|failed| &failed.message)), ["x", "y", "z"]);

    let run = Run::open(spec, true).await;
    let items = run.subscribe(Subscription::feeds(1));
    run.seed(Seeds { range: 0..1, requests: vec![link("a", 0)], is_last: true }).await.unwrap();
    assert_eq!(run.drain().await, "/b/x/y/z");
    let tally = run.end().await;
    assert_eq!((tally.failed, tally.gaps, tally.absent, tally.refused, tally.is_finished()), (0, 0, 0, 0, true));
    assert_eq!(items.try_collect::<Vec<_>>().await.unwrap().concat(), [item(json!(3)).item.unwrap()]);
    assert!(spec.status(None).await.unwrap().failed.is_empty());
}

async fn a_run_does_not_finish_before_it_has_offered_its_starts(spec: &JobSpec) {
    let run = Run::starting(spec, vec![link("a", 0)]).await;
    assert_eq!(run.drain().await, "/a");
    run.end().await;
    let run = Run::open(spec, false).await;
    let mut drained = std::pin::pin!(run.drain());
    assert!(run.is_waiting(&mut drained).await);
    run.seed(Seeds { range: 0..2, requests: vec![link("b", 0), link("a", 0)], is_last: true }).await.unwrap();
    assert_eq!(drained.await, "/b");
}

async fn large_options_come_back_whole(spec: &JobSpec) {
    let with_body = |path, byte| {
        let mut candidate = link(path, 0);
        Arc::make_mut(&mut candidate.request.details).body = vec![byte; 10_000];
        candidate
    };
    let run =
        Run::starting(spec, vec![with_body("a", 1), with_body("b", 2), with_body("a", 2), with_body("c", 1)]).await;
    let (a, ticket) = run.take().await.unwrap();
    run.put_back(ticket, a);
    run.commit(run.take().await.unwrap().1, Outcome::default()).await.unwrap();
    run.end().await;
    let run = Run::open(spec, false).await;
    for byte in [2, 1] {
        assert_eq!(run.take().await.unwrap().0.details.body, [byte; 10_000]);
    }
}

async fn items_wait_for_a_sink_that_reads_late(spec: &JobSpec) {
    let run = Run::starting(spec, (0..12).map(|n| link(&n.to_string(), 0)).collect()).await;
    let items = run.subscribe(Subscription::feeds(0));
    let mut crawl = std::pin::pin!(async {
        while let Some((request, ticket)) = run.take().await {
            let pending_items = vec![item(json!([request.url.path(), "x".repeat(1 << 20)]))];
            run.commit(ticket, Outcome { pending_items, ..Outcome::default() }).await.unwrap();
        }
        run.close().await.unwrap();
    });
    let is_held_up = run.is_waiting(&mut crawl).await;
    // A folder's batches wait in memory, so its crawl must. Redis holds them, so its crawl need not.
    assert!(is_held_up || !matches!(spec, JobSpec::Folder(_)));
    let crawl = async {
        if is_held_up {
            crawl.await;
        }
    };
    let ((), batches) = tokio::join!(crawl, items.try_collect::<Vec<_>>());
    let paths = Vec::from_iter(batches.unwrap().concat().iter().map(|item| item.fields.get("v").unwrap()[0].clone()));
    assert_eq!(paths, Vec::from_iter((0..12).map(|n| format!("/{n}"))));
}

#[cfg(feature = "redis")]
mod server {
    use std::net::{TcpListener, TcpStream};
    use std::process::{Child, Command, Stdio};

    pub struct Redis {
        pub url: String,
        process: Child,
    }

    impl Redis {
        pub fn start() -> Self {
            let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
            let arguments = ["--bind", "127.0.0.1", "--port", &address.port().to_string(), "--save", ""];
            let mut process = Command::new("redis-server").args(arguments).stdout(Stdio::null()).spawn().unwrap();
            while TcpStream::connect(address).is_err() {
                assert!(process.try_wait().unwrap().is_none(), "redis-server has ended");
                std::thread::sleep(std::time::Duration::from_millis(5));
            }
            Self { url: format!("redis://{address}"), process }
        }
    }

    impl Drop for Redis {
        fn drop(&mut self) {
            let _may_have_ended = self.process.kill().and_then(|()| self.process.wait());
        }
    }
}
