//! Work on pixels.

use std::io::Cursor;

use image::{ImageFormat, Rgb, RgbImage};
use rehearse_browser::Area;

use crate::{Failure, Outcome};

/// A colour channel may be this far off, out of 255, as anti-aliasing is.
const TOLERANCE: u8 = 12;
const MASKED: Rgb<u8> = Rgb([255, 0, 255]);

/// Runs picture work off the actors' thread.
pub async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> image::ImageResult<T> + Send + 'static,
) -> Outcome<T> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(Failure::error)?
        .map_err(|error| Failure::error(format!("a picture cannot be read: {error}")))
}

pub fn encode(picture: &RgbImage) -> Outcome<Vec<u8>> {
    let mut png = Cursor::new(Vec::new());
    picture.write_to(&mut png, ImageFormat::Png).map_err(Failure::error).map(|()| png.into_inner())
}

/// The left, top, right and bottom of an area, within the picture.
pub fn edges(area: Area, picture: &RgbImage) -> [u32; 4] {
    let (width, height) = (f64::from(picture.width()), f64::from(picture.height()));
    let sides = [
        (area.x.floor(), width),
        (area.y.floor(), height),
        ((area.x + area.width).ceil(), width),
        ((area.y + area.height).ceil(), height),
    ];
    sides.map(|(at, most)| at.clamp(0.0, most) as u32)
}

/// The share of pixels that differ, and a pale copy with those in red. What either picture masks is not compared.
pub fn difference(expected: &RgbImage, actual: &RgbImage) -> (f64, RgbImage) {
    let (mut marked, mut differing) = (actual.clone(), 0_u32);
    for (pixel, wanted) in marked.pixels_mut().zip(expected.pixels()) {
        let differs = *pixel != MASKED
            && *wanted != MASKED
            && pixel.0.iter().zip(wanted.0).any(|(a, b)| a.abs_diff(b) > TOLERANCE);
        differing += u32::from(differs);
        *pixel = if differs { Rgb([255, 0, 0]) } else { Rgb(pixel.0.map(|channel| 204 + channel / 5)) };
    }
    (f64::from(differing) / f64::from((actual.width() * actual.height()).max(1)), marked)
}

/// A PNG picture with these areas painted over.
pub async fn covered(png: Vec<u8>, areas: Vec<Area>) -> Outcome<RgbImage> {
    off_thread(move || {
        let mut picture = image::load_from_memory_with_format(&png, ImageFormat::Png)?.into_rgb8();
        for area in areas {
            let [left, top, right, bottom] = edges(area, &picture);
            (top..bottom).for_each(|y| (left..right).for_each(|x| picture.put_pixel(x, y, MASKED)));
        }
        Ok(picture)
    })
    .await
}
