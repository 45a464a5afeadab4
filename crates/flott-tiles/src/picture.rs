//! Recognising, decoding and encoding tiles' images. Errors say what is wrong; callers say with which file.

use std::io::Cursor;

use flott::{Error, Result};
use image::codecs::jpeg::JpegEncoder;
use image::{DynamicImage, ExtendedColorType, ImageDecoder, ImageFormat, ImageReader, Limits};
use memchr::memmem;
use png::{ColorType, DeflateCompression, EncodingError, Filter};

use crate::Choice;

/// The most bytes of one stored tile, which is also all that a compact V2 bundle can hold.
pub(crate) const MAX_TILE_BYTES: u64 = 16 << 20;
/// The most pixels along a side of an image that is decoded.
pub(crate) const MAX_TILE_SIZE: u32 = 2048;
/// What a decoder may allocate for itself, as for a compressed colour profile.
const MAX_DECODER_BYTES: u64 = 64 << 20;
pub(crate) const JPEG_QUALITY: u8 = 90;

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(crate) enum Format {
    Png,
    Jpeg,
    WebP,
    Gif,
}

impl Format {
    /// Goes by the contents, as the names in caches often lie. An image that lacks its end is damaged.
    pub(crate) fn of(bytes: &[u8]) -> Result<Self> {
        // Something may follow the end, and a JPEG's thumbnail has an end of its own before the pixels.
        let ends = |pixels: &[u8], end: &[u8]| {
            bytes.ends_with(end) || memmem::rfind(bytes, end) > memmem::rfind(bytes, pixels)
        };
        let (format, whole) = match *bytes {
            [0x89, b'P', b'N', b'G', ..] => (Self::Png, ends(b"IDAT", b"IEND\xae\x42\x60\x82")),
            [0xff, 0xd8, 0xff, ..] => (Self::Jpeg, ends(b"\xff\xda", b"\xff\xd9")),
            [b'R', b'I', b'F', b'F', a, b, c, d, b'W', b'E', b'B', b'P', ..] => {
                (Self::WebP, bytes.len() - 8 >= u32::from_le_bytes([a, b, c, d]) as usize)
            }
            [b'G', b'I', b'F', b'8', ..] => (Self::Gif, true),
            [] => return Err(damaged("it is empty")),
            _ => return Err(damaged("it is not a PNG, JPEG, WebP or GIF image")),
        };
        if whole { Ok(format) } else { Err(damaged("the image is cut short")) }
    }

    /// Fails for a format that is only passed on as it is.
    pub(crate) fn decodable(self) -> Result<ImageFormat> {
        match self {
            Self::Png => Ok(ImageFormat::Png),
            Self::Jpeg => Ok(ImageFormat::Jpeg),
            Self::WebP | Self::Gif => {
                let kind = self.content_type();
                Err(Error::unsupported(format_args!("it is {kind}; only PNG and JPEG can be warped")))
            }
        }
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Png => "PNG",
            Self::Jpeg => "JPEG",
            Self::WebP => "WebP",
            Self::Gif => "GIF",
        }
    }

    pub(crate) fn content_type(self) -> &'static str {
        match self {
            Self::Png => "image/png",
            Self::Jpeg => "image/jpeg",
            Self::WebP => "image/webp",
            Self::Gif => "image/gif",
        }
    }

    pub(crate) fn extension(self) -> &'static str {
        match self {
            Self::Png => "png",
            Self::Jpeg => "jpg",
            Self::WebP => "webp",
            Self::Gif => "gif",
        }
    }
}

pub(crate) fn damaged(why: impl std::fmt::Display) -> Error {
    Error::bad_input(format_args!("damaged: {why}"))
}

/// How hard PNG tiles are compressed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Compression {
    /// The least time.
    Fast,
    /// Most of the saving in a fraction of the time.
    #[default]
    Balanced,
    /// As hard as most programs do.
    Small,
}

impl Compression {
    /// On a drawn map, trying each filter on each row saves next to nothing over Paeth's alone.
    fn method(self, pixels: &[Pixel]) -> (Filter, DeflateCompression) {
        match self {
            Self::Fast => (Filter::Paeth, DeflateCompression::FdeflateUltraFast),
            Self::Balanced if is_grainy(pixels) => (Filter::Adaptive, DeflateCompression::FdeflateUltraFast),
            Self::Balanced => (Filter::Paeth, DeflateCompression::Level(2)),
            Self::Small => (Filter::Adaptive, DeflateCompression::Level(6)),
        }
    }
}

impl Choice for Compression {
    const WHAT: &'static str = "compression";
    const NAMES: &'static [(Self, &'static str)] =
        &[(Self::Fast, "fast"), (Self::Balanced, "balanced"), (Self::Small, "small")];
}

/// A PNG, JPEG, WebP or GIF file's bytes.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub(crate) struct Picture {
    pub(crate) format: Format,
    pub(crate) bytes: Vec<u8>,
}

/// Red, green, blue and alpha. The colours are not multiplied by the alpha.
pub(crate) type Pixel = [u8; 4];

impl Picture {
    /// Reads the header only.
    fn decoder(&self) -> Result<impl ImageDecoder> {
        let mut reader = ImageReader::with_format(Cursor::new(&self.bytes), self.format.decodable()?);
        let mut limits = Limits::default();
        limits.max_alloc = Some(MAX_DECODER_BYTES);
        reader.limits(limits);
        reader.into_decoder().map_err(damaged)
    }

    pub(crate) fn dimensions(&self) -> Result<(u32, u32)> {
        Ok(self.decoder()?.dimensions())
    }

    /// The pixels, row by row, of an image that must be `size` wide and high.
    pub(crate) fn decode(&self, size: u32) -> Result<Vec<Pixel>> {
        let decoder = self.decoder()?;
        let (width, height) = decoder.dimensions();
        if width.max(height) > MAX_TILE_SIZE {
            return Err(Error::bad_input(format_args!(
                "too large: it has {width} × {height} pixels, and the limit is {MAX_TILE_SIZE} × {MAX_TILE_SIZE}"
            )));
        } else if (width, height) != (size, size) {
            return Err(damaged(format_args!(
                "it has {width} × {height} pixels, and its grid {size} × {size}"
            )));
        }
        Ok(match DynamicImage::from_decoder(decoder).map_err(damaged)? {
            DynamicImage::ImageRgb8(rgb) => {
                rgb.as_chunks().0.iter().map(|&[r, g, b]| [r, g, b, 255]).collect()
            }
            other => other.into_rgba8().as_chunks().0.to_vec(),
        })
    }

    /// A JPEG if that is allowed and there is no transparency to keep, and otherwise a PNG.
    pub(crate) fn encode(pixels: &[Pixel], size: u32, jpeg: bool, compression: Compression) -> Result<Self> {
        let opaque = pixels.iter().fold(255, |all, pixel| all & pixel[3]) == 255;
        let rgb: Option<Vec<[u8; 3]>> =
            opaque.then(|| pixels.iter().map(|&[r, g, b, _]| [r, g, b]).collect());
        let samples = rgb.as_ref().map_or(pixels.as_flattened(), |rgb| rgb.as_flattened());
        if jpeg && opaque {
            let mut bytes = Vec::new();
            let mut encoder = JpegEncoder::new_with_quality(&mut bytes, JPEG_QUALITY);
            encoder.encode(samples, size, size, ExtendedColorType::Rgb8).map_err(Error::internal)?;
            return Ok(Self { format: Format::Jpeg, bytes });
        }
        let colour = if opaque { ColorType::Rgb } else { ColorType::Rgba };
        let bytes = png_of(samples, size, colour, compression.method(pixels)).map_err(Error::internal)?;
        Ok(Self { format: Format::Png, bytes })
    }
}

/// In a photograph hardly a pixel is like the next, and a search for repeats costs much and saves little.
fn is_grainy(pixels: &[Pixel]) -> bool {
    pixels.iter().zip(&pixels[1..]).filter(|(pixel, next)| pixel == next).count() < pixels.len() / 8
}

fn png_of(
    samples: &[u8],
    size: u32,
    colour: ColorType,
    (filter, deflate): (Filter, DeflateCompression),
) -> Result<Vec<u8>, EncodingError> {
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, size, size);
    encoder.set_color(colour);
    encoder.set_filter(filter);
    encoder.set_deflate_compression(deflate);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(samples)?;
    writer.finish()?;
    Ok(bytes)
}
