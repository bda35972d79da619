//! Other people's crates, inside kernels and as elements, with no setting in the profile.

mod common;

use common::{agrees, words};
use num_complex::Complex;
use rand::{RngExt, SeedableRng};
use taskflow_rt::Result;
use taskflow_rt::prelude::*;

taskflow_rt::kernels!();

/// Four floats from -128 to 128.
fn floats(word: u64) -> [f32; 4] {
    let word = word.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    [0, 16, 32, 48].map(|shift| f32::from((word >> shift) as i16 | 1) / 256.0)
}

fn from_words<T>(make: impl Fn([f32; 4]) -> T) -> Vec<T> {
    words().into_iter().map(floats).map(make).collect()
}

#[test]
fn num_complex() -> Result<()> {
    agrees(&from_words(|[re, im, ..]| Complex::new(f64::from(re), f64::from(im)) / 100.0), |c| {
        let steps = std::iter::successors(Some(c), |z| Some(z * z + c))
            .take(50)
            .take_while(|z| z.norm_sqr() < 4.0)
            .count();
        (steps, c.inv(), c.powi(5), c.conj() / (c + 3.0))
    })
}

#[test]
fn glam() -> Result<()> {
    use glam::{Mat4, Quat, Vec3, Vec3A, Vec4};
    agrees(&from_words(Vec4::from_array), |v| {
        let (short, wide) = (v.truncate(), Vec3A::from_vec4(v));
        let turn = Quat::from_vec4(v).normalize();
        let matrix = Mat4::from_scale_rotation_translation(Vec3::splat(2.0), turn, short);
        let picked =
            Vec4::select(v.cmplt(Vec4::ZERO), v.floor(), v.min(Vec4::splat(9.0)).max(Vec4::ONE));
        (
            matrix.transpose() * matrix * v,
            turn * short.cross(Vec3::Y),
            wide.normalize().dot(wide),
            picked,
            v.max_element(),
            v.as_ivec4(),
        )
    })
}

#[test]
fn nalgebra() -> Result<()> {
    use nalgebra::{Matrix3, Point3, Quaternion, UnitQuaternion, Vector3, Vector4};
    agrees(&from_words(Vector4::from), |v| {
        let short = v.xyz();
        let matrix =
            short * short.transpose() + Matrix3::from_diagonal(&Vector3::new(1e3, 2e3, v.w));
        let turn = UnitQuaternion::from_quaternion(Quaternion::from(v));
        (
            matrix.try_inverse(),
            matrix.lu().solve(&short),
            matrix.determinant(),
            turn,
            turn * Point3::from(short),
            short.norm(),
        )
    })
}

#[test]
fn rand() -> Result<()> {
    agrees(&words(), |seed| {
        let mut rng = rand::rngs::SmallRng::seed_from_u64(seed);
        (
            rng.random::<u64>(),
            rng.random::<f32>(),
            rng.random_range(10..1000u32),
            rng.random::<[u8; 3]>(),
        )
    })
}

#[test]
fn half() -> Result<()> {
    agrees(
        &from_words(|[a, b, c, _]| (f16::from_f32(a), f16::from_f32(b * 1e-6), bf16::from_f32(c))),
        |(a, b, c)| {
            (
                a * a + b,
                (a / b).to_bits(),
                c * c - bf16::from_f32(a.to_f32()),
                f16::from_f64(b.to_f64() * 0.3),
                (
                    a < b,
                    a <= b,
                    a == b,
                    c > -c,
                    c >= c + c,
                    c.partial_cmp(&(c / (c % bf16::PI))) == Some(std::cmp::Ordering::Less),
                ),
            )
        },
    )
}
