//! What a page costs in memory. These run for every page, so they estimate and do not measure.

use serde_json::Value;

use crate::model::{Fields, Item, Output, Request};

/// The body, its decoded text, its tree, and what is cut from it.
const BODY_COPIES: usize = 4;
/// After its commit, a batch of items is journaled, queued and written while the next one is gathered.
const BATCHES_UNDER_WAY: usize = 4;
/// The items of one page are much alike, as are its links.
const SAMPLES: usize = 4;
/// What the allocator adds to each allocation.
const OVERHEAD: usize = 16;

pub fn cost_of_body(size: usize) -> usize {
    size.saturating_mul(BODY_COPIES)
}

pub fn cost_of_output(output: &Output) -> usize {
    let item = |item: &Item| size_of::<Item>() + size_of_fields(&item.fields);
    let request = |request: &Request| {
        // Siblings usually share their options.
        let own = size_of_fields(&request.details.fields) + request.details.body.len();
        size_of::<Request>() + request.url.as_str().len() + own / std::sync::Arc::strong_count(&request.details)
    };
    (by_sample(&output.items, item) + by_sample(&output.requests, request)).saturating_mul(BATCHES_UNDER_WAY)
}

fn by_sample<T>(all: &[T], size: impl Fn(&T) -> usize) -> usize {
    let step = all.len().div_ceil(SAMPLES).max(1);
    all.iter().step_by(step).map(size).sum::<usize>().saturating_mul(step)
}

fn size_of_fields(fields: &Fields) -> usize {
    fields.iter().map(|(name, value)| size_of_val(name) + size_of_value(value)).sum()
}

fn size_of_value(value: &Value) -> usize {
    let inside = match value {
        Value::Null | Value::Bool(_) | Value::Number(_) => 0,
        Value::String(text) => text.len(),
        Value::Array(values) => by_sample(values, size_of_value),
        Value::Object(object) => {
            object.iter().map(|(key, value)| 2 * OVERHEAD + key.len() + size_of_value(value)).sum()
        }
    };
    size_of::<Value>() + OVERHEAD + inside
}
