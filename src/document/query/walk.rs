//! Runs a path depth first, so that its first result costs no more than reaching it.

use std::mem;
use std::ops::{ControlFlow, Range};

use foldhash::HashSet;

use super::eval::{Evaluator, Focus, Place, Visit, stop_if};
use super::path::{Axis, Flow, Path, Start, Step};

/// How many nodes are examined to prove that a result can be passed on at once.
const MAX_LOOKAHEAD: usize = 24;

/// What a step remembers between its contexts.
#[derive(Default)]
struct Progress {
    /// For [`Flow::Outermost`], the subtree searched last.
    covered: Range<u32>,
    /// For [`Flow::Last`], the latest context.
    latest: Option<Place>,
    gathered: Vec<Place>,
    seen: Option<HashSet<Place>>,
}

struct Walk<'w, 'd> {
    evaluator: &'w Evaluator<'d>,
    steps: &'w [Step],
    /// One for each step, unless all are direct.
    progress: Vec<Progress>,
    in_order: bool,
    visit: Visit<'w>,
}

impl Evaluator<'_> {
    /// Visits a path's results. Unless they must be `in_order`, they may come in any order and more than once.
    pub fn walk(&self, path: &Path, focus: Focus, in_order: bool, visit: Visit<'_>) -> ControlFlow<()> {
        self.walk_steps(path, &path.steps, focus, in_order, visit)
    }

    /// The same, for the first few `steps` of the path.
    pub fn walk_steps(
        &self,
        path: &Path,
        steps: &[Step],
        focus: Focus,
        in_order: bool,
        visit: Visit<'_>,
    ) -> ControlFlow<()> {
        let mut walk = Walk { evaluator: self, steps, progress: Vec::new(), in_order, visit };
        if !path.is_direct {
            walk.progress.resize_with(steps.len(), Progress::default);
        }
        match &path.start {
            Start::Context => walk.feed(0, focus.place)?,
            Start::Root => walk.feed(0, Place::node(0))?,
            Start::Nodes(nodes) => self.each(nodes, focus, &mut |place| walk.feed(0, place))?,
        }
        (0..walk.progress.len()).try_for_each(|number| walk.flush(number))
    }
}

impl Walk<'_, '_> {
    /// Gives a context to the step with this number, or a result to the caller.
    fn feed(&mut self, number: usize, context: Place) -> ControlFlow<()> {
        let evaluator = self.evaluator;
        let Some(step) = self.steps.get(number) else { return (self.visit)(context) };
        match step.flow {
            Flow::Outermost if context.is_node() => {
                let covered = &mut self.progress[number].covered;
                if covered.contains(&context.node) {
                    return ControlFlow::Continue(());
                }
                *covered = context.node..evaluator.document.slot(context.node).end;
            }
            Flow::Direct | Flow::Outermost => {}
            Flow::Last => {
                let latest = &mut self.progress[number].latest;
                *latest = Some(context).max(*latest);
                return ControlFlow::Continue(());
            }
            Flow::Gather => return self.gather(number, context),
        }
        evaluator.select(step, context, &mut |place| self.feed(number + 1, place))
    }

    fn gather(&mut self, number: usize, context: Place) -> ControlFlow<()> {
        let (evaluator, step) = (self.evaluator, &self.steps[number]);
        let may_repeat = !matches!(step.axis, Axis::Child | Axis::NextElement | Axis::PreviousElement);
        // Where two contexts' axes meet, they run on together.
        let stops_at_repeat = step.ranking.is_none() && step.axis != Axis::Namespace;
        let mut examined = context.node + 1;
        let mut outcome = ControlFlow::Continue(());
        let _ = evaluator.select(step, context, &mut |place| {
            if may_repeat && !self.progress[number].seen.get_or_insert_default().insert(place) {
                return stop_if(stops_at_repeat);
            }
            if !self.in_order || self.is_next(number, mem::replace(&mut examined, place.node)..place.node) {
                outcome = self.feed(number + 1, place);
            } else {
                self.progress[number].gathered.push(place);
            }
            outcome
        });
        outcome
    }

    /// Whether no result can come before one that follows its context, given the nodes `between` the two. Later
    /// contexts lead only further on, so that is so unless one of those nodes could be a context itself.
    fn is_next(&self, number: usize, mut between: Range<u32>) -> bool {
        matches!(self.steps[number].axis, Axis::Child | Axis::NextElement | Axis::FollowingSibling)
            && number > 0
            && self.progress[number].gathered.is_empty()
            && between.len() <= MAX_LOOKAHEAD
            && !between.any(|node| self.evaluator.accepts(&self.steps[number - 1], node))
    }

    /// Passes on what a step held back, now that it has had all its contexts.
    fn flush(&mut self, number: usize) -> ControlFlow<()> {
        if let Some(context) = self.progress[number].latest {
            self.gather(number, context)?;
        }
        let mut gathered = mem::take(&mut self.progress[number].gathered);
        gathered.sort();
        gathered.dedup();
        gathered.into_iter().try_for_each(|place| self.feed(number + 1, place))
    }
}
