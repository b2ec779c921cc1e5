//! What the CPU's quick paths must keep of ISPC's meaning.

use super::*;

#[test]
fn instances_that_store_to_each_others_places_do_so_in_order() -> Result<()> {
    let module = load(
        "export void f(uniform int out[]) {
             int at = programIndex + out[100 + programIndex];
             out[at] = 1, out[at + 1] = 2, out[at + 2] = 3;
         }",
    )?;
    for device in devices() {
        assert_eq!(run(&module, &device, 200)?[..8], [1, 2, 3, 3, 3, 3, 3, 3], "on {device}");
    }
    Ok(())
}

#[test]
fn estimates_are_within_their_bounds() -> Result<()> {
    let module = load(
        "export void f(uniform int count, const uniform float x[], uniform float out[]) {
             foreach (i = 0 ... count)
                 out[3 * i] = rcp_fast(x[i]), out[3 * i + 1] = rsqrt_fast(x[i]), out[3 * i + 2] = rsqrt(x[i]);
         }",
    )?;
    let normal = (0..2000).map(|step| 1e-30 * 1.07f64.powi(step)).map(|it| it as f32);
    let inputs = Vec::from_iter(normal.chain([0.0, f32::INFINITY]));
    for device in devices() {
        let (given, mut out) = (device.upload(&inputs)?, device.zeros::<[f32; 3]>(inputs.len())?);
        call(&module, "f", &device, &[inputs.len().into(), (&given).into(), (&mut out).into()])?;
        for (&x, found) in inputs.iter().zip(out.to_vec()?) {
            let x = f64::from(x);
            let wanted = [(1.0 / x, -11), (1.0 / x.sqrt(), -11), (1.0 / x.sqrt(), -21)];
            for (found, (exact, power)) in found.map(f64::from).into_iter().zip(wanted) {
                let is_near = found == exact || (found / exact - 1.0).abs() < 2f64.powi(power);
                assert!(is_near, "{found} for {x} on {device}");
            }
        }
    }
    Ok(())
}
