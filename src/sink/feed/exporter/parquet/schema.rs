//! The Parquet type of each column. Every one may be null.

use std::sync::Arc;

use parquet::basic::{LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::errors::Result;
use parquet::schema::types::{Type, TypePtr};

use super::leaf::{Leaf, Scalar};
use crate::model::Name;
use crate::sink::feed::columns::{Columns, Numbers, ValueType};

/// The digits that a decimal of 8 bytes holds, and one of 16, which is the largest that every reader takes.
pub const SHORT_DECIMAL: u32 = 18;
const LONG_DECIMAL: u32 = 38;
/// A night of round prices should give the same type as any other.
const LEAST_SCALE: u32 = 2;

pub enum Node {
    /// Its position among the leaves.
    Leaf(usize),
    List(Box<Node>),
    Struct(Vec<(Name, Node)>),
}

/// Describes `columns`, and adds their `leaves` in the file's order.
pub fn members(columns: &Columns, leaves: &mut Vec<Leaf>) -> Result<(Vec<Node>, Vec<TypePtr>)> {
    columns.iter().map(|(name, column)| describe(name, &column.value_type, leaves)).collect()
}

fn describe(name: &str, value_type: &ValueType, leaves: &mut Vec<Leaf>) -> Result<(Node, TypePtr)> {
    let group = Type::group_type_builder(name).with_repetition(Repetition::OPTIONAL);
    let scalar = match value_type {
        ValueType::List(element) => {
            let (node, element) = describe("element", element, leaves)?;
            let list =
                Type::group_type_builder("list").with_repetition(Repetition::REPEATED).with_fields(vec![element]);
            let group = group.with_logical_type(Some(LogicalType::List)).with_fields(vec![Arc::new(list.build()?)]);
            return Ok((Node::List(Box::new(node)), Arc::new(group.build()?)));
        }
        ValueType::Object(columns) if columns.iter().len() > 0 => {
            let (nodes, fields) = members(columns, leaves)?;
            let node = Node::Struct(columns.iter().map(|(name, _)| name.clone()).zip(nodes).collect());
            return Ok((node, Arc::new(group.with_fields(fields).build()?)));
        }
        ValueType::Bool => Scalar::Bool,
        ValueType::Number(numbers) => number(numbers),
        ValueType::Date => Scalar::Date,
        ValueType::Time => Scalar::Time,
        // A time with no zone cannot be placed among those with one.
        ValueType::Datetime { has_local: true, has_zoned: true } => Scalar::Text,
        ValueType::Datetime { has_zoned, .. } => Scalar::Timestamp { is_utc: *has_zoned },
        ValueType::Text | ValueType::Unknown | ValueType::Nested | ValueType::Object(_) => Scalar::Text,
    };
    leaves.push(Leaf::new(scalar));
    Ok((Node::Leaf(leaves.len() - 1), Arc::new(primitive(name, scalar)?)))
}

/// The first type that holds every one of the numbers exactly.
fn number(numbers: &Numbers) -> Scalar {
    let Numbers { is_decimal, is_fractional, exceeds_i64, exceeds_f64, whole_digits, scale } = *numbers;
    let scale = if is_decimal { scale.max(LEAST_SCALE) } else { scale };
    match whole_digits + scale {
        _ if !is_decimal && !is_fractional && !exceeds_i64 => Scalar::Int,
        _ if !is_decimal && is_fractional && !exceeds_f64 => Scalar::Double,
        ..=SHORT_DECIMAL => Scalar::Decimal { precision: SHORT_DECIMAL, scale },
        digits if digits <= LONG_DECIMAL => Scalar::Decimal { precision: LONG_DECIMAL, scale },
        _ => Scalar::Text,
    }
}

fn primitive(name: &str, scalar: Scalar) -> Result<Type> {
    let of = |physical, logical| {
        Type::primitive_type_builder(name, physical).with_repetition(Repetition::OPTIONAL).with_logical_type(logical)
    };
    let builder = match scalar {
        Scalar::Bool => of(Physical::BOOLEAN, None),
        Scalar::Int => of(Physical::INT64, None),
        Scalar::Double => of(Physical::DOUBLE, None),
        Scalar::Decimal { precision, scale } => {
            let logical = Some(LogicalType::decimal(scale as i32, precision as i32));
            let builder = match precision {
                SHORT_DECIMAL => of(Physical::INT64, logical),
                _ => of(Physical::FIXED_LEN_BYTE_ARRAY, logical).with_length(size_of::<i128>() as i32),
            };
            builder.with_precision(precision as i32).with_scale(scale as i32)
        }
        Scalar::Date => of(Physical::INT32, Some(LogicalType::Date)),
        Scalar::Time => of(Physical::INT64, Some(LogicalType::time(false, TimeUnit::MICROS))),
        Scalar::Timestamp { is_utc } => of(Physical::INT64, Some(LogicalType::timestamp(is_utc, TimeUnit::MICROS))),
        Scalar::Text => of(Physical::BYTE_ARRAY, Some(LogicalType::String)),
    };
    builder.build()
}
