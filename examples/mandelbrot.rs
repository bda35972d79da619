//! Draws the Mandelbrot set with another crate's complex numbers, and writes a PNG.
//!
//! ```text
//! escape ── colour ── download ── save
//! ```
//!
//! Usage: `mandelbrot [FILE]`

use num_complex::Complex;
use std::fs::File;
use std::io::BufWriter;
use taskflow_rt::prelude::*;

const WIDTH: usize = 1200;
const HEIGHT: usize = 1000;
const MOST_STEPS: usize = 300;

/// The steps in which the pixel's point escapes, with a fraction that smooths the bands.
#[kernel]
fn escape(pixel: Index, steps: &mut Option<f32>) {
    let c = Complex::new(pixel.col() as f32 / 400.0 - 2.2, pixel.row() as f32 / 400.0 - 1.25);
    let orbit = std::iter::successors(Some(c), |z| Some(z * z + c)).take(MOST_STEPS);
    let outside = orbit.enumerate().find(|(_, z)| z.norm_sqr() > 256.0);
    *steps = outside.map(|(step, z)| step as f32 + 4.0 - z.norm_sqr().log2().log2());
}

fn main() -> taskflow_rt::Result<()> {
    let path = std::env::args().nth(1).unwrap_or_else(|| "mandelbrot.png".to_owned());
    let device = Device::auto()?;
    let steps = device.filled(WIDTH * HEIGHT, None)?;
    let (mut pixels, mut image) =
        (device.zeros::<[u8; 3]>(steps.len())?, Host::zeros(steps.len())?);

    let mut flow = flow! {
        escape = escape(&mut steps.reshape([HEIGHT, WIDTH])?);
        colour = transform(&steps, &mut pixels, |steps| match steps {
            Some(steps) => [3.0, 3.6, 4.0].map(|phase| (127.5 * (1.0 + (phase + steps * 0.15).cos())) as u8),
            None => [0; 3],
        });
        download = copy(&pixels, &mut image);
        save = cpu(&image, |image| {
            let file = File::create(&path).map_err(|error| format!("cannot write `{path}`: {error}"))?;
            let mut encoder = png::Encoder::new(BufWriter::new(file), WIDTH as u32, HEIGHT as u32);
            encoder.set_color(png::ColorType::Rgb);
            let mut writer = encoder.write_header()?;
            writer.write_image_data(image.as_flattened())?;
            Ok(writer.finish()?)
        });
        escape -> colour -> download -> save;
    }?;
    Executor::new().run(&mut flow)?;

    // The set's area is about 1.507, and a pixel's is 1/160,000.
    let area = steps.to_vec()?.iter().filter(|steps| steps.is_none()).count() as f32 / 160_000.0;
    assert!((1.50..1.54).contains(&area), "{area}");
    println!("Wrote {path} from {device}");
    Ok(())
}
