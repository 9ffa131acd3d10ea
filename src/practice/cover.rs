//! Book covers, drawn when they are asked for.

use std::io::Cursor;

use image::{ImageFormat, Rgb, RgbImage};

use super::catalogue::Book;

const WIDTH: u32 = 80;
const HEIGHT: u32 = 120;

/// A cover in the book's own colour, with a darker spine and a pale label.
pub(super) fn png(book: &Book) -> Option<Vec<u8>> {
    let [red, green, blue, ..] = xxhash_rust::xxh3::xxh3_64(book.title.as_bytes()).to_le_bytes();
    let cloth = [red, green, blue].map(|channel| 50 + channel / 2);
    let cover = RgbImage::from_fn(WIDTH, HEIGHT, |x, y| match (x, y) {
        (..8, _) => Rgb(cloth.map(|channel| channel / 2)),
        (18..70, 24..52) => Rgb([245, 240, 225]),
        _ => Rgb(cloth),
    });
    let mut png = Cursor::new(Vec::new());
    cover.write_to(&mut png, ImageFormat::Png).ok()?;
    Some(png.into_inner())
}
