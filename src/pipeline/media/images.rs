//! Checking an image, and storing it and its thumbnails as JPEG.

use std::io::Cursor;
use std::sync::Arc;

use bytes::Bytes;
use image::codecs::jpeg::JpegEncoder;
use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader, Limits, Rgb, RgbImage};
use tokio::sync::Semaphore;

use super::download::Download;
use super::store::{Store, Stored};
use super::{ImageOptions, Miss, blocking, file_type};
use crate::model::{Failure, FailureKind, Response};

const MAX_PIXELS: u64 = 100_000_000;
/// The most that JPEG can hold.
const MAX_SIDE: u32 = 65_535;
const QUALITY: u8 = 85;
const UNSUPPORTED: &str = "not a JPEG, PNG, GIF or WebP image";
/// How many images may be under way at once. Else downloads would pile up before the decoders.
const IMAGES_AT_ONCE: usize = 64;

pub struct Images {
    options: Arc<ImageOptions>,
    slots: Semaphore,
    /// Decoding takes a core and much memory.
    decoders: Semaphore,
}

struct Jpegs {
    full: Bytes,
    thumbs: Vec<Bytes>,
}

impl Images {
    pub fn new(options: ImageOptions) -> Self {
        let decoders = Semaphore::new(std::thread::available_parallelism().map_or(1, |cores| cores.get().min(4)));
        Self { options: Arc::new(options), slots: Semaphore::new(IMAGES_AT_ONCE), decoders }
    }

    /// Finds the image in `store`, or else awaits its `download` and stores it.
    pub(super) async fn obtain(
        &self,
        store: &Store,
        id: &str,
        download: impl Future<Output = Result<(Download, Response), Miss>>,
    ) -> Result<Stored, Miss> {
        let file_name = format!("{id}.jpg");
        let thumb_paths: Vec<_> =
            self.options.thumbs.iter().map(|(size, _)| format!("thumbs/{size}/{file_name}")).collect();
        let mut fresh = store.fresh(file_name.clone()).await?;
        for path in &thumb_paths {
            if fresh.is_some() && !store.has(path).await? {
                fresh = None;
            }
        }
        if let Some(stored) = fresh {
            return Ok(stored);
        }

        let _slot = self.slots.acquire().await;
        let ((download, mut response), options) = (download.await?, self.options.clone());
        let file = download.finish()?.0;
        let decoder = self.decoders.acquire().await;
        let convert = move || {
            response.body = std::fs::read(file)?.into();
            convert(&response, &options)
        };
        let Jpegs { full, thumbs } = blocking(convert).await??;
        drop(decoder);
        for (thumb, path) in thumbs.into_iter().zip(&thumb_paths) {
            store.put_bytes(thumb, path).await?;
        }
        // The full image comes last, since it is the sign that all is stored.
        let checksum = store.put_bytes(full, &format!("full/{file_name}")).await?;
        Ok(Stored { file_name, checksum, status: "downloaded" })
    }
}

fn convert(response: &Response, options: &ImageOptions) -> Result<Jpegs, Miss> {
    let body = &response.body;
    let reader = ImageReader::new(Cursor::new(&body[..])).with_guessed_format()?;
    let Some(format) = reader.format() else { return Err(not_an_image(response)) };
    let mut decoder = reader.into_decoder().map_err(undecodable)?;
    let (width, height) = decoder.dimensions();
    if u64::from(width) * u64::from(height) > MAX_PIXELS || width.max(height) > MAX_SIDE {
        return Err(too_large());
    }
    Limits::default().reserve(decoder.total_bytes()).map_err(undecodable)?;
    let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
    let mut image = DynamicImage::from_decoder(decoder).map_err(undecodable)?;
    image.apply_orientation(orientation);
    if image.width() < options.min_width || image.height() < options.min_height {
        return Err(Miss::Unwanted("smaller than min_width or min_height"));
    }

    let image = DynamicImage::from(on_white(image));
    let thumbs = options.thumbs.iter().map(|&(_, (width, height))| {
        let fits = image.width() <= width && image.height() <= height;
        if fits { jpeg(&image) } else { jpeg(&image.thumbnail(width, height)) }
    });
    // Encoding a JPEG again would only harm it.
    let is_as_wanted = format == ImageFormat::Jpeg && orientation == Orientation::NoTransforms;
    Ok(Jpegs {
        thumbs: thumbs.collect::<Result<_, _>>()?,
        full: if is_as_wanted { body.clone() } else { jpeg(&image)? },
    })
}

fn not_an_image(response: &Response) -> Miss {
    let start = &response.body[..response.body.len().min(4096)];
    if file_type::is_page(start, response) {
        Miss::Failed(Failure::new(FailureKind::Blocked, "an HTML page came in place of an image"), None)
    } else if memchr::memmem::find(start, b"<svg").is_some() {
        Miss::Unwanted("an SVG drawing, which a `files` stage can store")
    } else {
        Miss::bad_body(UNSUPPORTED)
    }
}

fn undecodable(error: ImageError) -> Miss {
    match error {
        ImageError::Limits(_) => too_large(),
        ImageError::Unsupported(_) => Miss::bad_body(UNSUPPORTED),
        _ => Miss::bad_body("a damaged image"),
    }
}

fn too_large() -> Miss {
    let message = format!("an image of over {} million pixels, or {MAX_SIDE} on a side", MAX_PIXELS / 1_000_000);
    Miss::Failed(Failure::new(FailureKind::TooLarge, message), None)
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

fn jpeg(image: &DynamicImage) -> Result<Bytes, Miss> {
    let mut bytes = Vec::new();
    image.write_with_encoder(JpegEncoder::new_with_quality(&mut bytes, QUALITY)).map_err(undecodable)?;
    Ok(bytes.into())
}
