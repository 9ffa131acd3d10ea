//! Which queries can be answered from the beginning of a page, and what proves that they have no more results.

use super::checks::{Among, Check};
use super::expr::Expr;
use super::path::{Axis, Path, Start, Step};
use crate::document::tag::{Tag, TagSet};

/// Describes a query whose matches depend only on what comes before them, so that no later markup changes them.
#[derive(Debug)]
pub(in crate::document) struct Extent {
    /// Whether every result is the query's context or inside it.
    pub stays_inside: bool,
    /// If every result is in an element with one of these tags, they are given here.
    pub containers: Option<TagSet>,
}

impl Extent {
    pub(super) fn of(expr: &Expr) -> Option<Extent> {
        match expr {
            Expr::Path(path) => Extent::of_path(path),
            Expr::Union(operands) => {
                let nothing = Extent { stays_inside: true, containers: Some(TagSet::default()) };
                operands.iter().try_fold(nothing, |all, operand| {
                    let one = Extent::of(operand)?;
                    let containers = all.containers.zip(one.containers).map(|(all, own)| all.union(own));
                    Some(Extent { stays_inside: all.stays_inside && one.stays_inside, containers })
                })
            }
            _ => None,
        }
    }

    fn of_path(Path { start, steps, .. }: &Path) -> Option<Extent> {
        if matches!(start, Start::Nodes(_)) || !steps.iter().all(goes_forward) {
            return None;
        }
        let container = steps.iter().enumerate().find_map(|(number, step)| {
            let tag = step.test.tag(false).filter(|_| step.axis != Axis::Attribute)?;
            (bounds_a_search(tag) && stay_inside(&steps[number + 1..])).then(|| TagSet::from_iter([tag]))
        });
        Some(Extent { stays_inside: matches!(start, Start::Context) && stay_inside(steps), containers: container })
    }
}

fn goes_forward(step: &Step) -> bool {
    use Axis::*;
    let is_forward = matches!(
        step.axis,
        Itself | Child | Descendant | DescendantOrSelf | FollowingSibling | NextElement | Attribute
    );
    (is_forward || matches!(step.axis, OuterMarkup | InnerMarkup))
        && step.ranking.is_none()
        && step.filters.iter().all(is_decided_by_start_tag)
}

fn is_decided_by_start_tag(filter: &Expr) -> bool {
    match filter {
        Expr::And(operands) | Expr::Or(operands) => operands.iter().all(is_decided_by_start_tag),
        Expr::Not(operand) => is_decided_by_start_tag(operand),
        Expr::Check(Check::Is(_) | Check::Attribute(_)) => true,
        Expr::Check(Check::Nth(nth)) => !nth.from_end && !matches!(nth.among, Among::Matching(_)),
        _ => false,
    }
}

/// Whether these steps go down before they go sideways.
fn stay_inside(steps: &[Step]) -> bool {
    let mut from_the_context = steps.iter().take_while(|step| !matches!(step.axis, Axis::Child | Axis::Descendant));
    !from_the_context.any(|step| matches!(step.axis, Axis::FollowingSibling | Axis::NextElement))
}

/// Whether the last such start tag in a page tells where the last such element is, and is worth looking for.
fn bounds_a_search(tag: Tag) -> bool {
    let may_be_implied = matches!(
        tag,
        Tag::BODY | Tag::BR | Tag::COLGROUP | Tag::HEAD | Tag::HTML | Tag::IMG | Tag::P | Tag::TBODY | Tag::TR
    );
    let is_everywhere = matches!(tag, Tag::A | Tag::DIV | Tag::LI | Tag::SPAN | Tag::UL);
    // A `form` can go on after its end tag.
    tag.is_known() && !may_be_implied && !is_everywhere && tag != Tag::FORM
}
