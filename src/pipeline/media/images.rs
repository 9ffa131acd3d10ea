//! Checking an image, and storing it and its thumbnails as JPEG.

use std::io::{self, Cursor};
use std::path::PathBuf;

use image::codecs::jpeg::JpegEncoder;
use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader, Limits, Rgb, RgbImage};

use super::Miss;
use super::store::{Checksum, save};

const MAX_PIXELS: u64 = 100_000_000;
/// The most that JPEG can hold.
const MAX_SIDE: u32 = 65_535;
const QUALITY: u8 = 85;

/// What an `images` stage adds to a `files` stage.
#[derive(Clone, Debug, Default)]
pub struct ImageOptions {
    /// Narrower images are left out.
    pub min_width: u32,
    /// Lower images are left out.
    pub min_height: u32,
    /// The folder of each thumbnail, and the width and height that it is shrunk to fit.
    pub thumbs: Vec<(String, (u32, u32))>,
}

impl From<ImageError> for Miss {
    fn from(error: ImageError) -> Self {
        Self::Skipped(match error {
            ImageError::Limits(_) => too_large(),
            ImageError::Unsupported(_) => "not a JPEG, PNG, GIF or WebP image".to_owned(),
            _ => "a damaged image".to_owned(),
        })
    }
}

fn too_large() -> String {
    format!("over {} million pixels, or {MAX_SIDE} on a side", MAX_PIXELS / 1_000_000)
}

pub fn store(body: &[u8], options: &ImageOptions, path: PathBuf, thumb_paths: Vec<PathBuf>) -> Result<Checksum, Miss> {
    let reader = ImageReader::new(Cursor::new(body)).with_guessed_format()?;
    let is_jpeg = reader.format() == Some(ImageFormat::Jpeg);
    let mut decoder = reader.into_decoder()?;
    let (width, height) = decoder.dimensions();
    if u64::from(width) * u64::from(height) > MAX_PIXELS || width.max(height) > MAX_SIDE {
        return Err(Miss::Skipped(too_large()));
    }
    Limits::default().reserve(decoder.total_bytes())?;
    let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
    let mut image = DynamicImage::from_decoder(decoder)?;
    image.apply_orientation(orientation);
    if image.width() < options.min_width || image.height() < options.min_height {
        return Err(Miss::Skipped("smaller than min_width or min_height".to_owned()));
    }

    let image = DynamicImage::from(on_white(image));
    for (&(_, (width, height)), path) in options.thumbs.iter().zip(thumb_paths) {
        let fits = image.width() <= width && image.height() <= height;
        save(path, &if fits { jpeg(&image) } else { jpeg(&image.thumbnail(width, height)) }?)?;
    }
    // The full image comes last, since it is the sign that all is stored. Encoding a JPEG again would only harm it.
    let is_as_wanted = is_jpeg && orientation == Orientation::NoTransforms;
    Ok(if is_as_wanted { save(path, body) } else { save(path, &jpeg(&image)?) }?)
}

fn on_white(image: DynamicImage) -> RgbImage {
    if !image.color().has_alpha() {
        return image.into_rgb8();
    }
    let image = image.into_rgba8();
    RgbImage::from_fn(image.width(), image.height(), |x, y| {
        let [red, green, blue, alpha] = image.get_pixel(x, y).0.map(u16::from);
        Rgb([red, green, blue].map(|channel| (255 - (255 - channel) * alpha / 255) as u8))
    })
}

fn jpeg(image: &DynamicImage) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    image.write_with_encoder(JpegEncoder::new_with_quality(&mut bytes, QUALITY)).map_err(io::Error::other)?;
    Ok(bytes)
}
