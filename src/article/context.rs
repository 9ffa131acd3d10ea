//! What the second forest also sees: the first one's opinion of the blocks around each block.

use std::ops::Range;

use super::features::{Survey, distance};
use super::forest::Features;
use super::measures::{Totals, offset, share, size};
use super::outline::Holder;

pub fn add(features: &mut Features, survey: &Survey<'_>, chances: &[f32]) {
    let (blocks, holders, count) = (&survey.outline.blocks, &survey.outline.holders, survey.count());
    let length = |at: usize| blocks[at].counts.length as f32;
    let content = Totals::of(count, |at| chances[at] * length(at));
    let density = |run: &Range<usize>| share(content.over(run), survey.length.over(run));
    features.add(|at| share(chances[at], 1.0));
    features.add(|_| size(content.all()));
    let certainty = share((0..count).map(|at| chances[at] * chances[at] * length(at)).sum(), content.all());
    features.add(|_| certainty);
    for side in 0..2 {
        for reach in [1, 3, 10] {
            features.add(|at| density(&survey.sides(at, reach)[side]));
        }
        features.add(|at| share(content.over(&survey.sides(at, count)[side]), content.all()));
        features.add(|at| size(content.over(&survey.sides(at, count)[side])));
    }
    for level in &survey.surroundings {
        let around = |at: usize| &holders[level[at]].blocks;
        features.add(|at| {
            share(content.over(around(at)) - chances[at] * length(at), survey.length.over(around(at)) - length(at))
        });
        features.add(|at| share(content.over(around(at)), content.all()));
    }
    for groups in &survey.groups {
        let (kept, all) = (groups.sums(|at| chances[at] * length(at)), groups.sums(length));
        features.add(|at| share(kept[at], all[at]));
        features.add(|at| share(kept[at], content.all()));
    }
    let in_content = survey.vocabulary.shared_with_others(chances);
    let known_length = Totals::of(count, |at| in_content[at].map_or(0.0, |_| length(at)));
    let on_topic = Totals::of(count, |at| in_content[at].unwrap_or(0.0) * length(at));
    let usual = (0..count).map(|at| in_content[at].unwrap_or(0.0) * chances[at] * length(at)).sum::<f32>()
        / content.all().max(1.0);
    let relevance = |run: &Range<usize>| share(on_topic.over(run), known_length.over(run) * usual * 1.5);
    features.add(|at| relevance(&(at..at + 1)));
    features.add(|at| relevance(&holders[survey.surroundings[0][at]].blocks));

    // The content that is nearest to the headline, in the tree, is the likeliest.
    let headline = survey.headline.unwrap_or(0);
    let with_much =
        |holder: &&Holder| holder.blocks.contains(&headline) && content.over(&holder.blocks) >= 0.35 * content.all();
    let story = holders.iter().rfind(with_much).map_or(0..count, |holder| holder.blocks.clone());
    features.add(|at| distance(at, &story));
    features.add(|_| share(content.over(&story), content.all()));
    features.add(|at| offset(content.over(&(0..at)), content.over(&(0..headline))));
    features.add(|at| {
        let between = at.min(headline)..at.max(headline);
        size(survey.length.over(&between) - content.over(&between))
    });

    // The innermost elements that hold most of the content, and nearly all of it.
    for part in [0.6, 0.9] {
        let core = holders
            .iter()
            .rfind(|holder| holder.blocks.len() > 1 && content.over(&holder.blocks) >= part * content.all());
        let core = core.map_or(0..count, |holder| holder.blocks.clone());
        features.add(|at| distance(at, &core));
        features.add(|_| density(&core));
    }

    // A heading and the text under it stand or fall together.
    let mut sections = Vec::with_capacity(count);
    for section in blocks.chunk_by(|_, next| next.heading == 0) {
        let start = sections.len();
        sections.extend(section.iter().map(|_| start..start + section.len()));
    }
    features.add(|at| share(chances[sections[at].start], 1.0));
    features.add(|at| density(&sections[at]));
    features.add(|at| size((at - sections[at].start) as f32));

    let mut gap = count;
    features.add(|at| {
        let before = gap;
        gap = if chances[at] > 0.6 { 0 } else { gap + 1 };
        size(before as f32)
    });
    let mut gaps = vec![count; count];
    (1..count).rev().for_each(|at| gaps[at - 1] = if chances[at] > 0.6 { 0 } else { gaps[at] + 1 });
    features.add(|at| size(gaps[at] as f32));
}
