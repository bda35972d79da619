//! Published crates that need a setting to work in a kernel.

use crate::project::{Project, THIN_LTO, program};
use sha2::Digest;

fn expected(function: impl Fn(u32) -> u32) -> String {
    format!("Ok({:?})", [1, 2].map(function))
}

#[test]
fn glams_functions_that_are_not_inline_need_lto() {
    let project = Project::new("inverse", &format!("glam = '0.34'\n{THIN_LTO}"));
    let uses =
        "(glam::Mat4::from_scale(glam::Vec3::splat(x0 as f32)).inverse().x_axis.x * 10.0) as u32";
    project.write("src/main.rs", &program(uses)).cargo("run").expect(true, &["Ok([10, 5])"]);
}

#[test]
fn libm_needs_its_portable_code() {
    let project = Project::new("musl", &format!("libm = '0.2'\n{THIN_LTO}"));
    project.write("src/main.rs", &program("libm::sqrtf(libm::sinf(x0 as f32)).to_bits()"));
    project
        .cargo("build")
        .expect(false, &["kernel `bump`", "`default-features = false`", "at src/main.rs:4"]);
    project.edit(
        "Cargo.toml",
        "libm = '0.2'",
        "libm = { version = '0.2', default-features = false }",
    );
    project
        .cargo("run")
        .expect(true, &[&expected(|x| libm::sqrtf(libm::sinf(x as f32)).to_bits())]);
}

#[test]
fn sha2_needs_its_portable_code() {
    let dependency = "sha2 = { version = '0.11', default-features = false }";
    let mut project = Project::new("hashing", &format!("{dependency}\n{THIN_LTO}"));
    project.write(
        "src/main.rs",
        &program("<sha2::Sha256 as sha2::Digest>::digest([x0 as u8; 70])[5].into()"),
    );
    project
        .cargo("build")
        .expect(false, &["kernel `bump`", "`--cfg sha2_backend=\"soft\"`", "at src/main.rs:4"]);

    // `RUSTFLAGS` would rebuild every crate. This rebuilds one, and gives it the flag.
    project.edit(
        "Cargo.toml",
        "[workspace]",
        "[profile.dev.package.sha2]\ncodegen-units = 1\n[workspace]",
    );
    project.wrap_rustc(r#"exec "$@" --cfg 'sha2_backend="soft"'"#);
    let wrapper = project.path("wrapper");
    project.set("RUSTC_WRAPPER", wrapper.to_str().unwrap());
    project
        .cargo("run")
        .expect(true, &[&expected(|x| sha2::Sha256::digest([x as u8; 70])[5].into())]);
}
